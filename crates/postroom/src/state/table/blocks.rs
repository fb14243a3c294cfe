//! Sorts a snapshot's entries into blocks by key group.

use std::ops::Range;

use crate::checkpoint::format::{Block, Entry};
use crate::state::encoding::key_group;
use crate::state::{Problem, SnapshotContext};

/// The bytes that all key groups' open blocks hold together, at most.
const OPEN_BLOCKS: usize = 4 << 20;
const SMALLEST_BLOCK: usize = 4 << 10;
/// A slice of a sweep ends early after this many bytes.
pub(super) const SLICE_BYTES: usize = 64 << 10;

#[derive(Default, Clone)]
struct OpenBlock {
    bytes: Vec<u8>,
    entries: u64,
}

pub(super) struct Blocks {
    key_groups: u16,
    owned: Range<u16>,
    block_size: usize,
    /// By key group. There are none until the first entry.
    open: Vec<OpenBlock>,
    full: Vec<(u16, OpenBlock)>,
    /// Emptied blocks, kept for their memory.
    spare: Vec<Vec<u8>>,
    pub(super) bytes: u64,
    pub(super) written: Vec<Block>,
}

impl Blocks {
    pub(super) fn new(cx: &SnapshotContext<'_>) -> Self {
        let (key_groups, owned) = (cx.key_groups(), cx.own_key_groups());
        let block_size = SMALLEST_BLOCK.max(OPEN_BLOCKS / owned.len().max(1));
        let (open, full, spare, written) = Default::default();
        Self { key_groups, owned, block_size, open, full, spare, bytes: 0, written }
    }

    #[inline]
    pub(super) fn add(&mut self, entry: &Entry<'_>) -> Result<(), Problem> {
        let group = key_group(entry.key, self.key_groups);
        if !self.owned.contains(&group) {
            return Err(Problem::KeyMisrouted);
        }
        if self.open.is_empty() {
            self.open = vec![OpenBlock::default(); self.key_groups.into()];
        }
        let block = &mut self.open[usize::from(group)];
        let before = block.bytes.len();
        entry.write(&mut block.bytes);
        block.entries += 1;
        self.bytes += (block.bytes.len() - before) as u64;
        if block.bytes.len() >= self.block_size {
            let next = OpenBlock { bytes: self.spare.pop().unwrap_or_default(), entries: 0 };
            self.full.push((group, std::mem::replace(block, next)));
        }
        Ok(())
    }

    pub(super) fn write_full(&mut self, cx: &mut SnapshotContext<'_>) {
        for (group, OpenBlock { mut bytes, entries }) in self.full.drain(..) {
            self.written.push(cx.append(Some(group), entries, &bytes));
            bytes.clear();
            bytes.shrink_to(2 * self.block_size);
            self.spare.push(bytes);
        }
    }

    /// Writes a slice of the others, once no entry is left to add. Returns whether that was all.
    pub(super) fn write_rest(&mut self, cx: &mut SnapshotContext<'_>) -> bool {
        let mut written = 0;
        while written < SLICE_BYTES {
            let Some(OpenBlock { bytes, entries }) = self.open.pop() else { return true };
            if entries > 0 {
                self.written.push(cx.append(Some(self.open.len() as u16), entries, &bytes));
                written += bytes.len();
            }
        }
        false
    }
}
