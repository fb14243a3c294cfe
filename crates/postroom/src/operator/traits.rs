//! The operator trait. Its hidden methods are how built-in operators reach the runtime.

use std::any::Any;
use std::task::Poll;
use std::vec::Drain;

use postroom_mailbox::{BoxError, Firing, Timestamp};

use super::{Context, LentTable, TaskContext};
use crate::checkpoint::{Barrier, CheckpointNotice};
use crate::runtime::{Hook, RecordId, Runtime, StagePlan};
use crate::state::{KeySelector, RestoreContext, Slot, SnapshotContext};
use crate::status::Inputs;

/// One step of a chain. Its hooks run one at a time on one thread, so it takes no lock and need be
/// neither `Send` nor `Sync`.
///
/// A *sink* is an operator whose `Out` is [`Infallible`](std::convert::Infallible).
///
/// # Lifecycle
///
/// 1. Tail to head, each operator is [restored](Self::restore) and then [opened](Self::open).
/// 2. Records, watermarks, timers and checkpoints follow.
/// 3. If the input ends, head to tail: [`end_input`](Self::end_input), the timers that are due
///    already, and [`finish`](Self::finish).
/// 4. Tail to head, however the task ends: [`close`](Self::close).
///
/// An error or panic in any hook fails the task.
///
/// # Waiting
///
/// A hook that returns [`Poll::Pending`] is called again on the task's later turns. It must first
/// have seen [`Context::has_room`] return `false`, handed on [`TaskContext::waker`], or called
/// [`TaskContext::wake_after`]; otherwise no such turn may come.
///
/// ```
/// use postroom::testing::Harness;
/// use postroom::{BoxError, Context, Operator};
///
/// /// Drops a reading that equals the one before.
/// #[derive(Default)]
/// struct Changes(Option<i32>);
///
/// impl Operator for Changes {
///     type In = i32;
///     type Out = i32;
///
///     fn on_record(&mut self, reading: i32, cx: &mut Context<'_, i32>) -> Result<(), BoxError> {
///         if self.0.replace(reading) != Some(reading) {
///             cx.emit(reading);
///         }
///         Ok(())
///     }
/// }
///
/// let mut harness = Harness::new(|readings| readings.process("changes", Changes::default()))?;
/// harness.record(1)?.record(1)?.record(2)?;
/// assert_eq!(harness.take_records(), [1, 2]);
/// # Ok::<(), BoxError>(())
/// ```
#[allow(unused_variables, clippy::missing_errors_doc)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an `Operator`",
    note = "if it is a `KeyedOperator`, add `.key_by(|record| ...)` before it"
)]
pub trait Operator: Sized + 'static {
    /// The records that it takes.
    type In: 'static;
    /// The records that it emits.
    type Out: 'static;

    /// Handles one record.
    fn on_record(
        &mut self,
        record: Self::In,
        cx: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError>;

    /// Runs before any input. Everything downstream is open already, so it may emit.
    fn open(&mut self, cx: &mut Context<'_, Self::Out>) -> Result<(), BoxError> {
        Ok(())
    }

    /// [`Context::watermark`] has risen. The runtime passes it on once the operator is
    /// [ready](Self::poll_ready), unless it is [held](Context::hold_watermark).
    #[inline]
    fn on_watermark(&mut self, cx: &mut Context<'_, Self::Out>) -> Result<(), BoxError> {
        cx.leave_out(Hook::Watermark);
        Ok(())
    }

    /// [`Context::is_idle`] has changed. The runtime passes that on.
    fn on_idleness(&mut self, cx: &mut Context<'_, Self::Out>) -> Result<(), BoxError> {
        Ok(())
    }

    /// A timer from [`Context::set_timer`] is due; its payload is the tag it was set with. Timers
    /// wait while there is no room downstream.
    fn on_timer(
        &mut self,
        timer: &Firing<u64>,
        cx: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Carries on with paused work, and says whether the operator can take more input. While it is
    /// pending the task reads none, but goes on running mail.
    ///
    /// It is called after each record, watermark and timer, and once in every turn.
    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    /// The last chance to emit before a barrier. It runs head to tail, before any state is saved.
    ///
    /// By default it waits until the operator is [ready](Self::poll_ready), so that nothing paused
    /// escapes the snapshot. An operator that overrides it must itself emit or save all that.
    fn before_barrier(
        &mut self,
        barrier: &Barrier,
        cx: &mut Context<'_, Self::Out>,
    ) -> Poll<Result<(), BoxError>> {
        self.poll_ready(cx)
    }

    /// Saves the operator's state.
    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// Loads what [`snapshot`](Self::snapshot) saved. Not called if the task starts afresh, or if
    /// the snapshot has no operator of this name.
    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// A checkpoint, and so every earlier one, is durable. A notice may be late, or never come.
    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// A checkpoint was given up. A later one will cover what it would have.
    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// The input has ended for good. Timers still fire while this is pending.
    fn end_input(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        cx.leave_out(Hook::EndInput);
        Poll::Ready(Ok(()))
    }

    /// The last chance to emit. No timer fires any more. It is not called when the task is
    /// suspended, is cancelled or fails.
    fn finish(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        cx.leave_out(Hook::Finish);
        Poll::Ready(Ok(()))
    }

    /// Releases resources. It runs once on every exit, even if the operator never opened.
    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// Lends the operator's [`KeyedTable`](crate::KeyedTable), if it has one, for the runtime to save,
    /// restore and keep in time. It must always give the same answer.
    #[inline]
    fn keyed_table(&mut self) -> Option<LentTable<'_>> {
        None
    }

    /// Sends a barrier on to other tasks, now that no hook can keep its snapshot waiting any more.
    /// Returns whether it is left waiting for room.
    #[doc(hidden)]
    fn pass_barrier(&mut self, barrier: Barrier, _: Private) -> bool {
        false
    }

    /// When it gains from taking records in runs.
    #[doc(hidden)]
    const RUNS: Runs = Runs::Never;

    /// Guesses the slot of each record's state, and starts to bring that into the cache.
    #[doc(hidden)]
    fn guess_slots(&self, run: &mut [Waiting<Self::In>]) {}

    /// Takes records from the front of a run for as long as they change only values, so that the
    /// checks around `on_record` can be left out. It stops for mail.
    #[doc(hidden)]
    #[inline(always)]
    fn absorb(&mut self, run: &mut Drain<'_, Waiting<Self::In>>, rt: &mut Runtime) {}

    /// Like `on_record`, with a guess that may be wrong or out of date.
    #[doc(hidden)]
    #[inline(always)]
    fn on_guessed_record(
        &mut self,
        record: Self::In,
        guess: Option<Slot>,
        cx: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        self.on_record(record, cx)
    }

    #[doc(hidden)]
    fn introspect(&self) -> Option<&dyn Introspect> {
        None
    }

    /// What a call to this operator is given.
    #[doc(hidden)]
    fn call_target(&mut self, _: Private) -> &mut dyn Any {
        self
    }
}

/// Users cannot name this, and so cannot override a method that takes it.
#[derive(Debug)]
pub struct Private;

/// From what size of state an operator takes its records in runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Runs {
    Never,
    /// Once it is far beyond the cache, since a run makes each key twice and its keys are costly.
    WhenLarge,
    /// Once it is beyond the first-level cache.
    Early,
}

impl Runs {
    pub(crate) const fn keyed_by<T, S: KeySelector<T>>() -> Self {
        if S::IS_CHEAP { Self::Early } else { Self::WhenLarge }
    }
}

/// A record that waits in a run.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Waiting<T> {
    pub(crate) record: T,
    pub(crate) time: Option<Timestamp>,
    pub(crate) id: RecordId,
    /// Where its state most likely is.
    pub(crate) slot: Slot,
}

/// What built-in operators tell statuses and error messages.
#[allow(unused_variables)]
pub trait Introspect {
    /// Lists the lanes or splits that it reads.
    fn list_inputs(&self, stage: &StagePlan, inputs: &mut Inputs<'_>) {}

    /// How many transactions it has prepared and not committed.
    fn uncommitted(&self) -> usize {
        0
    }

    /// How many records it has taken for other tasks, and not sent.
    fn unsent(&self) -> usize {
        0
    }

    /// Where in its source the record that it gave last was.
    fn source_position(&self) -> Option<String> {
        None
    }
}
