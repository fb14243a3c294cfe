//! An actor's mailbox: bounded values and unbounded notices, under one lock.
//!
//! A [lane](crate::lane()) and a [`Mailbox`](crate::Mailbox) would do the same in several times the
//! memory, since they pad what each thread writes. As in a lane, the reader swaps buffers with the
//! senders, and so takes the lock once for a batch.
//!
//! Invariant: an actor is idle, or in its run queue once, or taking a turn. Whoever ends its idleness
//! does so under the lock, and then queues it. An actor that has ended is never idle.
//!
//! Invariant: before a value runs, its room has been made and the senders woken, since its hook may
//! block on one of them. Doing that for each value is slow, so room is made for some ahead.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::ThreadId;

use super::exit::StopReason;
use super::run_queue::RunQueue;
use crate::lane::TrySendError;
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::{BriefLock, WaitList, this_thread};

/// The largest buffer that an idle actor keeps, if it is one of many.
const KEPT_BYTES: usize = 128;
/// Room is made ahead for one part in this many of the capacity.
const PARTS: usize = 32;

/// Tells an actor where to look. One that is out of date finds nothing there.
#[derive(Debug, Clone, Copy)]
pub(super) enum Notice {
    Posted,
    Timers,
    Future(usize),
    Child(usize),
    #[cfg(feature = "io")]
    Sockets,
}

/// When an actor needs its next turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum NextTurn {
    WhenWoken,
    Now,
    /// Another thread is sending. Left alone for a moment, it fills a batch instead of trading cache
    /// lines for each value.
    Soon,
}

/// In this order, so that what a sender writes is a cache line away from what the reader does.
#[repr(C)]
pub(super) struct Inbox<T> {
    back: BriefLock<Back<T>>,
    capacity: usize,
    key: usize,
    run_queue: Arc<RunQueue>,
    pub(super) waiting_for_room: WaitList,
    /// How many values of the reader's batch, from the last, still take up room.
    held: AtomicUsize,
    interrupted: AtomicBool,
}

struct Back<T> {
    values: VecDeque<T>,
    notices: VecDeque<Notice>,
    /// Up to this length there is room for values. It is zero when a sender must look closer.
    limit: usize,
    closed: Option<StopReason>,
    idle: bool,
    /// Something but a value has happened since the turn began.
    woken: bool,
    /// The first of the values came from another thread, while the actor was busy.
    streaming: bool,
}

/// The reader's buffers.
pub(super) struct Batch<T> {
    values: VecDeque<T>,
    pub(super) notices: VecDeque<Notice>,
}

impl<T> Batch<T> {
    pub(super) fn new() -> Self {
        Self { values: VecDeque::new(), notices: VecDeque::new() }
    }

    pub(super) fn has_values(&self) -> bool {
        !self.values.is_empty()
    }
}

impl<T> Inbox<T> {
    /// The inbox of an actor that the caller is about to queue under `key`.
    pub(super) fn new(capacity: usize, run_queue: Arc<RunQueue>, key: usize) -> Self {
        let back = Back {
            values: VecDeque::new(),
            notices: VecDeque::new(),
            limit: 0,
            closed: None,
            idle: false,
            woken: false,
            streaming: false,
        };
        Self {
            back: BriefLock::new(back),
            capacity: capacity.max(1),
            key,
            run_queue,
            waiting_for_room: WaitList::default(),
            held: AtomicUsize::new(0),
            interrupted: AtomicBool::new(false),
        }
    }

    /// The actor's thread.
    pub(super) fn thread(&self) -> ThreadId {
        self.run_queue.thread
    }

    /// Pushes `wrap(value)`. `wrap` runs under the lock, so it must be no more than a constructor.
    #[inline]
    pub(super) fn push<U>(
        &self,
        value: U,
        wrap: impl FnOnce(U) -> T,
    ) -> Result<(), TrySendError<U>> {
        let mut back = self.back.lock();
        let len = back.values.len();
        if len >= back.limit {
            if back.closed.is_some() {
                return Err(TrySendError::Closed(value));
            }
            back.limit = self.capacity - self.held.load(Relaxed);
            if len >= back.limit {
                return Err(TrySendError::Full(value));
            }
            back.streaming = !back.idle && self.thread() != this_thread();
        }
        back.values.push_back(wrap(value));
        let was_idle = mem::take(&mut back.idle);
        drop(back);
        if was_idle {
            self.run_queue.push(self.key);
        }
        Ok(())
    }

    fn wake_after(&self, change: impl FnOnce(&mut Back<T>)) {
        let mut back = self.back.lock();
        change(&mut back);
        back.woken = true;
        let was_idle = mem::take(&mut back.idle);
        drop(back);
        if was_idle {
            self.run_queue.push(self.key);
        }
    }

    /// Gives the actor another turn.
    pub(super) fn wake(&self) {
        self.wake_after(|_| {});
    }

    /// Gives the actor another turn, and ends the present one at its next value.
    pub(super) fn interrupt(&self) {
        self.wake_after(|_| self.interrupted.store(true, Relaxed));
    }

    /// Timers and posted closures go ahead of the next value. The other notices can come without a
    /// pause, and would then hold the actor to one value in each turn.
    pub(super) fn notify(&self, notice: Notice) {
        self.wake_after(|back| {
            back.notices.push_back(notice);
            if matches!(notice, Notice::Posted | Notice::Timers) {
                self.interrupted.store(true, Relaxed);
            }
        });
    }

    /// Refuses further values. The first reason given is kept.
    pub(super) fn close(&self, reason: StopReason) {
        self.wake_after(|back| {
            back.closed.get_or_insert(reason);
            back.limit = 0;
        });
        self.waiting_for_room.wake_all();
    }

    /// Begins a turn: takes the notices, and the values if `batch` has none left. Returns why the
    /// inbox is closed, once `batch` has the last values.
    #[inline]
    pub(super) fn take(&self, batch: &mut Batch<T>) -> Option<StopReason> {
        let mut back = self.back.lock();
        if !batch.has_values() && !back.values.is_empty() {
            mem::swap(&mut batch.values, &mut back.values);
            self.held.store(batch.values.len(), Relaxed);
            back.limit = 0;
        }
        if !batch.notices.is_empty() {
            batch.notices.append(&mut back.notices);
        } else if !back.notices.is_empty() {
            mem::swap(&mut batch.notices, &mut back.notices);
        }
        back.woken = false;
        self.interrupted.store(false, Relaxed);
        let closed = back.closed.as_ref().filter(|_| back.values.is_empty()).cloned();
        if closed.is_some() {
            // An address may be kept long after its actor has ended.
            back.values = VecDeque::new();
        }
        closed
    }

    /// The next value of `batch`.
    #[inline]
    pub(super) fn pop(&self, batch: &mut Batch<T>) -> Option<T> {
        let value = batch.values.pop_front()?;
        let left = batch.values.len();
        if left < self.held.load(Relaxed) {
            self.held.store(left.saturating_sub(self.capacity / PARTS), Relaxed);
            self.waiting_for_room.wake_all();
        }
        Some(value)
    }

    #[inline]
    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }

    /// Ends a turn. Values count as work only if the actor `reads`. If it falls idle and is
    /// `one_of_many`, it gives back the memory that a burst took.
    #[inline]
    pub(super) fn rest(&self, batch: &mut Batch<T>, reads: bool, one_of_many: bool) -> NextTurn {
        if reads && batch.has_values() {
            return NextTurn::Now;
        }
        let mut back = self.back.lock();
        if back.woken {
            return NextTurn::Now;
        }
        if reads && !back.values.is_empty() {
            let is_filling = back.streaming && back.values.len() < self.capacity / 2;
            return if is_filling { NextTurn::Soon } else { NextTurn::Now };
        }
        back.idle = true;
        if reads && one_of_many {
            keep_one_small(&mut back.values, &mut batch.values);
            keep_one_small(&mut back.notices, &mut batch.notices);
        }
        NextTurn::WhenWoken
    }

    /// Closes the inbox, and takes every value that is unread.
    pub(super) fn discard(&self, batch: &mut Batch<T>) -> [VecDeque<T>; 2] {
        self.close(StopReason::Cancelled);
        [mem::take(&mut batch.values), mem::take(&mut self.back.lock().values)]
    }
}

/// Of two empty buffers, leaves at most a small one, where the next sender finds it.
#[inline]
fn keep_one_small<T>(back: &mut VecDeque<T>, front: &mut VecDeque<T>) {
    let front = mem::take(front);
    if back.capacity() == 0 {
        *back = front;
    }
    if back.capacity() * size_of::<T>() > KEPT_BYTES {
        *back = VecDeque::new();
    }
}
