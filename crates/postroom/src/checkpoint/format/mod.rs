//! How a checkpoint is named, and its stored form: a manifest, and the blocks of entries it lists.
//!
//! Users keep these bytes for good. A field may be added with a default; any other change needs a
//! new [`VERSION`], and a reader for the old one.

mod barrier;
mod entry;
mod layers;
mod lineage;
mod manifest;
mod merge;
mod name;
mod pack;
mod reader;
mod share;
mod state;
mod writer;

pub use barrier::{Barrier, CheckpointId, CheckpointNotice};
pub(crate) use entry::{Entry, HEAD, StoredTimer};
pub(crate) use layers::Layers;
pub(super) use lineage::Urgency;
pub(crate) use manifest::{Manifest, OperatorState, Phase, Progress, Start};
pub(super) use merge::Merge;
pub use name::CheckpointName;
pub(super) use name::{of_reservation_file, reservation_file};
pub(crate) use pack::{NIL, put_bin, put_int, put_uint};
pub(crate) use reader::{SnapshotReader, first_batch, slice_within};
pub use share::Share;
pub use state::StateKind;
pub(crate) use state::{Block, DataFile, StateInfo};
pub use writer::Snapshot;
pub(crate) use writer::{Base, SnapshotWriter};

/// The name under which session windows save their state.
pub(crate) const SESSIONS_STATE: &str = "postroom.sessions";

/// The format that is written, and the newest that can be read.
const VERSION: u32 = 2;

/// Why stored bytes could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// The bytes are not the ones that were written.
    #[error(
        "{file} is damaged: {problem}; put back a good copy, or restore another checkpoint with `RestoreFrom::Rewind`"
    )]
    #[non_exhaustive]
    Damaged {
        /// Where the bytes came from.
        file: String,
        /// What is wrong with them.
        problem: String,
    },
    /// The bytes were written by a newer release.
    #[error(
        "{file} has format {found}, but this release reads up to {VERSION}; \
         upgrade postroom, or restore an older checkpoint"
    )]
    #[non_exhaustive]
    TooNew {
        /// Where the bytes came from.
        file: String,
        /// Their format version.
        found: u32,
    },
}

impl FormatError {
    pub(crate) fn damaged(file: &str, problem: impl ToString) -> Self {
        Self::Damaged { file: file.to_owned(), problem: problem.to_string() }
    }
}
