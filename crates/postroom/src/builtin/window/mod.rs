//! Windows, aggregated incrementally.
//!
//! Tumbling, sliding and session windows have an operator that is built for speed. All other windows of
//! time share a [`general`] one. The [choice] is made by type, so a program compiles only those that it uses.
//!
//! Invariant: all firing by time is done by keyed timers, with at most one result each. So it can pause
//! between any two results, and a snapshot holds whatever has yet to fire.

mod across;
mod aggregate;
mod calendar;
mod choice;
mod count;
mod general;
mod grid;
mod identity;
mod kinds;
mod members;
mod operator;
mod overlap;
mod panes;
mod partials;
mod parts;
mod reduce;
mod runs;
mod schedule;
mod sessions;
mod spec;
mod update;
mod variable;

pub(crate) use across::AcrossKeys;
pub use aggregate::Aggregate;
pub use calendar::{Calendar, LocalDate, Weekday};
pub use choice::{IntoWindows, WindowKind};
pub use count::{ByCount, Counted};
pub use general::GeneralWindows;
pub use kinds::{Session, Sliding, Tumbling, Windows};
pub(super) use members::{FOLD, Members};
use postroom_mailbox::Timestamp;
pub(crate) use reduce::Reduce;
use serde::{Deserialize, Serialize};
use spec::WindowSpec;
pub use update::{Timing, WindowUpdate};
pub use variable::VariableSession;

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
