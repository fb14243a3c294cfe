//! A set of slots, as one bit for each.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::state::{Slot, cache};

/// Its words are atomic only so that a table stays `Sync` although a read sets a bit.
#[derive(Default)]
pub(super) struct Bits(Vec<AtomicU64>);

impl Bits {
    /// Empties it, with [room](Self::reserve) for that many slots. It keeps its memory, since the page
    /// faults of new memory would lengthen a barrier.
    pub(super) fn reset(&mut self, slots: usize) {
        self.0.clear();
        self.0.resize_with(slots.div_ceil(64), AtomicU64::default);
        self.0.shrink_to(2 * self.0.len());
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// It may have a few more after those.
    pub(super) fn all_of(slots: usize) -> Self {
        Self((0..slots.div_ceil(64)).map(|_| u64::MAX.into()).collect())
    }

    #[inline]
    pub(super) fn reserve(&mut self, slot: Slot) {
        if slot.index() / 64 >= self.0.len() {
            self.0.resize_with(slot.index() / 64 + 1, AtomicU64::default);
        }
    }

    /// Does nothing if there is no room, so a set that is not in use costs one comparison.
    #[inline(always)]
    pub(super) fn insert_if_reserved(&mut self, slot: Slot) {
        if let Some(word) = self.0.get_mut(slot.index() / 64) {
            *word.get_mut() |= 1 << (slot.index() % 64);
        }
    }

    /// Like [`insert_if_reserved`](Self::insert_if_reserved).
    #[inline]
    pub(super) fn insert_shared(&self, slot: Slot) {
        let bit = 1 << (slot.index() % 64);
        if let Some(word) =
            self.0.get(slot.index() / 64).filter(|word| word.load(Relaxed) & bit == 0)
        {
            word.fetch_or(bit, Relaxed);
        }
    }

    #[inline]
    pub(super) fn insert(&mut self, slot: Slot) {
        self.reserve(slot);
        self.insert_if_reserved(slot);
    }

    pub(super) fn contains(&self, slot: Slot) -> bool {
        self.0
            .get(slot.index() / 64)
            .is_some_and(|word| word.load(Relaxed) & 1 << (slot.index() % 64) != 0)
    }

    /// Returns whether it was there.
    #[inline]
    pub(super) fn remove(&mut self, slot: Slot) -> bool {
        let bit = 1 << (slot.index() % 64);
        self.0
            .get_mut(slot.index() / 64)
            .map(AtomicU64::get_mut)
            .is_some_and(|word| std::mem::replace(word, *word & !bit) & bit != 0)
    }

    /// Follows an entry to a lower slot.
    pub(super) fn relocate(&mut self, from: Slot, to: Slot) {
        if self.remove(from) {
            self.insert(to);
        }
    }

    /// The first slot that it has from `index` on.
    #[inline]
    pub(super) fn next_from(&self, index: usize) -> Option<Slot> {
        let (mut at, mut word) =
            (index / 64, self.0.get(index / 64)?.load(Relaxed) & u64::MAX << (index % 64));
        while word == 0 {
            at += 1;
            word = self.0.get(at)?.load(Relaxed);
        }
        Some(Slot::new(64 * at + word.trailing_zeros() as usize))
    }

    pub(super) fn copy(&self) -> Self {
        Self(self.0.iter().map(|word| word.load(Relaxed).into()).collect())
    }

    pub(super) fn extend(&mut self, other: &Self) {
        self.0.resize_with(self.0.len().max(other.0.len()), AtomicU64::default);
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(word, other)| *word.get_mut() |= other.load(Relaxed));
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|word| word.load(Relaxed).count_ones() as usize).sum()
    }

    #[inline]
    pub(super) fn touch(&self, slot: Slot) {
        cache::touch(&self.0, slot.index() / 64);
    }
}
