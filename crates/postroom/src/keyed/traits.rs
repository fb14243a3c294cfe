//! Operators with state and timers for each key.

use std::task::Poll;
use std::time::Duration;

use postroom_mailbox::{BoxError, Firing};

use crate::checkpoint::{Barrier, CheckpointNotice};
#[cfg(doc)]
use crate::operator::Operator;
use crate::operator::{Context, TaskContext};
use crate::runtime::Hook;
use crate::state::{Key, KeyState, RestoreContext, Schema, SnapshotContext, State, Timer};

/// An [`Operator`] that keeps state and timers for each key. Both are in every snapshot.
///
/// Hooks not described here are as on [`Operator`].
///
/// ```
/// use std::time::Duration;
/// use postroom::testing::Harness;
/// use postroom::{BoxError, Context, KeyState, KeyedOperator, Timer, Timestamp};
///
/// /// Names each sensor that stays silent for a minute of event time.
/// struct Silence;
///
/// impl KeyedOperator for Silence {
///     type Key = String;
///     type In = String;
///     type Out = String;
///     type State = Timestamp;
///
///     fn on_record(
///         &mut self,
///         _: String,
///         due: &mut KeyState<'_, String, Timestamp>,
///         cx: &mut Context<'_, String>,
///     ) -> Result<(), BoxError> {
///         let next = cx.timestamp().ok_or("no timestamp")? + Duration::from_secs(60);
///         if let Some(last) = due.set(next) {
///             due.cancel_timer(Timer::event(last));
///         }
///         due.set_timer(Timer::event(next));
///         Ok(())
///     }
///
///     fn on_timer(
///         &mut self,
///         _: Timer,
///         due: &mut KeyState<'_, String, Timestamp>,
///         cx: &mut Context<'_, String>,
///     ) -> Result<(), BoxError> {
///         due.clear();
///         cx.emit(due.key().clone());
///         Ok(())
///     }
/// }
///
/// let mut harness = Harness::<String, _>::new(|sensors| {
///     sensors.key_by_ref(|sensor| sensor.as_str()).process("silence", Silence)
/// })?;
/// harness.record_at("door".into(), Timestamp::from_millis(0))?;
/// harness.watermark(Timestamp::from_millis(60_000))?;
/// assert_eq!(harness.take_records(), ["door"]);
/// # Ok::<(), BoxError>(())
/// ```
#[allow(unused_variables, clippy::missing_errors_doc)]
pub trait KeyedOperator: Sized + 'static {
    /// What the state is kept by.
    type Key: Key;
    /// The records that it takes.
    type In: 'static;
    /// The records that it emits.
    type Out: 'static;
    /// What is kept for each key.
    type State: State;

    /// Handles one record, with the state of its key.
    fn on_record(
        &mut self,
        record: Self::In,
        state: &mut KeyState<'_, Self::Key, Self::State>,
        cx: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError>;

    /// A key's timer is due, and has been removed. What an event-time timer emits has its time.
    ///
    /// A timer that this sets at or below the watermark fires in the same pass. Once the watermark is
    /// [`Timestamp::MAX`](crate::Timestamp::MAX) that is every timer, so the task fails if 65,536 of a
    /// key's have each set another.
    fn on_timer(
        &mut self,
        timer: Timer,
        state: &mut KeyState<'_, Self::Key, Self::State>,
        cx: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// How the keys' state is stored: override it to give a version, migrations or a codec.
    fn schema(&self) -> Schema<Self::State> {
        Self::State::schema()
    }

    /// How long a key's state outlives its last record or call, in processing time. After that it
    /// is never seen, and its memory is freed. The key's timers stay, and do not prolong it.
    ///
    /// The default is for good. The answer must not change within a run, but may
    /// between two. A raised one counts from a key's last record, and an added or lowered one
    /// from the restore.
    #[inline]
    fn time_to_live(&self) -> Option<Duration> {
        None
    }

    /// See [`Operator::open`].
    fn open(&mut self, cx: &mut Context<'_, Self::Out>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::on_watermark`]. It runs before the timers that the watermark makes due.
    #[inline]
    fn on_watermark(&mut self, cx: &mut Context<'_, Self::Out>) -> Result<(), BoxError> {
        cx.leave_out(Hook::Watermark);
        Ok(())
    }

    /// See [`Operator::on_timer`].
    fn on_operator_timer(
        &mut self,
        timer: &Firing<u64>,
        cx: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::poll_ready`]. While it is pending, no key's timer fires either.
    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    /// See [`Operator::before_barrier`]. Timers that are due but have not fired are saved.
    fn before_barrier(
        &mut self,
        barrier: &Barrier,
        cx: &mut Context<'_, Self::Out>,
    ) -> Poll<Result<(), BoxError>> {
        self.poll_ready(cx)
    }

    /// Saves plain state. The keys' state and timers are saved without this.
    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::restore`].
    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::checkpoint_complete`].
    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::checkpoint_aborted`].
    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::end_input`]. The final watermark has fired every event-time timer by then.
    fn end_input(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        cx.leave_out(Hook::EndInput);
        Poll::Ready(Ok(()))
    }

    /// See [`Operator::finish`].
    fn finish(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        cx.leave_out(Hook::Finish);
        Poll::Ready(Ok(()))
    }

    /// See [`Operator::close`].
    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }
}
