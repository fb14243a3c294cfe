//! Where a task posts its figures, so that reading them needs nothing of its thread.
//!
//! In the posted figures, each "for how long" holds the moment at which it began, on the monotonic
//! clock. So a task that sleeps or is stuck need not renew them.

use std::fmt::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use postroom_mailbox::{Clock, Timestamp};

use super::stall::PATIENCE;
use super::{InputState, InputStatus, Stall, TaskStatus, Whereabouts};
use crate::sync::lock;

/// How long a task in a long turn is given to show that it is still between records now and then.
const GRACE: Duration = Duration::from_millis(100);

/// What a task that is not in a turn waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wait {
    Input,
    Room,
}

/// A moment on the monotonic clock, or none.
#[derive(Default)]
struct Moment(AtomicU64);

impl Moment {
    fn set(&self, moment: Option<Duration>) {
        self.0.store(moment.map_or(0, |it| (it.as_nanos() as u64).saturating_add(1)), Relaxed);
    }

    fn get(&self) -> Option<Duration> {
        self.0.load(Relaxed).checked_sub(1).map(Duration::from_nanos)
    }
}

#[derive(Default)]
pub(crate) struct Posted {
    pub(crate) status: TaskStatus,
    pub(crate) at: Duration,
    pub(crate) wait: Option<Wait>,
    /// When the probe that has not been run yet was posted.
    pub(crate) probe: Option<Duration>,
}

pub(crate) struct SharedStatus {
    clock: Clock,
    running: Whereabouts,
    turn_began: Moment,
    /// When a restore last read from its checkpoint.
    last_read: Moment,
    posted: Mutex<Posted>,
}

impl SharedStatus {
    pub(crate) fn new(status: TaskStatus, clock: Clock, running: Whereabouts) -> Self {
        let posted = Mutex::new(Posted { status, ..Posted::default() });
        Self { clock, running, turn_began: Moment::default(), last_read: Moment::default(), posted }
    }

    pub(crate) fn posted(&self) -> MutexGuard<'_, Posted> {
        lock(&self.posted)
    }

    pub(crate) fn set_turn(&self, began: Option<Duration>) {
        self.turn_began.set(began);
    }

    /// Counts more bytes as restored.
    pub(crate) fn note_restored(&self, bytes: u64) {
        self.last_read.set(Some(self.clock.monotonic()));
        if let Some(restore) = &mut self.posted().status.restore {
            restore.read = restore.read.saturating_add(bytes).min(restore.size);
        }
    }

    /// `post_probe` must raise the task's flag, which ends its turn after the call that it is in.
    /// What is returned reads the status, so that many boards can be asked before any is waited for.
    pub(crate) fn ask(&self, post_probe: impl FnOnce() -> bool) -> impl FnOnce() -> TaskStatus {
        let asked = self.clock.monotonic();
        let earlier = {
            let mut posted = self.posted();
            let earlier = posted.probe;
            posted.probe = earlier.or(Some(asked));
            earlier
        };
        if earlier.is_none() && !post_probe() {
            self.posted().probe = None;
        }
        // A restore is one long turn, which is not stuck while it goes on reading.
        let is_reading = self.last_read.get().is_some_and(|read| asked < read + PATIENCE);
        let long_turn =
            self.turn_began.get().filter(|began| asked >= *began + PATIENCE && !is_reading);
        let deadline = Instant::now() + GRACE;
        move || self.read(earlier, long_turn.filter(|turn| self.stays_in(*turn, deadline)))
    }

    /// Takes when a probe that still waits was posted, and when a turn that is stuck began.
    fn read(&self, probe: Option<Duration>, stuck: Option<Duration>) -> TaskStatus {
        let (mut status, at, wait) = {
            let posted = self.posted();
            (posted.status.clone(), posted.at, posted.wait)
        };
        let (turn, now) = (self.turn_began.get(), self.clock.monotonic());
        let age = |since: Duration| now.saturating_sub(since);

        let waited = turn.unwrap_or(now).saturating_sub(at);
        match wait {
            Some(Wait::Input) => status.idle += waited,
            Some(Wait::Room) => status.backpressured += waited,
            None => {}
        }
        status.busy += turn.map_or(Duration::ZERO, |began| age(began.max(at)));
        status.mailbox_latency = probe.map(age).or(status.mailbox_latency);
        let inputs = status.inputs.iter_mut().map(|input| &mut input.unchanged_for);
        let operators = status.operators.iter_mut().filter_map(|it| it.blocked_for.as_mut());
        let barrier = status.barrier.iter_mut().map(|barrier| &mut barrier.waited);
        inputs
            .chain(operators)
            .chain(barrier)
            .chain(&mut status.store_behind_for)
            .for_each(|it| *it = age(*it));

        let call = stuck.filter(|_| stuck == turn).map(|began| (self.running.stage(), age(began)));
        status.stall = Stall::explain(&status, call);
        status
    }

    fn stays_in(&self, turn: Duration, deadline: Instant) -> bool {
        while self.turn_began.get() == Some(turn) {
            if Instant::now() >= deadline {
                return true;
            }
            std::thread::sleep(GRACE / 50);
        }
        false
    }
}

/// Renews the posted inputs in place, so that it allocates only when they change.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Inputs<'a> {
    all: &'a mut Vec<InputStatus>,
    listed: usize,
    now: Duration,
    scratch: &'a mut String,
    /// Of the stage whose inputs are being listed.
    pub(crate) is_timed: bool,
    pub(crate) is_aligned: bool,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(
        all: &'a mut Vec<InputStatus>,
        scratch: &'a mut String,
        now: Duration,
    ) -> Self {
        Self { all, listed: 0, now, scratch, is_timed: true, is_aligned: false }
    }

    /// `lane` is its index among the task's, and how many elements it holds.
    pub(crate) fn add(
        &mut self,
        name: fmt::Arguments<'_>,
        (state, watermark): (InputState, Timestamp),
        lane: Option<(usize, usize)>,
    ) {
        self.scratch.clear();
        _ = self.scratch.write_fmt(name);
        let place = self.all[self.listed..].iter().position(|it| it.name == *self.scratch);
        match place {
            Some(place) => self.all.swap(self.listed, self.listed + place),
            None => {
                let (name, unchanged_for) = (self.scratch.clone(), self.now);
                self.all.insert(
                    self.listed,
                    InputStatus { name, unchanged_for, ..InputStatus::default() },
                );
            }
        }
        let input = &mut self.all[self.listed];
        let watermark = Some(watermark).filter(|it| *it > Timestamp::MIN);
        if std::mem::replace(&mut input.watermark, watermark) != watermark {
            input.unchanged_for = self.now;
        }
        input.state =
            if self.is_timed || state == InputState::Ended { state } else { InputState::Untimed };
        (input.lane, input.queued) = lane.unzip();
        input.is_aligned = self.is_aligned;
        self.listed += 1;
    }
}

impl Drop for Inputs<'_> {
    fn drop(&mut self) {
        self.all.truncate(self.listed);
    }
}
