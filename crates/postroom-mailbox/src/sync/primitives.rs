//! What the protocols are made of: the standard library's parts, or under `cfg(loom)` the model
//! checker's, so that it explores the code that ships.

#[cfg(loom)]
pub(crate) use {
    super::spin_model::{SpinMutex, SpinMutexGuard},
    loom::sync::{Condvar, Mutex, MutexGuard, atomic},
    loom::thread_local,
};
#[cfg(not(loom))]
pub(crate) use {
    crossbeam_channel as channel,
    spin::mutex::{SpinMutex, SpinMutexGuard},
    std::sync::{Condvar, Mutex, MutexGuard, atomic},
    std::{thread, thread_local},
};

#[cfg(loom)]
pub(crate) mod thread {
    pub(crate) use loom::thread::{Thread, ThreadId, current, park, yield_now};

    /// A model has no time, so no deadline passes and a lost wake-up is a deadlock.
    pub(crate) fn park_timeout(_: std::time::Duration) {
        park();
    }

    pub(crate) fn sleep(_: std::time::Duration) {
        yield_now();
    }
}

/// Stands in for crossbeam's unbounded channel, whose insides loom cannot see.
///
/// Its length may be stale, so that the channel cannot make up for an ordering that the mail flag or
/// the gate lacks.
#[cfg(loom)]
pub(crate) mod channel {
    use std::collections::VecDeque;
    use std::sync::{Arc, Mutex};

    use crossbeam_channel::{SendError, TryRecvError};

    use super::atomic::{AtomicUsize, Ordering::Relaxed};

    pub(crate) struct End<T>(Arc<(AtomicUsize, Mutex<VecDeque<T>>)>);
    pub(crate) type Sender<T> = End<T>;
    pub(crate) type Receiver<T> = End<T>;

    pub(crate) fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
        let shared = Arc::default();
        (End(Arc::clone(&shared)), End(shared))
    }

    impl<T> End<T> {
        pub(crate) fn send(&self, value: T) -> Result<(), SendError<T>> {
            self.0.0.fetch_add(1, Relaxed);
            self.0.1.lock().unwrap().push_back(value);
            Ok(())
        }

        pub(crate) fn try_recv(&self) -> Result<T, TryRecvError> {
            let taken = self.0.0.fetch_update(Relaxed, Relaxed, |len| len.checked_sub(1));
            taken.ok().and_then(|_| self.0.1.lock().unwrap().pop_front()).ok_or(TryRecvError::Empty)
        }

        pub(crate) fn try_iter(&self) -> impl Iterator<Item = T> {
            std::iter::from_fn(|| self.try_recv().ok())
        }

        pub(crate) fn len(&self) -> usize {
            self.0.0.load(Relaxed)
        }

        pub(crate) fn is_empty(&self) -> bool {
            self.len() == 0
        }
    }
}
