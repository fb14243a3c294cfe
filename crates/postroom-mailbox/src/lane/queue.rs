//! A lane's values, in two buffers that the senders and the reader swap.
//!
//! Senders push to the *back* buffer under a lock. The reader takes all that is there in one swap,
//! and reads this *front* buffer with no lock or fence. So the two threads meet once for each batch,
//! yet no value waits for a batch to fill. No user code runs under either lock.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{hint, mem};

use super::TrySendError;
use crate::sync::BriefLock;
use crate::sync::atomic::{AtomicBool, AtomicUsize};

pub(super) struct Queue<T> {
    pub(super) capacity: usize,
    closed: AtomicBool,
    back: Side<Back<T>>,
    /// The reader borrows this buffer during a drain. Its `len` still counts what is unread.
    front: Side<VecDeque<T>>,
}

/// Aligned so that each thread writes to cache lines of its own.
#[repr(align(128))]
struct Side<B> {
    buffer: BriefLock<B>,
    len: AtomicUsize,
}

struct Back<T> {
    values: Vec<T>,
    /// Up to this length there is room, both in the lane and in the buffer's allocation.
    limit: usize,
    /// The reader is about to sleep, and the next sender must wake it.
    armed: bool,
}

impl<T> Queue<T> {
    pub(super) fn new(capacity: usize) -> Self {
        let back = Back { values: Vec::new(), limit: 0, armed: false };
        Self {
            capacity,
            closed: AtomicBool::new(false),
            back: Side { buffer: BriefLock::new(back), len: AtomicUsize::new(0) },
            front: Side { buffer: BriefLock::new(VecDeque::new()), len: AtomicUsize::new(0) },
        }
    }

    /// Returns whether the reader must be woken.
    #[inline(always)]
    pub(super) fn push(&self, value: T) -> Result<bool, TrySendError<T>> {
        let mut back = self.back.buffer.lock();
        if back.values.len() >= back.limit {
            hint::cold_path();
            if self.is_closed() {
                return Err(TrySendError::Closed(value));
            }
            if !self.raise_limit(&mut back) {
                return Err(TrySendError::Full(value));
            }
        }
        back.values.push(value);
        self.back.len.store(back.values.len(), Relaxed);
        Ok(mem::take(&mut back.armed))
    }

    /// Raises the limit by what the reader has taken meanwhile. Returns whether there is room.
    #[inline(never)]
    fn raise_limit(&self, back: &mut Back<T>) -> bool {
        let (len, most) = (back.values.len(), self.capacity - self.front.len.load(Relaxed));
        if len < most && len == back.values.capacity() {
            back.values.reserve_exact(len.max(4).min(self.capacity - len));
        }
        back.limit = most.min(back.values.capacity());
        len < back.limit
    }

    /// How many values are unread. Only the reader's thread is sure of an exact answer.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.front.len.load(Relaxed) + self.back.len.load(Relaxed)
    }

    pub(super) fn borrow_front(&self) -> VecDeque<T> {
        mem::take(&mut self.front.buffer.lock())
    }

    pub(super) fn return_front(&self, front: VecDeque<T>) {
        *self.front.buffer.lock() = front;
    }

    /// Takes the next value, with the [borrowed](Self::borrow_front) front buffer.
    #[inline(always)]
    pub(super) fn pop(&self, front: &mut VecDeque<T>) -> Option<T> {
        if front.is_empty() {
            *front = self.swap(mem::take(front));
        }
        self.front.len.store(front.len().checked_sub(1)?, Relaxed);
        front.pop_front()
    }

    #[cold]
    fn swap(&self, empty: VecDeque<T>) -> VecDeque<T> {
        let mut back = self.back.buffer.lock();
        self.front.len.store(back.values.len(), Relaxed);
        self.take_back(&mut back, empty.into()).into()
    }

    fn take_back(&self, back: &mut Back<T>, empty: Vec<T>) -> Vec<T> {
        back.limit = 0;
        self.back.len.store(0, Relaxed);
        mem::replace(&mut back.values, empty)
    }

    /// Asks for a wake-up. The reader must look at the queue again afterwards.
    ///
    /// An idle lane keeps memory for no more than its capacity.
    pub(super) fn arm(&self) {
        let mut back = self.back.buffer.lock();
        back.armed = true;
        let mut front = self.front.buffer.lock();
        if back.values.is_empty() && front.is_empty() {
            // The next burst allocates nothing if it finds the larger buffer.
            if front.capacity() > back.values.capacity() {
                *front = self.take_back(&mut back, mem::take(&mut *front).into()).into();
            }
            if back.values.capacity() + front.capacity() > self.capacity {
                *front = VecDeque::new();
            }
        }
    }

    /// Refuses further values. Returns whether the queue was open until now.
    pub(super) fn close(&self) -> bool {
        let mut back = self.back.buffer.lock();
        back.limit = 0;
        !self.closed.swap(true, Release)
    }

    /// Once this is true, [`len`](Self::len) counts all that was accepted and is unread.
    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    /// Drops the values, but for those that a drain under way has borrowed, and counts them.
    pub(super) fn discard(&self) -> usize {
        let front = self.borrow_front();
        if !front.is_empty() {
            self.front.len.store(0, Relaxed);
        }
        let back = self.take_back(&mut self.back.buffer.lock(), Vec::new());
        front.into_iter().chain(back).count()
    }
}
