//! A task: one chain, one mailbox, and the loop that runs them on one thread.

mod forward;
mod handle;
mod input;
mod input_reader;
mod report;
mod run;
mod spawn;
mod turn;

pub use forward::Forward;
pub use handle::Handle;
pub use input::{Input, InputSender, input};
pub(crate) use input_reader::InputReader;
pub use report::{Outcome, Report};
pub use run::{Step, Task, TaskFuture};
pub use spawn::spawn;
pub(crate) use turn::OnSnapshot;

use crate::checkpoint::{Barrier, CheckpointId};
use crate::operator::Call;

/// What travels in a task's control lane.
enum Mail {
    Timers,
    Call(Call),
    Barrier(Barrier),
    Complete(CheckpointId),
    Abort(CheckpointId),
    Stop(Outcome),
}
