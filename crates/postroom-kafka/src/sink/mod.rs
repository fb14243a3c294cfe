//! Writes topics.

mod at_least_once;
mod committer;
mod exactly_once;
mod ledger;
mod outgoing;
mod session;
mod target;

pub use at_least_once::AtLeastOnce;
pub use exactly_once::KafkaSink;
pub use outgoing::Outgoing;
pub(crate) use target::Target;
