//! How other threads reach a task.

use std::sync::{Arc, Mutex};

use postroom_mailbox::{Poster, Reply, ReplyError, reply_from};

use super::restore::Canceller;
use super::{Mail, Outcome, Report, Requester};
use crate::address::{KeyedAddress, OperatorAddress};
use crate::checkpoint::{Barrier, CheckpointError, CheckpointId, CheckpointName};
use crate::keyed::KeyedOperator;
use crate::operator::Operator;
use crate::recording::Recording;
use crate::runtime::{AddressError, Directory, TaskError};
use crate::status::{SharedStatus, TaskStatus};
use crate::sync::lock;

pub(crate) type Exit = Result<Report, TaskError>;

/// Checks a savepoint's name, and has `post` ask whoever takes checkpoints.
pub(crate) fn request_checkpoint(
    savepoint: Option<&str>,
    (requester, reply): (Requester, Reply<CheckpointId>),
    post: impl FnOnce(Option<String>, Requester),
) -> Reply<CheckpointId> {
    match savepoint.map(str::to_owned) {
        Some(name) if !CheckpointName::Savepoint(name.clone()).is_valid() => {
            requester.fail(ReplyError::Refused(CheckpointError::BadName { name }.to_string()));
        }
        savepoint => post(savepoint, requester),
    }
    reply
}

/// Reaches a [`Task`](super::Task) from any thread. Dropping it leaves the task running.
///
/// Only [`join`](Self::join) blocks. What is asked of a task that has ended is ignored.
///
/// ```
/// use postroom::{Checkpoints, EventTime, MemoryStore, Outcome, Stream};
///
/// let (orders, input) = postroom::input::<u32>(16);
/// let handle = postroom::spawn("orders", || {
///     Stream::from_inputs([input], EventTime::given())
///         .for_each("print", |id| Ok(println!("{id}")))
///         .checkpoints(Checkpoints::in_store(MemoryStore::new()))
///         .build()
/// })?;
/// let first = handle.checkpoint().wait()?;
/// let receipt = orders.send_tracked(7)?;
/// handle.suspend();
/// assert!(receipt.wait()? > first);
/// assert_eq!(handle.join()?.outcome(), Outcome::Suspended);
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[derive(derive_more::Debug, Clone)]
#[debug("Handle({:?})", self.name)]
pub struct Handle {
    pub(super) name: Arc<str>,
    pub(super) poster: Poster<Mail>,
    pub(crate) directory: Arc<Directory>,
    pub(super) exit: Reply<Exit>,
    pub(super) shared: Arc<SharedStatus>,
    pub(super) canceller: Arc<Canceller>,
    pub(super) recording: Option<Arc<Mutex<Recording>>>,
}

impl Handle {
    /// What the task is doing, and what holds it up. See [`status`](crate::status).
    ///
    /// It needs nothing of the task's thread, so it works while that is stuck, and after the task has
    /// ended. Only if a turn has lasted for over a second does it wait, for at most 100 ms, to tell
    /// slow calls from one that does not return.
    pub fn status(&self) -> TaskStatus {
        self.ask_status()()
    }

    pub(crate) fn ask_status(&self) -> impl FnOnce() -> TaskStatus {
        self.shared.ask(|| self.poster.post(Mail::Probe).is_ok())
    }

    /// What the task has [recorded](crate::Pipeline::record) so far, as bytes to save and
    /// [replay](crate::Pipeline::replay), or `None` if it does not record. It works after the task has ended.
    pub fn recording(&self) -> Option<Vec<u8>> {
        self.recording.as_ref().map(|recording| lock(recording).to_bytes())
    }

    /// The address of an operator.
    ///
    /// # Errors
    /// If no operator has this name and type.
    pub fn operator<O: Operator>(&self, name: &str) -> Result<OperatorAddress<O>, AddressError> {
        self.directory.operator(name)
    }

    /// The address of a keyed operator.
    ///
    /// # Errors
    /// If no keyed operator has this name and type.
    pub fn keyed<O: KeyedOperator>(&self, name: &str) -> Result<KeyedAddress<O>, AddressError> {
        self.directory.keyed(name)
    }

    /// Asks for a checkpoint that covers every record read so far. The reply comes when it is
    /// durable, or says why it failed. It needs [`checkpoints`](crate::Pipeline::checkpoints).
    pub fn checkpoint(&self) -> Reply<CheckpointId> {
        self.request(None)
    }

    /// Like [`checkpoint`](Self::checkpoint), under a name of lower-case letters, digits, `-`, `_`
    /// and `.`. A savepoint is never deleted, commits no output, and is restored only
    /// [by name](crate::RestoreFrom::Named). Its failure does not fail the task.
    pub fn savepoint(&self, name: &str) -> Reply<CheckpointId> {
        self.request(Some(name))
    }

    fn request(&self, savepoint: Option<&str>) -> Reply<CheckpointId> {
        request_checkpoint(savepoint, reply_from(self.directory.thread()), |name, it| {
            self.post(Mail::Checkpoint(name, it))
        })
    }

    /// Takes a snapshot between two records, for [`on_snapshot`](crate::Pipeline::on_snapshot).
    /// It is ignored unless its id is above every earlier one, and waits for a snapshot under way.
    ///
    /// To place a barrier exactly, send it through every input instead.
    pub fn barrier(&self, barrier: Barrier) {
        self.post(Mail::Barrier(barrier));
    }

    /// Tells the operators that a checkpoint is durable.
    pub fn checkpoint_complete(&self, id: CheckpointId) {
        self.post(Mail::Complete(id));
    }

    /// Gives up a checkpoint, whether it has begun or not.
    pub fn checkpoint_aborted(&self, id: CheckpointId) {
        self.post(Mail::Abort(id));
    }

    /// Ends the input for good. The task runs what it has accepted, fires every window and
    /// event-time timer, finishes its operators and takes a last snapshot.
    pub fn finish(&self) {
        self.post(Mail::Stop(Outcome::Finished));
    }

    /// Stops the task so that it can be continued. It runs what it has accepted and takes a last
    /// snapshot, in which windows are still open and timers pending.
    pub fn suspend(&self) {
        self.post(Mail::Stop(Outcome::Suspended));
    }

    /// Stops the task ahead of all waiting mail and input, which are dropped. It cannot interrupt a
    /// hook: to bound the wait, use [`exit`](Self::exit) with a timeout.
    ///
    /// A restore stops within a few MiB, even if the store hangs, and then no sink commits anything.
    pub fn cancel(&self) {
        drop(self.poster.post_urgent(Mail::Stop(Outcome::Cancelled)));
        self.canceller.cancel();
    }

    pub(crate) fn post(&self, mail: Mail) {
        drop(self.poster.post(mail));
    }

    /// Blocks until the task has ended, and its operators are closed and dropped.
    ///
    /// # Errors
    /// If the task failed, or if it still runs and this is its own thread.
    pub fn join(&self) -> Result<Report, TaskError> {
        self.exit().wait().map_err(|error| TaskError::new(&self.name, None, error))?
    }

    /// What [`join`](Self::join) returns, to await or to wait for with a timeout.
    pub fn exit(&self) -> Reply<Result<Report, TaskError>> {
        self.exit.clone()
    }
}
