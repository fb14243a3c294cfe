//! The kinds of fault, and those that are under way.

use std::sync::{Arc, Mutex};
use std::task::Waker;

use fastrand::Rng;

/// The message of every injected error. It is matched as text, because a job may wrap the error.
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
    /// Each start has a tiny [budget](crate::Job::state_memory), so that most state is on the disk.
    Spill,
}

impl Fault {
    pub(super) const ALL: [Self; 11] = [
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
        Self::Spill,
    ];
}

/// The faults that the store and the sink have yet to act out. They outlive a simulated crash.
pub(super) struct ActiveFaults {
    pub(super) rng: Rng,
    /// How many more store calls, writes and commits are to fail.
    pub(super) store_calls_to_fail: u32,
    pub(super) writes_to_fail: u32,
    pub(super) commits_to_fail: u32,
    /// While the sink is stalled, the tasks that wait for it.
    pub(super) stalled: Option<Vec<Waker>>,
}

/// Takes one from `left`, unless it is zero. Returns whether it did.
pub(super) fn take_one(left: &mut u32) -> bool {
    left.checked_sub(1).map(|fewer| *left = fewer).is_some()
}

/// A simulation has one thread, but jobs and stores must be `Send`.
pub(super) type Shared<T> = Arc<Mutex<T>>;
