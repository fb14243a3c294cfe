//! The actors of one thread that are due a turn, and the waker of that thread.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};
use std::thread::ThreadId;

use crate::sync::atomic::AtomicBool;
use crate::sync::{BriefLock, this_thread};

pub(super) struct RunQueue {
    pub(super) thread: ThreadId,
    state: BriefLock<State>,
    /// Lets a thread that spins watch the queue without taking its lock.
    has_keys: AtomicBool,
}

#[derive(Default)]
struct State {
    keys: Vec<usize>,
    sleeper: Option<Waker>,
}

impl RunQueue {
    /// A queue that this thread serves.
    pub(super) fn new() -> Self {
        let state = BriefLock::new(State::default());
        Self { thread: this_thread(), state, has_keys: AtomicBool::new(false) }
    }

    pub(super) fn push(&self, key: usize) {
        let mut state = self.state.lock();
        state.keys.push(key);
        self.has_keys.store(true, Relaxed);
        let sleeper = state.sleeper.take();
        drop(state);
        sleeper.into_iter().for_each(Waker::wake);
    }

    /// Swaps the keys, in the order in which they came, for an `empty` list.
    pub(super) fn take(&self, empty: &mut Vec<usize>) {
        let mut state = self.state.lock();
        mem::swap(&mut state.keys, empty);
        self.has_keys.store(false, Relaxed);
        let _awake = state.sleeper.take();
        drop(state);
    }

    pub(super) fn has_keys(&self) -> bool {
        self.has_keys.load(Relaxed)
    }

    /// Ready if an actor is due a turn. Otherwise `waker` is woken when one is.
    pub(super) fn poll_keys(&self, waker: &Waker) -> Poll<()> {
        let mut sleeper = Some(waker.clone());
        let mut state = self.state.lock();
        if !state.keys.is_empty() {
            return Poll::Ready(());
        }
        mem::swap(&mut state.sleeper, &mut sleeper);
        Poll::Pending
    }

    /// Withdraws the waker, so that what the thread queues for itself does not wake it once more.
    #[cfg(feature = "io")]
    pub(super) fn stay_awake(&self) {
        let _awake = self.state.lock().sleeper.take();
    }
}
