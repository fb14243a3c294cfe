//! Operators that keep state and timers for each key.

mod adapter;
mod broadcast;
mod store;
mod table;
mod traits;

use adapter::Feed;
pub(crate) use adapter::{Keyed, KeyedCore, RecordsOnly};
pub use broadcast::BroadcastOperator;
pub(crate) use broadcast::WithBroadcast;
pub(crate) use store::KeyedStore;
pub use table::KeyedTable;
pub use traits::KeyedOperator;
