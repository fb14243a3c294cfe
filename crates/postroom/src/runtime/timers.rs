//! One operator's own processing-time timers.

use std::time::Duration;

use postroom_mailbox::{Firing, Schedule, TimerError, TimerId, TimerService, Timestamp};

/// The tag of a source's probe and of a table's alarm, by which a replay tells them from an operator's own.
pub(crate) const RUNTIME_TAG: u64 = u64::MAX;

pub(crate) struct OperatorTimers {
    service: TimerService<u64>,
    /// Some may be due. They wait while there is no room downstream.
    may_be_due: bool,
    /// Those that were still set when the input ended, the last one first.
    left_at_end: Vec<Firing<u64>>,
}

impl OperatorTimers {
    pub(super) fn new(service: TimerService<u64>) -> Self {
        Self { service, may_be_due: false, left_at_end: Vec::new() }
    }

    pub(crate) fn set(&mut self, schedule: Schedule, tag: u64) -> Result<TimerId, TimerError> {
        self.service.set(schedule, tag)
    }

    #[inline]
    pub(crate) fn cancel(&mut self, id: TimerId) -> bool {
        self.service.cancel(id) || self.left_at_end.extract_if(.., |it| it.id() == id).count() > 0
    }

    pub(crate) fn until_next(&self) -> Option<Duration> {
        self.service.until_next_timer()
    }

    pub(crate) fn check(&mut self) {
        self.may_be_due = true;
    }

    #[inline]
    pub(crate) fn may_be_due(&self) -> bool {
        self.may_be_due
    }

    /// The next timer that is due. [`complete`](Self::complete) must follow its firing.
    pub(super) fn next_due(&mut self) -> Option<Firing<u64>> {
        let firing = self.service.next_firing();
        self.may_be_due = firing.is_some();
        firing
    }

    /// For a replay: the timer with this tag, as if it had come due at `time`.
    pub(super) fn take_early(&mut self, tag: u64, time: Timestamp) -> Option<Firing<u64>> {
        self.service.take_early(|it| *it == tag, time)
    }

    /// For a replay: no more are due.
    pub(super) fn end_round(&mut self) {
        self.may_be_due = false;
    }

    pub(crate) fn complete(&mut self, firing: Firing<u64>) {
        self.service.complete(firing);
    }

    /// Sets aside the timers that are not due yet, to fire as the operator finishes.
    pub(crate) fn keep_for_end(&mut self) {
        self.left_at_end = self.service.take_waiting();
        self.left_at_end.reverse();
    }

    pub(crate) fn left_at_end(&mut self) -> &mut Vec<Firing<u64>> {
        &mut self.left_at_end
    }

    /// From now on only the timers that are due already fire.
    pub(crate) fn quiesce(&mut self) {
        // Nothing need wait for a posting under way: it would find no timer left to fire.
        drop(self.service.quiesce());
        self.check();
    }

    pub(crate) fn shutdown(&mut self) {
        self.service.shutdown();
    }
}
