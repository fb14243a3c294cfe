//! One wake-up that stands for many deadlines, since only the earliest needs a timer.

use std::time::Duration;

use postroom_mailbox::{Clock, Schedule, TimerError, TimerId, TimerService};

pub(crate) struct Alarm {
    timers: TimerService<()>,
    set: Option<(TimerId, Duration)>,
}

impl Alarm {
    pub(crate) fn new(timers: TimerService<()>) -> Self {
        Self { timers, set: None }
    }

    /// Has it ring at `due` on the monotonic clock, or sooner. Returns whether it was moved.
    pub(crate) fn set(&mut self, due: Duration, clock: &Clock) -> Result<bool, TimerError> {
        if self.set.is_some_and(|(_, set_for)| set_for <= due) {
            return Ok(false);
        }
        self.clear();
        match self.timers.set(Schedule::after(due.saturating_sub(clock.monotonic())), ()) {
            Ok(id) => self.set = Some((id, due)),
            Err(TimerError::ShutDown) => {}
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    pub(crate) fn clear(&mut self) {
        self.set.take().into_iter().for_each(|(id, _)| _ = self.timers.cancel(id));
    }

    /// Forgets its deadline if that has passed, so that a later one can be set.
    pub(crate) fn acknowledge(&mut self) {
        while self.timers.next_firing().is_some() {
            self.set = None;
        }
    }

    pub(crate) fn until_due(&self) -> Option<Duration> {
        self.timers.until_next_timer()
    }

    pub(crate) fn shutdown(&mut self) {
        self.timers.shutdown();
    }
}
