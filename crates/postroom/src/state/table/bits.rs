//! A set of slots, as one bit for each.

use crate::state::{Slot, cache};

#[derive(Default, Clone)]
pub(super) struct Bits(Vec<u64>);

impl Bits {
    /// Has [room](Self::reserve) for that many slots.
    pub(super) fn none_of(slots: usize) -> Self {
        Self(vec![0; slots.div_ceil(64)])
    }

    /// It may have a few more after those.
    pub(super) fn all_of(slots: usize) -> Self {
        Self(vec![u64::MAX; slots.div_ceil(64)])
    }

    #[inline]
    pub(super) fn reserve(&mut self, slot: Slot) {
        if slot.index() / 64 >= self.0.len() {
            self.0.resize(slot.index() / 64 + 1, 0);
        }
    }

    /// Does nothing if there is no room, so a set that is not in use costs one comparison.
    #[inline(always)]
    pub(super) fn insert_if_reserved(&mut self, slot: Slot) {
        if let Some(word) = self.0.get_mut(slot.index() / 64) {
            *word |= 1 << (slot.index() % 64);
        }
    }

    #[inline]
    pub(super) fn insert(&mut self, slot: Slot) {
        self.reserve(slot);
        self.insert_if_reserved(slot);
    }

    /// Returns whether it was there.
    #[inline]
    pub(super) fn remove(&mut self, slot: Slot) -> bool {
        let bit = 1 << (slot.index() % 64);
        self.0
            .get_mut(slot.index() / 64)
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
        let (mut at, mut word) = (index / 64, self.0.get(index / 64)? & u64::MAX << (index % 64));
        while word == 0 {
            at += 1;
            word = *self.0.get(at)?;
        }
        Some(Slot::new(64 * at + word.trailing_zeros() as usize))
    }

    pub(super) fn extend(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline]
    pub(super) fn touch(&self, slot: Slot) {
        cache::touch(&self.0, slot.index() / 64);
    }
}
