//! Windows in event time, aggregated incrementally.

mod aggregate;
mod operator;
mod tumbling;

pub use aggregate::Aggregate;
pub(crate) use operator::WindowOperator;
use postroom_mailbox::Timestamp;
pub use tumbling::{Tumbling, Windows};

/// A span of time that includes its start but not its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Window {
    /// Its first millisecond.
    pub start: Timestamp,
    /// The first millisecond after it.
    pub end: Timestamp,
}

/// The result of one key's window.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Windowed<K, V> {
    /// The key.
    pub key: K,
    /// The window.
    pub window: Window,
    /// What its records came to.
    pub value: V,
}
