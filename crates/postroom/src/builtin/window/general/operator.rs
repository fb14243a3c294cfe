//! Joins the planner to an aggregate and a table.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Poll, ready};

use postroom_mailbox::BoxError;

use super::outline::{Firing, Outline, Values};
use super::planner::Planner;
use crate::builtin::Lateness;
use crate::builtin::window::Aggregate;
use crate::builtin::window::members::Members;
use crate::builtin::window::parts::{Parts, result_of};
use crate::builtin::window::update::{Form, WindowUpdate};
use crate::builtin::window::variable::GapOf;
use crate::checkpoint::Barrier;
use crate::keyed::KeyedBackend;
use crate::operator::{Context, LentTable, Operator};
use crate::state::{KeySelector, KeyState, RestoreContext, SnapshotContext, TimeDomain, Timer};

pub(in crate::builtin::window) struct GeneralOperator<S: KeySelector<A::In>, A: Aggregate, L, G, F>
{
    selector: S,
    gap_of: G,
    planner: Planner,
    aggregate: A,
    backend: KeyedBackend<S::Key, (), Parts<Outline, A::Accumulator>>,
    /// The watermark has moved, and may not be passed on until its windows have fired.
    has_watermark: bool,
    output: PhantomData<fn(L, F)>,
}

struct Accumulators<'a, A: Aggregate> {
    aggregate: &'a A,
    values: &'a mut VecDeque<A::Accumulator>,
    record: Option<A::In>,
}

impl<A: Aggregate> Values for Accumulators<'_, A> {
    fn insert_empty(&mut self, part: usize) {
        self.values.insert(part, self.aggregate.create());
    }

    fn add_record(&mut self, part: usize) {
        let record = self.record.take().expect("a record is added once");
        self.aggregate.add(&mut self.values[part], record);
    }

    fn merge_next(&mut self, part: usize) {
        let next = self.values.remove(part + 1).expect("each part has a value");
        self.aggregate.merge(&mut self.values[part], &next);
    }

    fn remove_first(&mut self) {
        self.values.pop_front();
    }
}

/// Replaces the timers that a key `had` by those that its outline calls for, and clears one that needs none.
fn set_timers<K, V>(
    planner: &Planner,
    state: &mut KeyState<'_, K, Parts<Outline, V>>,
    had: [Option<Timer>; 2],
) {
    let needed = planner.timers(&state.or_default().outline);
    for (old, new) in had.into_iter().zip(needed).filter(|(old, new)| old != new) {
        old.into_iter().for_each(|old| state.cancel_timer(old));
        new.into_iter().for_each(|new| state.set_timer(new));
    }
    if needed == [None; 2] {
        state.clear();
    }
}

impl<S, A, L, G, F> GeneralOperator<S, A, L, G, F>
where
    S: KeySelector<A::In>,
    A: Aggregate,
    L: Lateness<F::Out<S::Key, A::Out>, A::In>,
    F: Form,
{
    pub(in crate::builtin::window) fn new(
        selector: S,
        gap_of: G,
        planner: Planner,
        aggregate: A,
    ) -> Self {
        let mut backend = KeyedBackend::new(Parts::schema_of(&aggregate.schema()));
        if planner.domain == TimeDomain::Processing {
            let rule = Arc::clone(&planner.rule);
            backend.set_last_timer(move |(), parts: &Parts<_, _>| rule.last_firing(&parts.outline));
        }
        Self {
            selector,
            gap_of,
            planner,
            aggregate,
            backend,
            has_watermark: true,
            output: PhantomData,
        }
    }

    #[inline(never)]
    fn fire(&mut self, mut cx: Context<'_, L::Out>) -> Poll<Result<(), BoxError>> {
        let Self { planner, aggregate, backend, .. } = self;
        if backend.needs_attention() {
            ready!(backend.drain(&mut cx, |table, due, cx| {
                let fired = table.fire(due, |timer, (), state| {
                    let Parts { outline, values } = state.get_mut()?;
                    let had = planner.timers(outline).map(|it| it.filter(|it| *it != timer));
                    let mut values = Accumulators { aggregate, values, record: None };
                    let firing = planner.fire(outline, &mut values, timer, cx);
                    let value = firing
                        .as_ref()
                        .and_then(|it| result_of(aggregate, values.values, it.parts.clone()));
                    planner.tidy(outline, &mut values, timer);
                    set_timers(planner, state, had);
                    let Firing { window, last, timing, .. } = firing?;
                    Some((
                        F::of(WindowUpdate::new(state.key().clone(), window, value, timing))?,
                        last,
                    ))
                });
                fired.into_iter().for_each(|(result, last)| cx.emit_at(L::result(result), last));
                Poll::Ready(Ok(()))
            }))?;
        }
        if std::mem::take(&mut self.has_watermark) {
            cx.release_watermark(planner.rule.passed_on(cx.watermark()));
        }
        Poll::Ready(Ok(()))
    }
}

impl<S, A, L, G, F> Operator for GeneralOperator<S, A, L, G, F>
where
    S: KeySelector<A::In>,
    A: Aggregate,
    L: Lateness<F::Out<S::Key, A::Out>, A::In>,
    G: GapOf<A::In>,
    F: Form,
{
    type In = A::In;
    type Out = L::Out;

    fn on_record(&mut self, record: A::In, cx: &mut Context<'_, L::Out>) -> Result<(), BoxError> {
        let Self { selector, gap_of, planner, aggregate, backend, .. } = self;
        let late = backend.access(record, (&*selector, None), None, cx, |record, state, cx| {
            let arrival = planner.arrival(cx.timestamp(), gap_of.gap_of(&record), cx)?;
            let Parts { outline, values } = state.or_default();
            if L::DROPS {
                planner.check_order(outline, arrival, cx)?;
            }
            let had = planner.timers(outline);
            let mut values = Accumulators { aggregate, values, record: Some(record) };
            let is_taken = planner.add(outline, &mut values, arrival, cx);
            let late = values.record.filter(|_| !is_taken);
            set_timers(planner, state, had);
            Ok::<_, BoxError>(late)
        })?;
        if let Some(record) = late {
            cx.count_late_record();
            L::late(record).into_iter().for_each(|late| cx.emit(late));
        } else if cx.timestamp() <= Some(cx.watermark()) {
            backend.look_for_due();
        }
        Ok(())
    }

    fn on_watermark(&mut self, _: &mut Context<'_, L::Out>) -> Result<(), BoxError> {
        self.has_watermark = true;
        Ok(())
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_, L::Out>) -> Poll<Result<(), BoxError>> {
        if self.has_watermark || self.backend.needs_attention() {
            self.fire(cx.at(None))
        } else {
            Poll::Ready(Ok(()))
        }
    }

    /// Windows that are due but have not fired are saved, so the barrier need not wait for them.
    fn before_barrier(
        &mut self,
        _: &Barrier,
        _: &mut Context<'_, L::Out>,
    ) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.planner.identity.snapshot(cx)?;
        Members::of(&self.aggregate).snapshot(cx)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.planner.identity.restore(cx)?;
        Members::of(&self.aggregate).restore(cx)
    }

    #[inline]
    fn keyed_table(&mut self) -> Option<LentTable<'_>> {
        Some(self.backend.lend())
    }
}
