//! Operators that keep state and timers for each key.

mod adapter;
mod backend;
mod broadcast;
mod table;
mod traits;

use adapter::Feed;
pub(crate) use adapter::{Keyed, KeyedCore, RecordsOnly};
pub(crate) use backend::{KeyedBackend, Lookup};
pub use broadcast::BroadcastOperator;
pub(crate) use broadcast::WithBroadcast;
pub use table::KeyedTable;
pub use traits::KeyedOperator;
