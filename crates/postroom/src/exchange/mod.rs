//! Lanes that carry records into a task: inputs from any thread, and exchanges between tasks.

mod backlog;
mod input;
mod input_reader;
mod mesh;
mod outbox;
mod output;
mod pace;
mod route;

use backlog::Backlog;
use input::{Closing, Item};
pub use input::{Input, InputSender, Receipt, input};
pub(crate) use input_reader::InputReader;
pub(crate) use mesh::{Ends, Mesh};
pub(crate) use outbox::Outbox;
use outbox::{RecordAfterEnd, Refusal};
pub use output::Output;
pub(crate) use output::RecordWriter;
use pace::Pace;
pub use route::{Exchange, Route};
pub(crate) use route::{FindTask, Partitioner, watched};
