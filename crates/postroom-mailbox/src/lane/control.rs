//! A lane as its task sees it, whatever the type of its values.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Lane, State};
use crate::sync::{MailFlag, lock, thread};

trait AnyLane: Send + Sync {
    fn state(&self) -> &State;
    fn queued(&self) -> usize;
    fn capacity(&self) -> usize;
    fn set_bound(&self, bound: usize);
    fn arm(&self);
    fn is_closed(&self) -> bool;
    fn refuse_more(&self);
    fn discard(&self) -> usize;
}

impl<T: Send> AnyLane for Lane<T> {
    fn state(&self) -> &State {
        &self.state
    }

    fn queued(&self) -> usize {
        self.queue.len()
    }

    fn capacity(&self) -> usize {
        self.queue.capacity
    }

    fn set_bound(&self, bound: usize) {
        self.queue.set_bound(bound);
    }

    fn arm(&self) {
        self.queue.arm();
    }

    fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    fn refuse_more(&self) {
        self.quiesce();
    }

    fn discard(&self) -> usize {
        self.close()
    }
}

/// Pauses, quiesces and closes one lane. Made by [`Receiver::control`](super::Receiver::control),
/// for use on the task thread. Dropping it does nothing.
#[derive(Clone)]
pub struct LaneControl(Arc<dyn AnyLane>);

impl LaneControl {
    pub(super) fn new<T: Send + 'static>(lane: Arc<Lane<T>>) -> Self {
        Self(lane)
    }

    /// Holds back this lane alone, or lets it go on. A paused lane still accepts values while it
    /// has room, but yields none and does not keep its task awake.
    pub fn set_paused(&self, paused: bool) {
        self.0.state().paused.store(paused, Relaxed);
    }

    /// Whether the lane is held back.
    pub fn is_paused(&self) -> bool {
        self.0.state().paused.load(Relaxed)
    }

    /// How many values wait in the lane.
    pub fn queued(&self) -> usize {
        self.0.queued()
    }

    /// Has the lane count as full at `bound` values, but at no fewer than one or more than its capacity.
    /// It wakes nobody: a sender waits only while there are values, and taking one wakes it.
    #[doc(hidden)]
    pub fn set_bound(&self, bound: usize) {
        self.0.set_bound(bound);
    }

    /// Refuses further values and wakes blocked senders. What was accepted can still be taken.
    pub fn quiesce(&self) {
        self.0.refuse_more();
    }

    /// Quiesces the lane and drops what it holds. Returns how many values that was.
    pub fn close(&self) -> usize {
        self.0.discard()
    }

    pub(crate) fn bind(&self, flag: MailFlag) {
        *lock(&self.0.state().reader) = Some((flag, thread::current().id()));
    }

    pub(crate) fn is_half_full(&self) -> bool {
        self.queued() >= self.0.capacity().div_ceil(2)
    }

    /// Makes the next sender wake the task.
    pub(crate) fn arm(&self) {
        self.0.arm();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

impl fmt::Debug for LaneControl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LaneControl")
            .field("queued", &self.queued())
            .field("paused", &self.is_paused())
            .finish()
    }
}
