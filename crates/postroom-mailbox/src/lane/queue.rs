//! A lane's values, in two buffers that the senders and the reader swap.
//!
//! Senders push to the *back* buffer under a lock. The reader takes all that is there in one swap,
//! and reads this *front* buffer with no lock or fence. So the two threads meet once for each batch,
//! yet no value waits for a batch to fill. No user code runs under either lock.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{mem, vec};

use super::TrySendError;
use crate::sync::BriefLock;
use crate::sync::atomic::{AtomicBool, AtomicUsize};

pub(super) struct Queue<T> {
    pub(super) capacity: usize,
    closed: AtomicBool,
    back: Side<Back<T>>,
    /// The reader borrows this buffer during a drain. Its `len` still counts what is unread.
    front: Side<vec::IntoIter<T>>,
}

/// Aligned so that each thread writes to cache lines of its own.
#[repr(align(128))]
struct Side<B> {
    buffer: BriefLock<B>,
    len: AtomicUsize,
}

struct Back<T> {
    values: Vec<T>,
    /// How many values the lane accepts for now: from one to its capacity.
    bound: usize,
    /// Up to this length there is room, both in the lane and in the buffer's allocation. It is zero
    /// whenever a sender has more to do than push, so that most pay one test.
    limit: usize,
    /// The reader is about to sleep, and the next sender must wake it.
    armed: bool,
}

impl<T> Queue<T> {
    pub(super) fn new(capacity: usize) -> Self {
        let back = Back { values: Vec::new(), bound: capacity, limit: 0, armed: false };
        Self {
            capacity,
            closed: AtomicBool::new(false),
            back: Side { buffer: BriefLock::new(back), len: AtomicUsize::new(0) },
            front: Side {
                buffer: BriefLock::new(Vec::new().into_iter()),
                len: AtomicUsize::new(0),
            },
        }
    }

    /// Pushes `wrap(value)`, or hands it back if it needs the checks of [`push`](Self::push).
    ///
    /// Wrapping this late builds the value in its place. One that came whole would be copied from the
    /// stack, by loads that wait for the last value's stores to reach the reader's core.
    #[inline(always)]
    pub(super) fn push_quickly<U>(&self, value: U, wrap: impl FnOnce(U) -> T) -> Result<(), U> {
        let mut back = self.back.buffer.lock();
        let len = back.values.len();
        // The second test only spares the push its code for growing.
        if len >= back.limit || len == back.values.capacity() {
            return Err(value);
        }
        back.values.push(wrap(value));
        self.back.len.store(len + 1, Relaxed);
        Ok(())
    }

    /// Returns whether the reader must be woken.
    pub(super) fn push(&self, value: T) -> Result<bool, TrySendError<T>> {
        let mut back = self.back.buffer.lock();
        if self.is_closed() {
            return Err(TrySendError::Closed(value));
        }
        if self.make_room(&mut back, 1) == 0 {
            return Err(TrySendError::Full(value));
        }
        back.values.push(value);
        self.back.len.store(back.values.len(), Relaxed);
        Ok(mem::take(&mut back.armed))
    }

    /// Moves in as many of `values` as fit. Returns the room that is left and whether the reader must
    /// be woken, or `None` if the queue is closed.
    pub(super) fn append(&self, values: &mut Vec<T>) -> Option<(usize, bool)> {
        let mut back = self.back.buffer.lock();
        if self.is_closed() {
            return None;
        }
        let room = self.make_room(&mut back, values.len());
        let count = values.len().min(room);
        if count == values.len() {
            back.values.append(values);
        } else {
            back.values.extend(values.drain(..count));
        }
        self.back.len.store(back.values.len(), Relaxed);
        Some((room - count, mem::take(&mut back.armed)))
    }

    /// Allocates for up to `wanted` more values, and raises the limit by what the reader has taken
    /// meanwhile. Returns the room in the lane. If there is any, the caller must disarm the queue.
    fn make_room(&self, back: &mut Back<T>, wanted: usize) -> usize {
        let len = back.values.len();
        let room = back.bound.saturating_sub(self.front.len.load(Relaxed) + len);
        if len + wanted.min(room) > back.values.capacity() {
            back.values.reserve_exact(len.max(wanted).max(4).min(self.capacity - len));
        }
        back.limit = (len + room).min(back.values.capacity());
        room
    }

    pub(super) fn set_bound(&self, bound: usize) {
        let mut back = self.back.buffer.lock();
        (back.bound, back.limit) = (bound.clamp(1, self.capacity), 0);
    }

    /// How many values are unread. Only the reader's thread is sure of an exact answer.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.front.len.load(Relaxed) + self.back.len.load(Relaxed)
    }

    pub(super) fn borrow_front(&self) -> vec::IntoIter<T> {
        mem::take(&mut self.front.buffer.lock())
    }

    pub(super) fn return_front(&self, front: vec::IntoIter<T>) {
        *self.front.buffer.lock() = front;
    }

    /// Takes the next value if it is `wanted`, with the [borrowed](Self::borrow_front) front buffer.
    #[inline(always)]
    pub(super) fn pop_if(
        &self,
        front: &mut vec::IntoIter<T>,
        wanted: impl FnOnce(&T) -> bool,
    ) -> Option<T> {
        if front.as_slice().is_empty() {
            *front = self.swap(mem::take(front));
        }
        if !wanted(front.as_slice().first()?) {
            return None;
        }
        let value = front.next();
        self.front.len.store(front.len(), Relaxed);
        value
    }

    #[cold]
    fn swap(&self, empty: vec::IntoIter<T>) -> vec::IntoIter<T> {
        let mut back = self.back.buffer.lock();
        self.front.len.store(back.values.len(), Relaxed);
        self.take_back(&mut back, reclaim(empty)).into_iter()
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
        (back.armed, back.limit) = (true, 0);
        let mut front = self.front.buffer.lock();
        if back.values.is_empty() && front.len() == 0 {
            let mut spare = reclaim(mem::take(&mut *front));
            // The next burst allocates nothing if it finds the larger buffer.
            if spare.capacity() > back.values.capacity() {
                mem::swap(&mut spare, &mut back.values);
            }
            if back.values.capacity() + spare.capacity() <= self.capacity {
                *front = spare.into_iter();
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
        if front.len() > 0 {
            self.front.len.store(0, Relaxed);
        }
        let back = self.take_back(&mut self.back.buffer.lock(), Vec::new());
        front.chain(back).count()
    }
}

/// The allocation of a buffer that has been read. Collecting straight into a `Vec` would free it.
fn reclaim<T>(empty: vec::IntoIter<T>) -> Vec<T> {
    VecDeque::from_iter(empty).into()
}
