//! The timers of one domain, in order of firing.
//!
//! The queue is only an index of slots, and is never saved. Invariant: a slot with timers is
//! queued at or before the earliest of them. So deleting or postponing a timer never touches the
//! queue: a slot that comes up early is queued again, and an entry is skipped if its slot has
//! since been queued at another time.

use std::task::Poll;

use postroom_mailbox::Timestamp;

use super::buckets::Buckets;
use super::ready::Ready;
use super::set::{Id, Order, Sets};
use crate::state::cache::AHEAD;
use crate::state::slot::Slot;

/// Stale entries are cleared out when they outnumber the live timers by this many.
pub(super) const STALE_ALLOWANCE: usize = 1024;

/// The most slots that are taken out of the buckets without a pause for mail.
pub(super) const SLICE: usize = 2048;

#[derive(Debug, Default)]
pub(super) struct Queue {
    pub(super) sets: Sets,
    pub(super) buckets: Buckets,
    /// The timers that have been taken out of the buckets.
    pub(super) ready: Ready,
    /// The time of the last slice, if that emptied its bucket. What is queued there afterwards was
    /// set later than all that is ready for that time.
    emptied: Option<Timestamp>,
}

impl Queue {
    /// Returns whether the [earliest](Self::earliest) time may have become earlier.
    #[inline]
    pub(super) fn set(&mut self, slot: Slot, id: Id, order: Order) -> bool {
        self.sets.insert(slot, id, order) && self.enqueue(id.0, slot)
    }

    /// Like [`set`](Self::set), for a timer that may be older than those that are ready.
    pub(super) fn restore(&mut self, slot: Slot, id: Id, order: Order) {
        self.emptied = None;
        self.set(slot, id, order);
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.clear_out_stale();
        self.buckets.shrink();
        self.sets.truncate(len);
    }

    fn enqueue(&mut self, time: Timestamp, slot: Slot) -> bool {
        self.sets.set_queued(slot, Some(time));
        let is_first = self.buckets.push(time, slot);
        if self.buckets.len() > 2 * self.sets.len() + STALE_ALLOWANCE {
            self.clear_out_stale();
        }
        is_first
    }

    #[cold]
    fn clear_out_stale(&mut self) {
        self.buckets.retain(|time, slot| {
            if !self.sets.has_any(slot) {
                self.sets.set_queued(slot, None);
            }
            self.sets.queued(slot) == Some(time)
        });
    }

    /// No timer is due before this, though none need be due at it.
    #[inline]
    pub(super) fn earliest(&self) -> Option<Timestamp> {
        self.ready.time().into_iter().chain(self.buckets.earliest()).min()
    }

    /// The next timer to fire among those at or before `limit`. It stays set until removed. Pending
    /// means that a slice of the work of finding it is done, and that it should be asked again.
    #[inline]
    pub(super) fn poll_due(&mut self, limit: Timestamp) -> Poll<Option<(Slot, Id)>> {
        let mut work = 0;
        while work < SLICE {
            // A callback may have set a timer before those that are ready.
            let comes_first = |time: Timestamp| match self.ready.time() {
                Some(ready) if ready == time => self.emptied != Some(time),
                ready => ready.is_none_or(|ready| time < ready),
            };
            if self.buckets.earliest().is_some_and(|time| time <= limit && comes_first(time)) {
                work += self.take_slice();
                continue;
            }
            let Some((slot, id, order)) = self.ready.first() else { return Poll::Ready(None) };
            if self.sets.order_of(slot, id) == Some(order) {
                return Poll::Ready((id.0 <= limit).then_some((slot, id)));
            }
            self.ready.pop();
            work += 1;
        }
        Poll::Pending
    }

    /// Returns how many slots it looked at.
    #[inline(never)]
    fn take_slice(&mut self) -> usize {
        let Self { sets, buckets, ready, emptied } = self;
        let Some((time, slots)) = buckets.pop(SLICE) else { return 0 };
        *emptied = Some(time).filter(|_| buckets.earliest() != Some(time));
        ready.add(time, |batch| {
            // Prefetches, because the loop below would otherwise wait for memory once for each key.
            slots.iter().take(AHEAD).for_each(|slot| sets.touch(*slot));
            for (index, &slot) in slots.iter().enumerate() {
                slots.get(index + AHEAD).into_iter().for_each(|later| sets.touch(*later));
                let next = sets.dequeue(slot, time, |tag, order| batch.push((order, tag, slot)));
                next.into_iter().for_each(|next| _ = buckets.push(next, slot));
            }
        });
        let looked_at = slots.len();
        buckets.recycle(slots);
        looked_at
    }
}
