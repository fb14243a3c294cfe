//! Event time: where timestamps come from, and how watermarks follow from them.
//!
//! A watermark `W` claims that no further record has a timestamp at or below `W`. Everything here
//! is a plain state machine, which is told the time and reads no clock.

mod doubt;
mod splits;
mod strategy;
mod valve;
mod watermarks;

use postroom_mailbox::Timestamp;

pub use splits::Split;
pub(crate) use splits::Splits;
pub(crate) use strategy::WatermarkStrategy;
pub use strategy::{EventTime, Given, TimeOf};
pub(crate) use valve::Status;
pub use valve::Valve;
pub(crate) use watermarks::{Saved, Watermarks};

/// The position of one input among a task's inputs, counted from zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputId(usize);

impl InputId {
    /// The input at `index`.
    pub const fn new(index: usize) -> Self {
        Self(index)
    }

    /// The input's position.
    pub const fn index(self) -> usize {
        self.0
    }
}

/// News about event time, which travels between the records of a stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeSignal {
    /// No further record has a timestamp at or below this one.
    Watermark(Timestamp),
    /// The stream has gone quiet, and should not hold back others' watermarks.
    Idle,
    /// The stream is no longer idle.
    Active,
}
