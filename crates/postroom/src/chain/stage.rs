//! One operator as the executor sees it, with its types erased.
//!
//! No method returns an error: a failure is latched in the runtime, like one on the record path.

use std::any::{Any, TypeId};
use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Poll, ready};

use postroom_mailbox::{BoxError, Firing, Timestamp};

use super::Link;
use crate::checkpoint::format::Phase;
use crate::checkpoint::{Barrier, CheckpointNotice};
use crate::event_time::TimeSignal;
use crate::operator::{Context, Operator, Private, TaskContext};
use crate::runtime::{Call, Downstream, Hook, Nowhere, Runtime};
use crate::state::{AnyTable, Owner, PREFETCH, RestoreContext, SnapshotContext};
use crate::status::{Inputs, OperatorStatus, RecordCalls};

/// A hook that may have to wait.
#[derive(Debug, Clone, Copy)]
pub enum Wait {
    BeforeBarrier(Barrier),
    EndInput,
    Finish,
}

/// A hook that cannot emit.
#[derive(Debug, Clone)]
pub enum Tell {
    Complete(CheckpointNotice),
    Aborted(CheckpointNotice),
    Close,
}

pub trait Stage {
    fn open(&mut self, rt: &mut Runtime);

    /// Fires due timers, carries on with paused work, and empties the overflow, as room allows.
    fn resume(&mut self, rt: &mut Runtime);

    /// See [`Downstream::catch_up`].
    fn catch_up(&mut self, rt: &mut Runtime);

    /// Starts gathering records if the operator's state is large, or stops and handles them.
    fn gather(&mut self, on: bool, rt: &mut Runtime);

    /// Returns whether the hook is done.
    fn wait(&mut self, hook: Wait, rt: &mut Runtime) -> bool;

    fn tell(&mut self, hook: &Tell, rt: &mut Runtime);

    fn call(&mut self, call: Call, rt: &mut Runtime);
    fn pass_barrier(&mut self, barrier: Barrier, rt: &mut Runtime);

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError>;

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError>;

    fn table(&mut self) -> Option<&mut dyn AnyTable>;

    fn call_target(&mut self) -> &mut dyn Any;

    fn is_busy(&self) -> bool;

    fn overflow(&self) -> usize;

    fn uncommitted(&self) -> usize;

    fn calls(&self) -> Arc<RecordCalls>;

    /// Renews the posted figures of the operator, and of its inputs if it is a head.
    fn describe(&mut self, figures: &mut OperatorStatus, inputs: &mut Inputs<'_>, rt: &Runtime);
    fn source_position(&self) -> Option<String>;

    /// Whether a panic has unwound through the operator since this was last asked.
    fn take_unwound(&mut self) -> bool;
}

/// What follows an operator that has finished.
struct Sealed(usize);

impl<T> Downstream<T> for Sealed {
    fn record(&mut self, _: T, _: Option<Timestamp>, rt: &mut Runtime) {
        if !rt.has_failed() {
            let cause = "it emitted after it had finished; keep `finish` pending until all is out";
            rt.fail(Some(self.0), cause.into());
        }
    }

    fn signal(&mut self, _: TimeSignal, _: &mut Runtime) {}

    fn has_room(&self) -> bool {
        true
    }
}

/// The last timers of a lent table fire first.
fn end_input<O: Operator>(
    operator: &mut O,
    cx: &mut Context<'_, O::Out>,
) -> Poll<Result<(), BoxError>> {
    if let Some(waited) = operator.keyed_table().map(|table| table.0.end_input(cx)) {
        ready!(operator.poll_ready(cx))?;
        operator.keyed_table().map_or(Ok(()), |table| table.0.check_fired())?;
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
        let (index, mut sealed) = (self.node.index, Sealed(self.node.index));
        let down: &mut dyn Downstream<O::Out> =
            if self.has_finished(rt) { &mut sealed } else { self.down };
        self.node.run(|operator| hook(operator, &mut Context::new(rt, index, down, None)))
    }

    fn is_done(&mut self, outcome: Poll<Result<(), BoxError>>, rt: &mut Runtime) -> bool {
        matches!(outcome.map(|outcome| self.node.check(outcome, rt)), Poll::Ready(true))
    }

    /// For an operator that leaves its ending to its timers. Returns whether they have all fired.
    fn fire_last_timers(&mut self, rt: &mut Runtime) -> bool {
        const ENDING: u8 = Hook::EndInput as u8 | Hook::Finish as u8;
        let index = self.node.index;
        if rt.stages[index].default_hooks & ENDING != ENDING {
            rt.stages[index].last_timers.clear();
        }
        while !rt.stages[index].last_timers.is_empty() && self.down.has_room() && rt.take_fuel() {
            rt.stages[index].last_timers.pop().iter().for_each(|firing| _ = self.fire(firing, rt));
            self.settle(rt);
        }
        rt.stages[index].last_timers.is_empty() && !self.node.busy
    }

    /// Returns whether it succeeded.
    fn fire(&mut self, firing: &Firing<u64>, rt: &mut Runtime) -> bool {
        let outcome = match self.node.with_table(|table| table.on_timer(firing)) {
            Some(true) => Ok(()),
            _ => self.hook(rt, None, |operator, cx| operator.on_timer(firing, cx)),
        };
        self.node.check(outcome, rt)
    }

    fn fire_timers(&mut self, rt: &mut Runtime) {
        let index = self.node.index;
        while rt.stages[index].timers_due && self.down.has_room() && rt.take_fuel() {
            let Some(firing) = rt.stages[index].timers.next_firing() else {
                rt.stages[index].timers_due = false;
                return rt.refuel();
            };
            let has_fired = self.fire(&firing, rt);
            rt.stages[index].timers.complete(firing);
            // A head's timers only look for input and for silence.
            rt.changes += u64::from(!rt.plan.reads || !rt.plan.stages[index].inputs.is_empty());
            if has_fired {
                self.settle(rt);
            }
        }
        rt.refuel();
    }
}

impl<O: Operator, D: Downstream<O::Out>> Stage for Link<'_, O, D> {
    fn open(&mut self, rt: &mut Runtime) {
        self.node.with_table(|table| table.attach());
        let (index, is_keyed) = (self.node.index, self.table().is_some());
        rt.stages[index].floors.take_if(|_| !is_keyed);
        self.node.gathering = rt.stages[index].floors.is_some();
        if is_keyed && rt.share.count() > 1 && rt.plan.follows_held_records(index) {
            let mistake = "it follows an async call in a parallel task, whose saved records a rescaling could not \
                           send to their keys; put an exchange between the two";
            return rt.fail(Some(index), mistake.into());
        }
        // Each task has all the keys of a broadcast side.
        if let Some(table) =
            self.table().filter(|_| rt.share.count() > 1 && rt.plan.is_timed(index))
        {
            table.set_owner(Owner::new(rt.key_groups, rt.share.key_groups(rt.key_groups)));
        }
        if rt.stages[index].progress.watermark == Timestamp::MAX {
            self.node.meet_final_watermark(rt);
        }
        let was_finished = rt.stages[index].progress.was_finished && !rt.plan.is_input(index);
        let outcome = if self.has_finished(rt) || was_finished {
            // What it emits on opening went out in the run that finished.
            Link { node: self.node, down: &mut Nowhere }.hook(rt, None, O::open)
        } else {
            self.hook(rt, None, O::open)
        };
        if self.node.check(outcome, rt) {
            self.resume(rt);
        }
    }

    fn resume(&mut self, rt: &mut Runtime) {
        rt.refuel();
        // A source may need its timers to find out whether it has anything new.
        if self.has_finished(rt) && !rt.stages[self.node.index].head.is_unconfirmed {
            let outcome = self.rare_hook(rt, O::poll_ready);
            let ready = self.is_done(outcome, rt);
            self.node.set_busy(!ready, rt);
        } else {
            self.fire_timers(rt);
            self.settle(rt);
            let state = &mut rt.stages[self.node.index];
            if state
                .floors
                .take_if(|floors| floors.is_passed_by(state.progress.watermark))
                .is_some()
            {
                self.node.gathering = false;
            }
            rt.has_large_state |= self.table().is_some_and(|table| table.is_large());
        }
    }

    fn catch_up(&mut self, rt: &mut Runtime) {
        Downstream::catch_up(self, rt);
    }

    fn gather(&mut self, on: bool, rt: &mut Runtime) {
        let has_floors = rt.stages[self.node.index].floors.is_some();
        let gathers = on && !has_floors && self.table().is_some_and(|table| table.is_large());
        self.node.gathering = gathers || has_floors;
        self.node.batch = if gathers { PREFETCH.min(rt.plan.overflow_limit / 2) } else { 0 };
        rt.refuel();
        self.flush_batch(rt);
    }

    fn wait(&mut self, hook: Wait, rt: &mut Runtime) -> bool {
        rt.refuel();
        if !self.node.overflow.is_empty() {
            self.settle(rt);
        }
        if !self.node.overflow.is_empty() || rt.has_failed() {
            return false;
        }
        let state = &mut rt.stages[self.node.index];
        let is_sink = TypeId::of::<O::Out>() == TypeId::of::<Infallible>();
        match hook {
            Wait::BeforeBarrier(_) => {}
            // It has been through its ending, and has had nothing since.
            _ if is_sink && state.progress.was_finished && self.node.calls.count() == 0 => {
                return true;
            }
            Wait::EndInput => state.called_hooks |= Hook::EndInput as u8,
            Wait::Finish => state.called_hooks |= Hook::Finish as u8,
        }
        let outcome = self.rare_hook(rt, |operator, cx| match hook {
            Wait::BeforeBarrier(barrier) => operator.before_barrier(&barrier, cx),
            Wait::EndInput => end_input(operator, cx),
            Wait::Finish => operator.finish(cx),
        });
        self.is_done(outcome, rt) && (!matches!(hook, Wait::Finish) || self.fire_last_timers(rt))
    }

    fn tell(&mut self, hook: &Tell, rt: &mut Runtime) {
        let cx = &mut TaskContext { rt, stage: self.node.index };
        let outcome = self.node.run(|operator| match hook {
            Tell::Complete(notice) => operator.checkpoint_complete(notice, cx),
            Tell::Aborted(notice) => operator.checkpoint_aborted(notice, cx),
            Tell::Close => operator.close(cx),
        });
        self.node.check(outcome, rt);
    }

    fn pass_barrier(&mut self, barrier: Barrier, rt: &mut Runtime) {
        // What did not fit is flushed in the next turn.
        rt.yielded |= self.node.operator.pass_barrier(barrier, Private);
    }

    fn call(&mut self, call: Call, rt: &mut Runtime) {
        if self.has_finished(rt) && call.may_emit {
            return call.refuse("the operator has finished, and takes only queries");
        }
        rt.refuel();
        self.rare_hook(rt, |operator, cx| call.run(operator.call_target(Private), cx));
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.node.operator.snapshot(cx)?;
        Ok(self.table().map_or(Ok(()), |table| table.begin_snapshot(cx))?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.table().map_or(Ok(()), |table| table.restore(cx))?;
        self.node.operator.restore(cx)
    }

    fn table(&mut self) -> Option<&mut dyn AnyTable> {
        self.node.operator.table()
    }

    fn call_target(&mut self) -> &mut dyn Any {
        self.node.operator.call_target(Private)
    }

    fn is_busy(&self) -> bool {
        self.node.busy
    }

    fn describe(&mut self, figures: &mut OperatorStatus, inputs: &mut Inputs<'_>, rt: &Runtime) {
        let (state, node) = (&rt.stages[self.node.index], &mut *self.node);
        figures.records = node.calls.count() + state.read_in_this_run;
        figures.watermark = Some(state.progress.watermark).filter(|it| *it > Timestamp::MIN);
        (figures.queued, figures.uncommitted) =
            (node.overflow.len(), node.operator.uncommitted(Private));
        [figures.keys, figures.event_timers, figures.processing_timers] =
            node.operator.table().map_or([0; 3], |table| table.counts());
        node.operator.list_inputs(&rt.plan.stages[node.index], inputs);
    }

    fn source_position(&self) -> Option<String> {
        self.node.operator.source_position(Private)
    }

    fn uncommitted(&self) -> usize {
        self.node.operator.uncommitted(Private)
    }

    fn calls(&self) -> Arc<RecordCalls> {
        Arc::clone(&self.node.calls)
    }

    fn overflow(&self) -> usize {
        self.node.overflow.len()
    }

    fn take_unwound(&mut self) -> bool {
        self.node.calls.end_all();
        std::mem::take(&mut self.node.unwound)
    }
}
