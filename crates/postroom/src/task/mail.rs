//! All that a task can be told, apart from its input.

use std::sync::Arc;

use super::{Outcome, Requester};
use crate::checkpoint::{Barrier, CheckpointId};
use crate::runtime::{Call, Survey};

/// What travels in a task's control lane.
pub(crate) enum Mail {
    Timers,
    Call(Call),
    Barrier(Barrier),
    Complete(CheckpointId),
    Abort(CheckpointId),
    /// With the savepoint's name, if it is one.
    Checkpoint(Option<String>, Requester),
    Stop(Outcome),
    Command(TaskCommand),
    /// Measures how long mail waits.
    Probe,
}

impl Mail {
    /// For the timeline.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Timers => "mail: timers",
            Self::Call(_) => "mail: call",
            Self::Barrier(_) | Self::Command(TaskCommand::Expect(_)) => "mail: barrier",
            Self::Complete(_) => "mail: checkpoint complete",
            Self::Abort(_) => "mail: checkpoint aborted",
            Self::Checkpoint(..) => "mail: checkpoint request",
            Self::Stop(_) | Self::Command(TaskCommand::Conclude(_)) => "mail: stop",
            Self::Command(TaskCommand::Open(_) | TaskCommand::Start | TaskCommand::OpenGate(_)) => {
                "open"
            }
            Self::Probe => "mail: probe",
        }
    }
}

/// What a job tells its tasks.
#[derive(Debug)]
pub(crate) enum TaskCommand {
    Open(Arc<Survey>),
    Start,
    /// The broadcast side that this gate of the survey waits for has been read.
    OpenGate(usize),
    /// Every task is told of every barrier, since those that would pass it on may have finished.
    Expect(Barrier),
    /// With no checkpoints: how the job has gone, now that every task has ended or is prepared.
    Conclude(Outcome),
}
