//! A table's entries and timers, apart from the index that finds them.

use std::hash::{BuildHasher, Hash};

use crate::state::timers::Timers;
use crate::state::{Schema, Slot};

/// Exists only while it has a value or a timer.
pub(super) struct Entry<K, N, V> {
    pub(super) key: K,
    pub(super) namespace: N,
    pub(super) value: Option<V>,
}

impl<K: Hash, N: Hash + Copy, V> Entry<K, N, V> {
    #[inline]
    pub(super) fn hash(&self, hasher: &impl BuildHasher) -> u64 {
        hasher.hash_one((&self.key, self.namespace))
    }
}

#[inline]
pub(super) fn entry_at<E>(entries: &mut [Option<E>], slot: Slot) -> &mut E {
    entries[slot.index()]
        .as_mut()
        .expect("the index and the timers name only slots that are in use")
}

/// All that a snapshot reads.
pub(super) struct Content<K, N, V> {
    pub(super) entries: Vec<Option<Entry<K, N, V>>>,
    pub(super) timers: Timers,
    pub(super) schema: Schema<V>,
}

impl<K: Hash, N: Hash + Copy, V> Content<K, N, V> {
    #[inline]
    pub(super) fn hash_at(&self, slot: Slot, hasher: &impl BuildHasher) -> u64 {
        self.entries[slot.index()].as_ref().map_or(0, |entry| entry.hash(hasher))
    }
}
