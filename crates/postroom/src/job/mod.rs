//! Jobs: tasks on threads of one process, joined by exchanges, with one coordinator.

mod builder;
mod error;
mod execution;
mod graph;
mod handle;
mod launch;
mod parallel;
mod restarts;
mod spawn;
mod supervisor;
mod wiring;

pub use builder::Job;
pub use error::JobError;
pub use handle::{JobHandle, JobKeyedAddress};
pub(crate) use launch::Launch;
pub use restarts::Restarts;
pub(crate) use supervisor::Supervisor;
use wiring::Seat;
pub use wiring::Wiring;

use crate::checkpoint::Requester;
use crate::runtime::TaskError;
use crate::task::{Outcome, TaskEvent};

/// What travels in a job's own mailbox.
pub(crate) enum Event {
    /// From a thread that has built its chain: the tasks that it will run.
    Seated(Result<Vec<Seat>, TaskError>),
    /// From the task at this position.
    Task(usize, TaskEvent),
    /// With the savepoint's name, if it is one.
    Checkpoint(Option<String>, Requester),
    Stop(Outcome),
}
