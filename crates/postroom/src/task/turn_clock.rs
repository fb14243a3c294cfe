//! The clock of a task that records. It moves only between turns, so one reading in each is all that a
//! recording needs, however often operators ask.

use std::task::Waker;
use std::time::Duration;

use postroom_mailbox::{Clock, ManualClock, Schedule, TimerError, TimerId, TimerService};

use crate::recording::Moment;
use crate::runtime::Alarm;

/// No timer comes due within a turn, so slow records or a source that blocks must not make one long.
const LONGEST_READ: Duration = Duration::from_millis(5);

pub(super) struct TurnClock {
    pub(super) real: Clock,
    shown: ManualClock,
    /// Wakes the task when a timer of the shown clock is due.
    alarm: Alarm,
    /// Does so too if the wall clock is set forward to that time.
    wall: (TimerService<()>, Option<TimerId>),
    /// Ends a read, as any wake-up does.
    read_limit: Alarm,
}

impl TurnClock {
    /// Takes the place of `clock`.
    pub(super) fn replace(clock: &mut Clock, waker: &Waker) -> Self {
        let shown = ManualClock::new();
        let real = std::mem::replace(clock, shown.clock());
        let timers = || TimerService::new(real.clone(), waker.clone());
        let (alarm, read_limit) = (Alarm::new(timers()), Alarm::new(timers()));
        Self { alarm, wall: (timers(), None), read_limit, shown, real }
    }

    /// Catches up with the real clock, which posts the timers that are due.
    pub(super) fn begin_turn(&mut self) -> Moment {
        let time = Moment { now: self.real.now(), monotonic: self.real.monotonic() };
        time.show_on(&self.shown);
        time
    }

    pub(super) fn begin_read(&mut self) -> Result<(), TimerError> {
        self.read_limit.acknowledge();
        self.read_limit
            .set(self.real.monotonic().saturating_add(LONGEST_READ), &self.real)
            .map(drop)
    }

    /// `seen` is the operators' clock, which a restore may have put ahead of the real one.
    pub(super) fn end_turn(&mut self, seen: &Clock, waits: bool) -> Result<(), TimerError> {
        if waits {
            self.read_limit.clear();
        }
        self.real.never_before(seen.now());
        // Not as the turn begins: one that rang just after that has had its wake-up cleared, and must ring again.
        self.alarm.acknowledge();
        let (timers, set) = &mut self.wall;
        while timers.next_firing().is_some() {
            *set = None;
        }
        let Some(wait) = self.shown.until_next_timer() else { return Ok(()) };
        if self.alarm.set(seen.monotonic().saturating_add(wait), &self.real)? || set.is_none() {
            // It rings once this millisecond has passed.
            let due = self.shown.now() + wait.saturating_sub(Duration::from_nanos(1));
            let next = timers.set(Schedule::at(due), ())?;
            set.replace(next).into_iter().for_each(|old| _ = timers.cancel(old));
        }
        Ok(())
    }
}
