//! Where a key's entry is.

/// A position in a table's array of entries, and in the arrays of timers beside it. An entry keeps
/// its slot for as long as it exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);

impl Slot {
    pub(crate) const FIRST: Self = Self(0);

    #[inline]
    pub(crate) fn new(index: usize) -> Self {
        Self(u32::try_from(index).expect("an operator has fewer than 2^32 keys"))
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}
