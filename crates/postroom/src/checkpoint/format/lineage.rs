//! How a checkpoint builds on the last one, and when what it refers to is due to be merged.

use std::collections::BTreeMap;

use super::{Block, CheckpointId, DataFile, Manifest, StateInfo};

/// A merge is due when the files hold this many times the live bytes, and overdue at the second.
const MOST_BYTES: [f64; 2] = [1.5, 2.0];
/// The same for the number of checkpoints whose files are in use.
const MOST_LAYERS: [usize; 2] = [12, 24];

/// How badly a merge is needed.
#[derive(Clone, Copy)]
pub(crate) enum Urgency {
    /// It can run beside the checkpoints that follow.
    Due,
    /// The checkpoint should wait for it.
    Overdue,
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
        let mut layers = BTreeMap::<_, f64>::new();
        for block in self.blocks() {
            *layers.entry(self.origin(block)).or_default() += block.length as f64;
        }
        let older =
            self.files.iter().filter(|(file, _)| file.checkpoint.is_some_and(|it| it < self.id));
        let stored = older.map(|(_, length)| *length as f64).sum::<f64>()
            + layers.get(&self.id).unwrap_or(&0.0);
        if stored > MOST_BYTES[urgency as usize] * self.states().map(live_bytes).sum::<f64>() {
            return layers.into_keys().next();
        }
        // A layer joins only about as many newer bytes as it has, so each is copied but a few times.
        let (count, mut newer) = (layers.len(), 0.0);
        let taken = layers.into_iter().rev().enumerate().take_while(|(place, (_, bytes))| {
            newer += bytes;
            *place < 3 || *bytes <= 2.0 * (newer - bytes)
        });
        taken.last().filter(|_| count > MOST_LAYERS[urgency as usize]).map(|(_, (id, _))| id)
    }
}

/// About how many of a state's bytes would be left after a merge. Only the counts of entries are
/// known, so the replaced ones are taken to be as large as their replacements.
fn live_bytes(state: &StateInfo) -> f64 {
    /// With fewer replaced entries, one large value among small ones would mislead a mean.
    const MANY: f64 = 1024.0;
    let total = |blocks: &[Block]| {
        blocks
            .iter()
            .fold((0.0, 0.0), |sum, it| (sum.0 + it.entries as f64, sum.1 + it.length as f64))
    };
    let ((in_base, base), (in_changes, changes)) = (total(&state.blocks), total(&state.changes));
    if state.changes.is_empty() {
        return base;
    }
    let live = state.keys() as f64 + state.elements as f64;
    let dead = (in_base + in_changes - live).max(0.0);
    let left = base * (live / in_base).min(1.0) + changes * (1.0 - dead / in_changes).max(0.0);
    if dead < MANY { left } else { left.min((base + changes) * live / (live + dead)) }
}
