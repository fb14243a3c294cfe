//! What a thread sleeps on while it does not hold the lock.

use std::sync::Arc;
use std::task::Wake;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

/// Wakes one thread. A ring is kept until that thread waits, so none is lost between its releasing
/// the checkpoint lock and its falling asleep.
///
/// It has a mutex of its own, because a driver wakes its waker while the checkpoint lock is held.
#[derive(Default)]
pub(crate) struct Bell {
    rung: Mutex<bool>,
    sleeper: Condvar,
}

impl Bell {
    pub(crate) fn ring(&self) {
        *self.rung.lock() = true;
        self.sleeper.notify_one();
    }

    /// Sleeps until a ring or the deadline, perhaps less.
    pub(crate) fn wait(&self, deadline: Option<Instant>) {
        let mut rung = self.rung.lock();
        match deadline {
            _ if *rung => {}
            Some(deadline) => _ = self.sleeper.wait_until(&mut rung, deadline),
            None => self.sleeper.wait(&mut rung),
        }
        *rung = false;
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.ring();
    }
}
