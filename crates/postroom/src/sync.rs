//! Locking, for the little that threads share besides mail.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poison: a panic is reported where it is caught, and must not spread to other threads.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
