//! The timers of one domain, in order of firing.
//!
//! The queue is only an index of slots, and is never saved. Invariant: a slot with timers is
//! queued at or before the earliest of them. So deleting or postponing a timer never touches the
//! queue: a slot that comes up early is queued again, and an entry is skipped if its slot has
//! since been queued at another time.

use std::cmp::Reverse;

use postroom_mailbox::Timestamp;

use super::buckets::Buckets;
use super::set::{Id, Order, Sets};
use crate::state::cache::AHEAD;
use crate::state::slot::Slot;

/// Stale entries are cleared out when they outnumber the live timers by this many.
pub(super) const STALE_ALLOWANCE: usize = 1024;

/// Room for more timers than this is given back once they have fired.
const KEPT_DUE: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Queue {
    pub(super) sets: Sets,
    pub(super) buckets: Buckets,
    /// The timers of the buckets taken out so far, with the next to fire last.
    due: Vec<(Slot, Id, Order)>,
}

impl Queue {
    /// Returns whether the [earliest](Self::earliest) time may have become earlier.
    #[inline]
    pub(super) fn set(&mut self, slot: Slot, id: Id, order: Order) -> bool {
        self.sets.insert(slot, id, order) && self.enqueue(id.0, slot)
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
        self.due.last().map(|(_, id, _)| id.0).into_iter().chain(self.buckets.earliest()).min()
    }

    /// The next timer to fire among those at or before `limit`. It stays set until removed.
    #[inline]
    pub(super) fn next_due(&mut self, limit: Timestamp) -> Option<(Slot, Id)> {
        loop {
            let bucket = self.buckets.earliest().filter(|time| *time <= limit);
            match self.due.last() {
                // A callback may have set a timer before those already taken out.
                Some(&(slot, id, order)) if bucket.is_none_or(|time| id.0 <= time) => {
                    if self.sets.order_of(slot, id) == Some(order) {
                        return (id.0 <= limit).then_some((slot, id));
                    }
                    self.due.pop();
                }
                None if bucket.is_none() => {
                    self.due.shrink_to(KEPT_DUE);
                    return None;
                }
                _ => self.take_bucket(),
            }
        }
    }

    #[inline]
    pub(super) fn upcoming(&self, ahead: usize) -> Option<Slot> {
        self.due.iter().nth_back(ahead).map(|(slot, ..)| *slot)
    }

    fn take_bucket(&mut self) {
        let Some((time, bucket)) = self.buckets.pop() else { return };
        let start = self.due.len();
        // Prefetches, because the loop below would otherwise wait for memory once for each key.
        bucket.iter().take(AHEAD).for_each(|slot| self.sets.touch(*slot));
        for (index, &slot) in bucket.iter().enumerate() {
            if let Some(later) = bucket.get(index + AHEAD) {
                self.sets.touch(*later);
            }
            if self.sets.queued(slot) == Some(time) {
                let next =
                    self.sets.visit_at(slot, time, |id, order| self.due.push((slot, id, order)));
                self.sets.set_queued(slot, next);
                if let Some(next) = next {
                    self.buckets.push(next, slot);
                }
            }
        }
        self.buckets.recycle(bucket);
        self.due[start..].sort_unstable_by_key(|(_, _, order)| Reverse(*order));
    }
}
