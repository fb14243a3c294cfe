//! What the tests of postroom's public behaviour share: probe operators, a rig that steps a task
//! by hand, and a disk that can lose power.

mod disk;
mod keyed;
mod probe;
mod rig;
mod sink;
mod watch;

use std::time::Duration;

pub use disk::{Loss, Mishap, ModelDisk, Trap};
pub use keyed::{Alarms, Sum, Total};
use postroom::{Barrier, CheckpointId, Element, Timestamp};
pub use probe::{Fault, Probe};
pub use rig::{Rig, Setup};
pub use sink::{Collect, Gate};
pub use watch::{Log, PATIENCE, Wakes, answer, block_on};

/// How far a costly test goes: `thorough` if `POSTROOM_THOROUGH` is set, as it is in CI.
pub fn effort<T>(quick: T, thorough: T) -> T {
    if std::env::var_os("POSTROOM_THOROUGH").is_some() { thorough } else { quick }
}

/// A duration in milliseconds.
pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A time in milliseconds.
pub fn at(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis)
}

/// A checkpoint's id.
pub fn id(number: u64) -> CheckpointId {
    CheckpointId::new(number)
}

/// A record with no timestamp.
pub fn record<T>(value: T) -> Element<T> {
    Element::Record(value, None)
}

/// A record with a timestamp.
pub fn record_at<T>(value: T, millis: i64) -> Element<T> {
    Element::Record(value, Some(at(millis)))
}

/// A watermark.
pub fn watermark<T>(millis: i64) -> Element<T> {
    Element::Watermark(at(millis))
}

/// A barrier.
pub fn barrier<T>(number: u64) -> Element<T> {
    Element::Barrier(Barrier::new(id(number)))
}

/// Asserts that an error's message contains `text`.
#[track_caller]
pub fn assert_says(error: &impl std::fmt::Display, text: &str) {
    assert!(error.to_string().contains(text), "`{error}` does not say `{text}`");
}

/// Compiles the code in the docs.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/guide.md")]
#[doc = include_str!("../../docs/cookbook.md")]
#[doc = include_str!("../../docs/embedding.md")]
#[doc = include_str!("../../docs/extending.md")]
#[doc = include_str!("../../docs/windows.md")]
#[doc = include_str!("../../docs/joins.md")]
#[doc = include_str!("../../docs/jobs.md")]
#[doc = include_str!("../../docs/actors.md")]
struct Docs;
