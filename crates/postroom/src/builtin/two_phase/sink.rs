//! What a user implements for a two-phase sink.

use std::collections::VecDeque;
use std::task::Poll;

use postroom_mailbox::{BoxError, Firing, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::checkpoint::Barrier;
use crate::operator::TaskContext;
use crate::state::{RestoreContext, Schema, SnapshotContext, State};

/// How a try at committing went. An error that trying again cannot mend is returned as an `Err`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Commit {
    /// It is committed, now or earlier.
    Done,
    /// It is under way, and [`TaskContext::waker`] has been handed on.
    Pending,
    /// Try again later. After 10 retries, over about 10 seconds, the task fails with this
    /// error inside a [`CommitFailed`](crate::CheckpointError::CommitFailed).
    Retry(BoxError),
}

/// A sink whose output survives a crash exactly once.
///
/// It writes where readers do not look. Before each barrier it [prepares](Self::prepare) what it
/// has as transactions, which go into the snapshot; when that checkpoint is durable they are
/// [committed](Self::commit). With no checkpoints, that happens once, when every operator of the task
/// or job has finished.
///
/// A run starts with [`restore`](Self::restore), [`open`](Self::open), the [check](Self::check)
/// and then the commit of every restored transaction, and [`recover`](Self::recover), all before
/// any record. Hooks not described here are as on [`Operator`](crate::Operator).
///
/// ```
/// use std::sync::{Arc, Mutex};
/// use std::collections::BTreeSet;
/// use std::task::Poll;
/// use postroom::testing::Harness;
/// use postroom::{BoxError, Commit, Prepare, TaskContext, Timestamp, TwoPhaseSink};
///
/// /// Adds ids to a set, which makes a repeated commit harmless.
/// #[derive(Clone, Default)]
/// struct Publish {
///     batch: Vec<u64>,
///     published: Arc<Mutex<BTreeSet<u64>>>,
/// }
///
/// impl TwoPhaseSink for Publish {
///     type In = u64;
///     type Transaction = Vec<u64>;
///
///     fn write(&mut self, id: u64, _: Option<Timestamp>, _: &mut TaskContext<'_>) -> Result<(), BoxError> {
///         Ok(self.batch.push(id))
///     }
///
///     fn prepare(&mut self, out: &mut Prepare<'_, Vec<u64>>, _: &mut TaskContext<'_>) -> Poll<Result<(), BoxError>> {
///         Poll::Ready(Ok(out.add(std::mem::take(&mut self.batch))))
///     }
///
///     fn commit(&mut self, batch: &Vec<u64>, _: &mut TaskContext<'_>) -> Result<Commit, BoxError> {
///         self.published.lock().unwrap().extend(batch);
///         Ok(Commit::Done)
///     }
/// }
///
/// let sink = Publish::default();
/// let published = sink.published.clone();
/// let mut harness = Harness::with_sink(move |ids| ids.sink("publish", sink.clone()))?;
///
/// // A crash after the snapshot was stored, but before the sink heard of that.
/// let Poll::Ready(snapshot) = harness.record(1)?.driver().snapshot()? else { panic!("nothing waits") };
/// harness.record(2)?;
/// assert!(published.lock().unwrap().is_empty());
/// harness.restore(snapshot.into_bytes())?;
/// assert_eq!(*published.lock().unwrap(), [1].into());
/// # Ok::<(), postroom::TaskError>(())
/// ```
#[allow(unused_variables, clippy::missing_errors_doc)]
pub trait TwoPhaseSink: 'static {
    /// The records that it takes.
    type In: 'static;
    /// All that is needed to commit some prepared output, in a later run too.
    type Transaction: Serialize + DeserializeOwned + 'static;

    /// Writes one record, out of readers' sight.
    fn write(
        &mut self,
        record: Self::In,
        timestamp: Option<Timestamp>,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError>;

    /// Makes all that was written durable, and adds what should be committed to `out`. Anything
    /// else must be saved by [`snapshot`](Self::snapshot).
    ///
    /// If the checkpoint is aborted while this is pending, more records may come before the next
    /// call. What was added stays, for a later checkpoint to commit.
    fn prepare(
        &mut self,
        out: &mut Prepare<'_, Self::Transaction>,
        cx: &mut TaskContext<'_>,
    ) -> Poll<Result<(), BoxError>>;

    /// Makes a transaction visible. After a crash it is given ones that it has committed already,
    /// so it must be idempotent. The task reads no input until it is done.
    fn commit(
        &mut self,
        transaction: &Self::Transaction,
        cx: &mut TaskContext<'_>,
    ) -> Result<Commit, BoxError>;

    /// Checks, changing nothing, that a restored transaction can still be committed. An error
    /// refuses the checkpoint while the latest one is still whole.
    fn check(
        &mut self,
        transaction: &Self::Transaction,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Every restored transaction is committed: discard all other unfinished output, which an
    /// earlier run wrote after its last checkpoint.
    ///
    /// Where several tasks run the sink, that holds only for the transactions of the earlier tasks that
    /// are [dealt](crate::Share::is_dealt) to this one, so discard only their output.
    fn recover(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::open`](crate::Operator::open).
    fn open(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::poll_ready`](crate::Operator::poll_ready).
    #[inline]
    fn poll_ready(&mut self, cx: &mut TaskContext<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    /// For a sink whose transactions hold the output itself: whether it has all that one checkpoint
    /// should carry. The task then asks for a checkpoint, and reads only what its barrier waits behind.
    /// A host that starts snapshots itself is not asked, and reads on.
    #[inline]
    fn is_full(&self) -> bool {
        false
    }

    /// See [`Operator::on_timer`](crate::Operator::on_timer).
    fn on_timer(&mut self, timer: &Firing<u64>, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// How a snapshot stores the list of uncommitted transactions: override it to give a version,
    /// migrations or a codec.
    fn schema(&self) -> Schema<Vec<Self::Transaction>> {
        Vec::schema()
    }

    /// Saves its own state. Prepared transactions are saved without this.
    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::restore`](crate::Operator::restore).
    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::close`](crate::Operator::close). It must discard nothing that was prepared: a
    /// checkpoint may hold it.
    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }
}

/// Takes the transactions that a [`TwoPhaseSink`] has prepared.
#[derive(derive_more::Debug)]
#[debug("Prepare({:?})", self.barrier)]
pub struct Prepare<'a, T> {
    pub(super) transactions: &'a mut VecDeque<T>,
    pub(super) barrier: Option<Barrier>,
    pub(super) watermark: Timestamp,
    pub(super) is_idle: bool,
}

impl<T> Prepare<'_, T> {
    /// Adds a transaction, to be committed after those added before it.
    pub fn add(&mut self, transaction: T) {
        self.transactions.push_back(transaction);
    }

    /// Whether no record follows in this run, so that everything should be made into transactions.
    pub fn is_last(&self) -> bool {
        self.barrier.is_none_or(|barrier| barrier.is_last())
    }

    /// The barrier being prepared for, or `None` at the end of the input.
    pub fn barrier(&self) -> Option<&Barrier> {
        self.barrier.as_ref()
    }

    /// The watermark that follows the records so far.
    pub fn watermark(&self) -> Timestamp {
        self.watermark
    }

    /// Whether the sink's input is idle.
    pub fn is_idle(&self) -> bool {
        self.is_idle
    }
}
