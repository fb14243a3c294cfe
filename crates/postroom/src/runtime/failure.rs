//! A chain's failure, and the record that is to blame for it.

use super::{RecordId, RecordPlace, TaskError};

#[derive(Default)]
pub(crate) struct Failure {
    error: Option<TaskError>,
    /// The task, source and number of the record that is being handled.
    record: RecordId,
    /// The function that gives that record its timestamp has panicked.
    timestamp_panicked: bool,
}

impl Failure {
    #[inline]
    pub(crate) fn error(&self) -> Option<&TaskError> {
        self.error.as_ref()
    }

    /// Keeps the first error, and attaches later ones to it. A head fails between two records,
    /// so no record is blamed for that unless its timestamp was the cause.
    pub(super) fn latch(&mut self, error: TaskError, is_after_head: bool) {
        let is_to_blame = is_after_head || self.timestamp_panicked;
        error
            .on_record(if is_to_blame { self.record } else { RecordId::NONE })
            .add_to(&mut self.error);
    }

    pub(crate) fn place(&mut self, record: RecordPlace) {
        self.error.iter_mut().for_each(|error| error.place(record.clone()));
    }

    #[inline(always)]
    pub(crate) fn record(&self) -> RecordId {
        self.record
    }

    /// Names the record that is handled from now on, and returns the one before.
    #[inline(always)]
    pub(crate) fn set_record(&mut self, record: RecordId) -> RecordId {
        std::mem::replace(&mut self.record, record)
    }

    #[inline(always)]
    pub(crate) fn next_record(&mut self) {
        self.record.advance();
    }

    /// Runs the function that gives the current record its timestamp.
    #[inline(always)]
    pub(crate) fn guard_timestamp<R>(&mut self, time_of: impl FnOnce() -> R) -> R {
        let guard = PanicGuard(&mut self.timestamp_panicked);
        guard.disarm(time_of())
    }
}

/// Sets a flag when a panic unwinds past it, at no cost to a call that returns.
pub(crate) struct PanicGuard<'a>(pub(crate) &'a mut bool);

impl PanicGuard<'_> {
    #[inline(always)]
    pub(crate) fn disarm<R>(self, result: R) -> R {
        std::mem::forget(self);
        result
    }
}

impl Drop for PanicGuard<'_> {
    fn drop(&mut self) {
        *self.0 = true;
    }
}
