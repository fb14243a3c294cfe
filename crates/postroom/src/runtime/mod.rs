//! What the operators of one chain share. Each part keeps its own rules, in a file of its own.

mod alarm;
mod digest;
mod directory;
mod downstream;
mod error;
mod failure;
mod floor;
mod flow;
mod gates;
mod lifecycle;
mod plan;
mod record_id;
mod recorder;
mod settings;
mod stage_state;
mod survey;
mod tape;
mod timers;
mod usage;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub(crate) use alarm::Alarm;
pub(crate) use digest::Digest;
pub use directory::AddressError;
pub(crate) use directory::{Call, CallRoute, Directory, Permit};
pub(crate) use downstream::{Downstream, Nowhere, Push};
pub use error::TaskError;
use failure::Failure;
pub(crate) use failure::PanicGuard;
pub(crate) use floor::Floor;
pub(crate) use flow::Flow;
pub(crate) use gates::HeadGates;
use lifecycle::Lifecycle;
pub(crate) use lifecycle::{Hook, Milestone};
pub use plan::TimersAtEnd;
pub(crate) use plan::{Piece, Plan, StagePlan};
use postroom_mailbox::{BoxError, Timestamp};
pub(crate) use record_id::RecordId;
pub use record_id::RecordPlace;
pub(crate) use recorder::Recorder;
pub(crate) use settings::{Host, Settings};
pub(crate) use stage_state::{InputPhase, StageState};
pub(crate) use survey::{Gate, Place, Role, Survey};
pub(crate) use tape::{Cue, Player, Tape};
pub(crate) use timers::RUNTIME_TAG;
pub use usage::UsageError;

use crate::checkpoint::Receipts;
use crate::status::Whereabouts;

/// Public only so that [`Chain`](crate::Chain) can mention it.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Runtime {
    pub(crate) flow: Flow,
    pub(crate) failure: Failure,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) stages: Vec<StageState>,
    /// For each lane: whether it must be paused or must not be, however far ahead it is.
    pub(crate) forced_lanes: Vec<Option<bool>>,
    pub(crate) receipts: Receipts,
    /// Wakes a pending hook. Unlike an operator's timers, it still works while the task stops.
    pub(crate) alarm: Alarm,
    /// See [`Whereabouts::entered`].
    entered: Arc<AtomicUsize>,
    /// Only in a task that records, and in a replay.
    pub(crate) tape: Option<Box<Tape>>,
    // The rest is fixed once the chain has opened.
    pub(crate) plan: Plan,
    pub(crate) settings: Settings,
    pub(crate) host: Host,
}

impl Runtime {
    pub(crate) fn new(mut plan: Plan, settings: Settings, host: Host) -> Self {
        // It gains no more stages, and a host may have thousands of chains.
        plan.stages.shrink_to_fit();
        plan.stages.iter_mut().for_each(|stage| stage.inputs.shrink_to_fit());
        let clock = &settings.clock;
        Self {
            flow: Flow::new(host.mail.clone(), clock.clone()),
            failure: Failure::default(),
            lifecycle: Lifecycle::default(),
            stages: plan.stages.iter().map(|_| StageState::new(host.timers(clock))).collect(),
            forced_lanes: vec![None; plan.lanes.len()],
            receipts: Receipts::default(),
            alarm: Alarm::new(host.timers(clock)),
            entered: Arc::new(AtomicUsize::new(Whereabouts::NOWHERE)),
            tape: None,
            plan,
            settings,
            host,
        }
    }

    /// Notes whose code runs from now on. Returns the stage before, to enter again afterwards.
    #[inline(always)]
    pub(crate) fn enter(&self, stage: usize) -> usize {
        let outer = self.entered.load(Relaxed);
        self.entered.store(stage, Relaxed);
        outer
    }

    pub(crate) fn entered(&self) -> Arc<AtomicUsize> {
        Arc::clone(&self.entered)
    }

    /// Has the chain run again at `due` on the monotonic clock, or sooner.
    pub(crate) fn wake_at(&mut self, due: Duration) {
        match self.alarm.set(due, &self.settings.clock) {
            Ok(true) => self.host.note_new_timer(),
            Ok(false) => {}
            Err(error) => self.fail(None, error),
        }
    }

    /// Whether a stage is a source on a broadcast side, which each of several tasks reads whole.
    pub(crate) fn is_replicated(&self, stage: usize) -> bool {
        self.settings.share.count() > 1 && self.plan.is_broadcast_source(stage)
    }

    /// Whether a source is known to give only this task's part of its input.
    pub(crate) fn knows_share(&self, stage: usize) -> bool {
        self.stages[stage].asked_for_share.load(Relaxed) || self.is_replicated(stage)
    }

    /// The combined watermark of a stage's inputs, and whether all of them are idle. An input
    /// that has ended counts as idle at its last ordinary watermark, until all have ended.
    pub(crate) fn time_into(&self, stage: usize) -> (Timestamp, bool) {
        let StagePlan { inputs, timed_inputs, .. } = &self.plan.stages[stage];
        let inputs = inputs.iter().take(*timed_inputs).map(|input| &self.stages[*input]);
        let mut live = inputs.clone().filter(|input| input.progress.forwarded < Timestamp::MAX);
        let active = live.clone().filter(|input| !input.forwarded_idle);
        let limit = inputs.clone().next().filter(|_| self.stages[stage].role.follows_left);
        let (time, is_idle) = match active.map(|input| input.progress.forwarded).min() {
            Some(least) => (least, false),
            None if live.next().is_none() => (Timestamp::MAX, false),
            None => (inputs.map(StageState::reached).fold(Timestamp::MIN, Ord::max), true),
        };
        (limit.map_or(time, |left| time.min(left.progress.forwarded)), is_idle)
    }

    #[inline]
    pub(crate) fn has_failed(&self) -> bool {
        self.failure.error().is_some()
    }

    /// Latches a failure, which the loop notices before the next input record.
    #[cold]
    #[inline(never)]
    pub(crate) fn fail(&mut self, stage: Option<usize>, cause: impl Into<BoxError>) {
        if !self.has_failed() {
            self.flow.halt();
        }
        let is_after_head = stage.is_some_and(|stage| !self.plan.stages[stage].inputs.is_empty());
        self.failure.latch(self.plan.error(stage, cause), is_after_head);
    }
}
