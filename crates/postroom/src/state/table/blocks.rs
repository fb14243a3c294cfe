//! Sorts a snapshot's entries into blocks by key group.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use crate::checkpoint::format::{Block, Entry};
use crate::state::disk::{Disk, Spooled};
use crate::state::encoding::key_group;
use crate::state::{Problem, SnapshotContext};

/// The bytes that all key groups' open blocks hold together, at most.
const OPEN_BLOCKS: usize = 4 << 20;
const BLOCK_SIZES: (usize, usize) = (4 << 10, 256 << 10);
/// A slice of a sweep ends early after this many bytes.
pub(super) const SLICE_BYTES: usize = 64 << 10;
/// With a budget, the full blocks beyond this many bytes wait on the disk. One collection may make very many.
const MOST_WAITING: usize = 1 << 20;

/// What a manifest says of a block's entries.
#[derive(Default, Clone, Copy)]
struct Counts {
    entries: u64,
    replaces: u64,
}

pub(super) struct Blocks {
    key_groups: u16,
    owned: Range<u16>,
    block_size: usize,
    /// By key group. There are none until the first entry.
    open: Vec<(Vec<u8>, Counts)>,
    full: VecDeque<(u16, Spooled, Counts)>,
    /// Emptied blocks, kept for their memory.
    spare: Vec<Vec<u8>>,
    disk: Option<Arc<Disk>>,
    /// The sums over all entries.
    pub(super) bytes: u64,
    pub(super) replaces: u64,
    pub(super) written: Vec<Block>,
}

impl Blocks {
    pub(super) fn new(disk: Option<Arc<Disk>>, cx: &SnapshotContext<'_>) -> Self {
        let (key_groups, owned) = (cx.key_groups(), cx.own_key_groups());
        let block_size = (OPEN_BLOCKS / owned.len().max(1)).clamp(BLOCK_SIZES.0, BLOCK_SIZES.1);
        let (open, full, spare, written) = Default::default();
        Self {
            key_groups,
            owned,
            block_size,
            open,
            full,
            spare,
            disk,
            bytes: 0,
            replaces: 0,
            written,
        }
    }

    /// Adds an entry that `replaces` about that many saved bytes.
    #[inline]
    pub(super) fn add(&mut self, entry: &Entry<'_>, replaces: u64) -> Result<(), Problem> {
        let group = key_group(entry.key, self.key_groups);
        if !self.owned.contains(&group) {
            return Err(Problem::KeyMisrouted);
        }
        if self.open.is_empty() {
            self.open = vec![Default::default(); self.key_groups.into()];
        }
        let (bytes, counts) = &mut self.open[usize::from(group)];
        let before = bytes.len();
        entry.write(bytes);
        *counts = Counts { entries: counts.entries + 1, replaces: counts.replaces + replaces };
        (self.bytes, self.replaces) =
            (self.bytes + (bytes.len() - before) as u64, self.replaces + replaces);
        if bytes.len() >= self.block_size { self.close(group) } else { Ok(()) }
    }

    #[inline(never)]
    fn close(&mut self, group: u16) -> Result<(), Problem> {
        let next = (self.spare.pop().unwrap_or_default(), Counts::default());
        let (bytes, counts) = std::mem::replace(&mut self.open[usize::from(group)], next);
        let mut bytes = Spooled::InMemory(bytes);
        let disk = self.disk.as_ref().filter(|_| self.full.len() * self.block_size > MOST_WAITING);
        disk.into_iter().try_for_each(|disk| bytes.spool(disk))?;
        self.full.push_back((group, bytes, counts));
        Ok(())
    }

    fn write(&mut self, group: u16, bytes: &[u8], counts: Counts, cx: &mut SnapshotContext<'_>) {
        let mut block = cx.append(Some(group), counts.entries, bytes);
        block.replaces = counts.replaces;
        self.written.push(block);
    }

    /// Writes the full blocks that are in memory, and with `advance` a slice of those on the disk.
    pub(super) fn write_full(
        &mut self,
        advance: bool,
        cx: &mut SnapshotContext<'_>,
    ) -> Result<(), Problem> {
        let mut room = if advance { SLICE_BYTES } else { 0 };
        while let Some((group, spooled, counts)) = self
            .full
            .pop_front_if(|(_, bytes, _)| room > 0 || matches!(bytes, Spooled::InMemory(_)))
        {
            self.write(group, &spooled.read()?, counts, cx);
            room = room.saturating_sub(self.block_size);
            if let (Spooled::InMemory(mut bytes), true) = (spooled, self.spare.len() < 16) {
                bytes.clear();
                bytes.shrink_to(2 * self.block_size);
                self.spare.push(bytes);
            }
        }
        Ok(())
    }

    /// Writes a slice of the others, once no entry is left to add. Returns whether that was all.
    pub(super) fn write_rest(&mut self, cx: &mut SnapshotContext<'_>) -> bool {
        let mut written = 0;
        while self.full.is_empty() && written < SLICE_BYTES {
            let Some((bytes, counts)) = self.open.pop() else { return true };
            if counts.entries > 0 {
                self.write(self.open.len() as u16, &bytes, counts, cx);
                written += bytes.len();
            }
        }
        false
    }
}
