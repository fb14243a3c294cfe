//! Jobs: tasks on threads of one process, joined by exchanges, with one coordinator.

mod builder;
mod error;
mod execution;
mod graph;
mod handle;
mod restarts;
mod spawn;
mod supervisor;
mod wiring;

pub use builder::Job;
pub use error::JobError;
pub(crate) use execution::Launch;
pub use handle::{JobHandle, JobKeyedAddress};
pub use restarts::Restarts;
pub(crate) use supervisor::Supervisor;
pub use wiring::Wiring;

use crate::checkpoint::Requester;
use crate::task::{Outcome, TaskEvent};

/// What travels in a job's own mailbox.
pub(crate) enum Event {
    /// From the task at this position.
    Task(usize, TaskEvent),
    /// With the savepoint's name, if it is one.
    Checkpoint(Option<String>, Requester),
    Stop(Outcome),
}
