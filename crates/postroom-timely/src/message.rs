//! All that workers tell each other, apart from the records.

use std::fmt;
use std::num::NonZeroU16;

use postroom::host::StoredPart;
use postroom::{Barrier, CheckpointId, CheckpointName};
use serde::{Deserialize, Serialize};

/// The worker that runs the leader.
pub(crate) const LEADER: usize = 0;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Message {
    Command(Command),
    /// For the leader, from the worker with this index.
    Event(usize, WorkerEvent),
    /// Batches of this much [cost](crate::batch::Batch::cost) have been taken.
    Credit(usize),
    /// What became of the savepoint that this worker asked for with this ticket.
    Saved(u64, Result<CheckpointId, String>),
}

/// What the leader tells every worker.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Command {
    Open(Topology, Option<CheckpointName>),
    /// `assumes_order` if any reader does.
    Start {
        assumes_order: bool,
    },
    Capture(Barrier, CheckpointName),
    Complete(CheckpointId),
    Abort(CheckpointId),
    /// Commit what the last checkpoint covers, or with no checkpoints everything, and then close.
    Close,
    End(Verdict),
}

/// How a run ended.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Verdict {
    Finished,
    Suspended,
    Cancelled,
    Failed { worker: usize, message: String },
}

/// What a worker tells the leader.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum WorkerEvent {
    Opened {
        assumes_order: bool,
    },
    /// The fingerprint of its reader's first record, unless the reader is known to read only its share.
    FirstRecord(u64),
    Stored(StoredPart),
    Finished,
    /// With a ticket for the answer.
    SavepointRequested(u64, String),
    StopRequested,
    Closed,
    Failed(String),
}

/// What all the processes must agree on.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Topology {
    pub(crate) workers: usize,
    pub(crate) readers: usize,
    pub(crate) key_groups: NonZeroU16,
    pub(crate) checkpointed: bool,
}

/// A checkpoint has a part for each reading chain, and then one for each writing chain.
impl Topology {
    pub(crate) fn writing_part(self, worker: usize) -> usize {
        self.readers + worker
    }

    pub(crate) fn parts(self) -> usize {
        self.readers + self.workers
    }

    pub(crate) fn worker_of(self, part: usize) -> usize {
        part.checked_sub(self.readers).unwrap_or(part)
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workers, readers, key_groups, checkpointed } = self;
        let no = if *checkpointed { "" } else { "no " };
        write!(
            f,
            "{workers} workers, {readers} readers, {key_groups} key groups and {no}checkpoints"
        )
    }
}
