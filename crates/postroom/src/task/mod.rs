//! A task: one chain, one mailbox, and the loop that runs them on one thread.

mod checkpointer;
mod forward;
mod handle;
mod input;
mod input_reader;
mod report;
mod run;
mod snapshots;
mod spawn;
mod store_thread;
mod turn;

use std::convert::Infallible;

pub(crate) use checkpointer::Checkpointer;
pub use forward::Forward;
pub use handle::Handle;
pub use input::{Input, InputSender, Receipt, input};
pub(crate) use input_reader::InputReader;
pub use report::{Outcome, Report};
pub use run::{Step, Task, TaskFuture};
pub(crate) use snapshots::{OnSnapshot, Snapshots};
pub use spawn::spawn;

use crate::checkpoint::{Barrier, CheckpointId};
use crate::operator::{Boxed, Call, Executor, Nowhere};

type TaskExecutor = Executor<Infallible, Boxed<Infallible>, Nowhere>;

/// What travels in a task's control lane.
enum Mail {
    Timers,
    Call(Call),
    Barrier(Barrier),
    Complete(CheckpointId),
    Abort(CheckpointId),
    /// With the savepoint's name, if it is one.
    Checkpoint(Option<String>, checkpointer::Requester),
    Stop(Outcome),
}
