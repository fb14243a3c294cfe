//! What outlives a simulated crash: chance, and the troubles that are under way.

use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use fastrand::Rng;

use crate::sync::lock;

/// In the message of every error that is injected.
pub(super) const INJECTED: &str = "a simulated fault";

/// A kind of trouble that a [`Simulation`](super::Simulation) injects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The process dies between any two turns, with all that it had not yet stored, and starts again.
    Crash,
    /// The job is suspended, and started again.
    Suspend,
    /// Each start has another [number of tasks](super::Scenario::tasks).
    Rescale,
    /// The sink fails its task, and the job restarts by itself or is started again.
    TaskFailure,
    /// One task gets no turn for a while.
    SlowTask,
    /// The store does nothing for a while.
    SlowStore,
    /// Some calls to the store fail, before or after they take effect.
    FailingStore,
    /// A task does not hear that a checkpoint is complete.
    LostNotice,
    /// The sink has no room for a while, and then its commits may need retrying.
    StalledOutput,
    /// The wall clock is set forward or back, or a long time passes at once.
    ClockStep,
}

impl Fault {
    pub(super) const ALL: [Self; 10] = [
        Self::Crash,
        Self::Suspend,
        Self::Rescale,
        Self::TaskFailure,
        Self::SlowTask,
        Self::SlowStore,
        Self::FailingStore,
        Self::LostNotice,
        Self::StalledOutput,
        Self::ClockStep,
    ];
}

pub(super) struct World {
    pub(super) rng: Rng,
    /// How many more of each are to fail.
    pub(super) store_calls_to_fail: u32,
    pub(super) writes_to_fail: u32,
    pub(super) commits_to_fail: u32,
    /// While the sink is stalled, the tasks that wait for it.
    pub(super) stalled: Option<Vec<Waker>>,
}

/// Counts down. Returns whether there was any left.
pub(super) fn take_one(left: &mut u32) -> bool {
    left.checked_sub(1).map(|fewer| *left = fewer).is_some()
}

/// It is used on one thread, but jobs and stores must be `Send`.
pub(super) struct Shared<T>(Arc<Mutex<T>>);

impl<T> Shared<T> {
    pub(super) fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(value)))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        lock(&self.0)
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}
