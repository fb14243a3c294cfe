//! Points in time.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime};

/// A point in event time or processing time, in milliseconds since the Unix epoch.
///
/// Adding or subtracting a [`Duration`] ignores its part below a millisecond, and saturates.
///
/// ```
/// use std::time::Duration;
/// # use postroom_mailbox::Timestamp;
///
/// let (start, end) = (Timestamp::from_millis(-500), Timestamp::from_millis(1500));
/// assert_eq!(end.duration_since(start), Duration::from_secs(2));
/// assert_eq!(start.duration_since(end), Duration::ZERO);
/// for time in [start, end] {
///     assert_eq!(time.to_system_time().map(Timestamp::from), Some(time));
/// }
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct Timestamp(i64);

impl Timestamp {
    /// The beginning of time, and the watermark before any other.
    pub const MIN: Self = Self(i64::MIN);
    /// The end of time, and the watermark of an input that has ended.
    pub const MAX: Self = Self(i64::MAX);

    /// The time `millis` after the epoch.
    #[inline]
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// Milliseconds since the epoch.
    #[inline]
    pub const fn as_millis(self) -> i64 {
        self.0
    }

    /// How long after `earlier` this is, or zero if it is not after it.
    #[inline]
    pub fn duration_since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.max(earlier.0).abs_diff(earlier.0))
    }

    /// The same instant for [`std::time`], and so for calendar libraries, if the system can hold it.
    pub fn to_system_time(self) -> Option<SystemTime> {
        let distance = Duration::from_millis(self.0.unsigned_abs());
        match self.0 {
            0.. => SystemTime::UNIX_EPOCH.checked_add(distance),
            _ => SystemTime::UNIX_EPOCH.checked_sub(distance),
        }
    }

    #[inline]
    fn saturating(millis: i128) -> Self {
        Self(millis.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    pub(super) fn from_nanos(nanos: i128) -> Self {
        Self::saturating(nanos.div_euclid(1_000_000))
    }

    pub(super) fn as_nanos(self) -> i128 {
        i128::from(self.0) * 1_000_000
    }
}

pub(super) fn nanos_since_epoch(time: SystemTime) -> i128 {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::from_nanos(nanos_since_epoch(time))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self::saturating(i128::from(self.0) + duration.as_millis() as i128)
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self::saturating(i128::from(self.0) - duration.as_millis() as i128)
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::MIN => f.write_str("MIN"),
            Self::MAX => f.write_str("MAX"),
            Self(millis) => write!(f, "{millis} ms"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_saturates() {
        assert_eq!(Timestamp::from_millis(1) + Duration::MAX, Timestamp::MAX);
        assert_eq!(Timestamp::MIN - Duration::from_millis(1), Timestamp::MIN);
    }

    #[test]
    fn times_before_the_epoch_round_down() {
        let time = SystemTime::UNIX_EPOCH - Duration::from_micros(1);
        assert_eq!(Timestamp::from(time), Timestamp::from_millis(-1));
    }
}
