//! What a table asks of a value that is a collection, whatever its type.

use std::sync::Arc;

use postroom_mailbox::Timestamp;

use super::disk::Disk;
use super::error::Problem;
use crate::checkpoint::CheckpointId;

/// What a snapshot must say of a large collection.
pub(crate) enum Change<'a> {
    /// All that was saved before is gone.
    Clear,
    /// An element's key, and the rest of it unless it has been removed.
    Element(&'a [u8], Option<&'a [u8]>),
}

/// Which snapshot a collection is saved in.
#[derive(Clone, Copy)]
pub(crate) struct Round {
    /// Its id, unless no snapshot will build on it.
    pub(super) id: Option<CheckpointId>,
    /// The checkpoint that it builds on, if it does.
    pub(super) base: Option<CheckpointId>,
}

pub(crate) trait Elements<C>: Send + Sync {
    /// How many elements it has, if they are so many that they are saved and paged out one by one.
    fn large_len(&self, collection: &C) -> Option<usize>;

    /// About how many bytes one element takes, and how many there are.
    fn weigh(&self, collection: &C) -> (usize, usize);

    /// Has a large one count its elements on `disk`, where they may go.
    fn link(&self, collection: &mut C, disk: &Arc<Disk>);

    /// Moves a few elements to the disk. Returns whether it had any in memory.
    fn page_out(&self, collection: &mut C) -> Result<bool, Problem>;

    /// Tells `out` what a large one has changed. `serial` is its key's record of which collection it
    /// last saved, since an operator can move one from key to key. Returns the bytes of the saved
    /// elements that those changes replace.
    fn save(
        &self,
        collection: &mut C,
        round: Round,
        serial: &mut u64,
        out: &mut dyn FnMut(Change<'_>),
    ) -> Result<u64, Problem>;

    /// Moves the elements of a `part` into it. Returns whether none of their keys was there.
    fn absorb(&self, collection: &mut C, part: C) -> bool;

    /// Says that the last checkpoint has a large one as it is. Returns its serial.
    fn mark_saved(&self, collection: &mut C) -> u64;

    /// Has the elements that are written from now on live until `end`.
    fn renew_until(&self, collection: &mut C, end: Timestamp);

    /// Gives the elements of a new collection their `end`. Returns when the first expires, or sooner.
    fn first_expiry(&self, collection: &mut C, end: Timestamp) -> Timestamp;

    /// Removes the elements that expire at or before `limit`. Returns when the next does, if any is left.
    fn expire(&self, collection: &mut C, limit: Timestamp) -> Option<Timestamp>;

    /// Moves each element's expiry.
    fn move_expiries(&self, collection: &mut C, to: &dyn Fn(Timestamp) -> Timestamp);
}
