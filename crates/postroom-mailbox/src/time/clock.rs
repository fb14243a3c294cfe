//! The system clock with its timer thread, and the manual clock that stands in for both.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use super::Timestamp;
use super::deadlines::{Deadlines, Reading};
use super::timestamp::nanos_since_epoch;
use crate::failure::Panicked;
use crate::sync::{Condvar, Mutex, lock};

/// How soon a forward step of the wall clock is noticed.
const WALL_CHECK: Duration = Duration::from_millis(500);

/// For a wall clock that is set back by up to this, time stands still until it has caught up.
pub(super) const LONGEST_STANDSTILL: Duration = Duration::from_secs(60);

static SYSTEM: LazyLock<SystemClock> = LazyLock::new(|| SystemClock {
    origin: Instant::now(),
    alarms: Mutex::new(Deadlines::new()),
    changed: Condvar::new(),
    thread_started: Mutex::new(false),
});

/// A source of processing time: the system's, or a [`ManualClock`]'s.
///
/// The time that a clock and its clones tell never falls. If the wall clock is set back by up to a
/// minute, it stands still meanwhile. If by more, it runs on from where it was, so timers still fire.
#[derive(Debug, Clone)]
pub struct Clock {
    manual: Option<ManualClock>,
    latest: Arc<Latest>,
}

/// The latest time that the clock has returned, below which it must not fall.
#[derive(Debug)]
struct Latest {
    millis: AtomicI64,
    /// The last reading that was made while the wall clock was far behind.
    without_wall: Mutex<Option<Reading>>,
}

impl Clock {
    /// The system's clock. Its one timer thread starts when the process first needs it.
    pub fn system() -> Self {
        Self::new(None)
    }

    fn new(manual: Option<ManualClock>) -> Self {
        let latest = Latest { millis: AtomicI64::new(i64::MIN), without_wall: Mutex::new(None) };
        Self { manual, latest: Arc::new(latest) }
    }

    /// Whether it moves in real time, unlike a [`ManualClock`].
    pub fn is_system(&self) -> bool {
        self.manual.is_none()
    }

    /// The current time.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_nanos(self.wall())
    }

    /// The time since some fixed moment. Setting the wall clock does not move it.
    pub fn monotonic(&self) -> Duration {
        match &self.manual {
            None => SYSTEM.origin.elapsed(),
            Some(manual) => manual.read().monotonic,
        }
    }

    /// Keeps [`now`](Self::now) from telling a time before `time`, such as one already seen
    /// before a restart.
    pub fn never_before(&self, time: Timestamp) {
        self.latest.millis.fetch_max(time.as_millis(), Relaxed);
    }

    fn latest(&self) -> Timestamp {
        Timestamp::from_millis(self.latest.millis.load(Relaxed))
    }

    fn wall_as_set(&self) -> i128 {
        match &self.manual {
            None => nanos_since_epoch(SystemTime::now()),
            Some(manual) => manual.read().wall,
        }
    }

    fn wall(&self) -> i128 {
        let (wall, latest) = (self.wall_as_set(), self.latest());
        let time = Timestamp::from_nanos(wall);
        if time > latest {
            self.never_before(time);
        } else if time + LONGEST_STANDSTILL < latest {
            return self.extrapolate();
        }
        wall.max(latest.as_nanos())
    }

    /// Adds the monotonic time that has passed to the latest time, while the wall clock is far behind.
    #[cold]
    fn extrapolate(&self) -> i128 {
        let mut last = lock(&self.latest.without_wall);
        let (latest, monotonic) = (self.latest(), self.monotonic());
        let wall = match last.filter(|last| last.timestamp() == latest) {
            Some(last) => last.wall + monotonic.saturating_sub(last.monotonic).as_nanos() as i128,
            None => latest.as_nanos(),
        };
        *last = Some(Reading { wall, monotonic });
        self.never_before(Timestamp::from_nanos(wall));
        wall
    }

    /// Whether the wall clock has been set so far back that this clock no longer waits for it.
    pub(super) fn is_far_ahead_of_wall(&self) -> bool {
        Timestamp::from_nanos(self.wall_as_set()) + LONGEST_STANDSTILL < self.latest()
    }

    pub(super) fn read(&self) -> Reading {
        Reading { wall: self.wall(), monotonic: self.monotonic() }
    }

    /// Makes sure that someone will ring this clock's alarms.
    pub(super) fn start(&self) -> io::Result<()> {
        if self.manual.is_some() { Ok(()) } else { SYSTEM.start() }
    }

    pub(super) fn change_alarms(&self, change: impl FnOnce(&mut Deadlines<Waker>)) {
        if let Some(manual) = &self.manual {
            return manual.update(|state| change(&mut state.alarms));
        }
        let mut alarms = lock(&SYSTEM.alarms);
        let before = alarms.earliest();
        change(&mut alarms);
        let sooner = |(now, before): (Option<_>, Option<_>)| {
            now.is_some() && (before.is_none() || now < before)
        };
        if alarms.earliest().into_iter().zip(before).any(sooner) {
            drop(alarms);
            SYSTEM.changed.notify_one();
        }
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self::system()
    }
}

struct SystemClock {
    origin: Instant,
    alarms: Mutex<Deadlines<Waker>>,
    changed: Condvar,
    thread_started: Mutex<bool>,
}

impl SystemClock {
    fn start(&'static self) -> io::Result<()> {
        let mut started = lock(&self.thread_started);
        if !*started {
            thread::Builder::new()
                .name("postroom-timer".to_owned())
                .spawn(|| self.ring_alarms())?;
            *started = true;
        }
        Ok(())
    }

    /// The timer thread.
    fn ring_alarms(&self) {
        let mut alarms = lock(&self.alarms);
        loop {
            let wall = nanos_since_epoch(SystemTime::now());
            let now = Reading { wall, monotonic: self.origin.elapsed() };
            if let Some(waker) = alarms.pop_due(now) {
                drop(alarms);
                // One host's broken waker must not stop every other task's timers.
                let _ = Panicked::catch(|| waker.wake());
                alarms = lock(&self.alarms);
                continue;
            }
            let limit = if alarms.watches_the_wall_clock() { WALL_CHECK } else { Duration::MAX };
            let sleep = alarms.until_next_timer(now).map_or(limit, |next| next.min(limit));
            let woken = self.changed.wait_timeout(alarms, sleep);
            alarms = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

/// A clock that moves only when told to, for tests and for hosts that keep their own time.
///
/// Moving it posts the firings that the timer thread would have, on the calling thread. Clones
/// share one time, and any thread may move it.
#[derive(Debug, Clone)]
pub struct ManualClock(Arc<Mutex<ManualState>>);

#[derive(Debug)]
struct ManualState {
    now: Reading,
    alarms: Deadlines<Waker>,
}

impl ManualClock {
    /// A clock that stands at the epoch.
    pub fn new() -> Self {
        let now = Reading { wall: 0, monotonic: Duration::ZERO };
        Self(Arc::new(Mutex::new(ManualState { now, alarms: Deadlines::new() })))
    }

    /// The [`Clock`] to give to a task.
    pub fn clock(&self) -> Clock {
        Clock::new(Some(self.clone()))
    }

    /// The time on the wall clock.
    pub fn now(&self) -> Timestamp {
        self.read().timestamp()
    }

    /// Lets `duration` pass.
    pub fn advance(&self, duration: Duration) {
        self.update(|ManualState { now, .. }| {
            now.wall = now.wall.saturating_add(duration.as_nanos() as i128);
            now.monotonic = now.monotonic.saturating_add(duration);
        });
    }

    /// Sets the wall clock, forward or back, with no time passing. Timers set for a timestamp
    /// notice; delays and periods do not.
    pub fn set(&self, time: Timestamp) {
        self.update(|state| state.now.wall = time.as_nanos());
    }

    /// How far to [`advance`](Self::advance) for the next firing to be posted, if any is set.
    pub fn until_next_timer(&self) -> Option<Duration> {
        let state = lock(&self.0);
        state.alarms.until_next_timer(state.now)
    }

    fn read(&self) -> Reading {
        lock(&self.0).now
    }

    fn update(&self, change: impl FnOnce(&mut ManualState)) {
        change(&mut lock(&self.0));
        let next_due = || {
            let ManualState { now, alarms } = &mut *lock(&self.0);
            alarms.pop_due(*now)
        };
        while let Some(waker) = next_due() {
            waker.wake();
        }
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}
