//! Six slots of an index and seven bits of the hash of each, in 32 bytes.

use std::num::NonZero;

use crate::state::slot::Slot;

const PLACES: usize = 6;
const LOW_BITS: u64 = 0x0101_0101_0101;
const HIGH_BITS: u64 = LOW_BITS << 7;
const ONE_PASSED: u64 = 1 << (8 * PLACES);

#[derive(Clone, Copy)]
pub(super) struct Bucket {
    /// A byte for each place: zero if it is free, or else the top of the hash with the high bit set.
    /// Above them, how many slots found the bucket full. That count sticks at its greatest.
    tags: u64,
    slots: [Slot; PLACES],
}

#[inline(always)]
fn tag(hash: u64) -> u64 {
    hash >> 57 | 0x80
}

impl Bucket {
    pub(super) const EMPTY: Self = Self { tags: 0, slots: [Slot::FIRST; PLACES] };

    /// The places whose high bit is set in `bits`, with their slots.
    #[inline(always)]
    fn places(&self, bits: u64) -> impl Iterator<Item = (usize, Slot)> {
        let mut bits = bits & HIGH_BITS;
        std::iter::from_fn(move || {
            let place = NonZero::new(bits)?.trailing_zeros() as usize / 8;
            bits &= bits - 1;
            Some((place, *self.slots.get(place)?))
        })
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = Slot> {
        self.places(self.tags).map(|(_, slot)| slot)
    }

    /// The places that have this hash's tag, and now and then another that is in use.
    #[inline(always)]
    pub(super) fn matches(&self, hash: u64) -> impl Iterator<Item = (usize, Slot)> {
        self.places(self.matching(hash))
    }

    #[inline(always)]
    pub(super) fn match_or_any(&self, hash: u64) -> Slot {
        let last = 0x80 << (8 * (PLACES - 1));
        self.slots[((self.matching(hash) | last).trailing_zeros() as usize / 8).min(PLACES - 1)]
    }

    #[inline(always)]
    fn matching(&self, hash: u64) -> u64 {
        // A match leaves only its high bit, which is then the one to be borrowed.
        let differences = self.tags ^ ((hash >> 57) * LOW_BITS);
        (LOW_BITS - 1).wrapping_sub(differences) & differences & HIGH_BITS
    }

    /// Returns whether there was room. If not, the slot is counted as having passed.
    #[inline(always)]
    pub(super) fn put_or_pass(&mut self, hash: u64, slot: Slot) -> bool {
        let Some((place, _)) = self.places(!self.tags).next() else {
            self.tags = self.tags.checked_add(ONE_PASSED).unwrap_or(self.tags);
            return false;
        };
        self.tags |= tag(hash) << (8 * place);
        self.slots[place] = slot;
        true
    }

    #[inline]
    pub(super) fn clear(&mut self, place: usize) {
        self.tags &= !(0xff << (8 * place));
    }

    #[inline]
    pub(super) fn is_passed(&self) -> bool {
        self.tags >= ONE_PASSED
    }

    #[inline]
    pub(super) fn unpass(&mut self) {
        if self.tags.checked_add(ONE_PASSED).is_some() {
            self.tags -= ONE_PASSED;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_that_has_overflowed_never_falls() {
        let mut bucket = Bucket::EMPTY;
        let taken = (0..70_000).filter(|it| bucket.put_or_pass(0, Slot::new(*it))).count();
        (taken..70_000).for_each(|_| bucket.unpass());
        assert!(bucket.is_passed());
        assert!(bucket.slots().eq((0..PLACES).map(Slot::new)));
    }
}
