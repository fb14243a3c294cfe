//! Merges the blocks of several checkpoints into one file, a block at a time and with no user's type.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::{Block, CheckpointId, DataFile, FormatError, Layers, Manifest, Share, StateInfo};

/// A merged block ends after about this many bytes.
const BLOCK: usize = 256 << 10;

/// One task's table.
struct Table {
    name: (String, Share, String),
    layers: Layers,
    /// The key groups with older blocks than those merged, for which deletions must be kept.
    has_older: BTreeSet<Option<u16>>,
    /// The result, newest first.
    merged: Vec<Block>,
}

pub(crate) struct Merge {
    pub(crate) file: DataFile,
    pub(crate) length: u64,
    /// The checkpoints whose blocks it replaces. The last is the one that it was planned on.
    replaced: RangeInclusive<CheckpointId>,
    tables: Vec<Table>,
    /// How many of those are done.
    done: usize,
    /// What is left of each block since the last merged one, newest first, and how many entries.
    pieces: Vec<Vec<u8>>,
    entries: u64,
    /// What the key group's blocks so far replace, less what the merge has dropped.
    replaces: i128,
}

impl Merge {
    /// Plans to merge what `manifest` lists of checkpoint `from` and later into its file `part`.
    pub(crate) fn new(manifest: &Manifest, from: CheckpointId, part: u64) -> Self {
        let is_merged = |block: &Block| manifest.origin(block) >= from;
        let is_whole = |it: &StateInfo| {
            it.changes.is_empty() && it.blocks.iter().all(|it| it.checkpoint.is_none())
        };
        let mut tables = Vec::new();
        for operator in &manifest.operators {
            tables.extend(operator.states.iter().filter(|state| !is_whole(state)).map(|state| {
                Table {
                    name: (operator.name.clone(), operator.share, state.name.clone()),
                    layers: Layers::new(state, is_merged),
                    has_older: state
                        .all_blocks()
                        .filter(|it| !is_merged(it))
                        .map(|it| it.key_group)
                        .collect(),
                    merged: Vec::new(),
                }
            }));
        }
        let file = DataFile { checkpoint: Some(manifest.id), part };
        let replaced = from..=manifest.id;
        Self {
            file,
            length: 0,
            replaced,
            tables,
            done: 0,
            pieces: Vec::new(),
            entries: 0,
            replaces: 0,
        }
    }

    /// The checkpoint that it was planned on, which the blocks that it reads are relative to.
    pub(crate) fn checkpoint(&self) -> CheckpointId {
        *self.replaced.end()
    }

    pub(crate) fn is_done(&self) -> bool {
        self.done == self.tables.len()
    }

    /// Reads one more block, and returns what is to be appended to the file.
    pub(crate) fn step<E: From<FormatError>>(
        &mut self,
        read: impl FnOnce(&[Block]) -> Result<Vec<Vec<u8>>, E>,
        name: impl FnOnce(DataFile) -> String,
    ) -> Result<Vec<u8>, E> {
        let Some(table) = self.tables.get_mut(self.done) else { return Ok(Vec::new()) };
        let Some(layer) = table.layers.next(read).transpose()? else {
            self.done += 1;
            return Ok(Vec::new());
        };
        let (group, mut piece) = (layer.block.key_group, Vec::new());
        let keeps_deletions = table.has_older.contains(&group);
        for entry in table.layers.entries(&layer, &name(layer.block.file()))? {
            if keeps_deletions || !entry.is_deletion() {
                entry.write(&mut piece);
                self.entries += 1;
            }
        }
        self.replaces +=
            i128::from(layer.block.replaces) + piece.len() as i128 - i128::from(layer.block.length);
        self.pieces.extend(Some(piece).filter(|piece| !piece.is_empty()));
        let (gathered, has_ended) =
            (self.pieces.iter().map(Vec::len).sum::<usize>(), table.layers.has_ended_group());
        let mut bytes = Vec::new();
        if gathered >= BLOCK || gathered > 0 && has_ended {
            self.pieces.reverse();
            bytes = std::mem::take(&mut self.pieces).concat();
            let mut block =
                Block::new(group, std::mem::take(&mut self.entries), self.length, &bytes);
            DataFile { checkpoint: block.checkpoint, part: block.part } = self.file;
            self.length += block.length;
            table.merged.push(block);
        }
        if has_ended {
            let left = u64::try_from(std::mem::take(&mut self.replaces)).unwrap_or(0);
            table
                .merged
                .last_mut()
                .filter(|_| keeps_deletions)
                .into_iter()
                .for_each(|last| last.replaces += left);
        }
        Ok(bytes)
    }

    /// Puts its result into the manifest that it was planned on, or a later one of the same run.
    pub(crate) fn apply(&self, manifest: &mut Manifest) {
        let own = manifest.id;
        let origin = |block: &Block| block.checkpoint.unwrap_or(own);
        let is_replaced = |block: &Block| self.replaced.contains(&origin(block));
        for Table { name: (operator, share, name), has_older, merged, .. } in &self.tables {
            let tasks = manifest
                .operators
                .iter_mut()
                .filter(|it| (&it.name, it.share) == (operator, *share));
            let state = tasks.flat_map(|it| &mut it.states).find(|it| it.name == *name);
            // A table that has been saved in full since then has no use for it.
            let Some(state) = state.filter(|it| it.all_blocks().any(is_replaced)) else { continue };
            state.blocks.retain(|block| !is_replaced(block));
            state.changes.retain(|block| !is_replaced(block));
            for block in merged.iter().rev() {
                let is_change = has_older.contains(&block.key_group);
                if is_change { &mut state.changes } else { &mut state.blocks }.push(*block);
            }
            state.changes.sort_by_key(origin);
        }
    }
}
