//! Brings entries into the cache some at a time, before they are needed one by one.
//!
//! Each loop is so short that the processor waits for all of its misses at once.

use std::hash::BuildHasher;
use std::hint::black_box;

use super::{Entry, Namespace, Table};
use crate::state::{Key, KeySelector, Slot, TimeDomain};

/// The most entries that are prefetched together.
pub(crate) const PREFETCH: usize = 32;

/// The bytes in use from which prefetching saves more than it costs.
const LARGE: usize = 2 << 20;
/// About what the index takes for an entry, and what a timer takes.
const INDEX_BYTES: usize = 12;
const TIMER_BYTES: usize = 20;

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    pub(super) fn is_beyond_the_cache(&self) -> bool {
        let (entries, timers) = (self.index.len(), self.content.timers.len_of_all());
        entries * (size_of::<Entry<K, N, V>>() + INDEX_BYTES) + timers * TIMER_BYTES >= LARGE
    }

    /// Fetches the state of some records.
    pub(crate) fn prefetch<'a, T: 'a, S: KeySelector<T, Key = K>>(
        &self,
        selector: &S,
        records: impl Iterator<Item = (&'a T, N)>,
    ) {
        let (mut hashes, mut len) = ([0; PREFETCH], 0);
        for (hash, (record, namespace)) in hashes.iter_mut().zip(records) {
            *hash = self.hasher.hash_one((&*selector.key(record), namespace));
            len += 1;
        }
        hashes[..len].iter().for_each(|hash| self.index.touch(*hash));
        let mut slots = [Slot::FIRST; PREFETCH];
        for (slot, hash) in slots.iter_mut().zip(&hashes[..len]) {
            *slot = self.index.guess_or_first(*hash);
        }
        let slots = &slots[..len];
        for slot in slots {
            black_box(self.content.entries.get(slot.index()).is_some_and(Option::is_some));
        }
        self.content.timers.touch(slots);
        if let Some(capture) = &self.capture {
            slots.iter().for_each(|slot| _ = black_box(capture.awaits(*slot)));
        }
    }

    /// Fetches the entries of the timers that are next to fire, and their places in the index.
    #[inline]
    pub(super) fn prefetch_due(&self, domain: TimeDomain) {
        let waiting = self.content.timers.taken_out(domain);
        if waiting.len().is_multiple_of(PREFETCH) {
            let entries = waiting.take(PREFETCH).map(|slot| &self.content.entries[slot.index()]);
            entries.clone().for_each(|entry| _ = black_box(entry.is_some()));
            for entry in entries.flatten() {
                self.index.touch(entry.hash(&self.hasher));
            }
        }
    }
}
