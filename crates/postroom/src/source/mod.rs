//! Sources, and how what they give gets its event time.

mod head;
mod new_input;
mod reader;
mod timestamps;
mod traits;

pub(crate) use head::{Head, Outflow, Reader};
pub(crate) use new_input::NewInput;
pub(crate) use reader::SourceReader;
pub(crate) use timestamps::TimestampAssigner;
pub use traits::{Next, Source, SourceContext};
