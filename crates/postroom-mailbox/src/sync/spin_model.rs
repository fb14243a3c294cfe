//! The `spin` crate's lock, with its operations and orderings, on an atomic that loom can see.
//!
//! Loom cannot see the standard library's locks, so here they are only safe cells and order nothing.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard};

use loom::sync::atomic::AtomicBool;
use loom::sync::mpsc;

pub(crate) struct SpinMutex<T>(Flag, Mutex<T>);

#[derive(Default)]
struct Flag {
    locked: AtomicBool,
    /// `Some` while it is locked.
    spinners: Mutex<Option<Vec<mpsc::Sender<()>>>>,
}

impl<T> SpinMutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Flag::default(), Mutex::new(value))
    }

    /// Skips to the answer that ends a spin. The others change nothing, and loom would try every number of them.
    pub(crate) fn is_locked(&self) -> bool {
        let (spinner, release) = mpsc::channel();
        let spins = self.0.spinners.lock().unwrap().as_mut().map(|all| all.push(spinner));
        if spins.is_some() {
            release.recv().unwrap();
        }
        false
    }

    pub(crate) fn try_lock(&self) -> Option<SpinMutexGuard<'_, T>> {
        self.0.locked.compare_exchange(false, true, Acquire, Relaxed).ok()?;
        *self.0.spinners.lock().unwrap() = Some(Vec::new());
        Some(SpinMutexGuard { value: self.1.try_lock().unwrap(), _held: Held(&self.0) })
    }
}

/// Fields are dropped in order, so the cell is free before the lock is.
pub(crate) struct SpinMutexGuard<'a, T> {
    value: MutexGuard<'a, T>,
    _held: Held<'a>,
}

struct Held<'a>(&'a Flag);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.locked.store(false, Release);
        let spinners = self.0.spinners.lock().unwrap().take();
        spinners.into_iter().flatten().for_each(|spinner| spinner.send(()).unwrap());
    }
}

impl<T> Deref for SpinMutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for SpinMutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
