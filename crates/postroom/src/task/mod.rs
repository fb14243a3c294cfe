//! A task: one chain, one mailbox, and the loop that runs them on one thread.

mod checkpointer;
mod handle;
mod mail;
mod member;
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
pub use handle::Handle;
pub(crate) use handle::{Exit, request_checkpoint};
pub(crate) use mail::{Mail, Order};
pub(crate) use member::{Member, News, Reporter};
pub use report::{Outcome, Report};
pub use run::{Step, Task, TaskFuture};
pub(crate) use snapshots::{OnSnapshot, Snapshots};
pub use spawn::spawn;
pub(crate) use store_thread::Jobs;
pub(crate) use upload::Upload;

use crate::chain::Boxed;
use crate::executor::Executor;
use crate::runtime::Nowhere;

type TaskExecutor = Executor<Infallible, Boxed<Infallible>, Nowhere>;
