//! One checkpoint: what its manifest says, and the reading of its blocks.

use std::fmt;

use postroom_mailbox::Timestamp;

use super::{InspectError, Inspector, SavedOperator, StateKind};
use crate::checkpoint::format::{Block, Entry, Manifest};
use crate::checkpoint::{CheckpointError, CheckpointId, CheckpointName, FormatError};
use crate::state::checked_entries;

/// A checkpoint or savepoint in a store. Holding it does not keep it from being deleted.
pub struct SavedCheckpoint {
    inspector: Inspector,
    name: CheckpointName,
    manifest: Manifest,
    /// Where the data is, for errors.
    file: String,
}

impl SavedCheckpoint {
    pub(super) fn new(inspector: Inspector, name: CheckpointName, manifest: Manifest) -> Self {
        Self { file: inspector.location(Some(&name.data_file())), inspector, name, manifest }
    }

    /// The name to [restore](crate::RestoreFrom::Named) it by.
    pub fn name(&self) -> &CheckpointName {
        &self.name
    }

    /// Its number. Savepoints have one too.
    pub fn id(&self) -> CheckpointId {
        self.manifest.id
    }

    /// The processing time at its barrier.
    pub fn time(&self) -> Timestamp {
        self.manifest.time
    }

    /// Whether the input had ended, so that a task restored from it reads none.
    pub fn input_ended(&self) -> bool {
        self.manifest.input_ended
    }

    /// The number of [key groups](crate::Pipeline::key_groups) that a restore must use.
    pub fn key_groups(&self) -> u16 {
        self.manifest.key_groups
    }

    /// The bytes of all its state.
    pub fn size(&self) -> u64 {
        self.operators().map(|operator| operator.size()).fold(0, u64::saturating_add)
    }

    /// The operators that can hold state, from source to sink.
    pub fn operators(&self) -> impl Iterator<Item = SavedOperator<'_>> {
        self.manifest.operators.iter().rev().map(|saved| SavedOperator { checkpoint: self, saved })
    }

    /// The operator of this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn operator(&self, name: &str) -> Result<SavedOperator<'_>, InspectError> {
        self.operators().find(|it| it.name() == name).ok_or_else(|| InspectError::NotSaved {
            owner: self.name.to_string(),
            wanted: format!("operator `{name}`"),
            known: self.operators().map(|it| it.name().to_owned()).collect(),
        })
    }

    /// Reads all of it, a block at a time, and checks each block's checksum, each entry's framing
    /// and key group, and the data file's length. Whether the types fit a job is not checked.
    ///
    /// # Errors
    /// At the first damage, or if it cannot be read.
    pub fn verify(&self) -> Result<(), InspectError> {
        let mut end = 0;
        for state in self.manifest.operators.iter().flat_map(|operator| &operator.states) {
            for block in &state.blocks {
                let bytes = self.block(block)?;
                if state.kind != StateKind::Plain {
                    self.entries(&bytes, block, state.kind).try_for_each(|it| it.map(drop))?;
                }
                end = end.max(block.offset.saturating_add(block.length));
            }
        }
        if self.read(end, 1)?.is_empty() {
            return Ok(());
        }
        let problem = format!("it goes on past its last block, which ends at byte {end}");
        Err(self.explain(FormatError::damaged(&self.file, problem)))
    }

    pub(super) fn block(&self, block: &Block) -> Result<Vec<u8>, InspectError> {
        let bytes = self.read(block.offset, block.length)?;
        block.check(&bytes, &self.file).map_err(|error| self.explain(error))?;
        Ok(bytes)
    }

    pub(super) fn entries<'a>(
        &self,
        bytes: &'a [u8],
        block: &Block,
        kind: StateKind,
    ) -> impl Iterator<Item = Result<Entry<'a>, InspectError>> {
        checked_entries(bytes, block, kind, self.key_groups(), &self.file)
            .map(|entry| Ok(entry.map_err(CheckpointError::Format)?))
    }

    fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>, InspectError> {
        let bytes = self.inspector.storage().read(&self.name.data_file(), offset, length);
        bytes.map_err(|error| self.explain(error))
    }

    /// A checkpoint that was deleted, or a savepoint whose name was used again, is not damaged.
    fn explain(&self, error: impl Into<CheckpointError>) -> InspectError {
        match self.inspector.open(&self.name) {
            Err(missing @ InspectError::Missing { .. }) => missing,
            Ok(now) if now.id() != self.id() => self.inspector.missing(&self.name),
            _ => InspectError::Unreadable(error.into()),
        }
    }
}

impl fmt::Debug for SavedCheckpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedCheckpoint")
            .field("name", &self.name)
            .field("time", &self.time())
            .field("operators", &Vec::from_iter(self.operators()))
            .finish_non_exhaustive()
    }
}
