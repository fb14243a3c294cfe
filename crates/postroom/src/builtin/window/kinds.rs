//! The kinds of window, as a user describes them.

use std::time::Duration;

use crate::builtin::Offset;
use crate::state::TimeDomain;

/// Windows of one size that follow each other with no gap, counted from the epoch.
///
/// ```
/// use std::time::Duration;
/// use postroom::{Offset, Tumbling};
///
/// // Shifts of eight hours, of which one starts at 22:00 UTC.
/// let hour = Duration::from_secs(3600);
/// let shifts = Tumbling::of(8 * hour).offset(Offset::before(2 * hour));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tumbling(Windows);

impl Tumbling {
    /// Windows of `size`, which must be a whole number of milliseconds above zero.
    pub fn of(size: Duration) -> Self {
        Self(Windows::new(Kind::Tumbling, size))
    }

    /// Shifts every window, by less than the size.
    #[must_use]
    pub fn offset(self, offset: impl Into<Offset>) -> Self {
        Self(Windows { offset: offset.into(), ..self.0 })
    }

    /// Goes by the clock instead of timestamps. No record is then late.
    #[must_use]
    pub fn in_processing_time(self) -> Self {
        Self(self.0.in_processing_time())
    }
}

/// Windows of one size that start at regular steps from the epoch, and so may overlap.
///
/// A record is added once, to a slice of time that all its windows share. A window's result comes
/// from [merging](crate::Aggregate::merge) its slices in order of time.
///
/// ```
/// use std::time::Duration;
/// use postroom::Sliding;
///
/// let minute = Duration::from_secs(60);
/// let last_hour = Sliding::of(60 * minute).every(minute);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sliding(Windows);

impl Sliding {
    /// Windows of `size`, which must be a whole number of milliseconds above zero. They also need
    /// a [slide](Self::every).
    pub fn of(size: Duration) -> Self {
        Self(Windows::new(Kind::Sliding { slide: None }, size))
    }

    /// Starts a window every `slide`. One above the size leaves gaps, whose records are ignored.
    #[must_use]
    pub fn every(self, slide: Duration) -> Self {
        Self(Windows { kind: Kind::Sliding { slide: Some(slide) }, ..self.0 })
    }

    /// Shifts every window, by less than the slide.
    #[must_use]
    pub fn offset(self, offset: impl Into<Offset>) -> Self {
        Self(Windows { offset: offset.into(), ..self.0 })
    }

    /// Goes by the clock instead of timestamps. No record is then late.
    #[must_use]
    pub fn in_processing_time(self) -> Self {
        Self(self.0.in_processing_time())
    }
}

/// Windows that last for as long as a key's records keep coming.
///
/// Each record opens a window from its time until one gap later. A key's windows that overlap or
/// touch are [merged](crate::Aggregate::merge). The gap may [come from the record](Self::with_gap_from),
/// and sessions may have a [longest length](Self::at_most).
///
/// ```
/// use std::time::Duration;
/// use postroom::Session;
///
/// let visits = Session::with_gap(Duration::from_secs(30 * 60));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Session(Windows);

impl Session {
    /// Sessions that end after a silence longer than `gap`, which must be a whole number of
    /// milliseconds above zero.
    pub fn with_gap(gap: Duration) -> Self {
        Self(Windows::new(Kind::Session, gap))
    }

    /// Goes by the clock instead of timestamps. No record is then late.
    #[must_use]
    pub fn in_processing_time(self) -> Self {
        Self(self.0.in_processing_time())
    }
}

/// [`Tumbling`], [`Sliding`] or [`Session`] windows, so that the kind can be chosen at run time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Windows {
    pub(super) kind: Kind,
    /// For sessions, the gap.
    pub(super) size: Duration,
    pub(super) offset: Offset,
    pub(super) domain: TimeDomain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Tumbling,
    Sliding { slide: Option<Duration> },
    Session,
}

impl Windows {
    fn new(kind: Kind, size: Duration) -> Self {
        Self { kind, size, offset: Offset::ZERO, domain: TimeDomain::Event }
    }

    fn in_processing_time(self) -> Self {
        Self { domain: TimeDomain::Processing, ..self }
    }
}

impl From<Tumbling> for Windows {
    fn from(Tumbling(windows): Tumbling) -> Self {
        windows
    }
}

impl From<Sliding> for Windows {
    fn from(Sliding(windows): Sliding) -> Self {
        windows
    }
}

impl From<Session> for Windows {
    fn from(Session(windows): Session) -> Self {
        windows
    }
}
