//! Sinks whose output becomes visible only when a checkpoint covers it.
//!
//! Invariant: every transaction that is prepared and not yet committed is in every later snapshot.
//! Transactions are committed in order, and none is ever skipped.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt;
use std::task::{Poll, ready};
use std::time::Duration;

use postroom_mailbox::{BoxError, Firing, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::checkpoint::{Barrier, CheckpointId, CheckpointNotice};
use crate::operator::{Context, Introspect, Operator, TaskContext};
use crate::state::{RestoreContext, Schema, SnapshotContext, State};

const UNCOMMITTED: &str = "postroom.uncommitted";
const RETRIES: u32 = 10;
/// Doubles with each retry, so that all of them take about 10 seconds.
const FIRST_BACK_OFF: Duration = Duration::from_millis(10);

/// How a try at committing went. An error that trying again cannot mend is returned as an `Err`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Commit {
    /// It is committed, now or earlier.
    Done,
    /// It is under way, and [`TaskContext::waker`] has been handed on.
    Pending,
    /// Try again later. After 10 retries, over about 10 seconds, this error fails the task.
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
/// any record. Hooks not described here are as on [`Operator`].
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

    /// See [`Operator::open`].
    fn open(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::poll_ready`].
    #[inline]
    fn poll_ready(&mut self, cx: &mut TaskContext<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    /// See [`Operator::on_timer`].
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

    /// See [`Operator::restore`].
    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::close`]. It must discard nothing that was prepared: a checkpoint may hold it.
    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }
}

/// Takes the transactions that a [`TwoPhaseSink`] has prepared.
pub struct Prepare<'a, T> {
    transactions: &'a mut VecDeque<T>,
    barrier: Option<Barrier>,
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
}

impl<T> fmt::Debug for Prepare<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepare").field("barrier", &self.barrier).finish_non_exhaustive()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a commit failed {tries} times, and is tried again when the task is restarted: {cause}")]
struct GaveUp {
    tries: u32,
    cause: BoxError,
}

/// Runs a two-phase sink as an operator. Transactions are counted from the first of this run.
pub struct TwoPhase<S: TwoPhaseSink> {
    sink: S,
    uncommitted: VecDeque<S::Transaction>,
    committed: usize,
    /// How many may be committed.
    covered: usize,
    /// How many had been prepared at each snapshot whose completion would cover more.
    snapshots: VecDeque<(CheckpointId, usize)>,
    recovered: bool,
    /// It has been given records since it last added a transaction.
    is_holding_back: bool,
    /// Failures of the current commit, and when to try next on the monotonic clock.
    retry: Option<(u32, Duration)>,
}

impl<S: TwoPhaseSink> TwoPhase<S> {
    pub(crate) fn new(sink: S) -> Self {
        let (uncommitted, snapshots) = (VecDeque::new(), VecDeque::new());
        Self {
            sink,
            uncommitted,
            committed: 0,
            covered: 0,
            snapshots,
            recovered: false,
            is_holding_back: false,
            retry: None,
        }
    }

    fn prepared(&self) -> usize {
        self.committed + self.uncommitted.len()
    }

    #[cold]
    fn commit_covered(&mut self, cx: &mut TaskContext<'_>) -> Poll<Result<(), BoxError>> {
        // An operator upstream may yet refuse the checkpoint, and then nothing may have changed.
        if !cx.is_chain_open() {
            return Poll::Pending;
        }
        // With no checkpoint to run again from, a failure elsewhere must find nothing committed.
        if self.recovered && !cx.is_checkpointed() && !cx.has_chain_succeeded() {
            return Poll::Ready(Ok(()));
        }
        while self.committed < self.covered {
            if let Some((_, due)) = self.retry.filter(|(_, due)| cx.monotonic() < *due) {
                cx.wake_after(due.saturating_sub(cx.monotonic()));
                return Poll::Pending;
            }
            match self.sink.commit(&self.uncommitted[0], cx)? {
                Commit::Done => {
                    self.uncommitted.pop_front();
                    (self.committed, self.retry) = (self.committed + 1, None);
                    // Readers may now take the output away, so a restore should not look for it.
                    cx.note_change();
                }
                Commit::Pending => return Poll::Pending,
                Commit::Retry(cause) => match self.retry.map_or(0, |(failures, _)| failures) {
                    RETRIES => {
                        return Poll::Ready(Err(GaveUp { tries: RETRIES + 1, cause }.into()));
                    }
                    failures => {
                        tracing::warn!(sink = cx.name(), %cause, "a commit will be retried");
                        self.retry =
                            Some((failures + 1, cx.monotonic() + FIRST_BACK_OFF * (1 << failures)));
                    }
                },
            }
        }
        if !std::mem::replace(&mut self.recovered, true) {
            self.sink.recover(cx)?;
        }
        Poll::Ready(Ok(()))
    }

    fn prepare(
        &mut self,
        barrier: Option<Barrier>,
        cx: &mut Context<'_, Infallible>,
    ) -> Poll<Result<(), BoxError>> {
        ready!(self.poll_ready(cx))?;
        let before = self.prepared();
        let outcome =
            self.sink.prepare(&mut Prepare { transactions: &mut self.uncommitted, barrier }, cx);
        self.is_holding_back &= self.prepared() == before;
        outcome
    }
}

impl<S: TwoPhaseSink> Operator for TwoPhase<S> {
    type In = S::In;
    type Out = Infallible;

    #[inline]
    fn on_record(
        &mut self,
        record: S::In,
        cx: &mut Context<'_, Infallible>,
    ) -> Result<(), BoxError> {
        self.is_holding_back = true;
        self.sink.write(record, cx.timestamp(), cx)
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        if self.committed < self.covered || !self.recovered {
            ready!(self.commit_covered(cx))?;
        }
        self.sink.poll_ready(cx)
    }

    fn open(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.sink.open(cx)?;
        self.uncommitted.iter().try_for_each(|transaction| self.sink.check(transaction, cx))
    }

    fn on_timer(
        &mut self,
        timer: &Firing<u64>,
        cx: &mut Context<'_, Infallible>,
    ) -> Result<(), BoxError> {
        self.sink.on_timer(timer, cx)
    }

    fn before_barrier(
        &mut self,
        barrier: &Barrier,
        cx: &mut Context<'_, Infallible>,
    ) -> Poll<Result<(), BoxError>> {
        if !cx.is_checkpointed() {
            let mistake = "it was given a barrier, but no snapshot of it is kept, so its output could be \
lost; use `on_snapshot`, or `checkpointed` on a driver";
            Poll::Ready(Err(mistake.into()))
        } else if cx.has_finished() {
            self.poll_ready(cx)
        } else {
            self.prepare(Some(*barrier), cx)
        }
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        if self.prepared() > self.snapshots.back().map_or(self.covered, |(_, prepared)| *prepared) {
            self.snapshots.push_back((cx.id(), self.prepared()));
        }
        if !self.uncommitted.is_empty() {
            let list = Vec::from(std::mem::take(&mut self.uncommitted));
            let saved = cx.write(UNCOMMITTED, &list, &self.sink.schema());
            self.uncommitted = list.into();
            saved?;
        }
        self.sink.snapshot(cx)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        let dealt = cx.load_dealt_with(UNCOMMITTED, &self.sink.schema())?;
        self.uncommitted = dealt.into_iter().flatten().collect();
        self.covered = self.prepared();
        self.sink.restore(cx)
    }

    /// The commits follow in `poll_ready`, which can wait.
    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        // With no timer to say when it is due, only a later checkpoint can bring it out.
        if self.is_holding_back && !cx.has_timer() {
            cx.note_change();
        }
        while let Some((_, prepared)) = self.snapshots.pop_front_if(|(id, _)| *id <= notice.id()) {
            self.covered = self.covered.max(prepared);
        }
        Ok(())
    }

    fn introspect(&self) -> Option<&dyn Introspect> {
        Some(self)
    }

    fn finish(&mut self, cx: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        ready!(self.prepare(None, cx))?;
        if !cx.is_checkpointed() {
            self.covered = self.prepared();
        }
        Poll::Ready(Ok(()))
    }

    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.sink.close(cx)?;
        let is_done = cx.has_finished() && self.uncommitted.is_empty();
        if cx.is_closing_cleanly() && !cx.is_checkpointed() && !is_done {
            let mistake = "it was suspended with no checkpoints, so its output was not committed; \
use `finish`, or build the task with `checkpoints`";
            return Err(mistake.into());
        }
        Ok(())
    }
}

impl<S: TwoPhaseSink> Introspect for TwoPhase<S> {
    fn uncommitted(&self) -> usize {
        self.uncommitted.len()
    }
}

impl<S: TwoPhaseSink> fmt::Debug for TwoPhase<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TwoPhase")
            .field("uncommitted", &self.uncommitted.len())
            .finish_non_exhaustive()
    }
}
