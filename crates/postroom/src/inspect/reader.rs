//! Reads manifests and blocks from a store that a task may be deleting from.

use std::sync::{Arc, Mutex};

use super::error::InspectError;
use crate::checkpoint::format::{Block, Entry, Manifest, StateKind};
use crate::checkpoint::{CheckpointError, CheckpointName, CheckpointStore, Storage};
use crate::state::checked_entries;
use crate::sync::lock;

#[derive(Clone)]
pub(super) struct Store(Arc<Mutex<Storage>>);

impl Store {
    pub(super) fn new(store: impl CheckpointStore) -> Self {
        Self(Arc::new(Mutex::new(Storage::new(Box::new(store)))))
    }

    pub(super) fn list(&self) -> Result<Vec<CheckpointName>, InspectError> {
        Ok(lock(&self.0).list()?)
    }

    pub(super) fn manifest(&self, name: &CheckpointName) -> Result<Manifest, InspectError> {
        let manifest = lock(&self.0).manifest(name);
        manifest.map_err(|error| match error {
            CheckpointError::NotFound { .. } => self.missing(name),
            // It may have gone between being listed and being read.
            _ if self.list().is_ok_and(|all| !all.contains(name)) => self.missing(name),
            error => error.into(),
        })
    }

    pub(super) fn location(&self, file: Option<&str>) -> String {
        lock(&self.0).location.of(file)
    }

    fn missing(&self, name: &CheckpointName) -> InspectError {
        InspectError::Missing { checkpoint: name.clone(), location: self.location(None) }
    }
}

/// Reads the data files of one checkpoint.
pub(super) struct Reader {
    pub(super) store: Store,
    pub(super) name: CheckpointName,
    /// Has one operator for each name, with the blocks of all the tasks that ran it.
    pub(super) manifest: Manifest,
}

impl Reader {
    pub(super) fn file(&self, part: u64) -> String {
        self.store.location(Some(&self.name.data_file(part)))
    }

    pub(super) fn block(&self, block: &Block) -> Result<Vec<u8>, InspectError> {
        let bytes = self.read(block.part, block.offset, block.length)?;
        block.check(&bytes, &self.file(block.part)).map_err(|error| self.classify(error))?;
        Ok(bytes)
    }

    pub(super) fn entries<'a>(
        &self,
        bytes: &'a [u8],
        block: &Block,
        kind: StateKind,
    ) -> impl Iterator<Item = Result<Entry<'a>, InspectError>> {
        checked_entries(bytes, block, kind, self.manifest.key_groups, self.file(block.part))
            .map(|entry| Ok(entry.map_err(CheckpointError::Format)?))
    }

    pub(super) fn read(
        &self,
        part: u64,
        offset: u64,
        length: u64,
    ) -> Result<Vec<u8>, InspectError> {
        let bytes = lock(&self.store.0).read(&self.name.data_file(part), offset, length);
        bytes.map_err(|error| self.classify(error))
    }

    /// Turns `error` into `Missing` if the checkpoint has since been deleted, or replaced by a
    /// savepoint of the same name, because then it is not damaged.
    pub(super) fn classify(&self, error: impl Into<CheckpointError>) -> InspectError {
        match self.store.manifest(&self.name) {
            Err(missing @ InspectError::Missing { .. }) => missing,
            Ok(now) if now.id != self.manifest.id => self.store.missing(&self.name),
            _ => InspectError::Unreadable(error.into()),
        }
    }
}
