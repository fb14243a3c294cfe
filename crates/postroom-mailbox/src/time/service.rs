//! The processing-time service.
//!
//! Invariant: a timer has at most one firing outstanding, and is looked up again just before it
//! runs. So ticks never pile up in a slow mailbox, and a cancelled timer never fires.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::task::Waker;
use std::time::Duration;

use super::alarm::Alarm;
use super::deadlines::{Deadlines, Reading};
use super::{Clock, Firing, Schedule, TimerId, Timestamp};
use crate::reply::{Reply, reply};

/// Why a timer was not set.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TimerError {
    /// The service has been shut down.
    #[error("the timer service is shut down; set timers only while the task runs")]
    ShutDown,
    /// The schedule repeats with no time between firings.
    #[error("a repeating timer needs a period above zero")]
    ZeroPeriod,
    /// The timer thread could not be started.
    #[error("cannot start the timer thread ({0}); raise the process's limit on threads")]
    Thread(std::io::Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    Quiesced,
    ShutDown,
}

/// The processing-time timers of one operator or actor, each with a payload of type `T`.
///
/// When a timer comes due the service's waker is woken. The task then calls
/// [`next_firing`](Self::next_firing) until there is none, and runs each one itself. Dropping the
/// service shuts it down.
///
/// ```
/// use std::time::Duration;
/// use postroom_mailbox::{Mailbox, ManualClock, Schedule, TimerService};
///
/// let (clock, mut mailbox) = (ManualClock::new(), Mailbox::new());
/// let mut timers = TimerService::new(clock.clock(), mailbox.poster().waker(|| "timers"));
/// timers.set(Schedule::after(Duration::from_secs(5)), "tea")?;
///
/// clock.advance(Duration::from_secs(5));
/// mailbox.begin_turn();
/// assert_eq!(mailbox.next_in_turn(), Some("timers"));
/// while let Some(firing) = timers.next_firing() {
///     assert_eq!(*firing.payload(), "tea");
///     timers.complete(firing);
/// }
/// # Ok::<(), postroom_mailbox::TimerError>(())
/// ```
#[derive(Debug)]
pub struct TimerService<T> {
    clock: Clock,
    phase: Phase,
    timers: BTreeMap<TimerId, Firing<T>>,
    pending: Deadlines<TimerId>,
    /// The timers that had come due when the current round of firing began.
    round: Option<VecDeque<TimerId>>,
    /// The repeating timer whose callback is running, unless that cancelled it.
    running: Option<TimerId>,
    alarm: Option<Alarm>,
    waker_released: Reply<()>,
}

impl<T> TimerService<T> {
    /// A service that wakes `waker` when a timer comes due. See [`Poster::waker`].
    ///
    /// [`Poster::waker`]: crate::Poster::waker
    pub fn new(clock: Clock, waker: Waker) -> Self {
        let (on_release, waker_released) = reply();
        Self::with(clock, Some(Alarm::new(waker, on_release)), waker_released)
    }

    /// A service that wakes nobody and starts no thread. Its owner sleeps for
    /// [`until_next_timer`](Self::until_next_timer) instead.
    pub fn polled(clock: Clock) -> Self {
        let (on_release, waker_released) = reply();
        on_release.send(());
        Self::with(clock, None, waker_released)
    }

    fn with(clock: Clock, alarm: Option<Alarm>, waker_released: Reply<()>) -> Self {
        let (timers, pending) = (BTreeMap::new(), Deadlines::new());
        Self {
            clock,
            phase: Phase::Open,
            timers,
            pending,
            round: None,
            running: None,
            alarm,
            waker_released,
        }
    }

    /// The current processing time.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Sets a timer. One that is overdue is posted at once, and never runs inside this call. After
    /// [`quiesce`](Self::quiesce) the timer is accepted but never fires.
    ///
    /// # Errors
    /// After [`shutdown`](Self::shutdown), for a period of zero, or if no thread can be started.
    pub fn set(&mut self, schedule: Schedule, payload: T) -> Result<TimerId, TimerError> {
        match self.phase {
            Phase::ShutDown => return Err(TimerError::ShutDown),
            _ if schedule.has_zero_period() => return Err(TimerError::ZeroPeriod),
            Phase::Quiesced => return Ok(TimerId::unique()),
            Phase::Open if self.alarm.is_some() => {
                self.clock.start().map_err(TimerError::Thread)?
            }
            Phase::Open => {}
        }
        let now = self.clock.read();
        let firing = Firing::first(schedule, payload, now);
        let id = firing.id();
        self.insert(firing, now);
        Ok(id)
    }

    fn insert(&mut self, firing: Firing<T>, now: Reading) {
        self.pending.insert(firing.deadline, firing.id().0, firing.id());
        self.timers.insert(firing.id(), firing);
        self.set_alarm(now);
    }

    /// Cancels a timer, even one that is already due. Returns whether it would still have fired.
    pub fn cancel(&mut self, id: TimerId) -> bool {
        let Some(firing) = self.timers.remove(&id) else {
            return self.running.take_if(|running| *running == id).is_some();
        };
        self.pending.remove(firing.deadline, id.0);
        // Move the alarm, or it would wake the task for nothing. The end of a round sets the alarm anyway.
        if let (Some(alarm), None) = (&mut self.alarm, &self.round) {
            alarm.set(&self.clock, self.pending.earliest());
        }
        true
    }

    /// The next firing of this round, in order of time, or `None` once the round is over.
    ///
    /// A round covers the timers that were due at its first call. Any that come due meanwhile are
    /// posted anew, so that timers cannot starve the rest of the task.
    pub fn next_firing(&mut self) -> Option<Firing<T>> {
        if self.round.is_none() {
            self.take_due();
        }
        while let Some(id) = self.round.as_mut().and_then(VecDeque::pop_front) {
            if let Some(firing) = self.timers.remove(&id) {
                self.running = (firing.repeats() && self.phase == Phase::Open).then_some(id);
                return Some(firing);
            }
        }
        self.round = None;
        if let Some(alarm) = &mut self.alarm {
            alarm.reset(&self.clock);
            self.set_alarm(self.clock.read());
        }
        None
    }

    /// Says that the firing's callback has returned. A repeating timer goes on only after this.
    pub fn complete(&mut self, firing: Firing<T>) {
        if self.running.take_if(|running| *running == firing.id()).is_some() {
            let now = self.clock.read();
            if let Some(next) = firing.next(now) {
                self.insert(next, now);
            }
        }
    }

    /// How long until a timer is due, if any is set.
    pub fn until_next_timer(&self) -> Option<Duration> {
        match &self.round {
            Some(round) if !round.is_empty() => Some(Duration::ZERO),
            _ => self.pending.until_next_timer(self.clock.read()),
        }
    }

    fn take_due(&mut self) {
        let mut due = Vec::new();
        if !self.pending.is_empty() {
            let now = self.clock.read();
            due.extend(std::iter::from_fn(|| self.pending.pop_due(now)));
        }
        due.sort_by_key(|id| (self.timers[id].time(), *id));
        self.round.get_or_insert_default().extend(due);
    }

    fn set_alarm(&mut self, now: Reading) {
        // The end of a round sets the alarm anyway.
        let (Some(alarm), None) = (&mut self.alarm, &self.round) else { return };
        if self.pending.until_next_timer(now) == Some(Duration::ZERO) {
            alarm.ring();
        } else {
            alarm.set(&self.clock, self.pending.earliest());
        }
    }

    /// Takes out the timers that do not repeat and are not due yet, in order of time.
    #[doc(hidden)]
    pub fn take_waiting(&mut self) -> Vec<Firing<T>> {
        self.take_due();
        let due = BTreeSet::from_iter(self.round.iter().flatten());
        let waiting = self.timers.extract_if(.., |id, it| !it.repeats() && !due.contains(id));
        let mut waiting = Vec::from_iter(waiting.map(|(_, firing)| firing));
        waiting.iter().for_each(|it| _ = self.pending.remove(it.deadline, it.id().0));
        waiting.sort_by_key(|it| (it.time(), it.id()));
        waiting
    }

    /// Takes out a timer with a matching payload, as if it had come due at `time`: one that is set for
    /// then, or else the earliest. [`complete`](Self::complete) must follow its firing.
    #[doc(hidden)]
    pub fn take_early(&mut self, is_it: impl Fn(&T) -> bool, time: Timestamp) -> Option<Firing<T>> {
        let matching = self.timers.values().filter(|it| is_it(it.payload()));
        let id = matching.min_by_key(|it| (it.time() != time, it.time()))?.id();
        let firing = self.timers.remove(&id)?;
        self.pending.remove(firing.deadline, id.0);
        self.running = (firing.repeats() && self.phase == Phase::Open).then_some(id);
        Some(firing.moved_to(time))
    }

    /// Stops the service from posting. Timers that are due already still fire, once; no other
    /// ever does. The reply comes when no posting is under way.
    pub fn quiesce(&mut self) -> Reply<()> {
        if self.phase == Phase::Open {
            self.phase = Phase::Quiesced;
            self.take_due();
            for id in std::mem::replace(&mut self.pending, Deadlines::new()).into_values() {
                self.timers.remove(&id);
            }
            self.running = None;
            if let Some(alarm) = self.alarm.as_mut().filter(|_| !self.timers.is_empty()) {
                alarm.ring();
            }
            self.remove_alarm();
        }
        self.waker_released.clone()
    }

    /// Discards every timer, due or not, and refuses new ones. Does not wait.
    pub fn shutdown(&mut self) {
        self.phase = Phase::ShutDown;
        self.timers.clear();
        (self.pending, self.round, self.running) = (Deadlines::new(), None, None);
        self.remove_alarm();
    }

    /// Shuts down, and waits up to `timeout` of real time for a posting that is under way.
    /// Returns whether the service [has terminated](Self::is_terminated).
    pub fn shutdown_timeout(&mut self, timeout: Duration) -> bool {
        self.shutdown();
        self.waker_released.clone().wait_timeout(timeout).is_ok()
    }

    /// Whether the service is shut down, and its waker will never be woken again.
    pub fn is_terminated(&self) -> bool {
        self.phase == Phase::ShutDown && self.waker_released.is_ready()
    }

    fn remove_alarm(&mut self) {
        if let Some(mut alarm) = self.alarm.take() {
            alarm.reset(&self.clock);
        }
    }
}

impl<T> Drop for TimerService<T> {
    fn drop(&mut self) {
        self.remove_alarm();
    }
}
