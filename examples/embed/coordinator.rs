//! The host's coordinator: a checkpoint is complete when every task has handed in its snapshot.

use std::collections::BTreeMap;

use postroom::{Barrier, CheckpointId, Snapshot};

/// What a real engine would write to its own storage.
pub(crate) struct Checkpoint {
    pub(crate) id: CheckpointId,
    /// Where the source carries on.
    pub(crate) tick: u64,
    /// Each task's bytes.
    pub(crate) snapshots: BTreeMap<usize, Vec<u8>>,
}

/// Outlives a crash, so that no id is given twice.
pub(crate) struct Coordinator {
    tasks: usize,
    last_id: u64,
    under_way: Option<Checkpoint>,
    latest: Option<Checkpoint>,
}

impl Coordinator {
    pub(crate) fn new(tasks: usize) -> Self {
        Self { tasks, last_id: 0, under_way: None, latest: None }
    }

    pub(crate) fn tasks(&self) -> usize {
        self.tasks
    }

    /// Returns the barrier to send to every task, after the input of the ticks before `tick`.
    pub(crate) fn begin(&mut self, tick: u64) -> Barrier {
        self.last_id += 1;
        let id = CheckpointId::new(self.last_id);
        self.under_way = Some(Checkpoint { id, tick, snapshots: BTreeMap::new() });
        Barrier::new(id)
    }

    /// Returns the checkpoint that this snapshot completes, if it does.
    pub(crate) fn acknowledge(&mut self, task: usize, snapshot: Snapshot) -> Option<CheckpointId> {
        let checkpoint = self.under_way.as_mut().filter(|it| it.id == snapshot.id())?;
        checkpoint.snapshots.insert(task, snapshot.into_bytes());
        let whole = self.under_way.take_if(|it| it.snapshots.len() == self.tasks)?;
        Some(self.latest.insert(whole).id)
    }

    pub(crate) fn latest(&self) -> Option<&Checkpoint> {
        self.latest.as_ref()
    }
}
