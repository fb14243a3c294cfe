//! Brings entries into the cache before they are needed, so that their misses overlap.

use std::hash::BuildHasher;

use super::{Content, Entry, Namespace, Table};
use crate::state::cache::{self, AHEAD};
use crate::state::{Key, KeySelector, TimeDomain};

/// The most entries that are prefetched together.
pub(crate) const RUN: usize = 64;

/// The bytes in use from which prefetching saves more than it costs.
const LARGE: usize = 2 << 20;
/// About what the index takes for an entry, and what a timer takes.
const INDEX_BYTES: usize = 12;
const TIMER_BYTES: usize = 20;

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    pub(crate) fn is_large(&self) -> bool {
        let (entries, timers) = (self.index.len(), self.content.timers.len_of_all());
        entries * (size_of::<Entry<K, N, V>>() + INDEX_BYTES) + timers * TIMER_BYTES >= LARGE
    }

    /// Fetches the state of some records: all their buckets, then the entries that those name.
    pub(crate) fn prefetch<'a, T: 'a, S: KeySelector<T, Key = K>>(
        &self,
        selector: &S,
        records: impl Iterator<Item = (&'a T, N)>,
    ) {
        let (mut hashes, mut len) = ([0; RUN], 0);
        for (hash, (record, namespace)) in hashes.iter_mut().zip(records) {
            *hash = self.hasher.hash_one((&*selector.key(record), namespace));
            self.index.touch(*hash);
            len += 1;
        }
        for hash in &hashes[..len] {
            let slot = self.index.guess_or_first(*hash);
            cache::touch(&self.content.entries, slot.index());
            self.content.timers.touch(slot);
            if let Some(capture) = &self.capture {
                capture.touch(slot);
            }
        }
    }

    /// Fetches the entry of a timer that will soon fire, and the place in the index of a sooner
    /// one, whose entry has most likely come by now.
    #[inline]
    pub(super) fn prefetch_due(&self, domain: TimeDomain) {
        let Content { entries, timers, .. } = &self.content;
        if let Some(slot) = timers.upcoming(domain, AHEAD) {
            cache::touch(entries, slot.index());
        }
        if let Some(slot) = timers.upcoming(domain, AHEAD / 2)
            && let Some(entry) = &entries[slot.index()]
        {
            self.index.touch(entry.hash(&self.hasher));
        }
    }
}
