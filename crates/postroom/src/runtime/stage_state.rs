//! What is kept for each operator of a chain, apart from what depends on its types.

use std::sync::atomic::AtomicBool;

use postroom_mailbox::{TimerService, Timestamp};

use super::Role;
use super::lifecycle::Ending;
use super::timers::OperatorTimers;
use super::{HeadGates, StagePlan};
use crate::checkpoint::format::Progress;
use crate::event_time::TimeSignal;

/// How far a stage has come through its input. One side of a union may end before the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum InputPhase {
    Open,
    /// A head has said that it has no more in this run.
    Dry,
    /// A head had ended in the restored snapshot, and has yet to show that it has nothing new.
    Unconfirmed,
    Ended,
}

pub(crate) struct StageState {
    /// The part that snapshots hold.
    pub(crate) progress: Progress,
    pub(crate) input: InputPhase,
    pub(crate) timers: OperatorTimers,
    pub(crate) ending: Ending,
    /// Counts what may change its state besides records and watermarks: timers, calls and commits.
    pub(crate) changes: u64,
    /// A late record may not be dropped, since nobody has said how much disorder to expect.
    pub(crate) assumes_order: bool,
    pub(crate) role: Role,

    /// The last watermark whose work the operator has done, and which may so be passed on.
    pub(crate) settled: Timestamp,
    /// Its processing-time timers fire as its input ends, and what they emit must not be late.
    pub(crate) holds_final_watermark: bool,
    pub(crate) idle: bool,
    /// The idleness that downstream was last told of.
    pub(crate) forwarded_idle: bool,
    /// The operator has output to come, so downstream must not hear yet that its input is idle.
    pub(crate) holds_idleness: bool,

    // The rest is for a head.
    pub(crate) gates: HeadGates,
    /// It has a [drift](crate::EventTime::max_drift), and may have more to read in this run.
    pub(crate) is_aligned: bool,
    pub(crate) read_in_this_run: u64,
    /// Its source has answered [`Next::End`](crate::Next::End).
    pub(crate) has_run_out: bool,
    pub(crate) asked_for_share: AtomicBool,
}

impl StageState {
    pub(super) fn new(timers: TimerService<u64>) -> Self {
        Self {
            progress: Progress::default(),
            input: InputPhase::Open,
            timers: OperatorTimers::new(timers),
            ending: Ending::default(),
            changes: 0,
            assumes_order: false,
            role: Role::default(),
            settled: Timestamp::MIN,
            holds_final_watermark: false,
            idle: false,
            forwarded_idle: false,
            holds_idleness: false,
            gates: HeadGates::default(),
            is_aligned: false,
            read_in_this_run: 0,
            has_run_out: false,
            asked_for_share: AtomicBool::new(false),
        }
    }

    pub(crate) fn has_input_ended(&self) -> bool {
        self.input >= InputPhase::Unconfirmed
    }

    /// The watermark to pass downstream now, if there is a new one.
    #[inline(always)]
    pub(crate) fn next_watermark(&mut self) -> Option<TimeSignal> {
        let watermark = self.settled.min(self.progress.hold);
        let is_new = watermark > self.progress.forwarded
            && (watermark < Timestamp::MAX || !self.holds_final_watermark);
        is_new.then(|| {
            self.progress.forward(watermark);
            TimeSignal::Watermark(watermark)
        })
    }

    /// The change of idleness to pass downstream now, if there is one.
    pub(crate) fn next_idleness(&mut self) -> Option<TimeSignal> {
        let idle = self.idle && !self.holds_idleness;
        let signal = if idle { TimeSignal::Idle } else { TimeSignal::Active };
        (std::mem::replace(&mut self.forwarded_idle, idle) != idle).then_some(signal)
    }

    /// The last watermark that it passed on, short of the final one.
    pub(crate) fn reached(&self) -> Timestamp {
        match self.progress.forwarded {
            Timestamp::MAX => self.progress.reached.unwrap_or(Timestamp::MIN),
            forwarded => forwarded,
        }
    }

    /// Its progress as a snapshot holds it.
    pub(crate) fn save(&self, plan: &StagePlan) -> Progress {
        let is_final =
            self.ending.is_final(plan.may_conclude, self.progress.watermark == Timestamp::MAX);
        Progress { reopens: self.progress.has_met_end() && !is_final, ..self.progress }
    }
}
