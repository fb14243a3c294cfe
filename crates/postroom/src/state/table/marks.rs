//! What the record path notes of an access, if anything has asked it to.

use super::bits::Bits;
use crate::state::Slot;

/// What must happen before an entry is changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Free,
    /// Its slot must be [marked](Marks::mark).
    Marked,
    /// A snapshot is under way or some keys have their own watermark, so every guess must miss.
    Guarded,
}

/// An access counts as a change, since a value can be changed through a shared reference too.
pub(super) struct Marks {
    /// Accessed since the last barrier. It has room only while changes are tracked.
    pub(super) changed: Bits,
    /// Accessed since the search for an entry to evict last came by. It has room only with a budget.
    pub(super) touched: Bits,
    pub(super) last: Slot,
}

impl Marks {
    pub(super) fn new() -> Self {
        Self { changed: Bits::default(), touched: Bits::default(), last: Slot::FIRST }
    }

    #[inline(always)]
    pub(super) fn mark(&mut self, slot: Slot) {
        self.changed.insert_if_reserved(slot);
        self.touched.insert_if_reserved(slot);
        self.last = slot;
    }

    #[inline]
    pub(super) fn mark_shared(&self, slot: Slot) {
        self.changed.insert_shared(slot);
        self.touched.insert_shared(slot);
    }
}
