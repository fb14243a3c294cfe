//! What a chain's operators share, and what is kept for each that does not depend on its types.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use postroom_mailbox::{BoxError, Clock, MailFlag, TimerService, Timestamp};

use super::{Directory, Plan, TaskError};
use crate::checkpoint::format::Progress;

/// How many records a turn reads, and how many steps of paused work each operator takes in it.
pub(super) const TURN_BUDGET: u32 = 2048;

/// How a chain reaches whoever runs it.
pub(crate) struct Host {
    pub(crate) waker: Waker,
    /// Posts timer firings. With none, the host watches the time itself.
    pub(crate) timer_waker: Option<Waker>,
    pub(crate) mail: MailFlag,
    pub(crate) directory: Arc<Directory>,
}

pub(super) struct StageState {
    pub(super) progress: Progress,
    /// The last watermark whose work the operator has done. It may be passed on.
    pub(super) settled: Timestamp,
    pub(super) idle: bool,
    pub(super) timers: TimerService<u64>,
    pub(super) timers_due: bool,
}

impl StageState {
    pub(super) fn quiesce_timers(&mut self) {
        // Nothing need wait for a posting under way: it would find no timer left to fire.
        drop(self.timers.quiesce());
        self.timers_due = true;
    }
}

/// Public only so that [`Chain`](super::Chain) can mention it.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Runtime {
    /// How many operators can take no record now, plus one after a failure.
    stalls: u32,
    fuel: u32,
    /// Work paused for want of fuel, not of room, so the chain must be run again unprompted.
    pub(super) yielded: bool,
    pub(super) failure: Option<TaskError>,
    pub(super) stages: Vec<StageState>,
    pub(super) plan: Plan,
    pub(super) clock: Clock,
    pub(super) host: Host,
    stalled_since: Duration,
    stalled_for: Duration,
}

impl Runtime {
    pub(super) fn new(plan: Plan, clock: Clock, host: Host) -> Self {
        let stage = |_| StageState {
            progress: Progress::default(),
            settled: Timestamp::MIN,
            idle: false,
            timers: match &host.timer_waker {
                Some(waker) => TimerService::new(clock.clone(), waker.clone()),
                None => TimerService::polled(clock.clone()),
            },
            timers_due: false,
        };
        Self {
            stalls: 0,
            fuel: TURN_BUDGET,
            yielded: false,
            failure: None,
            stages: plan.stages.iter().map(stage).collect(),
            plan,
            clock,
            host,
            stalled_since: Duration::ZERO,
            stalled_for: Duration::ZERO,
        }
    }

    /// The one check between two input records.
    #[inline]
    pub(crate) fn must_stop_reading(&self) -> bool {
        self.stalls != 0 || self.host.mail.is_raised()
    }

    #[inline]
    pub(super) fn is_stalled(&self) -> bool {
        self.stalls != 0
    }

    #[cold]
    pub(super) fn stall(&mut self) {
        if self.stalls == 0 {
            self.stalled_since = self.clock.monotonic();
        }
        self.stalls += 1;
    }

    #[cold]
    pub(super) fn unstall(&mut self) {
        self.stalls -= 1;
        if self.stalls == 0 {
            self.stalled_for += self.clock.monotonic().saturating_sub(self.stalled_since);
        }
    }

    /// A clock that stands still while input is not being read.
    pub(super) fn idleness_clock(&self) -> Duration {
        let now = if self.is_stalled() { self.stalled_since } else { self.clock.monotonic() };
        now.saturating_sub(self.stalled_for)
    }

    #[inline]
    pub(super) fn refuel(&mut self) {
        self.fuel = if self.has_failed() { 0 } else { TURN_BUDGET };
    }

    /// Whether one more step of pausable work may run. Waiting mail still allows one, so that
    /// constant mail cannot starve it.
    #[inline]
    pub(super) fn take_fuel(&mut self) -> bool {
        if self.fuel == 0 {
            self.yielded = true;
            return false;
        }
        self.fuel = if self.host.mail.is_raised() { 0 } else { self.fuel - 1 };
        true
    }

    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Latches a failure, which the loop notices before the next input record.
    #[cold]
    pub(crate) fn fail(&mut self, stage: Option<usize>, cause: BoxError) {
        if !self.has_failed() {
            self.stall();
            self.fuel = 0;
        }
        self.plan.error(stage, cause).add_to(&mut self.failure);
    }
}
