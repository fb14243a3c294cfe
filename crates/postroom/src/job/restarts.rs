//! When a job that has failed starts again.

use std::time::Duration;

use crate::checkpoint::CheckpointError;
use crate::runtime::TaskError;

/// How often, and how soon, a [`Job`](crate::Job) starts again from its last checkpoint. One that
/// is [fenced](CheckpointError::Fenced) never does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Restarts {
    most: u32,
    first_pause: Duration,
    longest_pause: Duration,
    forgive_after: Duration,
}

impl Restarts {
    /// Restarts after each of this many failures in a row, and fails at the next.
    pub fn up_to(times: u32) -> Self {
        let (first_pause, longest_pause) = (Duration::from_secs(1), Duration::from_secs(60));
        Self { most: times, first_pause, longest_pause, forgive_after: Duration::from_secs(3600) }
    }

    /// The pause before a restart is `first`, and doubles with each failure in a row up to `longest`.
    /// The defaults are a second and a minute.
    pub fn back_off(self, first: Duration, longest: Duration) -> Self {
        Self { first_pause: first, longest_pause: longest, ..self }
    }

    /// A failure after a run this long is the first in a row again. The default is an hour.
    pub fn forgive_after(self, run: Duration) -> Self {
        Self { forgive_after: run, ..self }
    }

    /// Counts the failure of a run that took this long. Returns the pause, if there is a restart.
    pub(super) fn after_failure(
        &self,
        error: &TaskError,
        in_a_row: &mut u32,
        run: Duration,
    ) -> Option<Duration> {
        if error.cause().downcast_ref().is_some_and(CheckpointError::is_fenced) {
            return None;
        }
        let before = if run >= self.forgive_after { 0 } else { *in_a_row };
        *in_a_row = before.saturating_add(1);
        let pause = self.first_pause.saturating_mul(2_u32.saturating_pow(before));
        (before < self.most).then_some(pause.min(self.longest_pause))
    }
}
