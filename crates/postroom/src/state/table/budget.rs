//! Keeps a table within its part of the budget: weighs it, and chooses what goes to the disk.

use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::spill::Spill;
use super::{Entry, Table, entry_at};
use crate::state::encoding::weigh;
use crate::state::{Budget, Key, Namespace, Problem, Slot, StateError};

/// About what the index and the marks take for an entry, and what a timer takes with its place in the queue.
const INDEX_BYTES: usize = 20;
const TIMER_BYTES: usize = 32;
/// In one turn. A table far below its limit takes one.
const MOST_SAMPLES: usize = 16;
/// The most slots that one step of the search for an entry to evict passes.
const MOST_PASSED: usize = 64;
/// About what a large collection takes anyway. A quarter of it is for elements, so that the search for
/// a page to evict has enough of them to find.
const COLLECTION_BYTES: usize = 1 << 10;

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    /// It must come before the first entry.
    pub(crate) fn set_budget(&mut self, budget: &Arc<Budget>, key_groups: u16) {
        let spill = self.spill.get_or_insert_with(|| Box::new(Spill::new(budget, key_groups)));
        self.content.disk = Some(Arc::clone(&spill.disk));
        self.update_access();
    }

    /// The bytes of the entries, and of the elements of large collections.
    fn weights(&self, Spill { samples, disk, .. }: &Spill<V>) -> (usize, usize) {
        let each = size_of::<Option<Entry<K, N, V>>>()
            + INDEX_BYTES
            + self.families.weight()
            + samples.entry.get();
        let entries = self.len() * each + self.content.timers.len_of_all() * TIMER_BYTES;
        let entries = entries + self.content.large.len() * COLLECTION_BYTES;
        let elements = disk.resident_elements.load(Relaxed) * samples.element.get();
        (entries, elements.saturating_sub(self.content.large.len() * COLLECTION_BYTES / 4))
    }

    fn weight(&self) -> usize {
        self.spill
            .as_ref()
            .map(|spill| self.weights(spill))
            .map_or(0, |(entries, elements)| entries + elements)
    }

    /// Whether it should be asked if it [is over budget](Self::is_over_budget).
    pub(super) fn may_be_over_budget(&self) -> bool {
        self.spill.as_ref().is_some_and(|spill| {
            self.len() > spill.samples.due_at_entries
                || self.weight() > spill.limit.max(spill.floor)
        })
    }

    #[inline]
    pub(crate) fn is_over_budget(&mut self) -> bool {
        self.spill.is_some() && self.reconsider()
    }

    #[inline(never)]
    fn reconsider(&mut self) -> bool {
        let len = self.len();
        if let Some(spill) = self.spill.as_mut().filter(|spill| len > spill.samples.due_at_entries)
        {
            spill.samples.due_at_entries = len + len / 8;
            self.sample();
            self.renew_limit();
        }
        self.may_be_over_budget()
    }

    /// Its part of a turn. The operator has had this many `records`.
    pub(crate) fn weigh(&mut self, records: u64) {
        let Some(spill) = &mut self.spill else { return };
        spill.lent.as_mut().clear();
        let (limit, used) = (spill.limit, self.weight());
        for _ in 0..if used < limit / 8 { 1 } else { MOST_SAMPLES } {
            let is_due = self.spill.as_ref().is_some_and(|spill| spill.samples.is_due(records));
            let bytes @ 1.. = (if is_due { self.sample() } else { 0 }) else { break };
            let room = limit.saturating_sub(used).max(limit / 8);
            self.spill.iter_mut().for_each(|spill| spill.samples.note_sample(records, bytes, room));
        }
        // A collection that grows fast is mostly the one that was last accessed.
        if self.content.notice_large(self.marks.last) {
            self.weigh_slot(self.marks.last);
        }
        self.renew_limit();
    }

    fn renew_limit(&mut self) {
        let used = self.weight();
        if let Some(spill) = &mut self.spill {
            (spill.limit, spill.floor) =
                (spill.allowance.renew(used), spill.floor.min(used + used / 8));
        }
    }

    /// Returns the bytes that it had to look at.
    fn sample(&mut self) -> usize {
        let (Some(spill), entries) = (&mut self.spill, &self.content.entries) else { return 0 };
        let mut slots = std::iter::repeat_with(|| spill.samples.next_slot(entries.len())).take(8);
        let slot =
            slots.find(|slot| entries.get(*slot).is_some_and(Option::is_some)).map(Slot::new);
        slot.map_or(0, |slot| self.weigh_slot(slot))
    }

    pub(super) fn weigh_slot(&mut self, slot: Slot) -> usize {
        let (is_large, len) = (self.content.notice_large(slot), self.len());
        let (Some(spill), schema) = (&mut self.spill, &self.content.schema) else { return 0 };
        let Entry { key, value, .. } = self.content.entry(slot);
        let (each, count) = match (value, &schema.elements) {
            (None, _) => (0, 0),
            (Some(value), None) => (schema.weigh(value), 1),
            (Some(value), Some(elements)) => elements.weigh(value),
        };
        let key = if std::mem::needs_drop::<K>() { weigh(key) } else { 0 };
        match is_large {
            true if each > 0 => spill.samples.element.add(each, count),
            true => {}
            false => spill.samples.entry.add(key + each * count, len),
        }
        key + each
    }

    /// Moves a little to the disk. Call it for as long as the table [is over budget](Self::is_over_budget).
    #[inline(never)]
    pub(crate) fn evict_some(&mut self) -> Result<(), StateError> {
        let Some(spill) = &self.spill else { return Ok(()) };
        let (entries, elements) = self.weights(spill);
        let mut evict = || {
            Ok(elements > entries && self.page_out()? || self.evict_next()? || self.page_out()?)
        };
        let (has_evicted, used) = (evict().map_err(Self::error)?, self.weight());
        let spill = self.spill.as_mut().expect("it has a budget");
        if has_evicted || spill.passed >= 2 * self.content.entries.len() {
            (spill.passed, spill.floor) =
                (0, if has_evicted { spill.floor } else { used + used / 8 });
        }
        Ok(())
    }

    /// Large collections take turns to give up a page. Returns whether any had one.
    pub(super) fn page_out(&mut self) -> Result<bool, Problem> {
        let resident = self.spill.as_ref().map_or(0, |spill| self.weights(spill).1);
        for _ in 0..if resident > 0 { self.content.large.len() } else { 0 } {
            let (Some(spill), large) = (&mut self.spill, &self.content.large) else { break };
            let Some((&slot, _)) =
                large.range((Excluded(spill.paged), Unbounded)).chain(large).next()
            else {
                break;
            };
            spill.paged = slot;
            if self.content.notice_large(slot)
                && let Some(elements) = &self.content.schema.elements
                && let Some(value) = &mut entry_at(&mut self.content.entries, slot).value
                && elements.page_out(value)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Goes on round the slots, and takes the first key that has not been used since the last round.
    fn evict_next(&mut self) -> Result<bool, Problem> {
        let slots = self.content.entries.len();
        for _ in 0..MOST_PASSED.min(slots) {
            let Some(spill) = &mut self.spill else { break };
            spill.hand = if spill.hand + 1 < slots { spill.hand + 1 } else { 0 };
            spill.passed += 1;
            let head = Slot::new(spill.hand);
            let Some(entry) = &self.content.entries[head.index()] else { continue };
            let Some(family) = self.families.slots_of(head, entry.namespace) else { continue };
            // The last to be accessed stays, so that a timer that was just loaded gets to fire.
            let mut stays = family.contains(&self.marks.last);
            for &slot in &family {
                if self.marks.touched.remove(slot) {
                    spill.stale.insert(slot);
                    stays = true;
                }
                stays |= spill.recent.remove(slot) | self.content.is_pinned(slot);
            }
            if !stays {
                self.families.forget(head);
                return family.into_iter().try_for_each(|slot| self.evict(slot)).map(|()| true);
            }
        }
        Ok(false)
    }
}
