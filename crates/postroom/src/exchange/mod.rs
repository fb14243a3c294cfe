//! Lanes that carry records into a task: inputs from any thread, and exchanges between tasks.

mod input;
mod input_reader;
mod outbox;
mod output;
mod route;

use input::{Closing, Item};
pub use input::{Input, InputSender, Receipt, input};
pub(crate) use input_reader::InputReader;
pub(crate) use outbox::Outbox;
use outbox::RecordAfterEnd;
pub use output::Output;
pub(crate) use output::RecordWriter;
pub(crate) use route::Partitioner;
pub use route::{Exchange, Route};
