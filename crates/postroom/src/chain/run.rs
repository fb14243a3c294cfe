//! Runs of records, for an operator whose look-ups would otherwise wait for memory one by one.
//!
//! While the task reads, such an operator lets the records that are at hand collect. It guesses all
//! their slots in one loop, and then handles them in order. A signal or the end of the read ends the
//! run, so no record waits for a later one to arrive.

use postroom_mailbox::{BoxError, Panicked, Timestamp};

use super::node::{Intake, Link};
use crate::operator::{Operator, Runs, Waiting};
use crate::runtime::{Downstream, Push, Runtime};
use crate::state::{Footprint, RUN, Slot};

impl<O: Operator, D: Downstream<O::Out>> Link<'_, O, D> {
    pub(super) const TAKES_RUNS: bool = !matches!(O::RUNS, Runs::Never);

    pub(super) fn gains_from_runs(&mut self, rt: &Runtime) -> bool {
        let is_early = O::RUNS == Runs::Early && !rt.flow.has_positions();
        let least = if is_early { Footprint::Medium } else { Footprint::Large };
        // What is left of a run must fit in the overflow.
        Self::TAKES_RUNS
            && !rt.flow.may_block()
            && 2 * RUN <= rt.plan.overflow_limit
            && self.node.with_backend(|it| it.footprint()) >= Some(least)
            // A failure in one branch of a fork could not end the runs of the other.
            && !rt.plan.follows_fork(self.node.index)
    }

    pub(super) fn allow_runs(&mut self, allow: bool, rt: &mut Runtime) {
        self.end_run(rt);
        if Self::TAKES_RUNS && !self.node.is_busy() {
            let runs = allow && self.gains_from_runs(rt);
            self.node.intake = if runs { Intake::Runs } else { Intake::Direct };
        }
    }

    #[inline(always)]
    pub(super) fn join_run(&mut self, record: O::In, time: Option<Timestamp>, rt: &mut Runtime) {
        let (run, id) = (&mut self.node.run, rt.failure.record().stale());
        let next = Waiting { record, time, id, slot: Slot::FIRST };
        // One test serves for both the length of a run and the room in its buffer.
        if run.len() < run.capacity() {
            run.push(next);
        } else {
            std::hint::cold_path();
            self.reborrow().complete_run(next, rt);
        }
    }

    /// Handles a full run, and starts another with `next`.
    #[inline(never)]
    fn complete_run(mut self, next: Waiting<O::In>, rt: &mut Runtime) {
        self.end_run(rt);
        if self.node.is_busy() {
            return self.park(Push::Record(next.record, next.time), rt);
        }
        self.node.run.reserve_exact(RUN);
        self.node.run.push(next);
    }

    #[inline(always)]
    pub(super) fn end_run(&mut self, rt: &mut Runtime) {
        if Self::TAKES_RUNS && !self.node.run.is_empty() {
            self.reborrow().handle_run(rt);
        }
    }

    /// Takes a hook's outcome, and returns whether it succeeded.
    #[inline(always)]
    pub(super) fn check(&mut self, outcome: Result<(), BoxError>, rt: &mut Runtime) -> bool {
        outcome.map_err(|cause| self.reborrow().fail(cause, rt)).is_ok()
    }

    /// What the operator emitted before it failed still goes all the way.
    #[cold]
    #[inline(never)]
    fn fail(self, cause: BoxError, rt: &mut Runtime) {
        rt.flow.note_failing();
        self.down.end_runs(rt);
        self.node.fail(cause, rt);
    }

    /// Stops for mail or backpressure between any two records, and leaves the rest to the overflow.
    #[inline(never)]
    fn handle_run(mut self, rt: &mut Runtime) {
        let mut run = std::mem::take(&mut self.node.run);
        let outer = (rt.enter(self.node.index), rt.failure.record());
        let mut goes_on = !rt.has_failed() && self.has_room();
        if goes_on {
            // A key selector that panics here does so again on its own record, which is then blamed.
            drop(Panicked::catch(|| self.node.operator.guess_slots(&mut run)));
        }
        let mut records = run.drain(..);
        while goes_on {
            let before = records.len();
            self.node.run(|operator| operator.absorb(&mut records, rt));
            self.node.calls.add(before - records.len());
            let Some(Waiting { record, time, id, slot }) = records.next() else { break };
            rt.failure.set_record(id);
            self.deliver_record(record, time, Some(slot), rt);
            goes_on = !rt.flow.must_stop_run();
        }
        for Waiting { record, time, id, .. } in records {
            self.node.overflow.push_back((Push::Record(record, time), id));
            self.node.set_busy(true, rt);
            rt.flow.run_again();
        }
        self.node.run = run;
        rt.failure.set_record(outer.1);
        rt.enter(outer.0);
    }
}
