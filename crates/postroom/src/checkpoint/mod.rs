//! Checkpoints: the barriers that start them, when they are taken, and how they are stored.
//!
//! Nothing here knows an operator, or the type of any state.

mod aligner;
mod barrier;
mod config;
mod coordinator;
mod error;
pub(crate) mod format;
mod name;
mod parts;
mod publisher;
mod receipts;
mod restore_point;
mod share;
mod storage;
mod store;

pub use aligner::{AbortReason, Aligner, Alignment};
pub use barrier::{Barrier, CheckpointId, CheckpointNotice};
pub(crate) use config::Policy;
pub use config::{Checkpoints, RestoreFrom};
pub(crate) use coordinator::Coordinator;
pub use error::CheckpointError;
pub use format::{FormatError, Snapshot};
pub use name::CheckpointName;
pub use parts::{PartStore, StoredPart};
pub use publisher::Publisher;
pub(crate) use receipts::Receipts;
pub use restore_point::RestorePoint;
pub use share::Share;
pub(crate) use storage::{Location, Storage};
pub use store::{CheckpointStore, FolderStore, MemoryStore, StoreWriter};
