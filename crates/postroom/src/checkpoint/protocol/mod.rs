//! The checkpoint protocol: one state machine, and the driver that tasks, jobs and hosts share.

mod aligner;
mod config;
mod coordinator;
mod parts;
mod publisher;
mod receipts;
mod schedule;
mod status;
mod store_client;

pub use aligner::{AbortReason, Aligner, Alignment};
pub use config::Checkpoints;
pub use coordinator::Directive;
pub use parts::{PartStore, StoredPart};
pub use publisher::Publisher;
pub(crate) use publisher::Requester;
pub(crate) use receipts::Receipts;
pub use status::{CheckpointStatus, CheckpointsStatus};
pub(crate) use store_client::StoreClient;
