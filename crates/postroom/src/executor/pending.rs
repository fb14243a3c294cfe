//! The barrier and the sweep that are under way in a chain, and the ids that it has seen.

use crate::checkpoint::format::SnapshotWriter;
use crate::checkpoint::{Barrier, CheckpointId};

#[derive(Debug, Clone, Copy)]
pub(crate) struct PendingBarrier {
    pub(crate) barrier: Barrier,
    /// The first stage that it has not passed.
    pub(crate) stage: usize,
}

pub(crate) struct Sweep {
    pub(crate) writer: SnapshotWriter,
    /// Each stage still to be swept, and its place in the manifest.
    pub(crate) stages: Vec<(usize, usize)>,
    /// How many steps of paused work an operator may take between two slices.
    pub(crate) steps: u32,
}

#[derive(Default)]
pub(crate) struct Barriers {
    pub(crate) pending: Option<PendingBarrier>,
    /// There is one sweep at a time: a barrier waits for the one before.
    pub(crate) sweep: Option<Sweep>,
    /// The newest id that was begun, aborted or restored.
    pub(crate) latest: Option<CheckpointId>,
    /// The newest id that was completed or restored.
    pub(crate) completed: Option<CheckpointId>,
    pub(crate) aborted: Option<CheckpointId>,
}

impl Barriers {
    pub(super) fn holds_operators(&self) -> bool {
        self.pending.is_some() && self.sweep.is_none()
    }

    pub(super) fn has_passed(&self, stage: usize) -> bool {
        self.pending.is_some_and(|pending| stage < pending.stage)
    }
}
