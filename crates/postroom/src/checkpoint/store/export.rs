//! The steps by which a savepoint that no task took gets into a store. None takes the store's lock.
//!
//! Invariant: the files of a savepoint that somebody else has published are neither replaced nor
//! deleted. Without the lock that takes a look at the store before each step that would.

use std::io::Write;

use super::storage::published;
use super::{CheckpointError, Storage, StoreWriter};
use crate::checkpoint::format::{CheckpointId, CheckpointName, Manifest, of_reservation_file};

impl Storage {
    /// Starts the savepoint's data file. Also returns the highest id that a run here may have used.
    pub(crate) fn begin_export(
        &mut self,
        name: &CheckpointName,
    ) -> Result<(Box<dyn StoreWriter>, Option<CheckpointId>), CheckpointError> {
        let files = self.files_unless_taken(name)?;
        let reserved = files.iter().filter_map(|file| of_reservation_file(file)).max();
        let latest = published(&files).iter().filter_map(CheckpointName::id).max();
        Ok((self.create(&name.data_file(0))?, latest.max(reserved)))
    }

    pub(crate) fn append_to_export(
        &self,
        name: &CheckpointName,
        data: &mut dyn Write,
        bytes: &[u8],
    ) -> Result<(), CheckpointError> {
        self.location.attempt("write", Some(&name.data_file(0)), || data.write_all(bytes))
    }

    /// Makes the data durable. From here on, a failure calls for [`undo_export`](Self::undo_export).
    pub(crate) fn seal_export(
        &mut self,
        name: &CheckpointName,
        data: Box<dyn StoreWriter>,
    ) -> Result<(), CheckpointError> {
        self.files_unless_taken(name)?;
        self.location.attempt("write", Some(&name.data_file(0)), || data.finish())
    }

    pub(crate) fn publish_export(
        &mut self,
        name: &CheckpointName,
        manifest: &Manifest,
    ) -> Result<(), CheckpointError> {
        self.files_unless_taken(name)?;
        let (file, bytes) = (name.manifest_file(), manifest.encode());
        self.put(&file, &bytes).inspect_err(|_| {
            // It may have taken effect all the same.
            if self.read(&file, 0, Manifest::LARGEST).is_ok_and(|stored| stored == bytes) {
                self.delete(&file);
            }
        })
    }

    /// Deletes the data, unless a manifest might list it.
    pub(crate) fn undo_export(&mut self, name: &CheckpointName) {
        if self.files_unless_taken(name).is_ok() {
            self.delete(&name.data_file(0));
        }
    }

    fn files_unless_taken(
        &mut self,
        name: &CheckpointName,
    ) -> Result<Vec<String>, CheckpointError> {
        let files = self.files()?;
        self.check_name_is_free(name, &files).map(|()| files)
    }
}
