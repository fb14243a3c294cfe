//! Operators with state and timers for each key.

use std::any::Any;

use std::task::{Poll, ready};
use std::time::Duration;

use postroom_mailbox::{BoxError, Firing, Timestamp};

use super::traits::Private;
use super::{Context, KeyedStore, Operator, TaskContext};
use crate::checkpoint::{Barrier, CheckpointNotice};
use crate::state::{
    AnyTable, Key, KeySelector, KeyState, Lease, RestoreContext, Schema, SnapshotContext, State,
    Timer,
};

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
///             due.delete_timer(Timer::event(last));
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
    /// A timer that this sets at or below the watermark fires in the same pass, so one that always
    /// sets another never ends once the watermark is [`Timestamp::MAX`](crate::Timestamp::MAX).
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
    /// The default is for good. The answer must not change within a run.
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
        Poll::Ready(Ok(()))
    }

    /// See [`Operator::finish`].
    fn finish(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    /// See [`Operator::close`].
    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }
}

/// A keyed operator and its state. Calls reach this, since they cannot name the key selector.
pub(crate) struct KeyedCore<O: KeyedOperator> {
    operator: O,
    store: KeyedStore<O::Key, (), O::State>,
}

#[inline(always)]
fn lease<O: KeyedOperator>(operator: &O, now: impl FnOnce() -> Timestamp) -> Option<Lease> {
    operator.time_to_live().map(|time_to_live| Lease { now: now(), time_to_live })
}

impl<O: KeyedOperator> KeyedCore<O> {
    pub(super) fn get(&self, key: &O::Key, now: Timestamp) -> Option<&O::State> {
        self.store.table.get(key, (), lease(&self.operator, || now))
    }

    /// Hands a record or a call to `hook`, with the state of its key.
    #[inline(always)]
    pub(super) fn access<T, R>(
        &mut self,
        item: T,
        selector: &impl KeySelector<T, Key = O::Key>,
        cx: &mut Context<'_, O::Out>,
        hook: impl FnOnce(&mut O, T, &mut KeyState<'_, O::Key, O::State>, &mut Context<'_, O::Out>) -> R,
    ) -> R {
        let lease = lease(&self.operator, || cx.now());
        self.store.table.access(
            item,
            selector,
            (),
            #[inline(always)]
            |item, state| {
                if let Some(lease) = lease {
                    state.expire(lease);
                }
                let result = hook(&mut self.operator, item, state, cx);
                if let Some(lease) = lease {
                    state.keep(lease, true);
                }
                result
            },
        )
    }

    #[inline(never)]
    fn fire(&mut self, mut cx: Context<'_, O::Out>) -> Poll<Result<(), BoxError>> {
        self.store.fire(&mut cx, |timer, (), state, cx| {
            let lease = lease(&self.operator, || cx.now());
            lease.into_iter().for_each(|lease| state.expire(lease));
            self.operator.on_timer(timer, state, cx)?;
            lease.into_iter().for_each(|lease| state.keep(lease, false));
            self.operator.poll_ready(&mut cx.at(None))
        })
    }
}

/// Runs a keyed operator as a plain one.
pub(crate) struct Keyed<O: KeyedOperator, S> {
    core: KeyedCore<O>,
    selector: S,
    input_ended: bool,
}

impl<O: KeyedOperator, S> Keyed<O, S> {
    pub(crate) fn new(operator: O, selector: S) -> Self {
        Self {
            core: KeyedCore { store: KeyedStore::new(operator.schema()), operator },
            selector,
            input_ended: false,
        }
    }
}

impl<O, S> Operator for Keyed<O, S>
where
    O: KeyedOperator,
    S: KeySelector<O::In, Key = O::Key>,
{
    type In = O::In;
    type Out = O::Out;

    #[inline(always)]
    fn on_record(&mut self, record: O::In, cx: &mut Context<'_, O::Out>) -> Result<(), BoxError> {
        self.core.access(
            record,
            &self.selector,
            cx,
            #[inline(always)]
            |operator, record, state, cx| operator.on_record(record, state, cx),
        )
    }

    #[inline(always)]
    fn poll_ready(&mut self, cx: &mut Context<'_, O::Out>) -> Poll<Result<(), BoxError>> {
        ready!(self.core.operator.poll_ready(cx))?;
        if self.core.store.needs_attention() {
            self.core.fire(cx.at(None))
        } else {
            Poll::Ready(Ok(()))
        }
    }

    #[inline]
    fn on_watermark(&mut self, cx: &mut Context<'_, O::Out>) -> Result<(), BoxError> {
        self.core.store.on_watermark(cx.watermark());
        self.core.operator.on_watermark(cx)
    }

    fn on_timer(
        &mut self,
        timer: &Firing<u64>,
        cx: &mut Context<'_, O::Out>,
    ) -> Result<(), BoxError> {
        if self.core.store.on_timer(timer) {
            Ok(())
        } else {
            self.core.operator.on_operator_timer(timer, cx)
        }
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.core.store.snapshot(cx)?;
        self.core.operator.snapshot(cx)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.core.store.restore(cx)?;
        self.core.operator.restore(cx)
    }

    fn open(&mut self, cx: &mut Context<'_, O::Out>) -> Result<(), BoxError> {
        self.core.store.table.adopt_lease(lease(&self.core.operator, || cx.now()));
        self.core.operator.open(cx)
    }

    fn before_barrier(
        &mut self,
        barrier: &Barrier,
        cx: &mut Context<'_, O::Out>,
    ) -> Poll<Result<(), BoxError>> {
        self.core.operator.before_barrier(barrier, cx)
    }

    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.core.operator.checkpoint_complete(notice, cx)
    }

    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.core.operator.checkpoint_aborted(notice, cx)
    }

    fn end_input(&mut self, cx: &mut Context<'_, O::Out>) -> Poll<Result<(), BoxError>> {
        // The alarm stands for one millisecond at a time, and is about to be quiesced.
        if !std::mem::replace(&mut self.input_ended, true) {
            self.core.store.fire_up_to(cx.now() - Duration::from_millis(1));
        }
        ready!(self.poll_ready(cx))?;
        self.core.operator.end_input(cx)
    }

    fn finish(&mut self, cx: &mut Context<'_, O::Out>) -> Poll<Result<(), BoxError>> {
        self.core.operator.finish(cx)
    }

    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.core.operator.close(cx)
    }

    fn table(&mut self) -> Option<&mut dyn AnyTable> {
        Some(&mut self.core.store.table)
    }

    fn prefetch<'a>(
        &self,
        records: impl Iterator<Item = (&'a O::In, Option<Timestamp>)>,
        _: Private,
    ) {
        self.core.store.table.prefetch(&self.selector, records.map(|(record, _)| (record, ())));
    }

    fn call_target(&mut self, _: Private) -> &mut dyn Any {
        &mut self.core
    }
}
