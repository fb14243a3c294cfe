//! A savepoint that is being written.

use std::path::Path;

use postroom_mailbox::{Clock, Panicked};

use super::reader::{Reader, Store};
use super::{InspectError, SavedCheckpoint};
use crate::checkpoint::format::{Base, Block, Manifest, SnapshotWriter};
use crate::checkpoint::{
    CheckpointError, CheckpointId, CheckpointName, CheckpointStore, FolderStore, StoreWriter,
};
use crate::fs::{Disk, FileSystem};

/// How many bytes are gathered for one write.
const WRITE: usize = 1 << 20;

/// Dropping it removes all that it has written, unless it was published.
pub(super) struct Draft {
    store: Store,
    name: CheckpointName,
    writer: SnapshotWriter,
    /// Until it is sealed.
    data: Option<Box<dyn StoreWriter>>,
    is_published: bool,
}

impl Draft {
    /// Starts from a manifest whose operators are yet to be added.
    ///
    /// A store knows a savepoint that has begun a run by its name, id and time. So this one gets an
    /// id above any that a run in its store has seen, and in case it is copied to another store,
    /// the time at which it is made.
    pub(super) fn begin(
        store: impl CheckpointStore,
        name: &str,
        mut manifest: Manifest,
        clock: &Clock,
    ) -> Result<Self, InspectError> {
        let savepoint = CheckpointName::Savepoint(name.to_owned());
        if !savepoint.is_valid() {
            return Err(CheckpointError::BadName { name: name.to_owned() }.into());
        }
        let store = Store::new(store);
        let (data, latest) = store.storage().begin_export(&savepoint)?;
        manifest.id = CheckpointId::after(latest.max(Some(manifest.id)));
        manifest.time = manifest.time.max(clock.now());
        let writer = SnapshotWriter::new(manifest, Base::Never);
        Ok(Self { store, name: savepoint, writer, data: Some(data), is_published: false })
    }

    pub(super) fn manifest(&mut self) -> &mut Manifest {
        &mut self.writer.manifest
    }

    /// Appends a block, and returns what the manifest must list for it.
    pub(super) fn append(
        &mut self,
        key_group: Option<u16>,
        entries: u64,
        bytes: &[u8],
    ) -> Result<Block, InspectError> {
        let block = self.writer.append(key_group, entries, bytes);
        self.write(WRITE).map(|()| block)
    }

    /// Hands the store what has been appended, if that is more than `least`.
    fn write(&mut self, least: usize) -> Result<(), InspectError> {
        if let Some((bytes, data)) = self.writer.take_data(least).zip(self.data.as_mut()) {
            self.store.storage().append_to_export(&self.name, data, &bytes)?;
        }
        Ok(())
    }

    /// Makes the data durable, has `check` read it back, and only then publishes the manifest.
    pub(super) fn publish(
        mut self,
        check: impl FnOnce(&Reader) -> Result<(), InspectError>,
    ) -> Result<SavedCheckpoint, InspectError> {
        self.write(0)?;
        if let Some(data) = self.data.take() {
            self.store.storage().seal_export(&self.name, data)?;
        }
        let written = Reader::new(self.store.clone(), self.name.clone(), self.manifest().clone());
        check(&written)?;
        self.store.storage().publish_export(&self.name, &written.manifest)?;
        self.is_published = true;
        Ok(SavedCheckpoint::new(written.store, written.name, written.manifest))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        match self.data.take() {
            Some(data) => drop(Panicked::catch(|| drop(data))),
            None if self.is_published => {}
            None => self.store.storage().undo_export(&self.name),
        }
    }
}

/// Has `save` write to a folder, which is made if it is missing and then goes again on an error.
pub(super) fn in_dir(
    dir: &Path,
    save: impl FnOnce(FolderStore) -> Result<SavedCheckpoint, InspectError>,
) -> Result<SavedCheckpoint, InspectError> {
    let missing = Vec::from_iter(dir.ancestors().take_while(|dir| !dir.exists()));
    let made = Disk.create_dir(dir).map_err(|cause| {
        let (file, cause) = (dir.display().to_string(), cause.into());
        CheckpointError::Store { action: "make", file, cause }.into()
    });
    let saved = made.and_then(|()| save(FolderStore::new(dir)));
    saved.inspect_err(|_| missing.into_iter().for_each(|dir| drop(std::fs::remove_dir(dir))))
}
