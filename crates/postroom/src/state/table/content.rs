//! A table's entries and timers, apart from the index that finds them.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use super::encoder::Encoder;
use crate::checkpoint::format;
use crate::state::disk::Disk;
use crate::state::elements::{Change, Round};
use crate::state::timers::Timers;
use crate::state::{Key, KeyState, Namespace, Problem, Schema, Slot};

/// The most elements that are evicted with their key. A collection that stays takes about a KiB.
const MOST_EVICTED: u64 = 512;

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
    /// About how many bytes each slot's entry took when it was last saved, if changes are tracked.
    pub(super) saved_sizes: Vec<u32>,
    /// The large collections that have been noticed, and the sum of their saved lengths.
    pub(super) large: BTreeMap<Slot, Large>,
    pub(super) saved_elements: u64,
    /// Where state goes that does not fit in a budget.
    pub(super) disk: Option<Arc<Disk>>,
}

/// What was last saved of a large collection.
#[derive(Default)]
pub(super) struct Large {
    serial: u64,
    len: u64,
}

impl<K: Hash, N: Hash + Copy, V> Content<K, N, V> {
    #[inline]
    pub(super) fn hash_at(&self, slot: Slot, hasher: &impl BuildHasher) -> u64 {
        self.entries[slot.index()].as_ref().map_or(0, |entry| entry.hash(hasher))
    }
}

impl<K: Key, N: Namespace, V: 'static> Content<K, N, V> {
    pub(super) fn new(schema: Schema<V>) -> Self {
        let (entries, timers, saved_sizes, large) = Default::default();
        Self { entries, timers, schema, saved_sizes, large, saved_elements: 0, disk: None }
    }

    /// The state in a slot that is safe to change.
    #[inline(always)]
    pub(super) fn state(&mut self, slot: Slot) -> KeyState<'_, K, V> {
        let Entry { key, value, .. } = entry_at(&mut self.entries, slot);
        KeyState { key, value, slot, timers: &mut self.timers, schema: &self.schema }
    }

    #[inline]
    pub(super) fn entry(&self, slot: Slot) -> &Entry<K, N, V> {
        self.entries[slot.index()].as_ref().expect("the slot is in use")
    }

    #[inline]
    pub(super) fn encode<'a>(
        &self,
        slot: Slot,
        encoder: &'a mut Encoder,
    ) -> Result<format::Entry<'a>, Problem> {
        let Entry { key, namespace, value } = self.entry(slot);
        let value = value.as_ref().map(|value| (value, &self.schema));
        encoder.entry((key, *namespace), value, |out| {
            if self.timers.has_any(slot) {
                self.timers.save(slot, out);
            }
        })
    }

    pub(super) fn encode_without_value<'a>(
        &self,
        slot: Slot,
        encoder: &'a mut Encoder,
    ) -> Result<format::Entry<'a>, Problem> {
        let Entry { key, namespace, .. } = self.entry(slot);
        encoder.entry::<K, N, V>((key, *namespace), None, |out| self.timers.save(slot, out))
    }

    #[inline]
    pub(super) fn reserve_saved_size(&mut self, slot: Slot) {
        if slot.index() >= self.saved_sizes.len() {
            self.saved_sizes.resize(slot.index() + 1, 0);
        }
    }

    /// Returns the one before. A table that tracks no changes has no room for it.
    #[inline]
    pub(super) fn set_saved_size(&mut self, slot: Slot, size: u32) -> u32 {
        self.saved_sizes.get_mut(slot.index()).map_or(0, |saved| std::mem::replace(saved, size))
    }

    /// Whether a slot has a collection that is too large to go to the disk in one piece.
    pub(super) fn is_pinned(&mut self, slot: Slot) -> bool {
        self.notice_large(slot) && self.large_len(slot) > MOST_EVICTED
    }

    pub(super) fn large_len(&self, slot: Slot) -> u64 {
        let collection = self.schema.elements.as_ref().zip(self.entry(slot).value.as_ref());
        collection.and_then(|(elements, value)| elements.large_len(value)).unwrap_or(0) as u64
    }

    /// Whether a slot has a large collection. That grows with no word to the table, so this is also
    /// where it is listed, and linked to the disk.
    #[inline]
    pub(super) fn notice_large(&mut self, slot: Slot) -> bool {
        let Some(elements) = &self.schema.elements else { return false };
        let entry = self.entries.get_mut(slot.index()).and_then(Option::as_mut);
        let value = entry.and_then(|entry| entry.value.as_mut());
        let Some(value) = value.filter(|value| elements.large_len(value).is_some()) else {
            self.forget_large(slot);
            return false;
        };
        self.disk.iter().for_each(|disk| elements.link(value, disk));
        self.large.entry(slot).or_default();
        true
    }

    #[inline]
    pub(super) fn forget_large(&mut self, slot: Slot) {
        if !self.large.is_empty() {
            self.saved_elements -= self.large.remove(&slot).map_or(0, |large| large.len);
        }
    }

    /// Notes that a large collection is saved as it is now. Returns the length that it had before.
    pub(super) fn set_saved_len(&mut self, slot: Slot) -> u64 {
        let len = self.large_len(slot);
        let before = std::mem::replace(&mut self.large.entry(slot).or_default().len, len);
        self.saved_elements = self.saved_elements + len - before;
        before
    }

    /// Notes that the last checkpoint has a large collection as it is now, in parts.
    pub(super) fn mark_saved(&mut self, slot: Slot) {
        self.set_saved_len(slot);
        let collection =
            self.schema.elements.as_ref().zip(entry_at(&mut self.entries, slot).value.as_mut());
        self.large.entry(slot).or_default().serial =
            collection.map_or(0, |(it, value)| it.mark_saved(value));
    }

    /// The slot must just have been [noticed](Self::notice_large).
    pub(super) fn save_elements(
        &mut self,
        slot: Slot,
        round: Round,
        out: &mut dyn FnMut(Change<'_>),
    ) -> Result<u64, Problem> {
        let (large, value) =
            (self.large.entry(slot).or_default(), &mut entry_at(&mut self.entries, slot).value);
        let (Some(elements), Some(value)) = (&self.schema.elements, value) else { return Ok(0) };
        elements.save(value, round, &mut large.serial, out)
    }
}
