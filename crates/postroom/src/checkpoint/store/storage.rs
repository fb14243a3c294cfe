//! The steps by which a checkpoint gets into a store, and out again. All of them block.
//!
//! Invariant: a manifest is in the store only while the data that it lists is durable. So a manifest
//! is published after its data, and deleted before it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use postroom_mailbox::Panicked;

use super::history::History;
use super::marks::{Gap, Owner};
use super::{CheckpointError, CheckpointStore, Committer, Location, StoreWriter, commit};
use crate::checkpoint::format::{
    Block, CheckpointId, CheckpointName, FormatError, Manifest, Start, of_reservation_file,
    reservation_file,
};

/// A checkpoint whose manifest is not published.
struct Draft {
    id: CheckpointId,
    name: CheckpointName,
    /// The data files by part. Once it is sealed, only the manifest is here, as part 0.
    files: BTreeMap<u64, Box<dyn StoreWriter>>,
    /// Other processes write the data files.
    is_remote: bool,
    written: u64,
    /// The first write that failed, which is reported when the checkpoint is sealed.
    error: Option<CheckpointError>,
    sealed: Option<Sealed>,
}

/// What the history takes from a checkpoint once it is committed.
struct Sealed {
    manifest: Manifest,
    spare_part: u64,
    has_merge: bool,
}

pub(crate) struct Storage {
    pub(super) store: Box<dyn CheckpointStore>,
    pub(crate) committer: Option<Box<dyn Committer>>,
    /// With a committer, the number of the last checkpoint that it committed, or 0.
    pub(super) follows: Option<u64>,
    pub(crate) location: Location,
    /// Set once the store has been taken over.
    pub(super) owner: Option<Owner>,
    /// Numbers this owner's gaps.
    pub(super) runs: u64,
    draft: Option<Draft>,
    pub(super) history: History,
    /// Copied into every manifest that is written.
    pub(super) starts: Vec<Start>,
    /// Checkpoints that an earlier run published but did not commit.
    pub(super) uncommitted: Vec<CheckpointId>,
}

impl Storage {
    pub(crate) fn new(store: Box<dyn CheckpointStore>) -> Self {
        let location =
            Panicked::catch(|| store.location()).unwrap_or_else(|_| "the store".to_owned());
        let location = Location(location);
        Self {
            store,
            committer: None,
            follows: None,
            location,
            owner: None,
            runs: 0,
            draft: None,
            history: History::default(),
            starts: vec![],
            uncommitted: vec![],
        }
    }

    /// Whether the checkpoint that was last [begun](Self::begin) may build on the one before.
    pub(crate) fn has_base(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.history.has_base)
    }

    pub(super) fn files(&mut self) -> Result<Vec<String>, CheckpointError> {
        self.location.attempt("list", None, || self.store.list())
    }

    /// Checkpoints from oldest to newest, then savepoints by name.
    pub(crate) fn list(&mut self) -> Result<Vec<CheckpointName>, CheckpointError> {
        Ok(published(&self.files()?))
    }

    pub(crate) fn read(
        &mut self,
        file: &str,
        offset: u64,
        length: u64,
    ) -> Result<Vec<u8>, CheckpointError> {
        self.read_with(file, |store| store.read(file, offset, length))
    }

    /// The bytes of blocks that checkpoint `own` lists, unchecked.
    pub(crate) fn read_blocks(
        &mut self,
        own: &CheckpointName,
        blocks: &[Block],
    ) -> Result<Vec<Vec<u8>>, CheckpointError> {
        let (mut places, mut read) =
            (Vec::from_iter(0..blocks.len()), vec![Vec::new(); blocks.len()]);
        places.sort_by_key(|place| blocks[*place].file());
        for places in places.chunk_by(|a, b| blocks[*a].file() == blocks[*b].file()) {
            let file = blocks[places[0]].file().name(own);
            let ranges =
                Vec::from_iter(places.iter().map(|it| (blocks[*it].offset, blocks[*it].length)));
            let bytes = self.read_with(&file, |store| store.read_ranges(&file, &ranges))?;
            places.iter().zip(bytes).for_each(|(place, bytes)| read[*place] = bytes);
        }
        Ok(read)
    }

    fn read_with<T>(
        &mut self,
        file: &str,
        read: impl FnOnce(&mut dyn CheckpointStore) -> io::Result<T>,
    ) -> Result<T, CheckpointError> {
        let read = || match read(&mut *self.store) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        };
        let missing = || FormatError::damaged(&self.location.of(Some(file)), "it is missing");
        Ok(self.location.attempt("read", Some(file), read)?.ok_or_else(missing)?)
    }

    pub(crate) fn manifest(&mut self, name: &CheckpointName) -> Result<Manifest, CheckpointError> {
        if !self.list()?.contains(name) {
            return Err(self.not_found(name));
        }
        let file = name.manifest_file();
        let bytes = self.read(&file, 0, Manifest::LARGEST)?;
        Ok(Manifest::decode_whole(&bytes, name.id(), &self.location.of(Some(&file)))?)
    }

    pub(super) fn not_found(&self, wanted: impl ToString) -> CheckpointError {
        CheckpointError::NotFound { location: self.location.of(None), wanted: wanted.to_string() }
    }

    pub(super) fn create(&mut self, file: &str) -> Result<Box<dyn StoreWriter>, CheckpointError> {
        self.location.attempt("write", Some(file), || self.store.create(file))
    }

    /// Writes a whole file, durably.
    pub(crate) fn put(&mut self, file: &str, bytes: &[u8]) -> Result<(), CheckpointError> {
        let mut writer = self.create(file)?;
        self.location
            .attempt("write", Some(file), || writer.write_all(bytes).and_then(|()| writer.finish()))
    }

    /// Reserves the id before any operator sees it, so that a crash cannot lead to its reuse, and
    /// starts a draft.
    pub(crate) fn begin(
        &mut self,
        id: CheckpointId,
        name: CheckpointName,
        is_remote: bool,
    ) -> Result<(), CheckpointError> {
        self.stop_if_fenced()?;
        let first = self
            .claim(&name)
            .and_then(|()| self.reserve(id, &name))
            .and_then(|()| (!is_remote).then(|| self.create(&name.data_file(0))).transpose());
        let first = first.map_err(|error| {
            self.release(&name);
            self.explain(error)
        })?;
        let files = BTreeMap::from_iter(first.map(|file| (0, file)));
        self.draft =
            Some(Draft { id, name, files, is_remote, written: 0, error: None, sealed: None });
        Ok(())
    }

    fn reserve(&mut self, id: CheckpointId, name: &CheckpointName) -> Result<(), CheckpointError> {
        self.put(&reservation_file(id), &[])?;
        let files = self.owned_files()?;
        for older in files.iter().filter(|file| of_reservation_file(file).is_some_and(|it| it < id))
        {
            self.delete(older);
        }
        self.check_name_is_free(name, &files)?;
        self.history.offer_base(&files);
        // Once a later checkpoint is committed, these would pass for older ones that were committed.
        for id in self.uncommitted.clone() {
            self.try_delete(&CheckpointName::Id(id).manifest_file())?;
        }
        self.uncommitted.clear();
        Ok(())
    }

    /// Appends to one part of the data, unless checkpoint `id` has been given up.
    pub(crate) fn write(&mut self, id: CheckpointId, part: u64, bytes: &[u8]) {
        let Self { store, location, draft, .. } = self;
        let Some(draft) = draft.as_mut().filter(|it| it.id == id && it.error.is_none()) else {
            return;
        };
        draft.written += bytes.len() as u64;
        let file = draft.name.data_file(part);
        let write = || match draft.files.entry(part) {
            Entry::Occupied(mut writer) => writer.get_mut().write_all(bytes),
            Entry::Vacant(place) => place.insert(store.create(&file)?).write_all(bytes),
        };
        draft.error = location.attempt("write", Some(&file), write).err();
    }

    /// Makes the data durable, and writes the manifest of all the parts without publishing it.
    /// Returns the bytes that it lists. An overdue merge may take as long as it `has_time`.
    pub(crate) fn seal(
        &mut self,
        parts: Vec<Manifest>,
        has_time: &dyn Fn() -> bool,
    ) -> Result<u64, CheckpointError> {
        let mut draft = self.draft.take().expect("a checkpoint is begun before it is sealed");
        let sealed = self.seal_draft(&mut draft, parts, has_time);
        self.draft = Some(draft);
        self.stop_if_fenced().and(sealed).inspect_err(|_| self.discard())
    }

    fn seal_draft(
        &mut self,
        draft: &mut Draft,
        parts: Vec<Manifest>,
        has_time: &dyn Fn() -> bool,
    ) -> Result<u64, CheckpointError> {
        draft.error.take().map_or(Ok(()), Err)?;
        let listed: u64 = parts.iter().map(Manifest::size).sum();
        if draft.is_remote {
            self.check_remote_parts(&draft.name, &parts)?;
        } else if draft.written != listed {
            let problem = format!("{listed} bytes are listed, but there are {}", draft.written);
            let file = self.location.of(Some(&draft.name.data_file(0)));
            return Err(FormatError::damaged(&file, problem).into());
        }
        let (count, first) = (parts.len() as u64, parts.first().map_or(0, Manifest::size));
        let whole = Manifest::join(parts).expect("a checkpoint has a part");
        let mut manifest = Manifest { starts: self.starts.clone(), follows: self.follows, ..whole };
        if draft.name.id().is_none() {
            let copied = self.copy_inherited(draft, &mut manifest, first);
            copied.inspect_err(|error| self.history.note_failed_read(error))?;
        }
        while let Some((part, data)) = draft.files.pop_first() {
            self.location.attempt("write", Some(&draft.name.data_file(part)), || data.finish())?;
        }
        let has_merge = draft.name.id().is_some() && self.link(&mut manifest, count, has_time);
        let (name, size) = (draft.name.manifest_file(), manifest.size());
        let file = draft.files.entry(0).or_insert(self.create(&name)?);
        self.location.attempt("write", Some(&name), || file.write_all(&manifest.encode()))?;
        draft.sealed = Some(Sealed { manifest, spare_part: count + 1, has_merge });
        Ok(size)
    }

    /// Has a savepoint stand alone. Its part 0 has `length` bytes so far.
    fn copy_inherited(
        &mut self,
        Draft { name, files, .. }: &mut Draft,
        manifest: &mut Manifest,
        length: u64,
    ) -> Result<(), CheckpointError> {
        self.history.last.iter().for_each(|last| manifest.inherit(last));
        let inherited = manifest.blocks_mut().filter(|block| block.checkpoint.is_some()).collect();
        let (file, mut written) = (name.data_file(0), Ok(()));
        self.gather(name, inherited, length, |storage, bytes| {
            if let (Ok(()), Some(writer)) = (&written, files.get_mut(&0)) {
                written =
                    storage.location.attempt("write", Some(&file), || writer.write_all(bytes));
            }
        })?;
        written
    }

    /// After an error the checkpoint may or may not have been committed.
    pub(crate) fn commit(&mut self) -> Result<(), CheckpointError> {
        let draft =
            self.draft.take().and_then(|mut it| Some((it.name, it.files.remove(&0)?, it.sealed?)));
        let (name, file, sealed) = draft.expect("a checkpoint is sealed before it is committed");
        self.location
            .attempt("publish", Some(&name.manifest_file()), || file.finish())
            .map_err(|error| self.explain(error))?;
        self.release(&name);
        // No run restores a savepoint unasked, so one that a successor has not seen does no harm.
        let Some(id) = name.id() else { return Ok(()) };
        self.owned_files()?;
        if let Some(committer) = &mut self.committer {
            commit::attempt(|| committer.commit(id)).map_err(|error| self.explain(error))?;
            // A successor may have asked the committer before this commit reached it.
            self.owned_files()?;
            self.follows = Some(id.get());
        }
        self.history.merge.take_if(|_| sealed.has_merge);
        self.history.note_commit(sealed.manifest, sealed.spare_part);
        Ok(())
    }

    /// Removes all of a checkpoint that will not be published.
    pub(crate) fn discard(&mut self) {
        if let Some(Draft { name, files, .. }) = self.draft.take() {
            files.into_values().for_each(|file| drop(Panicked::catch(|| drop(file))));
            let mut data = self.owned_files().unwrap_or_default();
            data.retain(|file| CheckpointName::of_data_file(file).as_ref() == Some(&name));
            data.iter().for_each(|file| _ = self.delete(file));
            self.release(&name);
        }
    }

    fn try_delete(&mut self, file: &str) -> Result<(), CheckpointError> {
        self.location.attempt("delete", Some(file), || self.store.delete(file))
    }

    /// A file that cannot be deleted only takes up space, and is tried again by the next prune.
    pub(super) fn delete(&mut self, file: &str) -> bool {
        self.try_delete(file).inspect_err(|error| tracing::warn!(%error, "a file stays")).is_ok()
    }
}

pub(super) fn published(files: &[String]) -> Vec<CheckpointName> {
    let mut names: Vec<_> =
        files.iter().filter_map(|file| CheckpointName::of_manifest_file(file)).collect();
    let gaps = Vec::from_iter(Gap::all(files));
    names.retain(|name| !name.id().is_some_and(|id| Gap::voids(&gaps, id)));
    names.sort();
    names
}
