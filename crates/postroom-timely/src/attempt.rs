//! What a process's threads share during one attempt, which lasts from when the processes have got
//! together until the run ends or one of them is lost.
//!
//! Invariant: every thread that can write to a store or a sink holds the [`Attempt`], and a process
//! rejoins only once it is the last holder. The next attempt needs every process, so two never overlap.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use postroom::host::Publisher;

use crate::lease::Lease;

pub(crate) struct Attempt {
    lease: Mutex<Lease>,
    is_given_up: AtomicBool,
    is_closing: AtomicBool,
    has_verdict: AtomicBool,
    /// On its way from one attempt's leader to the next's.
    publisher: Mutex<Option<Publisher>>,
}

impl Attempt {
    pub(crate) fn new(lease: Duration, publisher: Option<Publisher>) -> Self {
        Self {
            lease: Mutex::new(Lease::new(lease, Instant::now())),
            is_given_up: AtomicBool::new(false),
            is_closing: AtomicBool::new(false),
            has_verdict: AtomicBool::new(false),
            publisher: Mutex::new(publisher),
        }
    }

    pub(crate) fn unsupervised() -> Self {
        Self::new(Duration::MAX, None)
    }

    pub(crate) fn has_lease(&self) -> bool {
        lock(&self.lease).holds(Instant::now())
    }

    pub(crate) fn renew_lease(&self) {
        lock(&self.lease).renew(Instant::now());
    }

    /// Workers that are asleep must be woken to see this.
    pub(crate) fn give_up(&self) {
        self.is_given_up.store(true, SeqCst);
    }

    pub(crate) fn is_given_up(&self) -> bool {
        self.is_given_up.load(SeqCst)
    }

    /// From now on the others may finish, and this process not hear of it.
    pub(crate) fn note_closing(&self) {
        self.is_closing.store(true, SeqCst);
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.is_closing.load(SeqCst)
    }

    /// The leader has let go of the store, so it must not rejoin, even if no worker hears it.
    pub(crate) fn note_verdict(&self) {
        self.has_verdict.store(true, SeqCst);
    }

    pub(crate) fn has_verdict(&self) -> bool {
        self.has_verdict.load(SeqCst)
    }

    pub(crate) fn take_publisher(&self) -> Option<Publisher> {
        lock(&self.publisher).take()
    }

    pub(crate) fn keep_publisher(&self, publisher: Option<Publisher>) {
        *lock(&self.publisher) = publisher;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
