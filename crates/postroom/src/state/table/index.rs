//! Finds a key's slot by its hash.
//!
//! It is not hashbrown's table, which keeps tags and slots apart and so costs a second cache miss,
//! and which grows all at once. Here a bucket holds both, and buckets split a few at a time, in
//! turn (linear hashing).
//!
//! Invariant: a slot is in its hash's *home* bucket or a later one, and every bucket that it passed
//! on the way counts it. So a search ends at the first bucket that counts none.

use std::hint::select_unpredictable;

use smallvec::SmallVec;

use super::bucket::Bucket;
use crate::state::cache;
use crate::state::slot::Slot;

/// The mean number of slots in a bucket from which all are split. One in twenty is then not at home.
const FULL: usize = 4;
/// How many buckets split together.
const STEP: usize = 16;
/// Buckets allocated beyond the homes. Without them, the first overflow from the last home would
/// double the allocation, at a moment that depends on the hash's seed and not on the table's size.
const SPARE: usize = 4;

pub(super) struct Index {
    /// The homes, as far as they are in use, and then any that overflow has needed.
    buckets: Vec<Bucket>,
    homes: usize,
    /// The least power of two that is not below `homes`, less one.
    mask: usize,
    len: usize,
    next_split: usize,
}

impl Default for Index {
    fn default() -> Self {
        Self { buckets: Vec::new(), homes: 1, mask: 0, len: 0, next_split: FULL }
    }
}

impl Index {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        let home = hash as usize & self.mask;
        select_unpredictable(home < self.homes, home, home & (self.mask >> 1))
    }

    /// Starts to bring a hash's home into the cache.
    #[inline(always)]
    pub(super) fn touch(&self, hash: u64) {
        cache::touch(&self.buckets, hash as usize & self.mask);
    }

    /// The slot that most likely has this hash. `None` does not mean that no slot has.
    #[inline(always)]
    pub(super) fn guess(&self, hash: u64) -> Option<Slot> {
        self.buckets.get(hash as usize & self.mask)?.matches(hash).next().map(|(_, slot)| slot)
    }

    /// Carries on with a round of splits, which a table that has stopped growing would never finish.
    /// Until then, guesses miss the buckets that have yet to split.
    #[inline]
    pub(super) fn finish_round(&mut self, hash_of: impl Fn(Slot) -> u64) {
        if self.homes <= self.mask {
            self.split(hash_of);
        }
    }

    /// Like [`guess`](Self::guess) for a loop, with no branch on whether a key is new.
    #[inline(always)]
    pub(super) fn guesser(&self) -> impl Fn(u64) -> Slot {
        let (buckets, mask) = (self.buckets.as_slice(), self.mask);
        move |hash| buckets.get(hash as usize & mask).unwrap_or(&Bucket::EMPTY).match_or_any(hash)
    }

    #[inline]
    pub(super) fn find(&self, hash: u64, is_match: impl Fn(Slot) -> bool) -> Option<Slot> {
        self.search(hash, is_match).map(|(_, _, slot)| slot)
    }

    /// Gives the bucket and the place in it too.
    #[inline(always)]
    fn search(&self, hash: u64, is_match: impl Fn(Slot) -> bool) -> Option<(usize, usize, Slot)> {
        let mut at = self.home(hash);
        loop {
            let bucket = self.buckets.get(at)?;
            if let Some((place, slot)) = bucket.matches(hash).find(|(_, slot)| is_match(*slot)) {
                return Some((at, place, slot));
            }
            at = bucket.is_passed().then_some(at + 1)?;
        }
    }

    /// Makes an empty index the size that it would grow to, which saves every split.
    pub(super) fn reserve(&mut self, slots: usize) {
        if self.len == 0 {
            let homes = slots.div_ceil(FULL).next_power_of_two();
            let buckets = Vec::with_capacity(homes + SPARE);
            *self = Self { buckets, homes, mask: homes - 1, len: 0, next_split: FULL * homes };
        }
    }

    /// `hash_of` gives the hash of any slot that is in the index already.
    #[inline]
    pub(super) fn insert(&mut self, hash: u64, slot: Slot, hash_of: impl Fn(Slot) -> u64) {
        if self.len >= self.next_split {
            self.split(hash_of);
        }
        self.put(hash, slot);
    }

    #[inline(always)]
    fn put(&mut self, hash: u64, slot: Slot) {
        self.len += 1;
        for at in self.home(hash).. {
            if at >= self.buckets.len() {
                self.extend_to(at);
            }
            if self.buckets[at].put_or_pass(hash, slot) {
                return;
            }
        }
    }

    #[cold]
    fn extend_to(&mut self, last: usize) {
        self.buckets.resize(last + 1, Bucket::EMPTY);
    }

    /// Returns whether the slot was there.
    #[inline]
    pub(super) fn remove(&mut self, hash: u64, slot: Slot) -> bool {
        let Some((at, place, _)) = self.search(hash, |it| it == slot) else { return false };
        self.buckets[at].clear(place);
        (self.home(hash)..at).for_each(|passed| self.buckets[passed].unpass());
        self.len -= 1;
        true
    }

    #[cold]
    fn split(&mut self, hash_of: impl Fn(Slot) -> u64) {
        let round = (self.homes + 1).next_power_of_two() / 2;
        let splitting = self.homes - round..self.homes - round + STEP.min(round);
        let mut slots = SmallVec::<[Slot; 128]>::new();
        for (at, bucket) in self.buckets.iter().enumerate().skip(splitting.start) {
            slots.extend(bucket.slots());
            if at + 1 >= splitting.end && !bucket.is_passed() {
                break;
            }
        }
        // In a loop of its own, so that the processor waits for all of the entries at once.
        let mut moving: SmallVec<[_; 128]> = slots.iter().map(|it| (hash_of(*it), *it)).collect();
        moving.retain(|&mut (hash, slot)| {
            splitting.contains(&self.home(hash)) && self.remove(hash, slot)
        });
        (self.homes, self.mask) = (self.homes + splitting.len(), 2 * round - 1);
        self.buckets.reserve_exact((2 * round + SPARE).saturating_sub(self.buckets.len()));
        moving.into_iter().for_each(|(hash, slot)| self.put(hash, slot));
        // A round is quick, since the buckets that have yet to split go on filling.
        self.next_split =
            if self.homes == 2 * round { FULL * self.homes } else { self.len + STEP / 2 };
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::collections::BTreeSet;

    use super::*;

    fn hash_of(slot: Slot) -> u64 {
        twox_hash::XxHash3_64::oneshot(&(slot.index() as u64).to_le_bytes())
    }

    /// Returns the most hashes that one insertion asked for.
    fn fill(index: &mut Index, slots: usize) -> usize {
        let insert = |slot| {
            let asked = Cell::new(0);
            index.insert(hash_of(slot), slot, |it| {
                asked.set(asked.get() + 1);
                hash_of(it)
            });
            asked.get()
        };
        (0..slots).map(Slot::new).map(insert).max().unwrap()
    }

    #[test]
    fn growing_moves_few_slots_at_a_time_and_leaves_most_at_home() {
        let mut index = Index::default();
        assert!((1..10 * STEP).contains(&fill(&mut index, 17_000)));
        (0..17_000 / STEP).for_each(|_| index.finish_round(hash_of));
        assert!(index.buckets.len() <= 17_000 * 2 / FULL);
        let guessed =
            (0..17_000).map(Slot::new).filter(|it| index.guess(hash_of(*it)) == Some(*it));
        assert!(guessed.count() > 17_000 * 9 / 10);
    }

    #[test]
    fn a_reserved_index_never_splits() {
        let mut index = Index::default();
        index.reserve(4096);
        assert_eq!(fill(&mut index, 4096), 0);
        assert_eq!(index.homes, 4096 / FULL);
    }

    #[test]
    fn the_allocation_grows_once_for_each_round_of_splits() {
        let mut index = Index::default();
        let insert = |slot| {
            index.insert(hash_of(slot), slot, hash_of);
            index.buckets.capacity()
        };
        let capacities: BTreeSet<_> = (0..4096).map(Slot::new).map(insert).collect();
        assert_eq!(capacities.len(), 1 + index.homes.ilog2() as usize);
    }

    #[test]
    fn overflow_from_the_last_home_does_not_grow_the_allocation() {
        for (slots, is_reserved) in [(16, false), (4096, false), (64, true), (4096, true)] {
            let mut index = Index::default();
            if is_reserved {
                index.reserve(slots);
            }
            fill(&mut index, slots);
            let capacity = index.buckets.capacity();
            for slot in (0..16).map(Slot::new) {
                assert!(index.remove(hash_of(slot), slot));
            }
            (0..16).for_each(|slot| index.insert(u64::MAX, Slot::new(slot), hash_of));
            assert!(index.buckets.len() > index.homes);
            assert_eq!(index.buckets.capacity(), capacity, "with {slots} slots");
        }
    }

    #[test]
    fn it_holds_what_a_set_would_however_poor_the_hash() {
        let hashes: [fn(Slot) -> u64; 4] =
            [hash_of, |it| hash_of(it) << 4, |it| hash_of(it) | 0xff0, |_| u64::MAX];
        for hash in hashes {
            let (mut index, mut set) = (Index::default(), BTreeSet::new());
            for step in 0..4000 {
                let slot = Slot::new(hash_of(Slot::new(step)) as usize % (1 + step / 4));
                assert_eq!(index.find(hash(slot), |it| it == slot), set.get(&slot).copied());
                assert_eq!(index.remove(hash(slot), slot), set.contains(&slot));
                if !set.remove(&slot) {
                    set.insert(slot);
                    index.insert(hash(slot), slot, hash);
                }
                assert_eq!(index.len(), set.len());
            }
            assert!(set.into_iter().all(|slot| index.remove(hash(slot), slot)));
            assert!(index.buckets.iter().all(|it| !it.is_passed() && it.slots().count() == 0));
        }
    }
}
