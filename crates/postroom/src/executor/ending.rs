//! The end of input, which passes through a chain from head to tail.
//!
//! Each operator takes one step in each turn, so that the mail it posted runs before its next.

use postroom_mailbox::Timestamp;

use super::{Executor, Tail};
use crate::chain::{Chain, PolledHook};
use crate::checkpoint::format::Phase;
use crate::event_time::TimeSignal;
use crate::recording::Step;
use crate::runtime::{Milestone, Push, TimersAtEnd};

impl<T, C: Chain<T>, D: Tail<T>> Executor<T, C, D> {
    /// Says that the input has ended for good. The chain must be [ready](Self::is_ready).
    pub(crate) fn end_input(&mut self) {
        self.rt.note(Step::EndInput);
        // A head that reads its own input ignores these, and gives its own final watermark.
        self.push(Push::Signal(TimeSignal::Active));
        self.push(Push::Signal(TimeSignal::Watermark(Timestamp::MAX)));
        self.rt.lifecycle.reach(Milestone::InputEnded);
        self.rt.flow.run_again();
    }

    pub(crate) fn has_input_ended(&self) -> bool {
        self.rt.lifecycle.has(Milestone::InputEnded)
    }

    pub(crate) fn has_finished(&self) -> bool {
        self.has_input_ended() && self.stages().all(|index| self.is_finished(index))
    }

    /// The lanes of the heads whose input has ended.
    pub(crate) fn ended_lanes(&self) -> Vec<usize> {
        let ended = self.stages().filter(|index| self.rt.stages[*index].has_input_ended());
        ended.flat_map(|index| self.plan().stages[index].lanes.clone()).collect()
    }

    fn is_finished(&self, index: usize) -> bool {
        self.rt.stages[index].progress.phase == Phase::Finished
    }

    /// One side of a merge may end long before the other.
    pub(super) fn is_ending(&self, index: usize) -> bool {
        let has_had_all = match &self.plan().stages[index].inputs[..] {
            [] => self.has_input_ended() || self.rt.stages[index].has_input_ended(),
            inputs => inputs.iter().all(|input| self.is_finished(*input)),
        };
        has_had_all && !self.is_finished(index) && !self.rt.lifecycle.has(Milestone::ReadOnly)
    }

    pub(super) fn advance_ending(&mut self) {
        for index in self.stages().rev() {
            if self.is_ending(index) {
                self.end_stage(index);
            }
        }
        if self.rt.settings.commits_alone && self.has_finished() {
            self.commit();
        }
    }

    /// Lets sinks that no checkpoint covers commit what they have prepared.
    pub(crate) fn commit(&mut self) {
        if self.rt.lifecycle.reach(Milestone::Succeeded) {
            self.rt.flow.run_again();
        }
    }

    pub(crate) fn has_uncommitted(&mut self) -> bool {
        self.stages().any(|index| {
            self.with_stage(index, |stage, _| Some(stage.introspect()?.uncommitted())).flatten()
                > Some(0)
        })
    }

    fn end_stage(&mut self, index: usize) {
        self.run_stage(index, |stage, rt| {
            let state = &rt.stages[index];
            let (phase, timers_due) = (state.progress.phase, state.timers.may_be_due());
            let next = match phase {
                _ if stage.is_busy() => return,
                Phase::Running if stage.poll_hook(PolledHook::EndInput, rt) => {
                    if rt.plan.timers_at_end == TimersAtEnd::FireAll {
                        rt.stages[index].timers.keep_for_end();
                    }
                    rt.stages[index].timers.quiesce();
                    rt.stages[index].holds_final_watermark = false;
                    Phase::InputEnded
                }
                Phase::InputEnded if !timers_due && stage.poll_hook(PolledHook::Finish, rt) => {
                    Phase::Finishing
                }
                Phase::Finishing => Phase::Finished,
                _ => return,
            };
            rt.stages[index].progress.phase = next;
            rt.flow.run_again();
        });
    }
}
