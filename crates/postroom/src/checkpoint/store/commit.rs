//! The step that makes a checkpoint the one to recover from, which a connector can replace.

use postroom_mailbox::BoxError;

use super::{CheckpointError, Location, StoreWriter};
use crate::checkpoint::format::{CheckpointId, CheckpointName};

/// Decides which checkpoints count. By default a checkpoint counts once its manifest is published.
/// [Replace that](crate::Checkpoints::committer) to tie it to a transaction in another system.
///
/// It is called on the store's thread, so it may block, within the
/// [timeout](crate::Checkpoints::timeout). It does not see savepoints.
///
/// ```
/// use std::sync::{Arc, Mutex};
/// use postroom::host::{Committer, SealedCheckpoint};
/// use postroom::{BoxError, CheckpointId, Checkpoints, MemoryStore};
///
/// /// Stands for a row that is written in the same transaction as the output.
/// struct Row(Arc<Mutex<Option<CheckpointId>>>);
///
/// impl Committer for Row {
///     fn commit(&mut self, checkpoint: SealedCheckpoint) -> Result<(), BoxError> {
///         let id = checkpoint.publish()?;
///         *self.0.lock().unwrap() = Some(id);
///         Ok(())
///     }
///
///     fn committed(&mut self, _: &[CheckpointId]) -> Result<Option<CheckpointId>, BoxError> {
///         Ok(*self.0.lock().unwrap())
///     }
/// }
///
/// let checkpoints = Checkpoints::in_store(MemoryStore::new()).committer(Row(Arc::default()));
/// ```
pub trait Committer: Send + 'static {
    /// [Publishes](SealedCheckpoint::publish) the checkpoint, and commits it. Only after this
    /// returns are sinks told, and older checkpoints deleted.
    ///
    /// # Errors
    /// If it may not have been committed. The run fails with [`CheckpointError::OutcomeUnknown`].
    fn commit(&mut self, checkpoint: SealedCheckpoint) -> Result<(), BoxError>;

    /// The last checkpoint that was committed, asked at the start of every run. `published` has those
    /// in the store, oldest first. Any newer than the answer are deleted at the next checkpoint.
    ///
    /// # Errors
    /// If that is not known. The run does not start.
    fn committed(&mut self, published: &[CheckpointId]) -> Result<Option<CheckpointId>, BoxError>;
}

/// The default: publishing the manifest is the commit.
pub(crate) struct ByManifest;

impl Committer for ByManifest {
    fn commit(&mut self, checkpoint: SealedCheckpoint) -> Result<(), BoxError> {
        Ok(checkpoint.publish().map(drop)?)
    }

    fn committed(&mut self, published: &[CheckpointId]) -> Result<Option<CheckpointId>, BoxError> {
        Ok(published.last().copied())
    }
}

/// A checkpoint whose data is durable, and whose manifest is written but not yet visible.
#[derive(derive_more::Debug)]
#[debug("SealedCheckpoint({:?})", self.name)]
pub struct SealedCheckpoint {
    pub(super) id: CheckpointId,
    pub(super) name: CheckpointName,
    pub(super) manifest: Box<dyn StoreWriter>,
    pub(super) location: Location,
}

impl SealedCheckpoint {
    /// Makes the manifest durable and visible, so that the checkpoint can be restored by this id.
    ///
    /// # Errors
    /// If that may not have happened.
    pub fn publish(self) -> Result<CheckpointId, CheckpointError> {
        let Self { id, name, manifest, location } = self;
        location.attempt("publish", Some(&name.manifest_file()), || manifest.finish()).map(|()| id)
    }
}

/// Runs a committer's code. A panic is an error, and a store's error is passed on as it is.
pub(super) fn attempt<T>(call: impl FnOnce() -> Result<T, BoxError>) -> Result<T, CheckpointError> {
    let result = postroom_mailbox::Panicked::catch(call).unwrap_or_else(|panic| Err(panic.into()));
    result.map_err(|cause| match cause.downcast() {
        Ok(error) => *error,
        Err(cause) => CheckpointError::Committer { cause },
    })
}
