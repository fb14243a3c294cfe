//! Reads a state's base and changes, and leaves out what later changes have replaced.
//!
//! Each key group is read by itself, newest block first. Only the keys in one group's changes are
//! remembered, so nothing has to be sorted and the base is never held in memory.

use std::collections::VecDeque;

use foldhash::fast::RandomState;
use hashbrown::HashSet;
use smallvec::SmallVec;

use super::{Block, Entry, FormatError, StateInfo, first_batch};

/// A key and window, and for a part of a collection a further byte and the element's key.
type Id = SmallVec<[u8; 24]>;

/// A block that has been read.
pub(crate) struct Layer {
    pub(crate) block: Block,
    bytes: Vec<u8>,
    is_change: bool,
}

pub(crate) struct Layers {
    /// Each with whether it is a change.
    ahead: VecDeque<(Block, bool)>,
    /// The bytes of the first of those.
    fetched: VecDeque<Vec<u8>>,
    group: Option<u16>,
    replaced: HashSet<Id, RandomState>,
    scratch: Vec<u8>,
}

impl Layers {
    pub(crate) fn new(state: &StateInfo, is_wanted: impl Fn(&Block) -> bool) -> Self {
        let changes = state.changes.iter().rev().map(|block| (*block, true));
        let all = changes.chain(state.blocks.iter().map(|block| (*block, false)));
        let mut ahead = Vec::from_iter(all.filter(|(block, _)| is_wanted(block)));
        ahead.sort_by_key(|(block, _)| block.key_group);
        let (fetched, replaced, scratch) = Default::default();
        Self { ahead: ahead.into(), fetched, group: None, replaced, scratch }
    }

    /// Gives the next block, whose [entries](Self::entries) must be taken before the one after.
    pub(crate) fn next<E>(
        &mut self,
        read: impl FnOnce(&[Block]) -> Result<Vec<Vec<u8>>, E>,
    ) -> Option<Result<Layer, E>> {
        let &(block, is_change) = self.ahead.front()?;
        if std::mem::replace(&mut self.group, block.key_group) != block.key_group {
            self.replaced.clear();
        }
        if self.fetched.is_empty() {
            match read(&first_batch(self.ahead.iter().map(|(block, _)| *block))) {
                Ok(batch) => self.fetched = batch.into(),
                Err(error) => {
                    self.skip_group();
                    return Some(Err(error));
                }
            }
        }
        self.ahead.pop_front();
        Some(Ok(Layer { block, bytes: self.fetched.pop_front().unwrap_or_default(), is_change }))
    }

    /// Whether the last block was the last of its key group.
    pub(crate) fn has_ended_group(&self) -> bool {
        self.ahead.front().is_none_or(|(next, _)| next.key_group != self.group)
    }

    /// What is older than a lost change might have been replaced by it.
    fn skip_group(&mut self) {
        while !self.has_ended_group() {
            self.ahead.pop_front();
            self.fetched.pop_front();
        }
    }

    /// The entries of a block that nothing later has replaced, in order, and with its deletions.
    pub(crate) fn entries<'a>(
        &mut self,
        Layer { block, bytes, is_change }: &'a Layer,
        file: &str,
    ) -> Result<Vec<Entry<'a>>, FormatError> {
        let read = block.check(bytes, file).and_then(|()| {
            let entries = Entry::read_all(bytes, block.entries).collect::<Result<Vec<_>, _>>();
            entries.map_err(|problem| block.damaged(file, problem))
        });
        let mut entries = read.inspect_err(|_| _ = is_change.then(|| self.skip_group()))?;
        if *is_change {
            entries.reverse();
            entries.retain(|entry| {
                self.is_latest(entry) && self.replaced.insert(self.scratch[..].into())
            });
            entries.reverse();
        } else if !self.replaced.is_empty() {
            entries.retain(|entry| self.is_latest(entry));
        }
        Ok(entries)
    }

    /// If it is, its [`Id`] is left in `scratch`.
    fn is_latest(&mut self, entry: &Entry<'_>) -> bool {
        let Self { replaced, scratch: id, .. } = self;
        id.clear();
        id.extend((entry.key.len() as u32).to_le_bytes());
        id.extend(entry.key);
        entry.window.into_iter().for_each(|window| id.extend(window.to_le_bytes()));
        !replaced.contains(&id[..])
            && entry.element.is_none_or(|element| {
                id.push(0);
                id.extend(element);
                !replaced.contains(&id[..])
            })
    }
}
