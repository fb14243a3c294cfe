//! The signals of event time, and the inputs that give them.

use postroom_mailbox::Timestamp;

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
