//! One table's snapshot in progress: encodes entries into blocks by key group.

use std::ops::Range;
use std::task::Poll;

use super::content::Content;
use crate::checkpoint::format::{self, StoredTimer};
use crate::state::encoding::{decode_key, encode_key, is_plain, key_group};
use crate::state::error::Problem;
use crate::state::slot::Slot;
use crate::state::{Key, Namespace, SnapshotContext, cache};

/// The bytes that all key groups' open blocks hold together, at most.
const OPEN_BLOCKS: usize = 4 << 20;
const SMALLEST_BLOCK: usize = 4 << 10;
/// A slice of a sweep ends early after this many bytes.
const SLICE_BYTES: usize = 64 << 10;

#[derive(Default, Clone)]
struct OpenBlock {
    bytes: Vec<u8>,
    entries: u64,
}

pub(super) struct Capture {
    /// The state's place in the manifest.
    state: usize,
    /// The slots that existed at the barrier, and that the sweep has not reached.
    ahead: Range<usize>,
    /// A bit for each slot that was saved ahead of the sweep.
    saved: Vec<u64>,
    key_groups: u16,
    owned: Range<u16>,
    block_size: usize,
    blocks: Vec<OpenBlock>,
    /// The groups whose block has reached its size.
    full: Vec<u16>,
    bytes_saved: usize,
    /// Kept for the next slice to report, since a record's access has no way to.
    problem: Option<Problem>,
    scratch: Vec<u8>,
    scratch_timers: Vec<StoredTimer>,
}

impl Capture {
    pub(super) fn new(state: usize, slots: usize, key_groups: u16, owned: Range<u16>) -> Self {
        Self {
            state,
            ahead: 0..slots,
            saved: vec![0; slots.div_ceil(64)],
            key_groups,
            block_size: SMALLEST_BLOCK.max(OPEN_BLOCKS / owned.len().max(1)),
            owned,
            blocks: vec![OpenBlock::default(); key_groups.into()],
            full: Vec::new(),
            bytes_saved: 0,
            problem: None,
            scratch: Vec::new(),
            scratch_timers: Vec::new(),
        }
    }

    #[inline]
    fn is_saved(&self, index: usize) -> bool {
        self.saved.get(index / 64).is_none_or(|word| word & 1 << (index % 64) != 0)
    }

    #[inline]
    pub(super) fn touch(&self, slot: Slot) {
        cache::touch(&self.saved, slot.index() / 64);
    }

    /// Whether the slot has yet to be saved.
    #[inline]
    fn awaits(&self, slot: Slot) -> bool {
        // Both are random, so a branch between them would mostly be mispredicted.
        !self.is_saved(slot.index()) & self.ahead.contains(&slot.index())
    }

    #[cold]
    #[inline(never)]
    pub(super) fn before_change<K: Key, N: Namespace, V: 'static>(
        &mut self,
        slot: Slot,
        content: &Content<K, N, V>,
    ) {
        let index = slot.index();
        if self.awaits(slot) {
            self.saved[index / 64] |= 1 << (index % 64);
            self.save(slot, content);
        }
    }

    pub(super) fn sweep<K: Key, N: Namespace, V: 'static>(
        &mut self,
        slots: u32,
        content: &Content<K, N, V>,
    ) {
        self.bytes_saved = 0;
        for _ in 0..slots {
            let Some(index) = self.ahead.next() else { break };
            if !self.is_saved(index) {
                self.save(Slot::new(index), content);
            }
            if self.bytes_saved >= SLICE_BYTES {
                break;
            }
        }
    }

    #[inline]
    fn save<K: Key, N: Namespace, V: 'static>(&mut self, slot: Slot, content: &Content<K, N, V>) {
        if let Err(problem) = self.encode(slot, content) {
            self.problem.get_or_insert(problem);
        }
    }

    #[inline]
    fn encode<K: Key, N: Namespace, V: 'static>(
        &mut self,
        slot: Slot,
        Content { entries, timers, schema }: &Content<K, N, V>,
    ) -> Result<(), Problem> {
        let Some(entry) = &entries[slot.index()] else { return Ok(()) };
        self.scratch.clear();
        encode_key(&entry.key, &mut self.scratch).map_err(|error| Problem::Encode(error.into()))?;
        if !is_plain::<K>() && decode_key::<K>(&self.scratch).ok().as_ref() != Some(&entry.key) {
            return Err(Problem::KeyAmbiguous);
        }
        let key_length = self.scratch.len();
        if let Some(value) = &entry.value {
            schema.encode(value, &mut self.scratch)?;
        }
        if u32::try_from(self.scratch.len()).is_err() {
            return Err(Problem::Encode("one key's state is 4 GiB or more; split it up".into()));
        }
        self.scratch_timers.clear();
        if timers.has_any(slot) {
            timers.save(slot, &mut self.scratch_timers);
        }

        let (key, value) = self.scratch.split_at(key_length);
        let group = key_group(key, self.key_groups);
        if !self.owned.contains(&group) {
            return Err(Problem::KeyMisrouted);
        }
        let block = &mut self.blocks[usize::from(group)];
        let before = block.bytes.len();
        let stored = format::Entry {
            key,
            window: entry.namespace.to_stored(),
            value: entry.value.is_some().then_some(value),
            timers: self.scratch_timers.as_slice().into(),
            element: None,
        };
        stored.write(&mut block.bytes);
        block.entries += 1;
        self.bytes_saved += block.bytes.len() - before;
        if (before + 1..=block.bytes.len()).contains(&self.block_size) {
            self.full.push(group);
        }
        Ok(())
    }

    /// Writes the full blocks, and once every entry is saved a slice of the others.
    pub(super) fn write_out(&mut self, cx: &mut SnapshotContext<'_>) -> Poll<Result<(), Problem>> {
        if let Some(problem) = self.problem.take() {
            return Poll::Ready(Err(problem));
        }
        for group in self.full.drain(..) {
            let block = &mut self.blocks[usize::from(group)];
            cx.add_block(self.state, Some(group), std::mem::take(&mut block.entries), &block.bytes);
            block.bytes.clear();
            block.bytes.shrink_to(2 * self.block_size);
        }
        let mut written = 0;
        while self.ahead.is_empty() && written < SLICE_BYTES {
            let Some(block) = self.blocks.pop() else { return Poll::Ready(Ok(())) };
            if block.entries > 0 {
                cx.add_block(
                    self.state,
                    Some(self.blocks.len() as u16),
                    block.entries,
                    &block.bytes,
                );
                written += block.bytes.len();
            }
        }
        Poll::Pending
    }
}
