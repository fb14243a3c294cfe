//! Reads manifests and blocks from a store that a task may be deleting from.

use std::sync::{Arc, Mutex, MutexGuard};

use super::error::InspectError;
use crate::checkpoint::format::{DataFile, Manifest, SnapshotReader, StateInfo};
use crate::checkpoint::{CheckpointError, CheckpointName, CheckpointStore, FormatError, Storage};
use crate::state::{Problem, SavedEntries, StateError};
use crate::sync::lock;

#[derive(Clone)]
pub(super) struct Store(Arc<Mutex<Storage>>);

impl Store {
    pub(super) fn new(store: impl CheckpointStore) -> Self {
        Self(Arc::new(Mutex::new(Storage::new(Box::new(store)))))
    }

    pub(super) fn storage(&self) -> MutexGuard<'_, Storage> {
        lock(&self.0)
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
    pub(super) data: SnapshotReader,
}

impl Reader {
    pub(super) fn new(store: Store, name: CheckpointName, manifest: Manifest) -> Self {
        let [(for_names, named), (for_reads, read)] =
            [(); 2].map(|()| (store.clone(), name.clone()));
        let data = SnapshotReader {
            name: Box::new(move |file| for_names.location(Some(&file.name(&named)))),
            read: Box::new(move |blocks| Ok(lock(&for_reads.0).read_blocks(&read, blocks)?)),
        };
        Self { store, name, manifest, data }
    }

    pub(super) fn entries(&self, state: &StateInfo) -> SavedEntries<'_> {
        SavedEntries::new(&self.data, state, self.manifest.key_groups, |_| true)
    }

    /// The manifest as it is stored, with an operator for each task that ran it.
    pub(super) fn manifest_by_task(&self) -> Result<Manifest, InspectError> {
        let stored = self.store.manifest(&self.name)?;
        if self.is_same(&stored) { Ok(stored) } else { Err(self.store.missing(&self.name)) }
    }

    /// A savepoint may have been replaced by another of its name.
    fn is_same(&self, stored: &Manifest) -> bool {
        (stored.id, stored.time) == (self.manifest.id, self.manifest.time)
    }

    /// Whether a file has a byte at `offset`.
    pub(super) fn has_byte(&self, file: DataFile, offset: u64) -> Result<bool, InspectError> {
        let bytes = lock(&self.store.0).read(&file.name(&self.name), offset, 1);
        Ok(!bytes.map_err(|error| self.classify(error))?.is_empty())
    }

    /// Tells a fault of the store or its bytes from one of a state's types.
    pub(super) fn error(&self, operator: &str, state: &str, problem: Problem) -> InspectError {
        let problem = match problem {
            Problem::Read(cause) => {
                match cause.downcast::<CheckpointError>().map_err(|it| it.downcast::<FormatError>())
                {
                    Ok(error) => return self.classify(*error),
                    Err(Ok(error)) => return self.classify(*error),
                    Err(Err(cause)) => Problem::Read(cause),
                }
            }
            problem => problem,
        };
        InspectError::State {
            operator: operator.to_owned(),
            cause: StateError::new(state, problem),
        }
    }

    /// Turns `error` into `Missing` if the checkpoint has since been deleted, or replaced by a
    /// savepoint of the same name, because then it is not damaged.
    pub(super) fn classify(&self, error: impl Into<CheckpointError>) -> InspectError {
        match self.store.manifest(&self.name) {
            Err(missing @ InspectError::Missing { .. }) => missing,
            Ok(now) if !self.is_same(&now) => self.store.missing(&self.name),
            _ => InspectError::Unreadable(error.into()),
        }
    }
}
