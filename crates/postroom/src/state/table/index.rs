//! Finds a key's slot by its hash, in tables that split as they grow so that no rehash is long.
//!
//! This is linear hashing over whole tables. Shards split in turn, each into itself and a new one,
//! and a small index is a single shard.

use hashbrown::HashTable;

use crate::state::slot::Slot;

/// The mean number of slots in a shard. It, and twice it, sit just under a size at which
/// hashbrown grows.
const SHARD: usize = if cfg!(test) { 14 } else { 28_000 };

#[derive(Default)]
pub(super) struct Index {
    /// The only shard until the first split, so that a small index pays nothing for sharding.
    single: HashTable<Slot>,
    shards: Vec<HashTable<Slot>>,
    /// The least power of two that is not below the number of shards, less one.
    mask: usize,
    len: usize,
}

impl Index {
    #[inline(always)]
    fn shard_of(&self, hash: u64) -> usize {
        // hashbrown uses the lowest bits and the highest seven.
        let shard = (hash >> 32) as usize & self.mask;
        std::hint::select_unpredictable(shard < self.shards.len(), shard, shard & (self.mask >> 1))
    }

    #[inline]
    fn shard_mut(&mut self, hash: u64) -> &mut HashTable<Slot> {
        let shard = self.shard_of(hash);
        self.shards.get_mut(shard).unwrap_or(&mut self.single)
    }

    #[inline(always)]
    pub(super) fn find(&self, hash: u64, is_match: impl Fn(Slot) -> bool) -> Option<Slot> {
        let shard =
            if self.shards.is_empty() { &self.single } else { &self.shards[self.shard_of(hash)] };
        shard.find(hash, |slot| is_match(*slot)).copied()
    }

    /// Makes an empty index the size that it would grow to, which saves every split and rehash.
    pub(super) fn reserve(&mut self, slots: usize) {
        let shards = slots.div_ceil(SHARD);
        if self.len == 0 && shards > 1 {
            let round = shards.next_power_of_two();
            // A shard that has not split in this round holds twice as much as one that has.
            let unsplit = shards - round / 2..round / 2;
            let capacity = |shard| (slots / round) << usize::from(unsplit.contains(&shard));
            self.shards = (0..shards).map(capacity).map(HashTable::with_capacity).collect();
            self.mask = round - 1;
        }
    }

    /// `hash_of` gives the hash of any slot that is in the index already.
    #[inline]
    pub(super) fn insert(&mut self, hash: u64, slot: Slot, hash_of: impl Fn(&Slot) -> u64) {
        self.len += 1;
        if self.len > self.shards.len().max(1) * SHARD {
            self.split(&hash_of);
        }
        self.shard_mut(hash).insert_unique(hash, slot, hash_of);
    }

    /// Returns whether the slot was there.
    #[inline]
    pub(super) fn remove(&mut self, hash: u64, slot: Slot) -> bool {
        let Ok(found) = self.shard_mut(hash).find_entry(hash, |it| *it == slot) else {
            return false;
        };
        found.remove();
        self.len -= 1;
        true
    }

    #[cold]
    fn split(&mut self, hash_of: &impl Fn(&Slot) -> u64) {
        if self.shards.is_empty() {
            self.shards.push(std::mem::take(&mut self.single));
        }
        let new = self.shards.len();
        self.shards.push(HashTable::with_capacity(SHARD));
        self.mask = (new + 1).next_power_of_two() - 1;
        let old = &mut self.shards[new & (self.mask >> 1)];
        for slot in std::mem::replace(old, HashTable::with_capacity(SHARD)) {
            let hash = hash_of(&slot);
            self.shard_mut(hash).insert_unique(hash, slot, hash_of);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLOTS: usize = 50 * SHARD;

    fn hash_of(slot: &Slot) -> u64 {
        twox_hash::XxHash3_64::oneshot(&(slot.index() as u64).to_le_bytes())
    }

    /// Inserts all the slots, checking after each how many shards there are.
    fn fill(mut index: Index, shards_for: impl Fn(usize) -> usize) {
        for slot in (0..SLOTS).map(Slot::new) {
            index.insert(hash_of(&slot), slot, hash_of);
            assert_eq!(index.shards.len().max(1), shards_for(index.len));
        }
        assert!(index.shards.iter().all(|shard| (1..3 * SHARD).contains(&shard.len())));
    }

    #[test]
    fn shards_stay_small_as_the_index_grows() {
        fill(Index::default(), |len| len.div_ceil(SHARD));
    }

    #[test]
    fn a_reserved_index_never_splits() {
        let mut index = Index::default();
        index.reserve(SLOTS);
        assert!(index.shards.iter().map(HashTable::capacity).sum::<usize>() < 3 * SLOTS);
        fill(index, |_| SLOTS / SHARD);
    }
}
