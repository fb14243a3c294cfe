//! A task's side of being in a job.
//!
//! The task opens and starts when the job says so. After its input is over it keeps running until the
//! job's last checkpoint is complete, because checkpoints need its state. With no checkpoints it keeps
//! running only if it has output to commit, until the job knows that no task has failed.

use std::sync::Arc;

use super::{Exit, Handle, Outcome, TaskExecutor, Upload};
use crate::checkpoint::format::Manifest;
use crate::checkpoint::{Barrier, CheckpointId};
use crate::runtime::StagePlan;

/// What a task tells its job.
pub(crate) enum TaskEvent {
    Built(Handle, Vec<StagePlan>),
    Opened,
    /// The task has read the broadcast side that this gate of the survey waits for.
    Loaded(usize),
    /// The task's own sources and inputs have no more in this run, though its exchanges may.
    Dry,
    /// The task's input is over, and its operators have handled all of it.
    Drained(Outcome),
    /// With no checkpoints: all that is left is for its sinks to commit.
    Prepared,
    /// The task's state has changed since its last snapshot.
    Changed,
    /// One of its sinks takes no more until the next checkpoint.
    Full,
    Captured(Manifest),
    Ended(Exit),
}

pub(crate) type Reporter = Arc<dyn Fn(TaskEvent) + Send + Sync>;

/// How far the job's last checkpoint has come in this task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Last {
    NotYet,
    Expected(Barrier),
    Begun(CheckpointId),
    Complete,
}

pub(crate) struct Member {
    pub(super) report: Reporter,
    /// `None` if the job takes no checkpoints.
    pub(super) upload: Option<Upload>,
    last: Last,
    dry: bool,
    drained: bool,
    prepared: bool,
}

impl Member {
    pub(crate) fn new(report: Reporter, upload: Option<Upload>) -> Self {
        Self { report, upload, last: Last::NotYet, dry: false, drained: false, prepared: false }
    }

    /// The last barrier is not aligned: it ends each lane, and is taken when all else is done.
    pub(super) fn expect_last(&mut self, barrier: Barrier) {
        self.last = Last::Expected(barrier);
    }

    pub(super) fn run_dry(&mut self) {
        if !std::mem::replace(&mut self.dry, true) {
            (self.report)(TaskEvent::Dry);
        }
    }

    pub(super) fn drain(&mut self, outcome: Outcome, executor: &mut TaskExecutor) {
        self.run_dry();
        self.drained = true;
        (self.report)(TaskEvent::Drained(outcome));
        self.prepared = self.upload.is_none() && executor.has_uncommitted();
        if self.prepared {
            (self.report)(TaskEvent::Prepared);
        }
    }

    pub(super) fn conclude(&mut self, outcome: Outcome, executor: &mut TaskExecutor) {
        self.prepared = false;
        if outcome == Outcome::Finished {
            executor.commit();
        }
    }

    pub(super) fn complete(&mut self, id: CheckpointId) {
        if self.last == Last::Begun(id) {
            self.last = Last::Complete;
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.upload.is_none() && !self.prepared || self.last == Last::Complete
    }

    pub(super) fn advance(&mut self, executor: &mut TaskExecutor) {
        let Some(upload) = &self.upload else { return };
        if let (Last::Expected(barrier), true) = (self.last, self.drained) {
            self.last = Last::Begun(barrier.id());
            executor.barrier(barrier);
            executor.advance_barrier();
        }
        upload.advance(executor).into_iter().for_each(|it| (self.report)(TaskEvent::Captured(it)));
        upload.push_back(executor);
    }
}
