//! How a checkpoint is named and announced.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The number of a checkpoint. Numbers rise, and are never used twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CheckpointId(u64);

impl CheckpointId {
    /// The checkpoint with this number.
    pub const fn new(number: u64) -> Self {
        Self(number)
    }

    /// The checkpoint's number.
    pub const fn get(self) -> u64 {
        self.0
    }

    /// The id to use after `last`.
    pub(crate) fn after(last: Option<Self>) -> Self {
        Self(last.map_or(1, |last| last.0.saturating_add(1)))
    }
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Splits a stream in two: a checkpoint holds the effect of all that comes before its barrier,
/// and of nothing after it. A host can serialise a barrier and carry it with its records.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Barrier {
    id: CheckpointId,
    #[serde(default)]
    last: bool,
}

impl Barrier {
    /// The barrier of checkpoint `id`.
    pub const fn new(id: CheckpointId) -> Self {
        Self { id, last: false }
    }

    /// Marks it as the last of a run, so that sinks hold nothing back for a later one.
    #[must_use]
    pub const fn last(self) -> Self {
        Self { last: true, ..self }
    }

    /// Whether the task stops after this checkpoint.
    pub const fn is_last(&self) -> bool {
        self.last
    }

    /// The checkpoint that this barrier starts.
    pub const fn id(&self) -> CheckpointId {
        self.id
    }
}

/// Tells an operator what became of a checkpoint.
#[derive(Debug, Clone)]
pub struct CheckpointNotice {
    id: CheckpointId,
}

impl CheckpointNotice {
    pub(crate) fn new(id: CheckpointId) -> Self {
        Self { id }
    }

    /// The checkpoint that completed or was aborted.
    pub fn id(&self) -> CheckpointId {
        self.id
    }
}
