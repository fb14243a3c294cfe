//! Runs a two-phase sink as an operator.
//!
//! Invariant: every transaction that is prepared and not yet committed is in every later snapshot.
//! Transactions are committed in order, and none is ever skipped.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::task::{Poll, ready};
use std::time::Duration;

use postroom_mailbox::{BoxError, Firing};

use super::sink::{Commit, Prepare, TwoPhaseSink};
use crate::checkpoint::CheckpointError::CommitFailed;
use crate::checkpoint::{Barrier, CheckpointId, CheckpointNotice};
use crate::operator::{Context, Introspect, Operator, TaskContext};
use crate::runtime::UsageError;
use crate::state::{RestoreContext, SnapshotContext};

const UNCOMMITTED: &str = "postroom.uncommitted";
const RETRIES: u32 = 10;
/// Doubles with each retry, so that all of them take about 10 seconds.
const FIRST_BACK_OFF: Duration = Duration::from_millis(10);

/// A sink with its transactions. All counts start at the first transaction of this run.
#[derive(derive_more::Debug)]
#[debug("TwoPhase")]
pub struct TwoPhase<S: TwoPhaseSink> {
    sink: S,
    uncommitted: VecDeque<S::Transaction>,
    committed: usize,
    /// How many transactions a complete checkpoint covers, and so may be committed.
    covered: usize,
    /// For each snapshot whose completion would raise `covered`, the count that it would raise it to.
    snapshots: VecDeque<(CheckpointId, usize)>,
    recovered: bool,
    /// Whether the sink has been given records since it last added a transaction.
    has_unprepared: bool,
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
            has_unprepared: false,
            retry: None,
        }
    }

    fn prepared(&self) -> usize {
        self.committed + self.uncommitted.len()
    }

    #[cold]
    fn commit_covered(&mut self, cx: &mut TaskContext<'_>) -> Poll<Result<(), BoxError>> {
        // Waits, because an upstream operator may still refuse the checkpoint, and a refused
        // restore must change nothing.
        if !cx.is_chain_open() {
            return Poll::Pending;
        }
        // With no checkpoints, a failed run is repeated whole, so only a successful one may commit.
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
                Commit::Retry(cause) => {
                    let failures = self.retry.map_or(0, |(failures, _)| failures);
                    let (tries, pause) = (failures + 1, FIRST_BACK_OFF * (1 << failures));
                    if failures == RETRIES {
                        return Poll::Ready(Err(CommitFailed { tries, cause }.into()));
                    }
                    tracing::warn!(sink = cx.name(), %cause, "a commit will be retried");
                    self.retry = Some((tries, cx.monotonic() + pause));
                }
            }
        }
        if !std::mem::replace(&mut self.recovered, true) {
            self.sink.recover(cx)?;
        }
        Poll::Ready(Ok(()))
    }

    #[inline]
    fn poll_sink(&mut self, cx: &mut TaskContext<'_>) -> Poll<Result<(), BoxError>> {
        if self.committed < self.covered || !self.recovered {
            ready!(self.commit_covered(cx))?;
        }
        self.sink.poll_ready(cx)
    }

    fn prepare(
        &mut self,
        barrier: Option<Barrier>,
        cx: &mut Context<'_, Infallible>,
    ) -> Poll<Result<(), BoxError>> {
        ready!(self.poll_sink(cx))?;
        let (before, watermark, is_idle) = (self.prepared(), cx.watermark(), cx.is_idle());
        let out = &mut Prepare { transactions: &mut self.uncommitted, barrier, watermark, is_idle };
        let outcome = self.sink.prepare(out, cx);
        self.has_unprepared &= self.prepared() == before;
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
        self.has_unprepared = true;
        self.sink.write(record, cx.timestamp(), cx)
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        ready!(self.poll_sink(cx))?;
        let waits = self.sink.is_full() && cx.waits_for_checkpoint();
        if waits { Poll::Pending } else { Poll::Ready(Ok(())) }
    }

    /// A sink may write that down, and no count shows it.
    fn on_idleness(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        cx.note_change();
        Ok(())
    }

    fn open(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        cx.refuse_replay()?;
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
            Poll::Ready(Err(UsageError::SnapshotNotKept.into()))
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

    /// Only marks transactions as covered. `poll_ready` commits them, because it can wait.
    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        // The sink has no timer for its unprepared records, so they need a later checkpoint.
        if self.has_unprepared && !cx.has_timer() {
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
            return Err(UsageError::SuspendedWithoutCheckpoints.into());
        }
        Ok(())
    }
}

impl<S: TwoPhaseSink> Introspect for TwoPhase<S> {
    fn uncommitted(&self) -> usize {
        self.uncommitted.len()
    }
}
