//! A table's entries and timers, apart from the index that finds them.

use crate::state::timers::Timers;
use crate::state::{Schema, Slot};

/// Exists only while it has a value or a timer.
pub(super) struct Entry<K, N, V> {
    pub(super) key: K,
    pub(super) namespace: N,
    pub(super) value: Option<V>,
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
