//! Reads manifests and blocks from a store that a task may be deleting from.

use std::sync::{Arc, Mutex, MutexGuard};

use super::{InspectError, StateKind};
use crate::checkpoint::format::{Block, Entry, Manifest};
use crate::checkpoint::{CheckpointError, CheckpointId, CheckpointName, CheckpointStore, Storage};
use crate::state::checked_entries;
use crate::sync::lock;

#[derive(Clone)]
pub(super) struct Store(Arc<Mutex<Storage>>);

impl Store {
    pub(super) fn new(store: impl CheckpointStore) -> Self {
        Self(Arc::new(Mutex::new(Storage::new(Box::new(store)))))
    }

    pub(super) fn list(&self) -> Result<Vec<CheckpointName>, InspectError> {
        Ok(self.storage().list()?)
    }

    pub(super) fn manifest(&self, name: &CheckpointName) -> Result<Manifest, InspectError> {
        let manifest = self.storage().manifest(name);
        manifest.map_err(|error| match error {
            CheckpointError::NotFound { .. } => self.missing(name),
            // It may have gone between being listed and being read.
            _ if self.list().is_ok_and(|all| !all.contains(name)) => self.missing(name),
            error => error.into(),
        })
    }

    fn storage(&self) -> MutexGuard<'_, Storage> {
        lock(&self.0)
    }

    pub(super) fn location(&self, file: Option<&str>) -> String {
        self.storage().location.of(file)
    }

    fn missing(&self, name: &CheckpointName) -> InspectError {
        InspectError::Missing { checkpoint: name.clone(), location: self.location(None) }
    }
}

/// The data of one checkpoint.
pub(super) struct Data {
    pub(super) store: Store,
    pub(super) name: CheckpointName,
    pub(super) id: CheckpointId,
    pub(super) key_groups: u16,
}

impl Data {
    pub(super) fn file(&self, part: u64) -> String {
        self.store.location(Some(&self.name.data_file(part)))
    }

    pub(super) fn block(&self, block: &Block) -> Result<Vec<u8>, InspectError> {
        let bytes = self.read(block.part, block.offset, block.length)?;
        block.check(&bytes, &self.file(block.part)).map_err(|error| self.explain(error))?;
        Ok(bytes)
    }

    pub(super) fn entries<'a>(
        &self,
        bytes: &'a [u8],
        block: &Block,
        kind: StateKind,
    ) -> impl Iterator<Item = Result<Entry<'a>, InspectError>> {
        checked_entries(bytes, block, kind, self.key_groups, self.file(block.part))
            .map(|entry| Ok(entry.map_err(CheckpointError::Format)?))
    }

    pub(super) fn read(
        &self,
        part: u64,
        offset: u64,
        length: u64,
    ) -> Result<Vec<u8>, InspectError> {
        let bytes = self.store.storage().read(&self.name.data_file(part), offset, length);
        bytes.map_err(|error| self.explain(error))
    }

    /// A checkpoint that was deleted, or a savepoint whose name was used again, is not damaged.
    pub(super) fn explain(&self, error: impl Into<CheckpointError>) -> InspectError {
        match self.store.manifest(&self.name) {
            Err(missing @ InspectError::Missing { .. }) => missing,
            Ok(now) if now.id != self.id => self.store.missing(&self.name),
            _ => InspectError::Unreadable(error.into()),
        }
    }
}
