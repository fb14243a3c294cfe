//! Sources, and how what they give gets its event time.

mod drift;
mod head;
mod new_input;
mod outflow;
mod reader;
mod timestamps;
mod traits;

use drift::Drift;
pub(crate) use drift::{Announcement, Urgent};
pub(crate) use head::{Head, Reader};
pub(crate) use new_input::NewInput;
pub(crate) use outflow::Outflow;
pub(crate) use reader::SourceReader;
pub(crate) use timestamps::TimestampAssigner;
pub use traits::{Next, Source, SourceContext};
