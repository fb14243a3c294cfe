//! What a chain's operators share.

mod directory;
mod downstream;
mod error;
mod floors;
mod plan;
mod record_id;
mod settings;
mod stage_state;
mod survey;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

pub use directory::AddressError;
pub(crate) use directory::{Call, CallRoute, Directory, Permit};
pub(crate) use downstream::{Downstream, Nowhere, Push};
pub use error::TaskError;
pub(crate) use floors::KeyGroupWatermarks;
pub use plan::TimersAtEnd;
pub(crate) use plan::{Plan, StagePlan};
use postroom_mailbox::{
    BoxError, Clock, MailFlag, ReplyError, Responder, Schedule, TimerError, TimerId, TimerService,
    Timestamp,
};
pub(crate) use record_id::RecordId;
pub use record_id::RecordPlace;
pub(crate) use settings::Settings;
pub(crate) use stage_state::{Hook, StageState};
pub(crate) use survey::{Gate, Place, Survey};

use crate::checkpoint::{CheckpointId, Receipts, Share};
use crate::status::Whereabouts;

const TURN_BUDGET: u32 = 2048;

/// How a chain reaches whoever runs it.
pub(crate) struct Host {
    pub(crate) waker: Waker,
    /// Posts timer firings. With none, the host watches the time itself.
    pub(crate) timer_waker: Option<Waker>,
    pub(crate) mail: MailFlag,
    pub(crate) directory: Arc<Directory>,
}

impl Host {
    fn timer_service<T>(&self, clock: &Clock) -> TimerService<T> {
        match &self.timer_waker {
            Some(waker) => TimerService::new(clock.clone(), waker.clone()),
            None => TimerService::polled(clock.clone()),
        }
    }

    /// A host that watches the time itself may be asleep until a later deadline.
    pub(crate) fn note_new_timer(&self) {
        if self.timer_waker.is_none() {
            self.waker.wake_by_ref();
        }
    }
}

/// How an operator that holds unfinished records, and can save them, should take more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intake {
    /// Up to its capacity.
    Normal,
    /// A snapshot is waiting, and will save them: up to `extra` beyond its capacity.
    Save { extra: usize },
    /// The task is stopping, and is not to leave them to a snapshot: none, until those that it has are finished.
    Drain,
}

/// Public only so that [`Chain`](super::Chain) can mention it.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Runtime {
    /// How many reasons there are not to read input: busy operators, a barrier, a hold, a failure.
    stalls: u32,
    /// Those, and the merges that want to switch sides.
    pub(crate) stops: u32,
    fuel: u32,
    /// Work paused for want of fuel, not of room, so the chain must be run again unprompted.
    pub(crate) yielded: bool,
    /// How many records a turn reads, and how many steps of paused work or of a sweep each operator takes.
    pub(crate) budget: u32,
    /// See [`Whereabouts::entered`].
    pub(crate) running: Arc<AtomicUsize>,
    pub(crate) failure: Option<TaskError>,
    pub(crate) stages: Vec<StageState>,
    pub(crate) plan: Plan,
    pub(crate) clock: Clock,
    pub(crate) share: Share,
    pub(crate) key_groups: u16,
    /// Nothing that built the task has asked for its share, so each source must.
    pub(crate) checks_sharing: bool,
    /// The operator that keeps the restored snapshot's input from being read on.
    pub(crate) spent: Option<String>,
    pub(crate) position: usize,
    /// That of the record being handled.
    pub(crate) record_id: RecordId,
    /// A head has panicked on taking the time of that record.
    pub(crate) stamping_panicked: bool,
    pub(crate) host: Host,
    /// Whether snapshots are kept, so that a later run can carry on from this one.
    pub(crate) checkpointed: bool,
    /// Every operator has been restored and opened, in the other tasks of its job too.
    pub(crate) opened: bool,
    /// With no snapshots: every operator has finished, in the other tasks of its job too.
    pub(crate) succeeded: bool,
    /// The program gave the final watermark itself, so it does not say that the input is ending.
    pub(crate) was_given_final_watermark: bool,
    pub(crate) closing_cleanly: bool,
    /// Some operator may want to gather records.
    pub(crate) has_large_state: bool,
    pub(crate) passing_barrier: bool,
    /// Some operator was told to [save](Intake::Save) for a barrier, and may now be overfull.
    pub(crate) overfilled: bool,
    pub(crate) suspending: bool,
    pub(crate) receipts: Receipts,
    /// Counts what may change state other than records and watermarks: timers, calls and commits.
    pub(crate) changes: u64,
    /// Unlike operators' timers, these go on after a quiesce. Only the earliest is set.
    pub(crate) wake_ups: TimerService<()>,
    wake_up: Option<(TimerId, Duration)>,
    stalled_since: Duration,
    stalled_for: Duration,
}

impl Runtime {
    pub(crate) fn new(plan: Plan, settings: &Settings, host: Host) -> Self {
        let (clock, &Settings { share, checkpointed, position, .. }) =
            (settings.clock.clone(), settings);
        let stage = |index| {
            StageState::new(
                host.timer_service(&clock),
                share.count() > 1 && plan.is_replicated(index),
            )
        };
        Self {
            stalls: 0,
            stops: 0,
            fuel: TURN_BUDGET,
            budget: TURN_BUDGET,
            running: Arc::new(AtomicUsize::new(Whereabouts::NOWHERE)),
            yielded: false,
            failure: None,
            stages: (0..plan.stages.len()).map(stage).collect(),
            plan,
            share,
            checks_sharing: settings.checks_sharing && share.count() > 1,
            spent: None,
            key_groups: settings.key_groups,
            position,
            record_id: RecordId::NONE,
            stamping_panicked: false,
            checkpointed,
            opened: false,
            succeeded: false,
            was_given_final_watermark: false,
            closing_cleanly: false,
            has_large_state: false,
            passing_barrier: false,
            overfilled: false,
            suspending: false,
            receipts: Receipts::default(),
            changes: 0,
            wake_ups: host.timer_service(&clock),
            wake_up: None,
            clock,
            host,
            stalled_since: Duration::ZERO,
            stalled_for: Duration::ZERO,
        }
    }

    /// Says whose code runs from now on. Returns whose did, to be entered again afterwards.
    #[inline(always)]
    pub(crate) fn enter(&self, stage: usize) -> usize {
        let outer = self.running.load(Relaxed);
        self.running.store(stage, Relaxed);
        outer
    }

    /// The one check between two input records.
    #[inline]
    pub(crate) fn must_stop_reading(&self) -> bool {
        self.stops != 0 || self.host.mail.is_raised()
    }

    #[inline]
    pub(crate) fn is_stalled(&self) -> bool {
        self.stalls != 0
    }

    #[cold]
    pub(crate) fn stall(&mut self) {
        if self.stalls == 0 {
            self.stalled_since = self.clock.monotonic();
        }
        (self.stalls, self.stops) = (self.stalls + 1, self.stops + 1);
    }

    #[cold]
    pub(crate) fn unstall(&mut self) {
        (self.stalls, self.stops) = (self.stalls - 1, self.stops - 1);
        if self.stalls == 0 {
            self.stalled_for += self.clock.monotonic().saturating_sub(self.stalled_since);
        }
    }

    /// Has the chain run again at `due` on the monotonic clock, or sooner.
    pub(crate) fn wake_at(&mut self, due: Duration) {
        if let Some((later, _)) = self.wake_up.take_if(|(_, set_for)| due < *set_for) {
            self.wake_ups.cancel(later);
        }
        if self.wake_up.is_none() {
            match self.wake_ups.set(Schedule::after(due.saturating_sub(self.clock.monotonic())), ())
            {
                Ok(id) => self.wake_up = Some((id, due)),
                Err(TimerError::ShutDown) => {}
                Err(error) => self.fail(None, error.into()),
            }
            self.host.note_new_timer();
        }
    }

    /// Has the next resumption of each stage look for timers that are due.
    pub(crate) fn check_timers(&mut self) {
        self.stages.iter_mut().for_each(|stage| stage.timers_due = true);
        while self.wake_ups.next_firing().is_some() {
            self.wake_up = None;
        }
    }

    /// Answers `receipt` when a checkpoint covers all input so far.
    pub(crate) fn track(&mut self, receipt: Responder<CheckpointId>) {
        if self.checkpointed {
            return self.receipts.add(receipt);
        }
        let reason =
            "the task keeps no checkpoints to cover the record; build it with `checkpoints`";
        receipt.fail(ReplyError::Refused(reason.to_owned()));
    }

    /// The watermark that a stage's inputs have given it between them, and whether all are idle.
    /// One that has ended counts as idle where it had come to, until all have.
    pub(crate) fn time_into(&self, stage: usize) -> (Timestamp, bool) {
        let StagePlan { inputs, timed_inputs, .. } = &self.plan.stages[stage];
        let inputs = inputs.iter().take(*timed_inputs).map(|input| &self.stages[*input]);
        let mut live = inputs.clone().filter(|input| input.progress.forwarded < Timestamp::MAX);
        let active = live.clone().filter(|input| !input.forwarded_idle);
        match active.map(|input| input.progress.forwarded).min() {
            Some(least) => (least, false),
            None if live.next().is_none() => (Timestamp::MAX, false),
            None => (inputs.map(StageState::reached).fold(Timestamp::MIN, Ord::max), true),
        }
    }

    /// A clock that stands still while input is not being read.
    pub(crate) fn idleness_clock(&self) -> Duration {
        let now = if self.is_stalled() { self.stalled_since } else { self.clock.monotonic() };
        now.saturating_sub(self.stalled_for)
    }

    #[inline]
    pub(crate) fn refuel(&mut self) {
        self.fuel = if self.has_failed() { 0 } else { self.budget };
    }

    /// Whether one more step of pausable work may run. Waiting mail still allows one, so that
    /// constant mail cannot starve it.
    #[inline]
    pub(crate) fn take_fuel(&mut self) -> bool {
        if self.fuel == 0 {
            self.yielded = true;
            return false;
        }
        self.fuel = if self.host.mail.is_raised() { 0 } else { self.fuel - 1 };
        true
    }

    #[inline]
    pub(crate) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Latches a failure, which the loop notices before the next input record.
    #[cold]
    pub(crate) fn fail(&mut self, stage: Option<usize>, cause: BoxError) {
        if !self.has_failed() {
            self.stall();
            self.fuel = 0;
        }
        // Otherwise a head fails between two records.
        let is_after_head = stage.is_some_and(|stage| !self.plan.stages[stage].inputs.is_empty());
        let record_id =
            if self.stamping_panicked || is_after_head { self.record_id } else { RecordId::NONE };
        self.plan.error(stage, cause).on_record(record_id).add_to(&mut self.failure);
    }
}
