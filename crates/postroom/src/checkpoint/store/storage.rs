//! The steps by which a checkpoint gets into a store, and out again. All of them block.
//!
//! Invariant: a manifest is in the store only while the data that it lists is durable. So a manifest
//! is published after its data, and deleted before it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::io;

use postroom_mailbox::Panicked;

use super::{CheckpointError, CheckpointStore, Committer, Location, StoreWriter, commit};
use crate::checkpoint::format::{
    CheckpointId, CheckpointName, FormatError, Manifest, Start, of_reservation_file,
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
}

pub(crate) struct Storage {
    pub(super) store: Box<dyn CheckpointStore>,
    pub(crate) committer: Option<Box<dyn Committer>>,
    /// With a committer, the number of the last checkpoint that it committed, or 0.
    pub(super) follows: Option<u64>,
    pub(crate) location: Location,
    draft: Option<Draft>,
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
            draft: None,
            starts: vec![],
            uncommitted: vec![],
        }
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
        let read = || match self.store.read(file, offset, length) {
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

    fn create(&mut self, file: &str) -> Result<Box<dyn StoreWriter>, CheckpointError> {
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
        let files = self.files()?;
        if files.contains(&name.manifest_file()) {
            return Err(CheckpointError::SavepointExists {
                file: self.location.of(Some(&name.manifest_file())),
            });
        }
        // Once a later checkpoint is committed, these would pass for older ones that were committed.
        for file in self.uncommitted.iter().map(|id| CheckpointName::Id(*id).manifest_file()) {
            self.location.attempt("delete", Some(&file), || self.store.delete(&file))?;
        }
        self.uncommitted.clear();
        self.put(&reservation_file(id), &[])?;
        let older = files.iter().filter(|file| of_reservation_file(file).is_some());
        older.for_each(|file| _ = self.delete(file));
        let first = (!is_remote).then(|| self.create(&name.data_file(0))).transpose()?;
        let files = BTreeMap::from_iter(first.map(|file| (0, file)));
        self.draft = Some(Draft { id, name, files, is_remote, written: 0, error: None });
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
    pub(crate) fn seal(&mut self, parts: Vec<Manifest>) -> Result<(), CheckpointError> {
        let mut draft = self.draft.take().expect("a checkpoint is begun before it is sealed");
        let sealed = self.seal_draft(&mut draft, parts);
        self.draft = Some(draft);
        sealed.inspect_err(|_| self.discard())
    }

    fn seal_draft(
        &mut self,
        draft: &mut Draft,
        parts: Vec<Manifest>,
    ) -> Result<(), CheckpointError> {
        draft.error.take().map_or(Ok(()), Err)?;
        let listed: u64 = parts.iter().map(Manifest::size).sum();
        if draft.is_remote {
            self.check_remote_parts(&draft.name, &parts)?;
        } else if draft.written != listed {
            let problem = format!("{listed} bytes are listed, but there are {}", draft.written);
            let file = self.location.of(Some(&draft.name.data_file(0)));
            return Err(FormatError::damaged(&file, problem).into());
        }
        while let Some((part, data)) = draft.files.pop_first() {
            self.location.attempt("write", Some(&draft.name.data_file(part)), || data.finish())?;
        }
        let whole = Manifest::join(parts).expect("a checkpoint has a part");
        let manifest = Manifest { starts: self.starts.clone(), follows: self.follows, ..whole };
        let name = draft.name.manifest_file();
        let file = draft.files.entry(0).or_insert(self.create(&name)?);
        self.location.attempt("write", Some(&name), || file.write_all(&manifest.encode()))
    }

    /// After an error the checkpoint may or may not have been committed.
    pub(crate) fn commit(&mut self) -> Result<(), CheckpointError> {
        let sealed = self.draft.take().and_then(|mut it| Some((it.name, it.files.remove(&0)?)));
        let (name, manifest) = sealed.expect("a checkpoint is sealed before it is committed");
        self.location.attempt("publish", Some(&name.manifest_file()), || manifest.finish())?;
        if let Some((committer, id)) = self.committer.as_mut().zip(name.id()) {
            commit::attempt(|| committer.commit(id))?;
            self.follows = Some(id.get());
        }
        Ok(())
    }

    /// Commits a copy of a checkpoint under a new id.
    pub(crate) fn copy(
        &mut self,
        name: &CheckpointName,
        id: CheckpointId,
    ) -> Result<(), CheckpointError> {
        const PIECE: u64 = 4 << 20;
        let manifest = Manifest { id, ..self.manifest(name)? };
        self.begin(id, CheckpointName::Id(id), false)?;
        for part in BTreeSet::from_iter(manifest.blocks().map(|(_, block)| block.part)) {
            for offset in (0..).map(|piece| piece * PIECE) {
                let bytes = self.read(&name.data_file(part), offset, PIECE)?;
                self.write(id, part, &bytes);
                if bytes.is_empty() {
                    break;
                }
            }
        }
        self.seal(vec![manifest])?;
        self.commit()
    }

    /// Removes all of a checkpoint that will not be published.
    pub(crate) fn discard(&mut self) {
        if let Some(Draft { name, files, .. }) = self.draft.take() {
            files.into_values().for_each(|file| drop(Panicked::catch(|| drop(file))));
            let mut data = self.files().unwrap_or_default();
            data.retain(|file| CheckpointName::of_data_file(file).as_ref() == Some(&name));
            data.iter().for_each(|file| _ = self.delete(file));
        }
    }

    /// Deletes all but the newest checkpoints, and data that a crash left without a manifest.
    pub(crate) fn prune(&mut self, retained: usize) {
        let Ok(files) =
            self.files().inspect_err(|error| tracing::warn!(%error, "old checkpoints stay"))
        else {
            return;
        };
        let mut kept = published(&files);
        let checkpoints = kept.iter().filter_map(CheckpointName::id).count();
        let expired: Vec<_> = kept.drain(..checkpoints.saturating_sub(retained)).collect();
        kept.extend(expired.into_iter().filter(|name| !self.delete(&name.manifest_file())));
        for file in &files {
            // A savepoint's data is the user's even without a manifest: it may be being copied in.
            if CheckpointName::of_data_file(file)
                .is_some_and(|name| name.id().is_some() && !kept.contains(&name))
            {
                self.delete(file);
            }
        }
    }

    /// A file that cannot be deleted only takes up space, and is tried again by the next prune.
    fn delete(&mut self, file: &str) -> bool {
        let deleted = self.location.attempt("delete", Some(file), || self.store.delete(file));
        deleted.inspect_err(|error| tracing::warn!(%error, "a file stays")).is_ok()
    }
}

pub(super) fn published(files: &[String]) -> Vec<CheckpointName> {
    let mut names: Vec<_> =
        files.iter().filter_map(|file| CheckpointName::of_manifest_file(file)).collect();
    names.sort();
    names
}
