//! Checkpoints. Nothing here knows an operator, or the type of any state.
//!
//! Each folder imports only those below it:
//!
//! | Folder | Job |
//! |---|---|
//! | `protocol` | When a checkpoint starts, and the steps that take it to its commit |
//! | `store` | Getting its files into a store, and out again |
//! | `format` | Its ids and names, and the bytes of its files |

pub(crate) mod format;
mod protocol;
mod store;

pub use format::{
    Barrier, CheckpointId, CheckpointName, CheckpointNotice, FormatError, Share, Snapshot,
};
pub use protocol::{
    AbortReason, Aligner, Alignment, CheckpointStatus, Checkpoints, CheckpointsStatus, Directive,
    PartStore, Publisher, StoredPart,
};
pub(crate) use protocol::{Receipts, Requester, StoreClient};
pub(crate) use store::Storage;
pub use store::{
    CheckpointError, CheckpointStore, Committer, FolderStore, MemoryStore, RestoreFrom,
    RestorePoint, StoreWriter,
};
