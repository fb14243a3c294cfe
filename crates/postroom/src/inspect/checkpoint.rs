//! One checkpoint: what its manifest says, and whether its data agrees.

use std::fmt;
use std::num::NonZeroU16;

use postroom_mailbox::Timestamp;

use super::reader::{Reader, Store};
use super::{InspectError, SavedOperator, StateKind};
use crate::checkpoint::format::{DataFile, Manifest, OperatorState};
use crate::checkpoint::{CheckpointId, CheckpointName, FormatError};
use crate::state::Problem;

/// A checkpoint or savepoint in a store. Holding it does not keep it from being deleted.
pub struct SavedCheckpoint(Reader);

fn merge_tasks(tasks: Vec<OperatorState>) -> Vec<OperatorState> {
    let mut merged = Vec::<OperatorState>::new();
    for task in tasks {
        let Some(operator) = merged.iter_mut().find(|it| it.name == task.name) else {
            merged.push(task);
            continue;
        };
        operator.progress.watermark = operator.progress.watermark.min(task.progress.watermark);
        for state in task.states {
            match operator.states.iter_mut().find(|it| it.name == state.name) {
                // Later tasks are listed first.
                Some(same) => {
                    same.keys = Some(same.keys().saturating_add(state.keys()))
                        .filter(|_| same.kind != StateKind::Plain);
                    same.blocks.splice(..0, state.blocks);
                    same.changes.extend(state.changes);
                }
                None => operator.states.push(state),
            }
        }
    }
    merged
}

impl SavedCheckpoint {
    pub(super) fn new(store: Store, name: CheckpointName, manifest: Manifest) -> Self {
        let operators = merge_tasks(manifest.operators);
        Self(Reader::new(store, name, Manifest { operators, ..manifest }))
    }

    pub(super) fn reader(&self) -> &Reader {
        &self.0
    }

    /// The name to [restore](crate::RestoreFrom::Named) it by.
    pub fn name(&self) -> &CheckpointName {
        &self.0.name
    }

    /// Its number. Savepoints have one too.
    pub fn id(&self) -> CheckpointId {
        self.0.manifest.id
    }

    /// The processing time at its barrier, or at which it was made without a job.
    pub fn time(&self) -> Timestamp {
        self.0.manifest.time
    }

    /// Whether the input had ended, so that a task restored from it reads none.
    pub fn input_ended(&self) -> bool {
        self.0.manifest.input_ended
    }

    /// The number of [key groups](crate::Pipeline::key_groups) that a restore must use.
    pub fn key_groups(&self) -> NonZeroU16 {
        NonZeroU16::new(self.0.manifest.key_groups)
            .expect("a manifest with none is refused as damaged")
    }

    /// The bytes of all its state, with those in the files of earlier checkpoints.
    pub fn size(&self) -> u64 {
        self.0.manifest.size()
    }

    /// The operators that can hold state, from source to sink.
    pub fn operators(&self) -> impl Iterator<Item = SavedOperator<'_>> {
        self.0.manifest.operators.iter().rev().map(|saved| SavedOperator { reader: &self.0, saved })
    }

    /// The operator of this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn operator(&self, name: &str) -> Result<SavedOperator<'_>, InspectError> {
        self.operators().find(|it| it.name() == name).ok_or_else(|| InspectError::NotSaved {
            owner: self.0.name.to_string(),
            wanted: format!("operator `{name}`"),
            known: self.operators().map(|it| it.name().to_owned()).collect(),
        })
    }

    /// Reads all of it, a block at a time, and checks each block's checksum, each entry's framing
    /// and key group, and each data file's length. Whether the types fit a job is not checked.
    ///
    /// # Errors
    /// At the first damage, or if it cannot be read.
    pub fn verify(&self) -> Result<(), InspectError> {
        let Reader { manifest, data, .. } = &self.0;
        for operator in &manifest.operators {
            for state in &operator.states {
                let read = if state.kind == StateKind::Plain {
                    state
                        .blocks
                        .iter()
                        .try_for_each(|it| data.block(it).map(drop).map_err(Problem::Read))
                } else {
                    let mut entries = self.0.entries(state);
                    std::iter::from_fn(|| entries.next_block(|_| Ok(()))).collect()
                };
                read.map_err(|problem| self.0.error(&operator.name, &state.name, problem))?;
            }
        }
        let mut lengths = manifest.lengths();
        lengths.entry(DataFile { checkpoint: Some(manifest.id), part: 0 }).or_default();
        for (mut file, end) in lengths {
            file.checkpoint.take_if(|id| *id == manifest.id);
            if self.0.has_byte(file, end)? {
                let problem = format!("it goes on past its last block, which ends at byte {end}");
                return Err(self.0.classify(FormatError::damaged(&(data.name)(file), problem)));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for SavedCheckpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedCheckpoint")
            .field("name", &self.0.name)
            .field("time", &self.time())
            .field("operators", &Vec::from_iter(self.operators()))
            .finish_non_exhaustive()
    }
}
