//! A lock for short sections, which run no user code.
//!
//! Nobody is woken when it is released, so that is a plain store. A `Mutex` takes a second locked
//! instruction there, which is a third of the cost of sending a value.

use std::ops::DerefMut;
use std::panic::{RefUnwindSafe, UnwindSafe};

#[cfg(not(loom))]
pub(crate) struct BriefLock<T>(spin::mutex::SpinMutex<T>);

#[cfg(not(loom))]
impl<T> BriefLock<T> {
    const SPINS: usize = 256;
    const NAP: std::time::Duration = std::time::Duration::from_micros(20);

    pub(crate) fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> impl DerefMut<Target = T> {
        self.0.try_lock().unwrap_or_else(|| self.wait())
    }

    #[cold]
    fn wait(&self) -> spin::mutex::SpinMutexGuard<'_, T> {
        loop {
            let spin = |_| {
                std::hint::spin_loop();
                // Only read while it is held, since `try_lock` would take the holder's cache line.
                if self.0.is_locked() { None } else { self.0.try_lock() }
            };
            if let Some(guard) = (0..Self::SPINS).find_map(spin) {
                return guard;
            }
            // The holder has lost its core. Sleep, since a yield would not let a thread of lower
            // priority have this one.
            std::thread::sleep(Self::NAP);
        }
    }
}

// No section can be left half done, so handles to a lane may cross `catch_unwind`.
impl<T> UnwindSafe for BriefLock<T> {}
impl<T> RefUnwindSafe for BriefLock<T> {}

#[cfg(loom)]
pub(crate) struct BriefLock<T>(super::primitives::Mutex<T>);

#[cfg(loom)]
impl<T> BriefLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(super::primitives::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> impl DerefMut<Target = T> {
        self.0.lock().unwrap()
    }
}
