//! The step that makes a checkpoint the one to recover from, which a connector can replace.

use postroom_mailbox::BoxError;

use super::CheckpointError;
use crate::checkpoint::format::CheckpointId;

/// Decides which checkpoints count. By default a checkpoint counts once its manifest is published.
/// [Replace that](crate::Checkpoints::committer) to tie it to a transaction in another system.
///
/// It is called on the store's thread, so it may block, within the
/// [timeout](crate::Checkpoints::timeout). It does not see savepoints.
///
/// The store cannot fence a call to another system. If two processes may run at once, have
/// [`committed`](Self::committed) make every later commit of an earlier run fail, as opening a Kafka
/// producer with the same transactional id does.
///
/// ```
/// use std::sync::{Arc, Mutex};
/// use postroom::host::Committer;
/// use postroom::{BoxError, CheckpointId, Checkpoints, MemoryStore};
///
/// /// Stands for a row that is written in the same transaction as the output.
/// struct Row(Arc<Mutex<Option<CheckpointId>>>);
///
/// impl Committer for Row {
///     fn commit(&mut self, id: CheckpointId) -> Result<(), BoxError> {
///         *self.0.lock().unwrap() = Some(id);
///         Ok(())
///     }
///
///     fn committed(&mut self) -> Result<Option<CheckpointId>, BoxError> {
///         Ok(*self.0.lock().unwrap())
///     }
/// }
///
/// let checkpoints = Checkpoints::in_store(MemoryStore::new()).committer(Row(Arc::default()));
/// ```
pub trait Committer: Send + 'static {
    /// Commits a checkpoint, which is durable and can be restored by its id. Only after this
    /// returns are sinks told, and older checkpoints deleted.
    ///
    /// # Errors
    /// If it may not have been committed. The run fails with [`CheckpointError::OutcomeUnknown`].
    fn commit(&mut self, id: CheckpointId) -> Result<(), BoxError>;

    /// The last checkpoint that was committed, asked at the start of every run. Newer ones whose
    /// commit never happened are deleted at the next checkpoint. If any other is newer, the run does
    /// not start.
    ///
    /// # Errors
    /// If that is not known. The run does not start.
    fn committed(&mut self) -> Result<Option<CheckpointId>, BoxError>;
}

/// Runs a committer's code. A panic is an error like any other.
pub(super) fn attempt<T>(call: impl FnOnce() -> Result<T, BoxError>) -> Result<T, CheckpointError> {
    let result = postroom_mailbox::Panicked::catch(call).unwrap_or_else(|panic| Err(panic.into()));
    result.map_err(|cause| CheckpointError::Committer { cause })
}
