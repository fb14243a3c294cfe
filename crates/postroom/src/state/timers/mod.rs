//! The timers of one table's keys.
//!
//! A key's timers live in a *slot*, out of line so that table entries stay slim. The queue is only
//! an index of slots, which is never saved.
//!
//! Invariant: a slot with timers in a domain is queued at or before the earliest of them. So
//! deleting or postponing a timer never touches the queue: when a slot comes up early it is queued
//! again, and an entry that its slot no longer vouches for is skipped.

mod buckets;
mod set;
mod timer;

use std::cmp::Reverse;
use std::num::NonZeroU32;

use buckets::Buckets;
use postroom_mailbox::Timestamp;
use set::TimerSet;
pub use timer::{TimeDomain, Timer};

use crate::checkpoint::format::StoredTimer;

/// Stale queue entries are cleared out when they outnumber the live slots by this many.
const STALE_ALLOWANCE: usize = 1024;

/// Where one key's timers are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slot(NonZeroU32);

impl Slot {
    #[inline]
    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Debug)]
struct KeyTimers {
    set: TimerSet,
    /// The time of the slot's valid queue entry in each domain. `MAX` also stands for none.
    queued: [Timestamp; 2],
    /// Of the table entry, which a firing finds again by it.
    hash: u64,
}

/// A timer that has come due, and is still set.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Due {
    pub(super) timer: Timer,
    pub(super) slot: Slot,
    order: u64,
}

#[derive(Debug, Default)]
struct Queue {
    buckets: Buckets,
    /// The timers of the buckets taken out so far, with the next to fire last.
    due: Vec<Due>,
}

#[derive(Debug, Default)]
pub(super) struct Timers {
    slots: Vec<KeyTimers>,
    free: Vec<Slot>,
    queues: [Queue; 2],
    next_order: u64,
    /// Set when the earliest processing time may have become earlier.
    pub(super) need_attention: bool,
}

impl Timers {
    #[inline]
    pub(super) fn allocate(&mut self, hash: u64) -> Slot {
        let slot = self.free.pop().unwrap_or_else(|| self.grow());
        self.slots[slot.index()].hash = hash;
        slot
    }

    #[cold]
    fn grow(&mut self) -> Slot {
        self.slots.push(KeyTimers { set: TimerSet::new(), queued: [Timestamp::MAX; 2], hash: 0 });
        let number = u32::try_from(self.slots.len()).ok().and_then(NonZeroU32::new);
        Slot(number.expect("fewer than 2^32 keys of one operator have timers"))
    }

    /// Frees the slot if it has no timers left, and returns whether it did.
    #[inline]
    pub(super) fn free_if_empty(&mut self, slot: Slot) -> bool {
        let key = &mut self.slots[slot.index()];
        let empty = key.set.is_empty();
        if empty {
            key.queued = [Timestamp::MAX; 2];
            self.free.push(slot);
        }
        empty
    }

    #[inline]
    pub(super) fn hash_of(&self, slot: Slot) -> u64 {
        self.slots[slot.index()].hash
    }

    #[inline]
    pub(super) fn set(&mut self, slot: Slot, timer: Timer) {
        self.set_in_order(slot, timer, self.next_order);
        self.next_order += 1;
    }

    #[inline]
    fn set_in_order(&mut self, slot: Slot, timer: Timer, order: u64) {
        let key = &mut self.slots[slot.index()];
        if key.set.order_of(timer).is_some() {
            return;
        }
        key.set.insert(timer, order);
        let queued = &mut key.queued[timer.domain as usize];
        if timer.time < *queued || *queued == Timestamp::MAX {
            *queued = timer.time;
            self.enqueue(timer, slot);
        }
    }

    fn enqueue(&mut self, Timer { domain, time, .. }: Timer, slot: Slot) {
        let buckets = &mut self.queues[domain as usize].buckets;
        self.need_attention |=
            domain == TimeDomain::Processing && buckets.earliest().is_none_or(|first| time < first);
        buckets.push(time, slot);
        if buckets.len() > 2 * (self.slots.len() - self.free.len()) + STALE_ALLOWANCE {
            buckets.retain(|time, slot| {
                let key = &self.slots[slot.index()];
                key.queued[domain as usize] == time && !key.set.is_empty()
            });
        }
    }

    #[inline]
    pub(super) fn delete(&mut self, slot: Slot, timer: Timer) {
        self.slots[slot.index()].set.remove(timer);
    }

    /// No timer of the domain is due before this, though none need be due at it.
    #[inline]
    pub(super) fn earliest(&self, domain: TimeDomain) -> Option<Timestamp> {
        let queue = &self.queues[domain as usize];
        queue.due.last().map(|due| due.timer.time).into_iter().chain(queue.buckets.earliest()).min()
    }

    /// The next timer to fire among those at or before `limit`. It stays set until deleted.
    #[inline]
    pub(super) fn next_due(&mut self, domain: TimeDomain, limit: Timestamp) -> Option<Due> {
        loop {
            let queue = &mut self.queues[domain as usize];
            let bucket = queue.buckets.earliest().filter(|time| *time <= limit);
            match queue.due.last() {
                // A callback may have set a timer before those already taken out.
                Some(due) if bucket.is_none_or(|time| due.timer.time <= time) => {
                    if self.slots[due.slot.index()].set.order_of(due.timer) == Some(due.order) {
                        return Some(*due).filter(|due| due.timer.time <= limit);
                    }
                    queue.due.pop();
                }
                None if bucket.is_none() => return None,
                _ => self.take_bucket(domain),
            }
        }
    }

    fn take_bucket(&mut self, domain: TimeDomain) {
        let Queue { buckets, due } = &mut self.queues[domain as usize];
        let Some((time, bucket)) = buckets.pop() else { return };
        let start = due.len();
        for &slot in &bucket {
            let key = &mut self.slots[slot.index()];
            if key.queued[domain as usize] == time {
                let next = key
                    .set
                    .visit_at(domain, time, |timer, order| due.push(Due { timer, slot, order }));
                key.queued[domain as usize] = next.unwrap_or(Timestamp::MAX);
                next.into_iter().for_each(|next| buckets.push(next, slot));
            }
        }
        buckets.recycle(bucket);
        due[start..].sort_unstable_by_key(|due| Reverse(due.order));
    }

    pub(super) fn save(&self, slot: Slot, out: &mut Vec<StoredTimer>) {
        self.slots[slot.index()].set.for_each(|Timer { domain, time, tag }, order| {
            out.push(StoredTimer { kind: domain as u8, time: time.as_millis(), tag, order });
        });
    }

    pub(super) fn restore(&mut self, slot: Slot, stored: StoredTimer) -> Result<(), &'static str> {
        let domains = [TimeDomain::Event, TimeDomain::Processing];
        let domain = *domains.get(usize::from(stored.kind)).ok_or("a timer is of no known kind")?;
        if stored.order >> 62 != 0 {
            return Err("a timer's order is out of range");
        }
        let timer = Timer { domain, time: Timestamp::from_millis(stored.time), tag: stored.tag };
        self.set_in_order(slot, timer, stored.order);
        self.next_order = self.next_order.max(stored.order + 1);
        Ok(())
    }
}

#[cfg(test)]
mod tests;
