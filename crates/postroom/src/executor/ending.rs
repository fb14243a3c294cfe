//! The end of input, which passes through a chain from head to tail.
//!
//! Each operator takes one step in each turn, so that the mail it posted runs before its next.

use postroom_mailbox::Timestamp;

use super::{Executor, Tail};
use crate::chain::{Chain, Wait};
use crate::checkpoint::format::Phase;
use crate::event_time::TimeSignal;
use crate::runtime::{Push, TimersAtEnd};

impl<T, C: Chain<T>, D: Tail<T>> Executor<T, C, D> {
    /// Says that the input has ended for good. The chain must be [ready](Self::is_ready).
    pub(crate) fn end_input(&mut self) {
        // A head that reads its own input ignores these, and gives its own final watermark.
        self.push(Push::Signal(TimeSignal::Active));
        self.push(Push::Signal(TimeSignal::Watermark(Timestamp::MAX)));
        self.input_ended = true;
        self.rt.yielded = true;
    }

    pub(crate) fn has_input_ended(&self) -> bool {
        self.input_ended
    }

    pub(crate) fn has_finished(&self) -> bool {
        self.input_ended && self.stages().all(|index| self.is_finished(index))
    }

    /// The lanes of the heads whose input has ended.
    pub(crate) fn ended_lanes(&self) -> Vec<usize> {
        let ended = self.stages().filter(|index| self.rt.stages[*index].input_ended);
        ended.flat_map(|index| self.plan().stages[index].lanes.clone()).collect()
    }

    fn is_finished(&self, index: usize) -> bool {
        self.rt.stages[index].progress.phase == Phase::Finished
    }

    /// One side of a merge may end long before the other.
    pub(crate) fn is_ending(&self, index: usize) -> bool {
        let has_had_all = match &self.plan().stages[index].inputs[..] {
            [] => self.input_ended || self.rt.stages[index].input_ended,
            inputs => inputs.iter().all(|input| self.is_finished(*input)),
        };
        has_had_all && !self.is_finished(index) && !self.read_only
    }

    pub(crate) fn advance_ending(&mut self) {
        for index in self.stages().rev() {
            if self.is_ending(index) {
                self.end_stage(index);
            }
        }
        if self.commits_alone && self.has_finished() {
            self.commit();
        }
    }

    /// Lets sinks that no checkpoint covers commit what they have prepared.
    pub(crate) fn commit(&mut self) {
        self.rt.yielded |= !std::mem::replace(&mut self.rt.succeeded, true);
    }

    pub(crate) fn has_uncommitted(&mut self) -> bool {
        self.stages().any(|index| self.with_stage(index, |stage, _| stage.uncommitted()) > Some(0))
    }

    fn end_stage(&mut self, index: usize) {
        self.run_stage(index, |stage, rt| {
            let state = &rt.stages[index];
            let (phase, timers_due) = (state.progress.phase, state.timers_due);
            let next = match phase {
                _ if stage.is_busy() => return,
                Phase::Running if stage.wait(Wait::EndInput, rt) => {
                    if rt.plan.timers_at_end == TimersAtEnd::FireAll {
                        rt.stages[index].last_timers = rt.stages[index].timers.take_waiting();
                        rt.stages[index].last_timers.reverse();
                    }
                    rt.stages[index].quiesce_timers();
                    rt.stages[index].holds_final_watermark = false;
                    Phase::InputEnded
                }
                Phase::InputEnded if !timers_due && stage.wait(Wait::Finish, rt) => {
                    Phase::Finishing
                }
                Phase::Finishing => Phase::Finished,
                _ => return,
            };
            rt.stages[index].progress.phase = next;
            rt.yielded = true;
        });
    }
}
