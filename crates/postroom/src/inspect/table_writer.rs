//! Sorts the entries of a new table into blocks by key group, in bounded memory.

use std::collections::BTreeMap;

use super::InspectError;
use super::draft::Draft;
use crate::checkpoint::format::{Entry, StateInfo};

/// The bytes that all key groups' open blocks hold together, unless there are thousands of groups.
const OPEN_BLOCKS: usize = 8 << 20;
const SMALLEST_BLOCK: usize = 1 << 10;
const LARGEST_BLOCK: usize = 256 << 10;

#[derive(Default)]
struct OpenBlock {
    bytes: Vec<u8>,
    entries: u64,
}

pub(super) struct TableWriter<'a> {
    draft: &'a mut Draft,
    state: StateInfo,
    key_groups: u16,
    block_size: usize,
    open: BTreeMap<u16, OpenBlock>,
}

impl<'a> TableWriter<'a> {
    /// `state` lists no blocks yet.
    pub(super) fn new(draft: &'a mut Draft, state: StateInfo) -> Self {
        let key_groups = draft.manifest().key_groups;
        let block_size =
            (OPEN_BLOCKS / usize::from(key_groups)).clamp(SMALLEST_BLOCK, LARGEST_BLOCK);
        Self { draft, state, key_groups, block_size, open: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, entry: &Entry<'_>) -> Result<(), InspectError> {
        let group = entry.key_group(self.key_groups);
        let block = self.open.entry(group).or_default();
        entry.write(&mut block.bytes);
        block.entries += 1;
        if block.bytes.len() >= self.block_size { self.close(group) } else { Ok(()) }
    }

    fn close(&mut self, group: u16) -> Result<(), InspectError> {
        let OpenBlock { bytes, entries } = self.open.remove(&group).unwrap_or_default();
        self.state.blocks.push(self.draft.append(Some(group), entries, &bytes)?);
        Ok(())
    }

    /// Returns what the manifest must list.
    pub(super) fn finish(mut self) -> Result<StateInfo, InspectError> {
        while let Some((&group, _)) = self.open.first_key_value() {
            self.close(group)?;
        }
        let keys = self.state.blocks.iter().map(|block| block.entries).sum();
        Ok(StateInfo { keys: Some(keys), ..self.state })
    }
}
