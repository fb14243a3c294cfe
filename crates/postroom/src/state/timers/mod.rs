//! The timers of one table's keys.
//!
//! They lie in arrays beside the table's entries, under the same slots. So a table without timers
//! pays nothing for them, and one with timers fetches entry and timer from memory at once.

mod buckets;
mod queue;
mod ready;
mod set;
mod timer;

use std::task::Poll;

use postroom_mailbox::Timestamp;
use queue::Queue;
use set::Order;
pub use timer::{TimeDomain, Timer};

use super::slot::Slot;
use crate::checkpoint::format::StoredTimer;

/// The queue of the processing times at which keys' values expire. A key has at most one.
pub(super) const EXPIRY: usize = 2;

/// A timer that has come due, and is still set.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Due {
    pub(crate) timer: Timer,
    pub(crate) slot: Slot,
}

#[derive(Debug, Default)]
pub(super) struct Timers {
    /// A queue for each domain, then the one for [`EXPIRY`]. The index is a stored timer's kind.
    queues: [Queue; 3],
    last_order: Order,
    /// For each queue, no timer of an entry on the disk has an earlier time and order than this.
    pub(super) first_spilled: [Option<(Timestamp, Order)>; 3],
    /// Set when the earliest processing time may have become earlier.
    pub(super) need_attention: bool,
}

impl Timers {
    #[inline]
    pub(super) fn has_any(&self, slot: Slot) -> bool {
        self.queues.iter().any(|queue| queue.sets.has_any(slot))
    }

    #[inline]
    pub(super) fn set(&mut self, slot: Slot, Timer { domain, time, tag }: Timer) {
        self.last_order += 1;
        let is_first = self.queues[domain as usize].set(slot, (time, tag), self.last_order);
        self.need_attention |= is_first && domain == TimeDomain::Processing;
    }

    #[inline]
    pub(super) fn delete(&mut self, slot: Slot, Timer { domain, time, tag }: Timer) {
        self.queues[domain as usize].sets.remove(slot, (time, tag));
    }

    /// One of the key's timers in the domain.
    #[inline]
    pub(super) fn any(&self, slot: Slot, domain: TimeDomain) -> Option<Timer> {
        let mut timer = None;
        let sets = &self.queues[domain as usize].sets;
        sets.for_each(slot, |(time, tag), _| timer = Some(Timer { domain, time, tag }));
        timer
    }

    /// No timer of the domain is due before this, though none need be due at it.
    #[inline]
    pub(super) fn earliest(&self, domain: TimeDomain) -> Option<Timestamp> {
        let expiry = (domain == TimeDomain::Processing).then(|| self.earliest_of(EXPIRY)).flatten();
        self.earliest_of(domain as usize).into_iter().chain(expiry).min()
    }

    #[inline]
    fn earliest_of(&self, kind: usize) -> Option<Timestamp> {
        let resident = self.queues[kind].earliest();
        let Some((spilled, _)) = self.first_spilled[kind] else { return resident };
        Some(resident.map_or(spilled, |resident| resident.min(spilled)))
    }

    /// Whether a timer on the disk may be due by `limit`, and before the one that was just polled.
    #[inline]
    pub(super) fn is_spilled_first(&self, kind: usize, limit: Timestamp) -> bool {
        self.first_spilled[kind].is_some_and(|spilled| {
            let resident = self.queues[kind].ready.first();
            spilled.0 <= limit
                && resident.is_none_or(|(_, (time, _), order)| spilled < (time, order))
        })
    }

    /// Takes note of a timer that has gone to the disk.
    pub(super) fn note_spilled(&mut self, StoredTimer { kind, time, order, .. }: StoredTimer) {
        let (first, timer) =
            (&mut self.first_spilled[usize::from(kind)], (Timestamp::from_millis(time), order));
        *first = Some(first.map_or(timer, |first| first.min(timer)));
        self.last_order = self.last_order.max(order);
    }

    pub(super) fn len(&self, domain: TimeDomain) -> usize {
        self.queues[domain as usize].sets.len()
    }

    pub(super) fn expiries(&self) -> usize {
        self.queues[EXPIRY].sets.len()
    }

    /// The number of timers of both domains, plus the expiries.
    pub(super) fn len_of_all(&self) -> usize {
        self.queues.iter().map(|queue| queue.sets.len()).sum()
    }

    /// A function that starts to bring a key's timers into the cache. Few tables use several queues.
    #[inline]
    pub(super) fn toucher(&self) -> impl Fn(Slot) {
        let busiest = self.queues.iter().map(|queue| &queue.sets).max_by_key(|sets| sets.len());
        let busiest = busiest.filter(|sets| sets.len() > 0);
        move |slot| busiest.into_iter().for_each(|sets| sets.touch(slot))
    }

    /// The key that will most likely fire this many timers after the next, if that is known yet.
    #[inline]
    pub(super) fn upcoming(&self, domain: TimeDomain, ahead: usize) -> Option<Slot> {
        self.queues[domain as usize].ready.upcoming(ahead)
    }

    pub(super) fn latest(&self, slot: Slot, domain: TimeDomain) -> Option<Timestamp> {
        let mut latest = None;
        self.queues[domain as usize]
            .sets
            .for_each(slot, |(time, _), _| latest = latest.max(Some(time)));
        latest
    }

    #[inline]
    pub(super) fn expiry(&self, slot: Slot) -> Option<Timestamp> {
        let mut expiry = None;
        self.queues[EXPIRY].sets.for_each(slot, |(time, _), _| expiry = Some(time));
        expiry
    }

    #[inline]
    pub(super) fn set_expiry(&mut self, slot: Slot, expiry: Option<Timestamp>) {
        if let Some(time) = self.expiry(slot) {
            self.queues[EXPIRY].sets.remove(slot, (time, 0));
        }
        if let Some(time) = expiry {
            self.last_order += 1;
            self.need_attention |= self.queues[EXPIRY].set(slot, (time, 0), self.last_order);
        }
    }

    /// A key whose value expires at or before `limit`.
    #[inline]
    pub(super) fn poll_expired(&mut self, limit: Timestamp) -> Poll<Option<Slot>> {
        self.queues[EXPIRY].poll_due(limit).map(|due| due.map(|(slot, _)| slot))
    }

    /// See [`Queue::poll_due`].
    #[inline]
    pub(super) fn poll_due(&mut self, domain: TimeDomain, limit: Timestamp) -> Poll<Option<Due>> {
        let due = |(slot, (time, tag))| Due { timer: Timer { domain, time, tag }, slot };
        self.queues[domain as usize].poll_due(limit).map(|it| it.map(due))
    }

    /// Deletes the timer that [`poll_due`](Self::poll_due) has just given.
    #[inline]
    pub(super) fn take(&mut self, Due { timer, slot }: Due) {
        self.delete(slot, timer);
        self.queues[timer.domain as usize].ready.pop();
    }

    #[inline]
    pub(super) fn save(&self, slot: Slot, out: &mut Vec<StoredTimer>) {
        for (kind, queue) in (0..).zip(&self.queues) {
            queue.sets.for_each(slot, |(time, tag), order| {
                out.push(StoredTimer { kind, time: time.as_millis(), tag, order });
            });
        }
    }

    /// Deletes all of a key's timers, and returns them.
    pub(super) fn take_all(&mut self, slot: Slot) -> Vec<StoredTimer> {
        let mut taken = Vec::new();
        self.save(slot, &mut taken);
        for StoredTimer { kind, time, tag, .. } in &taken {
            self.queues[usize::from(*kind)]
                .sets
                .remove(slot, (Timestamp::from_millis(*time), *tag));
        }
        taken
    }

    /// Gives back the memory of the slots from `len` on, which have no timers.
    pub(super) fn truncate(&mut self, len: usize) {
        self.queues.iter_mut().for_each(|queue| queue.truncate(len));
    }

    /// Sets a saved timer again. `stored` must have passed [`check_stored`].
    pub(super) fn restore(&mut self, slot: Slot, stored: StoredTimer) {
        let id = (Timestamp::from_millis(stored.time), stored.tag);
        self.queues[usize::from(stored.kind)].restore(slot, id, stored.order);
        self.last_order = self.last_order.max(stored.order);
    }
}

#[inline]
pub(super) fn check_stored(timers: &[StoredTimer]) -> Result<(), &'static str> {
    let mut expiries = timers.iter().filter(|it| usize::from(it.kind) == EXPIRY);
    if timers.iter().any(|it| usize::from(it.kind) > EXPIRY) {
        Err("a timer is of no known kind")
    } else if timers.iter().any(|it| !(1..1 << 63).contains(&it.order)) {
        Err("a timer's order is out of range")
    } else if expiries.next().is_some_and(|it| it.tag != 0) || expiries.next().is_some() {
        Err("a value's expiry is tagged or repeated")
    } else {
        Ok(())
    }
}

impl Timer {
    /// The timer that was stored, or `None` if it was a value's expiry.
    pub(crate) fn from_stored(StoredTimer { kind, time, tag, .. }: StoredTimer) -> Option<Self> {
        let domain = *[TimeDomain::Event, TimeDomain::Processing].get(usize::from(kind))?;
        Some(Self { domain, time: Timestamp::from_millis(time), tag })
    }
}

#[cfg(test)]
mod tests;
