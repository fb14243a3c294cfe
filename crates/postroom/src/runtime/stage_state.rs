//! What is kept for each operator of a chain, apart from what depends on its types.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use postroom_mailbox::{Firing, TimerService, Timestamp};

use super::{KeyGroupWatermarks, StagePlan};
use crate::checkpoint::format::Progress;

/// The hooks through which an operator learns that its input has ended, as bits.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Hook {
    Watermark = 1,
    EndInput = 2,
    Finish = 4,
}

pub(crate) struct StageState {
    pub(crate) progress: Progress,
    /// The last watermark whose work the operator has done. It may be passed on.
    pub(crate) settled: Timestamp,
    pub(crate) idle: bool,
    /// What downstream was last told.
    pub(crate) forwarded_idle: bool,
    /// The operator has output to come, so downstream must not hear yet that its input is idle.
    pub(crate) holds_idleness: bool,
    /// For a stage that nothing emits to: it has had all its input, though others may not have.
    pub(crate) input_ended: bool,
    /// Its processing-time timers fire as its input ends, and what they emit must not be late.
    pub(crate) holds_final_watermark: bool,
    pub(crate) timers: TimerService<u64>,
    pub(crate) timers_due: bool,
    /// Its own timers that were still set when its input ended, the last one first.
    pub(crate) last_timers: Vec<Firing<u64>>,
    pub(crate) read_in_this_run: u64,
    /// For a head: it has said that it has no more in this run.
    pub(crate) is_dry: bool,
    pub(crate) floors: Option<Box<KeyGroupWatermarks>>,
    /// A late record may not be dropped, since nobody has said how much disorder to expect.
    pub(crate) assumes_order: bool,
    /// It is a source on a broadcast side, which each of several tasks reads whole.
    pub(crate) is_replicated: bool,
    pub(crate) head: HeadState,
    /// It has acted on the end of its input in a way that more input would make wrong.
    pub(crate) is_spent: bool,
    /// The [hooks](Hook) of the ending that have been called, and those that the operator leaves out.
    pub(crate) called_hooks: u8,
    pub(crate) default_hooks: u8,
}

/// What says whether and how a source or pushed input is read.
#[derive(Default)]
pub(crate) struct HeadState {
    /// How many broadcast sides must be read before it is.
    pub(crate) gates: usize,
    /// How many gates wait for what it gives.
    pub(crate) awaited_by: usize,
    /// It has gone idle for those, and waits until they are open.
    pub(crate) has_caught_up: bool,
    /// It went idle only because it seemed endless.
    pub(crate) was_cut_off: bool,
    pub(crate) ignores_stop: bool,
    pub(crate) feeds_only_broadcasts: bool,
    /// Its source has said that it has ended.
    pub(crate) has_run_out: bool,
    /// It had ended in the restored snapshot, and has yet to show that it has nothing new.
    pub(crate) is_unconfirmed: bool,
    /// Its source has asked which share of the input is its own.
    pub(crate) knows_share: AtomicBool,
}

impl HeadState {
    pub(crate) fn is_held(&self) -> bool {
        self.gates > 0 || self.has_caught_up && self.awaited_by > 0
    }

    pub(crate) fn is_loading(&self) -> bool {
        self.awaited_by > 0 && !self.has_caught_up
    }
}

impl StageState {
    pub(crate) fn new(timers: TimerService<u64>, is_replicated: bool) -> Self {
        Self {
            is_replicated,
            progress: Progress::default(),
            settled: Timestamp::MIN,
            idle: false,
            forwarded_idle: false,
            holds_idleness: false,
            input_ended: false,
            holds_final_watermark: false,
            timers,
            timers_due: false,
            last_timers: Vec::new(),
            read_in_this_run: 0,
            is_dry: false,
            floors: None,
            assumes_order: false,
            head: HeadState::default(),
            is_spent: false,
            called_hooks: 0,
            default_hooks: 0,
        }
    }

    /// The last watermark that it passed on, short of the final one.
    pub(crate) fn reached(&self) -> Timestamp {
        match self.progress.forwarded {
            Timestamp::MAX => self.progress.reached.unwrap_or(Timestamp::MIN),
            forwarded => forwarded,
        }
    }

    pub(crate) fn knows_share(&self) -> bool {
        self.is_replicated || self.head.knows_share.load(Relaxed)
    }

    /// Its progress as a snapshot holds it.
    pub(crate) fn save(&self, plan: &StagePlan) -> Progress {
        let at_end = u8::from(self.progress.watermark == Timestamp::MAX) * Hook::Watermark as u8;
        let has_concluded =
            plan.may_conclude && (self.called_hooks | at_end) & !self.default_hooks != 0;
        let reopens = self.progress.has_met_end() && !self.is_spent && !has_concluded;
        Progress { reopens, ..self.progress }
    }

    pub(crate) fn quiesce_timers(&mut self) {
        // Nothing need wait for a posting under way: it would find no timer left to fire.
        drop(self.timers.quiesce());
        self.timers_due = true;
    }
}
