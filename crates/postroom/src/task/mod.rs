//! A task: one chain, one mailbox, and the loop that runs them on one thread.

mod checkpointer;
mod forward;
mod handle;
mod input;
mod input_reader;
mod member;
mod outbox;
mod report;
mod run;
mod snapshots;
mod spawn;
mod store_thread;
mod turn;
mod upload;
mod watch;

use std::convert::Infallible;

pub(crate) use checkpointer::{Checkpointer, Participants, Requester};
pub use forward::Forward;
pub use handle::Handle;
pub(crate) use handle::{Exit, request_checkpoint};
pub use input::{Input, InputSender, Receipt, input};
pub(crate) use input_reader::InputReader;
pub(crate) use member::{Member, News, Order, Reporter};
pub(crate) use outbox::Outbox;
pub use report::{Outcome, Report};
pub use run::{Step, Task, TaskFuture};
pub(crate) use snapshots::{OnSnapshot, Snapshots};
pub use spawn::spawn;
pub(crate) use store_thread::Jobs;
pub(crate) use upload::Upload;

use crate::checkpoint::{Barrier, CheckpointId};
use crate::operator::{Boxed, Call, Executor, Nowhere};

type TaskExecutor = Executor<Infallible, Boxed<Infallible>, Nowhere>;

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
    Order(Order),
    /// Measures how long mail waits.
    Probe,
}

impl Mail {
    /// For the timeline.
    fn name(&self) -> &'static str {
        match self {
            Self::Timers => "mail: timers",
            Self::Call(_) => "mail: call",
            Self::Barrier(_) | Self::Order(Order::Expect(_)) => "mail: barrier",
            Self::Complete(_) => "mail: checkpoint complete",
            Self::Abort(_) => "mail: checkpoint aborted",
            Self::Checkpoint(..) => "mail: checkpoint request",
            Self::Stop(_) => "mail: stop",
            Self::Order(Order::Open | Order::Start) => "open",
            Self::Probe => "mail: probe",
        }
    }
}
