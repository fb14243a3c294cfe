//! What identifies a keyed timer.

use postroom_mailbox::Timestamp;

/// Which time a [`Timer`] waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum TimeDomain {
    /// Fires when the watermark reaches its time.
    Event,
    /// Fires when the clock has passed its time.
    Processing,
}

/// A timer of one key. It is saved with the key's state.
///
/// Timers fire in order of time, and those due together in the order in which they were set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timer {
    pub(super) domain: TimeDomain,
    pub(super) time: Timestamp,
    pub(super) tag: u64,
}

impl Timer {
    /// An event-time timer.
    #[inline]
    pub const fn event(time: Timestamp) -> Self {
        Self { domain: TimeDomain::Event, time, tag: 0 }
    }

    /// A processing-time timer. If the input ends before it is due, see
    /// [`TimersAtEnd`](crate::TimersAtEnd).
    #[inline]
    pub const fn processing(time: Timestamp) -> Self {
        Self { domain: TimeDomain::Processing, time, tag: 0 }
    }

    /// Tells this timer from the key's others for the same instant. The default tag is 0.
    #[inline]
    #[must_use]
    pub const fn tagged(self, tag: u64) -> Self {
        Self { tag, ..self }
    }

    /// Which time it waits for.
    #[inline]
    pub const fn domain(&self) -> TimeDomain {
        self.domain
    }

    /// When it is due.
    #[inline]
    pub const fn time(&self) -> Timestamp {
        self.time
    }

    /// Its [tag](Self::tagged).
    #[inline]
    pub const fn tag(&self) -> u64 {
        self.tag
    }
}
