//! How a chain is to be run, and by whom.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::task::Waker;

use postroom_mailbox::{BoxError, Clock, MailFlag, TimerService};

use super::{Directory, Floor};
use crate::checkpoint::{RestorePoint, Share};
use crate::state::{Budget, KeyGuard, KeyRouter};
use crate::status::Timeline;
use crate::threads::Threads;

type CheckCancel = Box<dyn Fn() -> Result<(), BoxError> + Send + Sync>;

/// What a task and a driver are both set up with.
pub(crate) struct Settings {
    pub(crate) clock: Clock,
    pub(crate) key_groups: u16,
    /// Snapshots are kept, so that a later run can carry on from this one.
    pub(crate) checkpointed: bool,
    /// With a store of its own: whether the checkpoint under way may build on the last.
    pub(crate) has_base: Option<Arc<AtomicBool>>,
    pub(crate) budget: Option<Arc<Budget>>,
    pub(crate) restore: Option<RestorePoint>,
    /// Fails once the restore has been cancelled.
    pub(crate) check_cancel: Option<CheckCancel>,
    /// The operator that keeps the restored input from being read on. The restore sets it.
    pub(crate) spent: Option<String>,
    pub(crate) share: Share,
    pub(crate) key_guard: Option<KeyGuard>,
    /// The code that built the chain did not ask for its share, so each source must.
    pub(crate) checks_sharing: bool,
    /// No other chain is in its checkpoints.
    pub(crate) alone: bool,
    /// With no snapshots, its sinks commit as soon as it has finished, and wait for no other chain.
    pub(crate) commits_alone: bool,
    pub(crate) timeline: Option<Timeline>,
    /// How many bytes its recording may take, if it makes one.
    pub(crate) recording_limit: Option<usize>,
    /// The task's index among all those of its job.
    pub(crate) position: usize,
    /// The threads that may not wait for this task: all those of its job, or else its own.
    pub(crate) threads: Threads,
    /// Shared by the tasks of one run of a job.
    pub(crate) floor: Arc<Floor>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            clock: Clock::system(),
            key_groups: KeyRouter::default().groups(),
            checkpointed: false,
            has_base: None,
            budget: None,
            restore: None,
            check_cancel: None,
            spent: None,
            share: Share::WHOLE,
            key_guard: None,
            checks_sharing: false,
            alone: true,
            commits_alone: true,
            timeline: None,
            recording_limit: None,
            position: 0,
            threads: Threads::default(),
            floor: Arc::default(),
        }
    }
}

/// How a chain reaches whoever runs it.
pub(crate) struct Host {
    pub(crate) waker: Waker,
    /// Posts timer firings. With none, the host watches the time itself.
    pub(crate) timer_waker: Option<Waker>,
    pub(crate) mail: MailFlag,
    pub(crate) directory: Arc<Directory>,
}

impl Host {
    pub(super) fn timers<T>(&self, clock: &Clock) -> TimerService<T> {
        match &self.timer_waker {
            Some(waker) => TimerService::new(clock.clone(), waker.clone()),
            None => TimerService::polled(clock.clone()),
        }
    }

    /// A host that watches the time itself may be asleep until a later deadline.
    pub(crate) fn note_new_timer(&self) {
        if self.timer_waker.is_none() {
            self.waker.wake_by_ref();
        }
    }
}
