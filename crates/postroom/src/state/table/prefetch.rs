//! Brings entries into the cache before they are needed, so that their misses overlap.

use std::hash::BuildHasher;

use super::{Content, Entry, Namespace, Table};
use crate::state::cache::{self, AHEAD};
use crate::state::{Key, KeySelector, Slot, TimeDomain};

/// The most records in a run.
pub(crate) const RUN: usize = 64;

/// About what the index takes for an entry, and what a timer takes.
const INDEX_BYTES: usize = 12;
const TIMER_BYTES: usize = 20;

/// How much cache a table's look-ups need.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Footprint {
    Small,
    /// A look-up waits for two misses of the first-level cache, one after the other.
    Medium,
    /// Prefetching saves more than it costs.
    Large,
}

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    pub(crate) fn footprint(&self) -> Footprint {
        let (entries, timers) = (self.index.len(), self.content.timers.len_of_all());
        match (entries * (size_of::<Entry<K, N, V>>() + INDEX_BYTES) + timers * TIMER_BYTES) >> 10 {
            ..32 => Footprint::Small,
            32..2048 => Footprint::Medium,
            _ => Footprint::Large,
        }
    }

    /// Guesses the slots of a run with no branch on what it finds, so that its misses overlap. A
    /// large table first fetches all their buckets, and afterwards their entries.
    #[inline(never)]
    pub(crate) fn guess_all<'a, T: 'a, S: KeySelector<T, Key = K>>(
        &self,
        selector: &S,
        records: impl Iterator<Item = (&'a T, N, &'a mut Slot)>,
    ) {
        let hashes = records.map(|(record, namespace, slot)| {
            (self.hasher.hash_one((&*selector.key(record), namespace)), slot)
        });
        let guess = self.index.guesser();
        if self.footprint() < Footprint::Large {
            return hashes.for_each(|(hash, slot)| *slot = guess(hash));
        }
        let mut kept = [const { None }; RUN];
        for (kept, (hash, slot)) in kept.iter_mut().zip(hashes) {
            self.index.touch(hash);
            *kept = Some((hash, slot));
        }
        let touch_timers = self.content.timers.toucher();
        for (hash, slot) in kept.iter_mut().map_while(Option::as_mut) {
            **slot = guess(*hash);
            cache::touch(&self.content.entries, slot.index());
            touch_timers(**slot);
            self.capture.iter().for_each(|capture| capture.touch(**slot));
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
            && let Some(Some(entry)) = entries.get(slot.index())
        {
            self.index.touch(entry.hash(&self.hasher));
        }
    }
}
