//! Finds the checkpoints in a store.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{InspectError, SavedCheckpoint};
use crate::checkpoint::{CheckpointError, CheckpointName, CheckpointStore, FolderStore, Storage};

/// Reads a store of checkpoints, from any thread. Its calls block for as long as the store's do.
#[derive(Clone)]
pub struct Inspector(Arc<Mutex<Storage>>);

impl Inspector {
    /// Reads the checkpoints in a folder.
    pub fn in_dir(dir: impl Into<PathBuf>) -> Self {
        Self::in_store(FolderStore::new(dir))
    }

    /// Reads the checkpoints in any store.
    pub fn in_store(store: impl CheckpointStore) -> Self {
        Self(Arc::new(Mutex::new(Storage::new(Box::new(store)))))
    }

    /// The checkpoints from oldest to newest, then the savepoints by name. None is read, so
    /// damaged ones are listed too.
    ///
    /// # Errors
    /// If the store cannot be listed.
    pub fn list(&self) -> Result<Vec<CheckpointName>, InspectError> {
        Ok(self.storage().list()?)
    }

    /// Reads what a checkpoint or savepoint holds, but none of its state yet.
    ///
    /// # Errors
    /// If it is missing, or its manifest is damaged or too new.
    pub fn open(&self, name: &CheckpointName) -> Result<SavedCheckpoint, InspectError> {
        let manifest = self.storage().manifest(name);
        match manifest {
            Ok(manifest) => Ok(SavedCheckpoint::new(self.clone(), name.clone(), manifest)),
            Err(CheckpointError::NotFound { .. }) => Err(self.missing(name)),
            // It may have gone between being listed and being read.
            Err(_) if self.list().is_ok_and(|all| !all.contains(name)) => Err(self.missing(name)),
            Err(error) => Err(error.into()),
        }
    }

    /// Opens the checkpoint that a task would start from, if there is one. Savepoints do not count.
    ///
    /// # Errors
    /// As [`list`](Self::list) and [`open`](Self::open).
    pub fn latest(&self) -> Result<Option<SavedCheckpoint>, InspectError> {
        let latest = self.list()?.into_iter().rfind(|name| matches!(name, CheckpointName::Id(_)));
        latest.map(|name| self.open(&name)).transpose()
    }

    pub(super) fn storage(&self) -> MutexGuard<'_, Storage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn location(&self, file: Option<&str>) -> String {
        self.storage().location.of(file)
    }

    pub(super) fn missing(&self, name: &CheckpointName) -> InspectError {
        InspectError::Missing { checkpoint: name.clone(), location: self.location(None) }
    }
}

impl fmt::Debug for Inspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inspector").field(&self.location(None)).finish()
    }
}
