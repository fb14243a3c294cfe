//! Checkpoints: the barriers that start them, and the format that they are stored in.
//!
//! Nothing here knows an operator, or the type of any state.

mod aligner;
mod barrier;
pub(crate) mod format;

pub use aligner::{AbortReason, Aligner, Alignment};
pub use barrier::{Barrier, CheckpointId, CheckpointNotice};
pub use format::{FormatError, Snapshot};
