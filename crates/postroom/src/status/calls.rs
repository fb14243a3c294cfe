//! Where a task's thread is, for another thread to see if it never returns.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// Counts the records that one stage has begun and ended. They differ while it is in a call.
///
/// Only the task's thread writes, so a count is one plain instruction.
#[derive(Debug, Default)]
pub struct RecordCalls {
    begun: AtomicU64,
    ended: AtomicU64,
}

impl RecordCalls {
    #[inline(always)]
    pub(crate) fn begin(&self) {
        self.begun.store(self.begun.load(Relaxed) + 1, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn end(&self) {
        self.ended.store(self.ended.load(Relaxed) + 1, Relaxed);
    }

    /// Counts records that were handled with no call of their own.
    #[inline(always)]
    pub(crate) fn add(&self, records: usize) {
        if records > 0 {
            self.begun.store(self.count() + records as u64, Relaxed);
            self.end_all();
        }
    }

    /// For the calls that a panic cut short.
    #[inline]
    pub(crate) fn end_all(&self) {
        self.ended.store(self.count(), Relaxed);
    }

    #[inline]
    pub(crate) fn count(&self) -> u64 {
        self.begun.load(Relaxed)
    }
}

pub(crate) struct Whereabouts {
    /// The stage that was last entered other than with a record, or [`NOWHERE`](Self::NOWHERE).
    pub(crate) entered: Arc<AtomicUsize>,
    /// By stage.
    pub(crate) records: Vec<Arc<RecordCalls>>,
}

impl Whereabouts {
    pub(crate) const NOWHERE: usize = usize::MAX;

    /// The innermost stage that is in a call. Stages call only those that come after them.
    pub(super) fn stage(&self) -> usize {
        let entered = Some(self.entered.load(Relaxed)).filter(|it| *it != Self::NOWHERE);
        let in_record = self.records.iter().rposition(|it| it.count() != it.ended.load(Relaxed));
        entered.max(in_record).unwrap_or(Self::NOWHERE)
    }
}
