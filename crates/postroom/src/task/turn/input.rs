//! Reads input, and lines up the barriers in it.

use super::{Loop, Phase, Turn};
use crate::chain::Read;
use crate::checkpoint::Alignment;
use crate::event_time::InputId;
use crate::runtime::TaskError;
use crate::task::metrics::Span;
use crate::task::{Outcome, TaskEvent};

impl Loop {
    pub(super) fn read(&mut self, stop: Option<Outcome>) -> Result<Turn, TaskError> {
        if let Some(call) = self.ordered_call.take() {
            self.step(Span::Call, |task| task.executor.call(call))?;
            return Ok(Turn::Busy);
        }
        if let Some(Err(error)) = self.turn_clock.as_mut().map(|clock| clock.begin_read()) {
            self.executor.fail(error);
            self.executor.check()?;
        }
        let read = self.step(Span::Input, |task| task.executor.read(stop.is_some()))?;
        if let Some(member) = self.snapshots.member()
            && self.executor.is_dry()
        {
            member.run_dry();
        }
        let alignment = match read {
            Read::More => return Ok(Turn::Busy),
            Read::CaughtUp | Read::Fetching => return Ok(Turn::Waiting),
            Read::Call(call) => {
                self.ordered_call = Some(call);
                return Ok(Turn::Busy);
            }
            Read::Ended => return Ok(self.stop_reading(Outcome::Finished)),
            Read::Interrupted => return Ok(self.stop_reading(stop.unwrap_or(Outcome::Suspended))),
            Read::Barrier(input, barrier)
                if self.executor.plan().is_exchange_lane(input.index()) =>
            {
                self.aligner.barrier(input, barrier)
            }
            Read::Barrier(..) | Read::CancelBarrier(_)
                if !self.snapshots.check_host_may_lead(&mut self.executor) =>
            {
                return Ok(Turn::Busy);
            }
            Read::Barrier(input, barrier) => self.aligner.barrier(input, barrier),
            Read::CancelBarrier(id) => self.aligner.cancel(id),
            Read::LastBarrier(input) => {
                self.phase = Phase::Reading(Some(Outcome::Suspended));
                self.aligner.close(input)
            }
            Read::Closed { input, cut_short } => {
                self.cut_short |= cut_short && self.snapshots.member().is_none();
                self.aligner.close(input)
            }
        };
        self.step(Span::Alignment, |task| task.align(alignment))?;
        Ok(Turn::Busy)
    }

    /// Returns whether some broadcast side has been read.
    pub(super) fn look_at_gates(&mut self) -> bool {
        let mut has_loaded = false;
        while let Some(gate) = self.executor.next_loaded() {
            has_loaded = true;
            match self.snapshots.member() {
                Some(member) => (member.report)(TaskEvent::Loaded(gate)),
                None => self.executor.open_gate(gate),
            }
        }
        self.pause_lanes();
        has_loaded
    }

    pub(super) fn open_gate(&mut self, gate: usize) {
        self.executor.open_gate(gate);
        self.pause_lanes();
    }

    pub(super) fn pause_lanes(&mut self) {
        for index in 0..self.executor.plan().lanes.len() {
            let input = InputId::new(index);
            let is_held = self.aligner.is_blocked(input) || self.executor.holds_lane(index);
            // A lane that owes a barrier is read even if it is ahead, since the laggard may be blocked.
            let forced = (is_held || self.aligner.awaits(input)).then_some(is_held);
            if std::mem::replace(&mut self.executor.rt.forced_lanes[index], forced) != forced {
                self.executor.plan().lanes[index].set_paused(is_held);
            }
        }
    }

    pub(super) fn align(&mut self, alignment: Alignment) {
        self.pause_lanes();
        if let Some((id, _)) = alignment.abort {
            self.executor.abort(id);
        }
        match alignment.trigger {
            Some(barrier) if self.cut_short => self.executor.abort(barrier.id()),
            Some(barrier) => self.snapshots.begin(barrier, &mut self.executor),
            None => {}
        }
    }
}
