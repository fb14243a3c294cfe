//! How a timer service asks its clock for a wake-up.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use super::clock::LONGEST_STANDSTILL;
use super::deadlines::Deadline;
use super::{Clock, TimerId};
use crate::reply::Responder;

/// A service's one entry on each scale of its clock.
#[derive(Debug)]
pub(super) struct Alarm {
    number: u64,
    waker: Waker,
    set_for: [Option<Deadline>; 2],
    /// The entries in the clock's queue: `set_for`, but with a [`backstop`] for the wall deadline.
    entries: [Option<Deadline>; 2],
    /// The service has rung the alarm itself since the last round, so it need not post again.
    rung: bool,
}

impl Alarm {
    pub(super) fn new(waker: Waker, on_release: Responder<()>) -> Self {
        let waker = Waker::from(Arc::new(TrackedWaker { waker, on_release: Some(on_release) }));
        Self {
            number: TimerId::unique().0,
            waker,
            set_for: [None; 2],
            entries: [None; 2],
            rung: false,
        }
    }

    pub(super) fn ring(&mut self) {
        if !std::mem::replace(&mut self.rung, true) {
            self.waker.wake_by_ref();
        }
    }

    pub(super) fn set(&mut self, clock: &Clock, deadlines: [Option<Deadline>; 2]) {
        if std::mem::replace(&mut self.set_for, deadlines) == deadlines {
            return;
        }
        let [wall, monotonic] = deadlines;
        let backstop = wall.and_then(|wall| backstop(wall, clock));
        let entries = [wall, monotonic.into_iter().chain(backstop).min()];
        clock.change_alarms(|alarms| {
            for old in std::mem::replace(&mut self.entries, entries).into_iter().flatten() {
                alarms.remove(old, self.number);
            }
            for new in entries.into_iter().flatten() {
                alarms.insert(new, self.number, self.waker.clone());
            }
        });
    }

    pub(super) fn reset(&mut self, clock: &Clock) {
        self.rung = false;
        self.set(clock, [None; 2]);
    }
}

/// When to ring for a `wall` deadline that a wall clock which was set far back would not reach.
fn backstop(wall: Deadline, clock: &Clock) -> Option<Deadline> {
    let now = clock.read();
    let grace = if clock.is_far_ahead_of_wall() { Duration::ZERO } else { LONGEST_STANDSTILL };
    let wait = wall.remaining(now)?.saturating_add(grace);
    Some(Deadline::Monotonic(now.monotonic.saturating_add(wait)))
}

/// The service's waker, which reports when it is dropped. A clock holds a reference while it rings,
/// so no posting is under way by then.
struct TrackedWaker {
    waker: Waker,
    on_release: Option<Responder<()>>,
}

impl Wake for TrackedWaker {
    fn wake(self: Arc<Self>) {
        self.waker.wake_by_ref();
    }
}

impl Drop for TrackedWaker {
    fn drop(&mut self) {
        if let Some(on_release) = self.on_release.take() {
            on_release.send(());
        }
    }
}
