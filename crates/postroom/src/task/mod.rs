//! A task: one chain, one mailbox, and the loop that runs them on one thread.

mod handle;
mod mail;
mod member;
mod metrics;
mod replay;
mod report;
mod restore;
mod run;
mod snapshots;
mod spawn;
mod turn;
mod turn_clock;
mod upload;

use std::convert::Infallible;

pub use handle::Handle;
pub(crate) use handle::{Exit, request_checkpoint};
pub(crate) use mail::{Mail, TaskCommand};
pub(crate) use member::{Member, Reporter, TaskEvent};
pub(crate) use replay::replay;
pub use replay::{ReplayError, Replayed};
pub use report::{Outcome, Report};
pub use run::{Step, Task, TaskFuture};
pub(crate) use snapshots::{OnSnapshot, Snapshots};
pub use spawn::spawn;
pub(crate) use upload::Upload;

use crate::chain::Boxed;
use crate::checkpoint::Requester;
use crate::executor::Executor;
use crate::runtime::Nowhere;

type TaskExecutor = Executor<Infallible, Boxed<Infallible>, Nowhere>;
