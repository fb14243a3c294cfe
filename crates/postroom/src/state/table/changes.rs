//! What a table has changed since the last complete checkpoint, which is all that the next must write.
//!
//! Invariant: while it tracks, every such change is marked, owed or logged. So a checkpoint that
//! fails, and a savepoint, leave their changes to the next.

use super::bits::Bits;
use super::log::Log;
use crate::checkpoint::CheckpointId;
use crate::checkpoint::format::Base;
use crate::state::elements::Round;

/// A table that is saved in fewer bytes is always saved in full, which spares the store many small files.
const SMALL: u64 = 16 << 10;

#[derive(Default)]
pub(super) struct Changes {
    pub(super) is_tracking: bool,
    /// The last checkpoint that is known to be complete.
    base: Option<CheckpointId>,
    /// The last barrier until its checkpoint is complete, and whether that is a full one.
    unconfirmed: Option<(CheckpointId, bool)>,
    /// The slots that were to be saved at that barrier, and how many chunks of the log.
    pub(super) owed: Bits,
    owed_chunks: usize,
    /// The bytes that those slots replaced when they were saved, which they no longer know.
    pub(super) owed_replaces: u64,
    /// Entries made since the last barrier, which can be deleted with no word to a checkpoint.
    pub(super) new: Bits,
    pub(super) log: Log,
    /// The bytes of the last full snapshot.
    pub(super) full_size: u64,
}

/// What the table knows of itself at a barrier.
pub(super) struct TableSize {
    pub(super) slots: usize,
    /// Its entries, and the elements of its large collections.
    pub(super) items: u64,
    pub(super) is_spilled: bool,
}

/// What a snapshot must write.
pub(super) struct ToSave {
    pub(super) round: Round,
    pub(super) slots: Bits,
    /// How many chunks of the log come before those.
    pub(super) chunks: usize,
}

impl Changes {
    /// Starts to track, in a table that is restored from the store's last checkpoint.
    pub(super) fn build_on(&mut self, base: CheckpointId, size: u64) {
        (self.is_tracking, self.base, self.full_size) = (true, Some(base), size);
    }

    pub(super) fn barrier(
        &mut self,
        id: CheckpointId,
        base: Base,
        changed: &mut Bits,
        table: TableSize,
    ) -> ToSave {
        self.owed.extend(changed);
        changed.reset(if base == Base::Never { 0 } else { table.slots });
        let changes = self.owed.len() as u64 + self.log.len();
        // A full one leaves nothing to merge, but one of a table on the disk must read all of that.
        let is_worth_it = match table.is_spilled {
            true => table.items > 0,
            false => self.full_size >= SMALL && 4 * changes < 3 * table.items,
        };
        let is_increment = base == Base::Present
            && self.is_tracking
            && is_worth_it
            && !matches!(self.unconfirmed, Some((_, true)));
        if !is_increment {
            (self.log, self.owed_replaces) = Default::default();
            self.owed.clear();
        }
        (self.is_tracking, self.unconfirmed) = (base != Base::Never, Some((id, !is_increment)));
        (self.owed_chunks, self.new) = (self.log.seal(), Bits::default());
        ToSave {
            round: Round {
                id: self.is_tracking.then_some(id),
                base: self.base.filter(|_| is_increment),
            },
            slots: if is_increment { self.owed.copy() } else { Bits::all_of(table.slots) },
            chunks: self.owed_chunks,
        }
    }

    pub(super) fn complete(&mut self, id: CheckpointId) {
        if self.unconfirmed.take_if(|(barrier, _)| *barrier == id).is_some() {
            self.log.drop_first(std::mem::take(&mut self.owed_chunks));
            (self.base, self.owed_replaces) = (Some(id), 0);
            self.owed.clear();
        }
    }

    /// With checkpoints far apart the log could outgrow the table, which is then better saved in full.
    pub(super) fn limit_log(&mut self, items: u64) {
        self.is_tracking &= self.log.len() <= 2 * items + 1024;
    }
}
