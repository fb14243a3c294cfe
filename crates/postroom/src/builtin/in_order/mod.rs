//! Steps that keep a key's records until the watermark has reached them, and so see them in order
//! of event time. Each is only a rule for when a record goes, on one operator.

mod operator;
mod pattern;
mod sort;
mod table;

pub(crate) use operator::InOrder;
pub(crate) use pattern::FollowedBy;
pub(crate) use sort::Sort;
pub(crate) use table::TableJoin;
pub use table::Updates;
