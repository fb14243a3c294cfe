//! What an operator emits to.

use postroom_mailbox::Timestamp;

use super::Runtime;
use crate::event_time::TimeSignal;

/// All that follows an operator.
pub trait Downstream<T> {
    fn record(&mut self, record: T, timestamp: Option<Timestamp>, rt: &mut Runtime);

    fn signal(&mut self, signal: TimeSignal, rt: &mut Runtime);

    /// Whether a record would be handled at once, all the way down.
    fn has_room(&self) -> bool;

    /// Handles the records that wait in [runs](crate::operator::Runs), head first.
    fn end_runs(&mut self, _: &mut Runtime) {}

    /// Carries on with paused work, tail first.
    fn catch_up(&mut self, _: &mut Runtime) {}
}

impl<T> Downstream<T> for &mut dyn Downstream<T> {
    #[inline]
    fn record(&mut self, record: T, timestamp: Option<Timestamp>, rt: &mut Runtime) {
        (**self).record(record, timestamp, rt);
    }

    fn signal(&mut self, signal: TimeSignal, rt: &mut Runtime) {
        (**self).signal(signal, rt);
    }

    fn has_room(&self) -> bool {
        (**self).has_room()
    }

    fn end_runs(&mut self, rt: &mut Runtime) {
        (**self).end_runs(rt);
    }

    fn catch_up(&mut self, rt: &mut Runtime) {
        (**self).catch_up(rt);
    }
}

/// Takes everything, and keeps nothing.
pub(crate) struct Nowhere;

impl<T> Downstream<T> for Nowhere {
    #[inline]
    fn record(&mut self, _: T, _: Option<Timestamp>, _: &mut Runtime) {}

    #[inline]
    fn signal(&mut self, _: TimeSignal, _: &mut Runtime) {}

    #[inline]
    fn has_room(&self) -> bool {
        true
    }
}

/// What a host pushes into a chain.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub enum Push<T> {
    Record(T, Option<Timestamp>),
    Signal(TimeSignal),
}

impl<T> Push<T> {
    #[inline(always)]
    pub(crate) fn into(self, down: &mut impl Downstream<T>, rt: &mut Runtime) {
        match self {
            Self::Record(record, timestamp) => down.record(record, timestamp, rt),
            Self::Signal(signal) => down.signal(signal, rt),
        }
    }
}
