//! The time to live of keyed state.

use std::time::Duration;

use postroom_mailbox::Timestamp;

/// A time to live, as of one moment in processing time.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ttl {
    now: Timestamp,
    pub(super) time_to_live: Duration,
}

impl Ttl {
    /// Reads the clock only if there is a time to live.
    #[inline(always)]
    pub(crate) fn new(
        time_to_live: Option<Duration>,
        now: impl FnOnce() -> Timestamp,
    ) -> Option<Self> {
        time_to_live.map(|time_to_live| Self { now: now(), time_to_live })
    }

    /// The last millisecond of state that is renewed now.
    #[inline]
    pub(super) fn end(self) -> Timestamp {
        self.now + self.time_to_live
    }

    /// The latest expiry that is past.
    pub(super) fn last_past(self) -> Timestamp {
        self.now - Duration::from_millis(1)
    }

    #[inline]
    pub(super) fn is_past(self, expiry: Timestamp) -> bool {
        expiry < self.now
    }
}
