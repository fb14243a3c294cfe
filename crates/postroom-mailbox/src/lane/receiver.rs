//! The receiving end of a lane.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, mem, vec};

use super::{Lane, LaneControl};

/// Takes values out of a [lane](crate::lane()), and never blocks.
///
/// Dropping it closes the lane and drops what is queued.
pub struct Receiver<T> {
    lane: Arc<Lane<T>>,
}

impl<T: Send + 'static> Receiver<T> {
    pub(super) fn new(lane: Arc<Lane<T>>) -> Self {
        Self { lane }
    }

    /// The values queued now, in order; none while the lane is paused. Those not taken stay.
    ///
    /// Counting up front bounds a turn, however fast the senders are.
    /// Senders that wait for room are woken when the iterator is dropped.
    #[inline]
    pub fn drain(&mut self) -> Drain<'_, T> {
        let Lane { state, queue } = &*self.lane;
        let queued = if state.paused.load(Relaxed) { 0 } else { queue.len() };
        let front = if queued == 0 { vec::IntoIter::default() } else { queue.borrow_front() };
        Drain { lane: &self.lane, front, queued, left: queued }
    }

    /// Whether the lane is closed, and all that it accepted has been taken.
    pub fn is_exhausted(&self) -> bool {
        self.lane.queue.is_closed() && self.lane.queue.len() == 0
    }

    /// A handle that pauses and closes this lane, and that a mailbox can watch.
    pub fn control(&self) -> LaneControl {
        LaneControl::new(Arc::clone(&self.lane))
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.lane.close();
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").field("queued", &self.lane.queue.len()).finish_non_exhaustive()
    }
}

/// The iterator of [`Receiver::drain`].
pub struct Drain<'a, T> {
    lane: &'a Lane<T>,
    front: vec::IntoIter<T>,
    queued: usize,
    left: usize,
}

impl<T> Drain<'_, T> {
    /// The next value, if it is `wanted`. An enum that is tested in its place can then be moved field
    /// by field, where one that is taken whole goes by way of the stack.
    #[doc(hidden)]
    #[inline(always)]
    pub fn next_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let left = self.left.checked_sub(1)?;
        let value = self.lane.queue.pop_if(&mut self.front, wanted)?;
        self.left = left;
        Some(value)
    }
}

impl<T> Iterator for Drain<'_, T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        self.next_if(|_| true)
    }
}

impl<T> Drop for Drain<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.queued > 0 {
            self.lane.queue.return_front(mem::take(&mut self.front));
        }
        if self.left < self.queued {
            self.lane.state.waiting_for_room.wake_all();
        }
    }
}

impl<T> fmt::Debug for Drain<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drain").field("left", &self.left).finish_non_exhaustive()
    }
}
