//! State: keyed tables with their timers, plain values, and how both become bytes.

mod context;
mod encoding;
mod error;
mod key;
mod key_state;
mod lease;
mod schema;
mod slot;
mod table;
mod timers;

pub use context::{RestoreContext, SnapshotContext};
pub use error::StateError;
pub(crate) use key::{ByRef, ByValue, Itself};
pub use key::{Key, KeySelector};
pub use key_state::KeyState;
pub(crate) use lease::Lease;
pub use schema::{Codec, Schema, State};
pub(crate) use table::{AnyTable, Namespace, Table};
pub use timers::{TimeDomain, Timer};
