//! When a part has been written to for long enough.

use std::time::Duration;

use postroom::Timestamp;

#[derive(Debug)]
pub(super) struct Rolling {
    pub(super) bytes: u64,
    pub(super) age: Duration,
    pub(super) quiet: Duration,
    pub(super) on_checkpoint: bool,
}

impl Default for Rolling {
    fn default() -> Self {
        let minute = Duration::from_secs(60);
        Self { bytes: 128 << 20, age: minute, quiet: minute, on_checkpoint: false }
    }
}

impl Rolling {
    /// How long a part has left if no record comes.
    pub(super) fn time_left(
        &self,
        started: Timestamp,
        written: Timestamp,
        now: Timestamp,
    ) -> Duration {
        let left = |limit: Duration, since: Timestamp| {
            let passed = now.as_millis().saturating_sub(since.as_millis());
            limit.saturating_sub(Duration::from_millis(passed.try_into().unwrap_or(0)))
        };
        left(self.age, started).min(left(self.quiet, written))
    }
}
