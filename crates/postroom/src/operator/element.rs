//! What travels in a stream.

use postroom_mailbox::Timestamp;
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Barrier, CheckpointId};
use crate::event_time::TimeSignal;

/// One item of a stream, as it goes into an input or comes out of a [`Driver`](crate::host::Driver).
/// A host can serialise it, and so carry watermarks and barriers in order with its records.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Element<T> {
    /// A record, and its timestamp if it has one.
    Record(T, Option<Timestamp>),
    /// No further record has a timestamp at or below this one.
    Watermark(Timestamp),
    /// The stream has gone quiet, and should not hold back others' watermarks.
    Idle,
    /// The stream is no longer idle.
    Active,
    /// All that came before belongs to this checkpoint.
    Barrier(Barrier),
    /// The checkpoint was given up, so nobody should wait for its barrier.
    CancelBarrier(CheckpointId),
}

impl<T> Element<T> {
    /// The record, if this is one.
    pub fn into_record(self) -> Option<T> {
        match self {
            Self::Record(record, _) => Some(record),
            _ => None,
        }
    }
}

impl<T> From<TimeSignal> for Element<T> {
    fn from(signal: TimeSignal) -> Self {
        match signal {
            TimeSignal::Watermark(time) => Self::Watermark(time),
            TimeSignal::Idle => Self::Idle,
            TimeSignal::Active => Self::Active,
        }
    }
}
