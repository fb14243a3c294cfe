//! Tumbling, sliding and session windows, aggregated incrementally.
//!
//! Invariant: all firing is done by keyed timers, with at most one result each. So it can pause
//! between any two results, and a snapshot holds whatever has yet to fire.

mod aggregate;
mod grid;
mod kinds;
mod operator;
mod overlap;
mod panes;
mod partials;
mod reduce;
mod runs;
mod schedule;
mod sessions;
mod spec;

pub use aggregate::Aggregate;
pub use kinds::{Session, Sliding, Tumbling, Windows};
pub(crate) use operator::WindowOperator;
use postroom_mailbox::Timestamp;
pub(crate) use reduce::Reduce;
use serde::{Deserialize, Serialize};
pub(crate) use spec::WindowSpec;

/// All that the user has said about a window operator.
struct Fold<S, A> {
    selector: S,
    aggregate: A,
    spec: WindowSpec,
}

/// The result that a timer gives, if any, and its timestamp.
type Fired<K, V> = Option<(Windowed<K, V>, Timestamp)>;

/// A span of time that includes its start but not its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    /// Its first millisecond.
    pub start: Timestamp,
    /// The first millisecond after it.
    pub end: Timestamp,
}

impl Window {
    /// The window from `start` until `end`.
    pub const fn new(start: Timestamp, end: Timestamp) -> Self {
        Self { start, end }
    }
}

/// The result of one key's window.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Windowed<K, V> {
    /// The key.
    pub key: K,
    /// The window.
    pub window: Window,
    /// What its records came to.
    pub value: V,
}

impl<K, V> Windowed<K, V> {
    /// A result as a window would give it, to test the operators that follow one.
    pub const fn new(key: K, window: Window, value: V) -> Self {
        Self { key, window, value }
    }
}
