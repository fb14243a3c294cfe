//! Tells whether a chain has changed since its last snapshot, at no cost for each record.

use super::{Executor, Tail};
use crate::chain::Chain;

impl<T, C: Chain<T>, D: Tail<T>> Executor<T, C, D> {
    /// Whether it has changed. After saying so, it says no more until it has taken a snapshot.
    pub(crate) fn take_change(&mut self) -> bool {
        self.unchanged_at.is_some_and(|tally| tally != self.tally())
            && self.unchanged_at.take().is_some()
    }

    /// Keeps an unreported change, so that a savepoint does not suppress the next checkpoint.
    pub(super) fn watch_for_changes(&mut self) {
        self.unchanged_at = self.unchanged_at.or_else(|| Some(self.tally()));
    }

    /// A sum of counts that only rise, so that it differs whenever any of them does.
    fn tally(&self) -> u64 {
        let figures = self.rt.stages.iter().zip(&self.calls).flat_map(|(stage, calls)| {
            let progress = &stage.progress;
            let watermark = progress.watermark.as_millis().cast_unsigned();
            [
                calls.count(),
                progress.records_read,
                progress.bad_records,
                watermark,
                progress.phase as u64,
                stage.changes,
            ]
        });
        figures.fold(0, u64::wrapping_add)
    }
}
