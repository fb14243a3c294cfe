//! Runs of records, for an operator whose state is too large for the cache.
//!
//! While the task reads, such an operator lets the records that are at hand collect, fetches all
//! their state at once, and then handles them in order. A signal or the end of the read ends the
//! run, so no record waits for a later one to arrive.

use postroom_mailbox::Timestamp;

use super::node::{Intake, Link};
use crate::operator::{Operator, Private, Waiting};
use crate::runtime::{Downstream, Push, Runtime};
use crate::state::RUN;

impl<O: Operator, D: Downstream<O::Out>> Link<'_, O, D> {
    pub(super) fn allow_runs(&mut self, allow: bool, rt: &mut Runtime) {
        self.end_run(rt);
        if O::PREFETCHES && !self.node.is_busy() {
            // What is left of a run must fit in the overflow.
            let fits = 2 * RUN <= rt.plan.overflow_limit;
            let runs = allow && fits && self.node.with_backend(|it| it.is_large()) == Some(true);
            self.node.intake = if runs { Intake::Runs } else { Intake::Direct };
        }
    }

    #[inline(always)]
    pub(super) fn join_run(&mut self, record: O::In, time: Option<Timestamp>, rt: &mut Runtime) {
        self.node.run.push(Waiting { record, time, id: rt.failure.record() });
        if self.node.run.len() == RUN {
            self.reborrow().handle_run(rt);
        }
    }

    #[inline(always)]
    pub(super) fn end_run(&mut self, rt: &mut Runtime) {
        if O::PREFETCHES && !self.node.run.is_empty() {
            self.reborrow().handle_run(rt);
        }
    }

    /// Stops for mail or backpressure between any two records, and leaves the rest to the overflow.
    #[inline(never)]
    fn handle_run(mut self, rt: &mut Runtime) {
        let mut run = std::mem::take(&mut self.node.run);
        let outer = (rt.enter(self.node.index), rt.failure.record());
        let mut records = run.drain(..);
        if !rt.has_failed() && self.has_room() {
            self.node.run(|operator| operator.prefetch(records.as_slice(), Private));
            for Waiting { record, time, id } in records.by_ref() {
                rt.failure.set_record(id.stale());
                self.deliver_record(record, time, rt);
                if rt.flow.must_stop_reading() {
                    break;
                }
            }
        }
        for Waiting { record, time, id } in records {
            self.node.overflow.push_back((Push::Record(record, time), id.stale()));
            self.node.set_busy(true, rt);
            rt.flow.run_again();
        }
        self.node.run = run;
        rt.failure.set_record(outer.1);
        rt.enter(outer.0);
    }
}
