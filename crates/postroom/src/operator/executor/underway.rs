//! The barrier and the sweep that are under way in a chain, and the ids that it has seen.

use crate::checkpoint::format::SnapshotWriter;
use crate::checkpoint::{Barrier, CheckpointId};

#[derive(Debug, Clone, Copy)]
pub(super) struct Passage {
    pub(super) barrier: Barrier,
    /// The first stage that it has not passed.
    pub(super) stage: usize,
}

pub(super) struct Sweep {
    pub(super) writer: SnapshotWriter,
    /// Each stage still to be swept, and its place in the manifest.
    pub(super) stages: Vec<(usize, usize)>,
}

#[derive(Default)]
pub(super) struct Barriers {
    pub(super) passage: Option<Passage>,
    /// There is one sweep at a time: a barrier waits for the one before.
    pub(super) sweep: Option<Sweep>,
    /// The newest id that was begun, aborted or restored.
    pub(super) latest: Option<CheckpointId>,
    /// The newest id that was completed or restored.
    pub(super) completed: Option<CheckpointId>,
    pub(super) aborted: Option<CheckpointId>,
}

impl Barriers {
    pub(super) fn holds_operators(&self) -> bool {
        self.passage.is_some() && self.sweep.is_none()
    }

    pub(super) fn has_passed(&self, stage: usize) -> bool {
        self.passage.is_some_and(|passage| stage < passage.stage)
    }
}
