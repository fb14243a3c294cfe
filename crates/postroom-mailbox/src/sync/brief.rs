//! A lock for short sections, which run no user code but a `clone`.
//!
//! Nobody is woken when it is released, so that is a plain store. A `Mutex` takes a second locked
//! instruction there, and is slower with one sender and with many.

use std::hint;
use std::ops::DerefMut;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use super::primitives::{SpinMutex, SpinMutexGuard, thread};

/// The tries before which a waiter spins, twice as long each time, and those before which it yields.
const SPINS: usize = 4;
const YIELDS: usize = 8;
const NAP: Duration = Duration::from_micros(20);

pub(crate) struct BriefLock<T>(SpinMutex<T>);

impl<T> BriefLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(SpinMutex::new(value))
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> impl DerefMut<Target = T> {
        self.0.try_lock().unwrap_or_else(|| self.wait())
    }

    #[cold]
    fn wait(&self) -> SpinMutexGuard<'_, T> {
        let mut tries = 0;
        loop {
            if tries < SPINS {
                (0..2 << tries).for_each(|_| hint::spin_loop());
            } else if tries < SPINS + YIELDS {
                // The holder may have lost its core.
                thread::yield_now();
            } else {
                // A yield does not let a thread of lower priority have this core.
                thread::sleep(NAP);
            }
            // Only read while it is held, since `try_lock` would take the holder's cache line.
            if !self.0.is_locked()
                && let Some(guard) = self.0.try_lock()
            {
                return guard;
            }
            tries += 1;
        }
    }
}

// No section can be left half done, so handles to a lane may cross `catch_unwind`.
impl<T> UnwindSafe for BriefLock<T> {}
impl<T> RefUnwindSafe for BriefLock<T> {}
