//! A task: one chain, one mailbox, and the loop that runs them on one thread.

mod checkpointer;
mod forward;
mod handle;
mod input;
mod input_reader;
mod mail;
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
pub(crate) use mail::{Mail, Order};
pub(crate) use member::{Member, News, Reporter};
pub(crate) use outbox::{Outbox, RecordAfterEnd};
pub use report::{Outcome, Report};
pub use run::{Step, Task, TaskFuture};
pub(crate) use snapshots::{OnSnapshot, Snapshots};
pub use spawn::spawn;
pub(crate) use store_thread::Jobs;
pub(crate) use upload::Upload;

use crate::operator::{Boxed, Executor, Nowhere};

type TaskExecutor = Executor<Infallible, Boxed<Infallible>, Nowhere>;
