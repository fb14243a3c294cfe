//! The figures of checkpoints, for a status.

use std::time::Duration;

use serde::Serialize;

use crate::checkpoint::format::CheckpointId;

/// The checkpoints of a task or job in this process, savepoints included.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CheckpointsStatus {
    /// How many are complete.
    pub completed: u64,
    /// How many have failed.
    pub failed: u64,
    /// The last that was complete.
    pub last: Option<CheckpointStatus>,
    /// Why the last that failed did so.
    pub last_failure: Option<String>,
}

/// One complete checkpoint, and how long each of its phases took.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CheckpointStatus {
    /// Its number.
    pub id: CheckpointId,
    /// The bytes of its state, with those in the files of earlier checkpoints.
    pub size: u64,
    /// The bytes of state that the tasks wrote for it.
    pub written: u64,
    /// Reserving its number in the store.
    pub reserve: Duration,
    /// Passing the barrier, and encoding state beside the records that follow.
    pub capture: Duration,
    /// Writing what was left of the data, and syncing it.
    pub write: Duration,
    /// Committing it, which by default is publishing the manifest.
    pub publish: Duration,
}
