//! A length of time that may be negative.

use std::time::Duration;

/// How far one time is after or before another: a window's shift, or a bound of an interval join.
///
/// It must be a whole number of milliseconds. A [`Duration`] converts to an offset
/// [after](Self::after).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Offset {
    nanos: i128,
}

impl Offset {
    /// The same time.
    pub const ZERO: Self = Self { nanos: 0 };

    /// Later by `duration`.
    pub const fn after(duration: Duration) -> Self {
        Self { nanos: duration.as_nanos() as i128 }
    }

    /// Earlier by `duration`.
    pub const fn before(duration: Duration) -> Self {
        Self { nanos: -Self::after(duration).nanos }
    }

    /// `None` unless it is a whole number of milliseconds that fits.
    pub(super) fn millis(self) -> Option<i64> {
        i64::try_from(self.nanos / 1_000_000).ok().filter(|_| self.nanos % 1_000_000 == 0)
    }
}

impl From<Duration> for Offset {
    fn from(duration: Duration) -> Self {
        Self::after(duration)
    }
}
