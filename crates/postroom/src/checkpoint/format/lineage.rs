//! How a checkpoint builds on the last one, and when what it refers to is due to be merged.

use std::collections::BTreeMap;

use super::{Block, CheckpointId, DataFile, Manifest, StateInfo};

/// How badly a merge is needed.
#[derive(Clone, Copy)]
pub(crate) enum Urgency {
    /// It can run beside the checkpoints that follow.
    Due,
    /// The checkpoint should wait for it.
    Overdue,
}

impl Urgency {
    /// How many times the live bytes the files may hold, and of how many checkpoints they may be.
    fn limits(self) -> (f64, usize) {
        match self {
            Self::Due => (1.5, 12),
            Self::Overdue => (2.0, 24),
        }
    }
}

impl Manifest {
    /// The checkpoint that a block's file is named after.
    pub(super) fn origin(&self, block: &Block) -> CheckpointId {
        block.checkpoint.unwrap_or(self.id)
    }

    /// Puts the blocks of the `last` checkpoint before the changes of each state that lists only
    /// those. They are picked by key group, so that the number of tasks may have changed.
    pub(crate) fn inherit(&mut self, last: &Self) {
        for operator in &mut self.operators {
            let owned = operator.share.key_groups(self.key_groups);
            let pick = |blocks: &[Block]| {
                let own =
                    blocks.iter().filter(|it| it.key_group.is_some_and(|it| owned.contains(&it)));
                let mut own = Vec::from_iter(own.copied());
                own.iter_mut().for_each(|block| block.checkpoint = Some(last.origin(block)));
                own
            };
            for state in operator.states.iter_mut().filter(|state| state.is_increment) {
                let tasks = last.operators.iter().filter(|it| it.name == operator.name);
                for old in tasks.flat_map(|it| &it.states).filter(|it| it.name == state.name) {
                    state.blocks.extend(pick(&old.blocks));
                    state.changes.splice(..0, pick(&old.changes));
                }
            }
        }
    }

    /// The length of each of its files, named so that a later manifest can list them.
    pub(crate) fn lengths(&self) -> BTreeMap<DataFile, u64> {
        let ends = self.blocks().map(|it| (it.file(), it.offset.saturating_add(it.length)));
        let mut lengths = BTreeMap::new();
        for (file, end) in ends.chain(self.files.iter().copied()) {
            let file = DataFile { checkpoint: file.checkpoint.or(Some(self.id)), ..file };
            let length: &mut u64 = lengths.entry(file).or_default();
            *length = end.max(*length);
        }
        lengths
    }

    /// Lists its part 0 and the files that its blocks are in, given their [`lengths`](Self::lengths).
    pub(crate) fn list_files(&mut self, lengths: &BTreeMap<DataFile, u64>) {
        let length = |block: &Block| {
            let file = DataFile { checkpoint: Some(self.origin(block)), part: block.part };
            (block.file(), lengths.get(&file).copied().unwrap_or(0))
        };
        let mut files = BTreeMap::from_iter(self.blocks().map(length));
        let first = lengths.get(&DataFile { checkpoint: Some(self.id), part: 0 });
        files.insert(DataFile { checkpoint: None, part: 0 }, first.copied().unwrap_or(0));
        self.files = files.into_iter().collect();
    }

    /// The oldest checkpoint whose blocks should be merged with all later ones, if any should.
    pub(crate) fn merge_from(&self, urgency: Urgency) -> Option<CheckpointId> {
        let ((most_bytes, most_layers), mut layers) = (urgency.limits(), BTreeMap::<_, f64>::new());
        for block in self.blocks() {
            *layers.entry(self.origin(block)).or_default() += block.length as f64;
        }
        let older =
            self.files.iter().filter(|(file, _)| file.checkpoint.is_some_and(|it| it < self.id));
        let stored = older.map(|(_, length)| *length as f64).sum::<f64>()
            + layers.get(&self.id).unwrap_or(&0.0);
        if stored > most_bytes * self.states().map(live_bytes).sum::<f64>() {
            return layers.into_keys().next();
        }
        // A layer joins only about as many newer bytes as it has, so each is copied but a few times.
        let (count, mut newer) = (layers.len(), 0.0);
        let taken = layers.into_iter().rev().enumerate().take_while(|(place, (_, bytes))| {
            newer += bytes;
            *place < 3 || *bytes <= 2.0 * (newer - bytes)
        });
        taken.last().filter(|_| count > most_layers).map(|(_, (id, _))| id)
    }
}

/// About how many of a state's bytes would be left after a merge.
fn live_bytes(state: &StateInfo) -> f64 {
    let replaced = state.changes.iter().map(|block| block.replaces).fold(0, u64::saturating_add);
    state.size().saturating_sub(replaced) as f64
}
