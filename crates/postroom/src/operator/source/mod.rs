//! Sources, and how what they give gets its event time.

mod reader;
mod stamper;
mod traits;

pub(crate) use reader::SourceReader;
pub(crate) use stamper::Stamper;
pub use traits::{Next, Source, SourceContext};
