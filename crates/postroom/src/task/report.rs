//! How a task ended, when it did not fail.

use std::iter::Sum;

use crate::chain::Chain;
use crate::driver::Driver;
use crate::executor::Totals;

/// The way in which a task ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Its input ended for good, and every operator finished.
    Finished,
    /// It ran the input that it had accepted. Windows are still open, and timers pending.
    Suspended,
    /// It stopped at once.
    Cancelled,
}

/// What a task or a job did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub(super) outcome: Outcome,
    pub(super) totals: Totals,
    pub(super) dropped: usize,
    pub(super) restarts: u32,
}

impl Report {
    /// That of a job, from those of its tasks. It has finished only if they all have.
    pub(crate) fn of_job(
        tasks: impl Iterator<Item = Self>,
        at_best: Outcome,
        restarts: u32,
    ) -> Self {
        let mut job = Self { outcome: at_best, totals: Totals::default(), dropped: 0, restarts };
        for task in tasks {
            job.totals += task.totals;
            job.dropped += task.dropped;
            if job.outcome == Outcome::Finished {
                job.outcome = task.outcome;
            }
        }
        job
    }

    /// How many times a job was [restarted](crate::Job::restarts), or a cluster rejoined, in this process.
    pub fn restarts(&self) -> u32 {
        self.restarts
    }

    /// For a host that restarts its drivers itself.
    #[must_use]
    pub fn with_restarts(self, restarts: u32) -> Self {
        Self { restarts, ..self }
    }

    /// The way in which it ended.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// How many records it read, including those before the snapshot that it was restored from.
    pub fn records(&self) -> u64 {
        self.totals.records_read
    }

    /// How many records were late, counted in the same way.
    pub fn late_records(&self) -> u64 {
        self.totals.late_records
    }

    /// How many records its sources could not read, and set aside.
    pub fn bad_records(&self) -> u64 {
        self.totals.bad_records
    }

    /// How many records were [too far ahead](crate::EventTime::max_leap) to move the watermark.
    pub fn records_ahead(&self) -> u64 {
        self.totals.records_ahead
    }

    /// How many accepted elements and calls never ran. It is zero unless the task was cancelled.
    pub fn dropped(&self) -> usize {
        self.dropped
    }
}

/// The counts are added up. It has finished only if they all have.
impl Sum for Report {
    fn sum<I: Iterator<Item = Self>>(reports: I) -> Self {
        Self::of_job(reports, Outcome::Finished, 0)
    }
}

impl<T, C: Chain<T>> Driver<T, C> {
    /// Its counts so far, with the way in which its host says that it ended.
    pub fn report(&self, outcome: Outcome) -> Report {
        Report { outcome, totals: self.totals(), dropped: 0, restarts: 0 }
    }
}
