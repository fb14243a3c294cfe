//! Runs an operator's hooks other than those of the record path: lifecycle, timers, barriers, calls.

use std::any::{Any, TypeId};
use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Poll, ready};

use postroom_mailbox::{BoxError, Firing, Timestamp};

use super::{Link, Notice, PolledHook, Stage};
use crate::checkpoint::Barrier;
use crate::checkpoint::format::Phase;
use crate::event_time::TimeSignal;
use crate::operator::{Context, Introspect, LentTable, Operator, Private, TaskContext};
use crate::runtime::{Call, Downstream, Hook, InputPhase, Nowhere, Runtime, UsageError};
use crate::state::{RestoreContext, SnapshotContext};
use crate::status::RecordCalls;

/// What follows an operator that has finished.
struct Finished(usize);

impl<T> Downstream<T> for Finished {
    fn record(&mut self, _: T, _: Option<Timestamp>, rt: &mut Runtime) {
        if !rt.has_failed() {
            rt.fail(Some(self.0), UsageError::EmittedAfterFinish);
        }
    }

    fn signal(&mut self, _: TimeSignal, _: &mut Runtime) {}

    fn has_room(&self) -> bool {
        true
    }
}

/// The keys' last timers fire first.
fn end_input<O: Operator>(
    operator: &mut O,
    cx: &mut Context<'_, O::Out>,
) -> Poll<Result<(), BoxError>> {
    if let Some(waited) = operator.keyed_table().map(|table| table.0.end_input(cx)) {
        ready!(operator.poll_ready(cx))?;
        if operator.keyed_table().is_some_and(|table| table.0.has_due()) {
            return Poll::Ready(Err(UsageError::TimersNotFired.into()));
        }
        ready!(waited);
    }
    operator.end_input(cx)
}

impl<O: Operator, D: Downstream<O::Out>> Link<'_, O, D> {
    fn has_finished(&self, rt: &Runtime) -> bool {
        rt.stages[self.node.index].progress.phase == Phase::Finished
    }

    /// Runs a hook off the record path, where the operator may have finished.
    fn rare_hook<R>(
        &mut self,
        rt: &mut Runtime,
        hook: impl FnOnce(&mut O, &mut Context<'_, O::Out>) -> R,
    ) -> R {
        let (index, mut finished) = (self.node.index, Finished(self.node.index));
        let down: &mut dyn Downstream<O::Out> =
            if self.has_finished(rt) { &mut finished } else { self.down };
        self.node.run(|operator| hook(operator, &mut Context::new(rt, index, down, None)))
    }

    fn is_done(&mut self, outcome: Poll<Result<(), BoxError>>, rt: &mut Runtime) -> bool {
        matches!(outcome.map(|outcome| self.node.check(outcome, rt)), Poll::Ready(true))
    }

    /// For an operator that leaves its ending to its timers. Returns whether they have all fired.
    fn fire_last_timers(&mut self, rt: &mut Runtime) -> bool {
        let index = self.node.index;
        if !rt.stages[index].ending.has_no_hooks() {
            rt.stages[index].timers.left_at_end().clear();
        }
        while !rt.stages[index].timers.left_at_end().is_empty()
            && self.down.has_room()
            && rt.flow.take_fuel()
        {
            rt.stages[index]
                .timers
                .left_at_end()
                .pop()
                .iter()
                .for_each(|firing| _ = self.fire(firing, rt));
            self.settle(rt);
        }
        rt.stages[index].timers.left_at_end().is_empty() && !self.node.is_busy()
    }

    /// Returns whether it succeeded.
    fn fire(&mut self, firing: &Firing<u64>, rt: &mut Runtime) -> bool {
        let outcome = match self.node.with_backend(|table| table.on_timer(firing)) {
            Some(true) => Ok(()),
            _ => self.hook(rt, None, |operator, cx| operator.on_timer(firing, cx)),
        };
        self.node.check(outcome, rt)
    }

    fn fire_timers(&mut self, rt: &mut Runtime) {
        let index = self.node.index;
        while rt.stages[index].timers.may_be_due() && self.down.has_room() && rt.flow.take_fuel() {
            let Some(firing) = rt.next_firing(index) else { break };
            let has_fired = self.fire(&firing, rt);
            rt.stages[index].timers.complete(firing);
            // A source's timers only poll and detect idleness, so they are no change of state.
            rt.stages[index].changes +=
                u64::from(!rt.plan.reads || !rt.plan.stages[index].inputs.is_empty());
            if has_fired {
                self.settle(rt);
            }
        }
        rt.flow.refuel();
    }
}

impl<O: Operator, D: Downstream<O::Out>> Stage for Link<'_, O, D> {
    fn open(&mut self, rt: &mut Runtime) {
        let index = self.node.index;
        if let Some(Err(mistake)) =
            self.node.with_backend(|it| it.open(&TaskContext { rt, stage: index }))
        {
            return rt.fail(Some(index), mistake);
        }
        if rt.stages[index].progress.watermark == Timestamp::MAX {
            self.node.meet_final_watermark(rt);
        }
        let was_finished = rt.stages[index].progress.was_finished && !rt.plan.is_input(index);
        let outcome = if self.has_finished(rt) || was_finished {
            // Discards the output of `open`, which the run that finished has emitted already.
            Link { node: self.node, down: &mut Nowhere }.hook(rt, None, O::open)
        } else {
            self.hook(rt, None, O::open)
        };
        if self.node.check(outcome, rt) {
            self.resume(rt);
        }
    }

    fn resume(&mut self, rt: &mut Runtime) -> bool {
        rt.flow.refuel();
        // A source may need its timers to find out whether it has anything new.
        if self.has_finished(rt) && rt.stages[self.node.index].input != InputPhase::Unconfirmed {
            let outcome = self.rare_hook(rt, O::poll_ready);
            let ready = self.is_done(outcome, rt);
            self.node.set_busy(!ready, rt);
        } else {
            self.fire_timers(rt);
            self.settle(rt);
        }
        let (records, stage) = (self.node.calls.count(), self.node.index);
        if !rt.has_failed()
            && let Some(outcome) =
                self.node.with_backend(|it| it.take_turn(records, &mut TaskContext { rt, stage }))
        {
            self.node.check(outcome, rt);
        }
        self.gains_from_runs(rt)
    }

    fn catch_up(&mut self, rt: &mut Runtime) {
        Downstream::catch_up(self, rt);
    }

    fn allow_runs(&mut self, allow: bool, rt: &mut Runtime) {
        rt.flow.refuel();
        Link::allow_runs(self, allow, rt);
    }

    fn poll_hook(&mut self, hook: PolledHook, rt: &mut Runtime) -> bool {
        rt.flow.refuel();
        if !self.node.overflow.is_empty() {
            self.settle(rt);
        }
        if !self.node.overflow.is_empty() || rt.has_failed() {
            return false;
        }
        let state = &mut rt.stages[self.node.index];
        let is_sink = TypeId::of::<O::Out>() == TypeId::of::<Infallible>();
        match hook {
            PolledHook::BeforeBarrier(_) => {}
            // The sink finished in an earlier run, and has had no record since.
            _ if is_sink && state.progress.was_finished && self.node.calls.count() == 0 => {
                return true;
            }
            PolledHook::EndInput => state.ending.note_call(Hook::EndInput),
            PolledHook::Finish => state.ending.note_call(Hook::Finish),
        }
        let outcome = self.rare_hook(rt, |operator, cx| match hook {
            PolledHook::BeforeBarrier(barrier) => operator.before_barrier(&barrier, cx),
            PolledHook::EndInput => end_input(operator, cx),
            PolledHook::Finish => operator.finish(cx),
        });
        self.is_done(outcome, rt)
            && (!matches!(hook, PolledHook::Finish) || self.fire_last_timers(rt))
    }

    fn notify(&mut self, hook: &Notice, rt: &mut Runtime) {
        if let Notice::Complete(notice) = hook {
            self.node.with_backend(|it| it.complete_snapshot(notice.id()));
        }
        let cx = &mut TaskContext { rt, stage: self.node.index };
        let outcome = self.node.run(|operator| match hook {
            Notice::Complete(notice) => operator.checkpoint_complete(notice, cx),
            Notice::Aborted(notice) => operator.checkpoint_aborted(notice, cx),
            Notice::Close => operator.close(cx),
        });
        self.node.check(outcome, rt);
    }

    fn pass_barrier(&mut self, barrier: Barrier, rt: &mut Runtime) {
        // What did not fit is flushed in the next turn.
        if self.node.operator.pass_barrier(barrier, Private) {
            rt.flow.run_again();
        }
    }

    fn call(&mut self, call: Call, rt: &mut Runtime) {
        if self.has_finished(rt) && call.may_emit {
            return call.refuse("the operator has finished, and takes only queries");
        }
        rt.flow.refuel();
        self.rare_hook(rt, |operator, cx| call.run(operator.call_target(Private), cx));
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.node.operator.snapshot(cx)?;
        self.table().map_or(Ok(()), |table| table.0.begin_snapshot(cx))
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.table().map_or(Ok(()), |table| table.0.restore(cx))?;
        self.node.operator.restore(cx)
    }

    fn table(&mut self) -> Option<LentTable<'_>> {
        self.node.operator.keyed_table()
    }

    fn call_target(&mut self) -> &mut dyn Any {
        self.node.operator.call_target(Private)
    }

    fn is_busy(&self) -> bool {
        self.node.is_busy()
    }

    fn introspect(&self) -> Option<&dyn Introspect> {
        self.node.operator.introspect()
    }

    fn calls(&self) -> Arc<RecordCalls> {
        Arc::clone(&self.node.calls)
    }

    fn overflow(&self) -> usize {
        self.node.overflow.len() + self.node.run.len()
    }

    fn take_unwound(&mut self) -> bool {
        self.node.calls.end_all();
        std::mem::take(&mut self.node.unwound)
    }
}
