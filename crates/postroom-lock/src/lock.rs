//! The mutexes that can be the checkpoint lock.

use std::sync::PoisonError;

/// A kind of mutex.
pub trait Lock: 'static {
    /// Such a mutex around a `T`.
    type Mutex<T: Send>: Send + Sync + From<T>;

    /// Locks, runs `section` and unlocks.
    fn with<T: Send, R>(mutex: &Self::Mutex<T>, section: impl FnOnce(&mut T) -> R) -> R;
}

/// [`std::sync::Mutex`]. A thread that unlocks may lock again ahead of those that wait.
#[derive(Debug, Clone, Copy, Default)]
pub struct StdMutex;

impl Lock for StdMutex {
    type Mutex<T: Send> = std::sync::Mutex<T>;

    #[inline(always)]
    fn with<T: Send, R>(mutex: &Self::Mutex<T>, section: impl FnOnce(&mut T) -> R) -> R {
        // A driver catches its operators' panics, so poison says nothing that it does not.
        section(&mut mutex.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// [`parking_lot::Mutex`], which hands over to a waiting thread about every half millisecond.
#[derive(Debug, Clone, Copy, Default)]
pub struct ParkingLot;

impl Lock for ParkingLot {
    type Mutex<T: Send> = parking_lot::Mutex<T>;

    #[inline(always)]
    fn with<T: Send, R>(mutex: &Self::Mutex<T>, section: impl FnOnce(&mut T) -> R) -> R {
        section(&mut mutex.lock())
    }
}

/// [`parking_lot::FairMutex`], which hands over to a waiting thread at every unlock.
#[derive(Debug, Clone, Copy, Default)]
pub struct FairParkingLot;

impl Lock for FairParkingLot {
    type Mutex<T: Send> = parking_lot::FairMutex<T>;

    #[inline(always)]
    fn with<T: Send, R>(mutex: &Self::Mutex<T>, section: impl FnOnce(&mut T) -> R) -> R {
        section(&mut mutex.lock())
    }
}
