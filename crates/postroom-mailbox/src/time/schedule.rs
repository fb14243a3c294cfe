//! When a timer fires, and what its callback is told.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Timestamp;
use super::deadlines::{Deadline, Reading};

/// When a processing-time timer fires. Delays and periods ignore steps of the wall clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Schedule {
    first: First,
    repeat: Repeat,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum First {
    At(Timestamp),
    After(Duration),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Repeat {
    Never,
    AtRate(Duration),
    AfterDelay(Duration),
}

impl Schedule {
    /// Once, when the clock has passed `time`: at `time` + 1 ms, or promptly if that is over.
    pub fn at(time: Timestamp) -> Self {
        Self { first: First::At(time), repeat: Repeat::Never }
    }

    /// Once, after `delay`.
    pub fn after(delay: Duration) -> Self {
        Self { first: First::After(delay), repeat: Repeat::Never }
    }

    /// After `initial_delay`, then every `period`. A busy task makes up every tick that it
    /// missed, one in each turn.
    pub fn fixed_rate(initial_delay: Duration, period: Duration) -> Self {
        Self { first: First::After(initial_delay), repeat: Repeat::AtRate(period) }
    }

    /// After `initial_delay`, then `delay` after each callback returns.
    pub fn fixed_delay(initial_delay: Duration, delay: Duration) -> Self {
        Self { first: First::After(initial_delay), repeat: Repeat::AfterDelay(delay) }
    }

    pub(super) fn has_zero_period(self) -> bool {
        matches!(self.repeat, Repeat::AtRate(Duration::ZERO) | Repeat::AfterDelay(Duration::ZERO))
    }
}

/// Names one timer. No two timers of a process share one, so a stale id cancels nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimerId(pub(super) u64);

impl TimerId {
    pub(super) fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// A timer that has come due, with the payload that it was set with.
#[derive(Debug)]
pub struct Firing<T> {
    id: TimerId,
    /// In nanoseconds, so that a period below a millisecond adds up.
    time: i128,
    pub(super) deadline: Deadline,
    repeat: Repeat,
    payload: T,
}

impl<T> Firing<T> {
    pub(super) fn first(schedule: Schedule, payload: T, now: Reading) -> Self {
        let (time, deadline) = match schedule.first {
            First::At(time) => (time.as_nanos(), Deadline::Wall(time)),
            First::After(delay) => later(now.wall, now.monotonic, delay),
        };
        Self { id: TimerId::unique(), time, deadline, repeat: schedule.repeat, payload }
    }

    /// The firing after this one, whose callback returned at `now`.
    pub(super) fn next(self, now: Reading) -> Option<Self> {
        let (time, deadline) = match (self.repeat, self.deadline) {
            (Repeat::AtRate(period), Deadline::Monotonic(due)) => later(self.time, due, period),
            (Repeat::AfterDelay(delay), _) => later(now.wall, now.monotonic, delay),
            _ => return None,
        };
        Some(Self { time, deadline, ..self })
    }

    pub(super) fn moved_to(self, time: Timestamp) -> Self {
        Self { time: time.as_nanos(), ..self }
    }

    pub(super) fn repeats(&self) -> bool {
        self.repeat != Repeat::Never
    }

    /// The id that setting the timer returned.
    pub fn id(&self) -> TimerId {
        self.id
    }

    /// The time that the firing was due, which is not the current time.
    pub fn time(&self) -> Timestamp {
        Timestamp::from_nanos(self.time)
    }

    /// What the timer was set with.
    pub fn payload(&self) -> &T {
        &self.payload
    }

    /// What the timer was set with. Its next firing sees any change.
    pub fn payload_mut(&mut self) -> &mut T {
        &mut self.payload
    }
}

fn later(wall: i128, monotonic: Duration, by: Duration) -> (i128, Deadline) {
    (wall.saturating_add(by.as_nanos() as i128), Deadline::Monotonic(monotonic.saturating_add(by)))
}
