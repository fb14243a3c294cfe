//! Finds the checkpoints in a store.

use std::path::PathBuf;

use super::reader::Store;
use super::{InspectError, SavedCheckpoint};
use crate::checkpoint::{CheckpointName, CheckpointStore, FolderStore};

/// Reads a store of checkpoints, from any thread. Its calls block for as long as the store's do.
#[derive(derive_more::Debug, Clone)]
#[debug("Inspector({:?})", self.0.location(None))]
pub struct Inspector(Store);

impl Inspector {
    /// Reads the checkpoints in a folder.
    pub fn in_dir(dir: impl Into<PathBuf>) -> Self {
        Self::in_store(FolderStore::new(dir))
    }

    /// Reads the checkpoints in any store.
    pub fn in_store(store: impl CheckpointStore) -> Self {
        Self(Store::new(store))
    }

    /// The checkpoints from oldest to newest, then the savepoints by name. None is read, so
    /// damaged ones are listed too.
    ///
    /// # Errors
    /// If the store cannot be listed.
    pub fn list(&self) -> Result<Vec<CheckpointName>, InspectError> {
        self.0.list()
    }

    /// Reads what a checkpoint or savepoint holds, but none of its state yet.
    ///
    /// # Errors
    /// If it is missing, or its manifest is damaged or too new.
    pub fn open(&self, name: &CheckpointName) -> Result<SavedCheckpoint, InspectError> {
        Ok(SavedCheckpoint::new(self.0.clone(), name.clone(), self.0.manifest(name)?))
    }

    /// Opens the checkpoint that a task would start from, if there is one. Savepoints do not count.
    ///
    /// # Errors
    /// As [`list`](Self::list) and [`open`](Self::open).
    pub fn latest(&self) -> Result<Option<SavedCheckpoint>, InspectError> {
        let latest = self.list()?.into_iter().rfind(|name| matches!(name, CheckpointName::Id(_)));
        latest.map(|name| self.open(&name)).transpose()
    }
}
