//! The operator: a table entry for each key, with one timer for the next of its records to go.

use std::marker::PhantomData;
use std::task::Poll;

use postroom_mailbox::{BoxError, Timestamp};

use crate::builtin::by_time::ByTime;
use crate::builtin::kind::{check_kind, save_kind};
use crate::builtin::late::{Lateness, check_may_drop, is_late};
use crate::builtin::release::{Record, Release, release_due};
use crate::checkpoint::Barrier;
use crate::keyed::KeyedBackend;
use crate::operator::{Context, LentTable, Operator, Runs, Waiting};
use crate::runtime::UsageError;
use crate::state::{KeySelector, RestoreContext, Schema, Slot, SnapshotContext, Timer, map_schema};

pub(crate) struct InOrder<R: Release, S: KeySelector<Record<R>>, Late> {
    rule: R,
    selector: S,
    backend: KeyedBackend<S::Key, (), ByTime<R::Sides>>,
    lateness: PhantomData<Late>,
}

impl<R: Release, S: KeySelector<Record<R>>, Late: Lateness<R::Out, Record<R>>> InOrder<R, S, Late> {
    pub(crate) fn new(rule: R, selector: S, records: &Schema<Record<R>>) -> Self {
        let backend = KeyedBackend::new(map_schema(records));
        Self { rule, selector, backend, lateness: PhantomData }
    }

    #[inline]
    fn keep(&mut self, record: Record<R>, time: Timestamp, guess: Option<Slot>) {
        let slot = self.backend.table.slot_for(guess, &record, &self.selector, ());
        self.backend.table.visit(slot, |state| {
            state.or_insert_with(ByTime::new).insert(record, time);
            // A record makes nothing due before its own time.
            state.keep_earlier_timer(Timer::event(time));
        });
    }

    #[cold]
    fn on_late_record(
        &mut self,
        record: Record<R>,
        time: Timestamp,
        watermark: Timestamp,
        cx: &mut Context<'_, Late::Out>,
    ) -> Result<(), BoxError> {
        if Late::DROPS {
            check_may_drop(time, watermark, cx)?;
        }
        let kept = self.backend.table.fetch::<_, S>(&self.selector.key(&record), ());
        match self.rule.keeps_late(&record, kept, watermark) {
            Ok(true) => {
                cx.count_late_record();
                self.keep(record, time, None);
                self.backend.look_for_due();
                Ok(())
            }
            Err(doubt) if Late::DROPS => Err(doubt),
            Ok(false) | Err(_) => Late::refuse(record, time, watermark, cx),
        }
    }

    #[inline(never)]
    fn release(&mut self, mut cx: Context<'_, Late::Out>) -> Poll<Result<(), BoxError>> {
        let Self { rule, backend, .. } = self;
        backend.drain(&mut cx, |table, due, cx| release_due(rule, table, due, Late::result, cx))
    }
}

impl<R, S, Late> Operator for InOrder<R, S, Late>
where
    R: Release + 'static,
    S: KeySelector<Record<R>>,
    Late: Lateness<R::Out, Record<R>>,
{
    type In = Record<R>;
    type Out = Late::Out;

    #[inline]
    fn on_record(
        &mut self,
        record: Self::In,
        cx: &mut Context<'_, Late::Out>,
    ) -> Result<(), BoxError> {
        self.on_guessed_record(record, None, cx)
    }

    #[inline]
    fn on_guessed_record(
        &mut self,
        record: Self::In,
        guess: Option<Slot>,
        cx: &mut Context<'_, Late::Out>,
    ) -> Result<(), BoxError> {
        let (table, time) =
            (&mut self.backend.table, cx.timestamp().ok_or(UsageError::NoTimestamp)?);
        let watermark = table.watermark_of(&record, &self.selector, cx.watermark());
        if is_late(time, watermark) {
            return self.on_late_record(record, time, watermark, cx);
        }
        self.keep(record, time, guess);
        Ok(())
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_, Late::Out>) -> Poll<Result<(), BoxError>> {
        if self.backend.needs_attention() { self.release(cx.at(None)) } else { Poll::Ready(Ok(())) }
    }

    /// Records that are due but have not gone are saved, so the barrier need not wait for them.
    fn before_barrier(
        &mut self,
        _: &Barrier,
        _: &mut Context<'_, Late::Out>,
    ) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        save_kind(R::KIND, cx)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        check_kind(R::KIND, R::KIND, cx)
    }

    const RUNS: Runs = Runs::WhenLarge;

    fn guess_slots(&self, run: &mut [Waiting<Self::In>]) {
        let records = run.iter_mut().map(|it| (&it.record, (), &mut it.slot));
        self.backend.table.guess_all(&self.selector, records);
    }

    #[inline(always)]
    fn keyed_table(&mut self) -> Option<LentTable<'_>> {
        Some(self.backend.lend())
    }
}
