//! A delay as a future, on either kind of clock.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::deadlines::Deadline;
use super::{Clock, TimerError, TimerId};

/// The future of [`Clock::sleep`]. It fails only if the timer thread cannot be started.
#[derive(Debug)]
#[must_use = "a sleep does nothing until it is awaited"]
pub struct Sleep {
    clock: Clock,
    until: Duration,
    number: u64,
    /// A copy of what the clock holds, so that the clock never drops the last under its lock.
    waker: Option<Waker>,
}

impl Clock {
    /// A future, for any executor, that is ready once `delay` has passed from now.
    pub fn sleep(&self, delay: Duration) -> Sleep {
        let until = self.monotonic().saturating_add(delay);
        Sleep { clock: self.clone(), until, number: TimerId::unique().0, waker: None }
    }
}

impl Sleep {
    pub(crate) fn poll_elapsed(&mut self, waker: &Waker) -> Poll<Result<(), TimerError>> {
        if self.clock.monotonic() >= self.until {
            return Poll::Ready(Ok(()));
        }
        if !self.waker.as_ref().is_some_and(|known| known.will_wake(waker)) {
            self.clock.start().map_err(TimerError::Thread)?;
            let deadline = Deadline::Monotonic(self.until);
            self.clock.change_alarms(|alarms| alarms.insert(deadline, self.number, waker.clone()));
            self.waker = Some(waker.clone());
        }
        Poll::Pending
    }
}

impl Future for Sleep {
    type Output = Result<(), TimerError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.get_mut().poll_elapsed(cx.waker())
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if self.waker.is_some() {
            let deadline = Deadline::Monotonic(self.until);
            self.clock.change_alarms(|alarms| drop(alarms.remove(deadline, self.number)));
        }
    }
}
