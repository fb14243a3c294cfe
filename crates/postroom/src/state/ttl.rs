//! The time to live of keyed state.

use std::time::Duration;

use postroom_mailbox::Timestamp;

/// A time to live, as of one moment in processing time.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ttl {
    pub(crate) now: Timestamp,
    pub(crate) time_to_live: Duration,
}

impl Ttl {
    /// The last millisecond of state that is renewed now.
    #[inline]
    pub(super) fn end(self) -> Timestamp {
        self.now + self.time_to_live
    }

    #[inline]
    pub(super) fn is_past(self, expiry: Timestamp) -> bool {
        expiry < self.now
    }
}
