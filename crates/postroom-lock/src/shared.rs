//! What the three threads share.
//!
//! Invariant: no thread sleeps with the lock held, unless an operator itself blocks.

use std::convert::Infallible;
use std::sync::Arc;

use postroom::host::Driver;
use postroom::{Chain, TaskError};

use crate::Lock;
use crate::bell::Bell;

/// What the lock guards.
pub(crate) struct Guarded<C: Chain<Infallible>> {
    pub(crate) driver: Driver<Infallible, C>,
    /// Raised in the same section as each push, so that a checkpoint sees both or neither.
    pub(crate) position: u64,
    /// A thread may win the lock just after the task has stopped, so each checks this first.
    pub(crate) running: bool,
    /// Left for the data thread to find.
    pub(crate) failure: Option<TaskError>,
}

pub(crate) struct Shared<L: Lock, C: Chain<Infallible> + Send> {
    pub(crate) lock: L::Mutex<Guarded<C>>,
    pub(crate) data: Bell,
    /// Also the driver's waker.
    pub(crate) timer: Arc<Bell>,
    pub(crate) checkpoint: Bell,
}

impl<L: Lock, C: Chain<Infallible> + Send> Shared<L, C> {
    /// Runs a section for the timer or checkpoint thread, if the task still runs. Neither has a
    /// caller to fail, so an error stops the task and is handed to the data thread.
    pub(crate) fn while_running<R>(
        &self,
        section: impl FnOnce(&mut Guarded<C>) -> Result<R, TaskError>,
    ) -> Option<R> {
        L::with(&self.lock, |task| {
            if !task.running {
                return None;
            }
            let was_stalled = !task.driver.is_ready();
            let result = section(task);
            if let Err(error) = &result {
                (task.running, task.failure) = (false, Some(error.clone()));
            }
            // The others may be asleep until an operator is ready, or the task has stopped.
            if result.is_err() || was_stalled && task.driver.is_ready() {
                self.ring_all();
            }
            result.ok()
        })
    }

    pub(crate) fn ring_all(&self) {
        self.data.ring();
        self.timer.ring();
        self.checkpoint.ring();
    }
}
