//! The actors of one thread that are due a turn, and the waker of that thread.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};
use std::thread::ThreadId;

use crate::sync::atomic::AtomicUsize;
use crate::sync::{BriefLock, this_thread};

pub(super) struct RunQueue {
    pub(super) thread: ThreadId,
    state: BriefLock<State>,
    /// Lets the thread watch the queue without taking its lock.
    len: AtomicUsize,
}

#[derive(Default)]
struct State {
    keys: VecDeque<usize>,
    sleeper: Option<Waker>,
}

impl RunQueue {
    /// A queue that this thread serves.
    pub(super) fn new() -> Self {
        let state = BriefLock::new(State::default());
        Self { thread: this_thread(), state, len: AtomicUsize::new(0) }
    }

    #[inline]
    pub(super) fn push(&self, key: usize) {
        let mut state = self.state.lock();
        state.keys.push_back(key);
        self.len.store(state.keys.len(), Relaxed);
        let sleeper = state.sleeper.take();
        drop(state);
        sleeper.into_iter().for_each(Waker::wake);
    }

    /// The key that came first.
    #[inline]
    pub(super) fn pop(&self) -> Option<usize> {
        let mut state = self.state.lock();
        let key = state.keys.pop_front();
        self.len.store(state.keys.len(), Relaxed);
        key
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    #[inline]
    pub(super) fn has_keys(&self) -> bool {
        self.len() > 0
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
