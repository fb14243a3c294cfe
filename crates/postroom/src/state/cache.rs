//! Asks the processor for memory that will soon be needed.

use prefetch_index::prefetch_index;

/// How many items before its turn a loop touches each.
pub(super) const AHEAD: usize = 16;

/// Starts to bring an item into the cache, and does not wait for it. Any index will do.
#[inline(always)]
pub(super) fn touch<T>(items: &[T], index: usize) {
    prefetch_index(items, index);
    // An item may end in another cache line, which is mostly the one where the next begins.
    if size_of::<T>() > 16 {
        prefetch_index(items, index + 1);
    }
}
