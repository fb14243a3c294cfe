//! Runs a keyed operator as a plain one, with its table of state.

use std::any::Any;
use std::marker::PhantomData;
use std::task::{Poll, ready};

use postroom_mailbox::{BoxError, Firing, Timestamp};

use super::{KeyedBackend, KeyedOperator, Lookup};
use crate::checkpoint::{Barrier, CheckpointNotice};
use crate::operator::{Context, LentTable, Operator, Private, Runs, TaskContext, Waiting};
use crate::state::{
    Cursor, Itself, KeySelector, KeyState, RestoreContext, Slot, SnapshotContext, Ttl,
};

/// A keyed operator and its state. Calls downcast to this, as it leaves out the selector's type.
pub(crate) struct KeyedCore<O: KeyedOperator> {
    pub(super) operator: O,
    backend: KeyedBackend<O::Key, (), O::State>,
}

impl<O: KeyedOperator> KeyedCore<O> {
    pub(crate) fn get(&self, key: &O::Key, now: Timestamp) -> Option<&O::State> {
        self.backend.table.get::<_, Itself>(key, (), Ttl::new(self.operator.time_to_live(), || now))
    }

    /// Like [`get`](Self::get), but it can bring the key up to date first.
    pub(crate) fn query(&mut self, key: &O::Key, now: Timestamp) -> Option<&O::State> {
        self.backend.table.refresh(key, (), Ttl::new(self.operator.time_to_live(), || now));
        self.get(key, now)
    }

    /// Visits one slice of the keys. Returns where the next begins, if any does.
    pub(crate) fn scan(
        &mut self,
        from: Cursor,
        now: Timestamp,
        mut visit: impl FnMut(&O::Key, &O::State),
    ) -> Option<Cursor> {
        let ttl = Ttl::new(self.operator.time_to_live(), || now);
        self.backend.table.scan(from, ttl, |key, (), state| visit(key, state))
    }

    /// Hands a record or a call to `hook`, with the state of its key.
    #[inline(always)]
    pub(crate) fn access<T, R>(
        &mut self,
        item: T,
        lookup: Lookup<'_, impl KeySelector<T, Key = O::Key>>,
        cx: &mut Context<'_, O::Out>,
        hook: impl FnOnce(&mut O, T, &mut KeyState<'_, O::Key, O::State>, &mut Context<'_, O::Out>) -> R,
    ) -> R {
        let Self { operator, backend } = self;
        backend.access(
            item,
            lookup,
            operator.time_to_live(),
            cx,
            #[inline(always)]
            |item, state, cx| hook(operator, item, state, cx),
        )
    }

    #[inline(always)]
    pub(super) fn on_record(
        &mut self,
        record: O::In,
        lookup: Lookup<'_, impl KeySelector<O::In, Key = O::Key>>,
        cx: &mut Context<'_, O::Out>,
    ) -> Result<(), BoxError> {
        self.access(
            record,
            lookup,
            cx,
            #[inline(always)]
            |operator, record, state, cx| operator.on_record(record, state, cx),
        )
    }

    #[inline(never)]
    fn fire(&mut self, mut cx: Context<'_, O::Out>) -> Poll<Result<(), BoxError>> {
        self.backend.fire(&mut cx, |timer, (), state, cx| {
            let ttl = Ttl::new(self.operator.time_to_live(), || cx.now());
            state.with_ttl(ttl, false, |state| self.operator.on_timer(timer, state, cx))?;
            self.operator.poll_ready(&mut cx.at(None))
        })
    }
}

/// What a keyed operator is fed: its records, and perhaps something else.
pub(crate) trait Feed<O: KeyedOperator>: 'static {
    type In: 'static;

    fn deliver(
        input: Self::In,
        lookup: Lookup<'_, impl KeySelector<O::In, Key = O::Key>>,
        core: &mut KeyedCore<O>,
        cx: &mut Context<'_, O::Out>,
    ) -> Result<(), BoxError>;

    fn as_record(input: &Self::In) -> Option<&O::In>;

    fn snapshot(_: &mut O, _: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    fn restore(_: &mut O, _: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }
}

pub(crate) struct RecordsOnly;

impl<O: KeyedOperator> Feed<O> for RecordsOnly {
    type In = O::In;

    #[inline(always)]
    fn deliver(
        record: O::In,
        lookup: Lookup<'_, impl KeySelector<O::In, Key = O::Key>>,
        core: &mut KeyedCore<O>,
        cx: &mut Context<'_, O::Out>,
    ) -> Result<(), BoxError> {
        core.on_record(record, lookup, cx)
    }

    #[inline]
    fn as_record(record: &O::In) -> Option<&O::In> {
        Some(record)
    }
}

pub(crate) struct Keyed<O: KeyedOperator, S, F> {
    core: KeyedCore<O>,
    selector: S,
    feed: PhantomData<F>,
}

impl<O: KeyedOperator, S, F> Keyed<O, S, F> {
    pub(crate) fn new(operator: O, selector: S, _: F) -> Self {
        let mut backend = KeyedBackend::new(operator.schema());
        backend.time_to_live = operator.time_to_live();
        Self { core: KeyedCore { operator, backend }, selector, feed: PhantomData }
    }
}

impl<O, S, F> Operator for Keyed<O, S, F>
where
    O: KeyedOperator,
    S: KeySelector<O::In, Key = O::Key>,
    F: Feed<O>,
{
    type In = F::In;
    type Out = O::Out;

    #[inline(always)]
    fn on_record(&mut self, input: F::In, cx: &mut Context<'_, O::Out>) -> Result<(), BoxError> {
        self.on_guessed_record(input, None, cx)
    }

    #[inline(always)]
    fn poll_ready(&mut self, cx: &mut Context<'_, O::Out>) -> Poll<Result<(), BoxError>> {
        ready!(self.core.operator.poll_ready(cx))?;
        if self.core.backend.needs_attention() {
            self.core.fire(cx.at(None))
        } else {
            Poll::Ready(Ok(()))
        }
    }

    #[inline]
    fn on_watermark(&mut self, cx: &mut Context<'_, O::Out>) -> Result<(), BoxError> {
        self.core.operator.on_watermark(cx)
    }

    fn on_timer(
        &mut self,
        timer: &Firing<u64>,
        cx: &mut Context<'_, O::Out>,
    ) -> Result<(), BoxError> {
        self.core.operator.on_operator_timer(timer, cx)
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        F::snapshot(&mut self.core.operator, cx)?;
        self.core.operator.snapshot(cx)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        F::restore(&mut self.core.operator, cx)?;
        self.core.operator.restore(cx)?;
        self.core.backend.time_to_live = self.core.operator.time_to_live();
        Ok(())
    }

    fn open(&mut self, cx: &mut Context<'_, O::Out>) -> Result<(), BoxError> {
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
        self.core.operator.end_input(cx)
    }

    fn finish(&mut self, cx: &mut Context<'_, O::Out>) -> Poll<Result<(), BoxError>> {
        self.core.operator.finish(cx)
    }

    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.core.operator.close(cx)
    }

    #[inline(always)]
    fn keyed_table(&mut self) -> Option<LentTable<'_>> {
        Some(self.core.backend.lend())
    }

    const RUNS: Runs = Runs::keyed_by::<O::In, S>();

    #[inline]
    fn guess_slots(&self, run: &mut [Waiting<F::In>]) {
        let records =
            run.iter_mut().filter_map(|it| Some((F::as_record(&it.record)?, (), &mut it.slot)));
        self.core.backend.table.guess_all(&self.selector, records);
    }

    #[inline(always)]
    fn on_guessed_record(
        &mut self,
        input: F::In,
        guess: Option<Slot>,
        cx: &mut Context<'_, O::Out>,
    ) -> Result<(), BoxError> {
        F::deliver(input, (&self.selector, guess), &mut self.core, cx)
    }

    fn call_target(&mut self, _: Private) -> &mut dyn Any {
        &mut self.core
    }
}
