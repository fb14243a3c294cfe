//! Days, weeks and months in a time zone.

use std::fmt;
use std::ops::RangeInclusive;

use jiff::Span;
use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, TimeZone};
use serde::{Deserialize, Serialize};

use super::Window;
use crate::runtime::UsageError;
use crate::state::TimeDomain;

/// 400 years in milliseconds, after which dates, weekdays and a zone's last rule all repeat.
const CYCLE: i128 = 146_097 * 86_400_000;
/// Times more than this many cycles from the epoch are moved nearer, since jiff has only 20,000 years.
const NEAR: i128 = 16;

/// Windows that are the days, weeks or months of a time zone, however long daylight saving makes them.
///
/// A day starts when the zone's clocks first reach or pass its midnight. The zone is an IANA name such as
/// `Europe/Berlin` or `UTC`, and its rules come from the system's time zone database.
///
/// ```
/// use postroom::aggregates::count;
/// use postroom::testing::Harness;
/// use postroom::{Calendar, Timestamp};
///
/// let days = Calendar::days("Europe/Berlin")?;
/// let mut harness = Harness::<(), _>::new(move |orders| {
///     let days = days.clone();
///     orders
///         .window_all(days.clone())
///         .aggregate("orders", count())
///         .map(move |day| format!("date={}: {}", days.date_of(day.window), day.value))
/// })?;
/// harness.record_at((), Timestamp::from_millis(23 * 3_600_000))?;
/// assert_eq!(harness.finish()?.take_records(), ["date=1970-01-02: 1"]);
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[derive(Debug, Clone)]
pub struct Calendar {
    pub(super) period: Period,
    zone: TimeZone,
    pub(super) domain: TimeDomain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Period {
    Days,
    Weeks(Weekday),
    Months,
}

/// The day on which [weeks](Calendar::weeks_from) start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Weekday {
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

/// The date on which a [calendar window](Calendar::date_of) starts. It is displayed as `2026-03-29`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LocalDate {
    /// The year, of which 0 is the one before 1.
    pub year: i32,
    /// From 1 to 12.
    pub month: u8,
    /// From 1 to 31.
    pub day: u8,
}

impl Calendar {
    /// Days from midnight to midnight.
    ///
    /// # Errors
    /// If the zone is not known.
    pub fn days(zone: &str) -> Result<Self, UsageError> {
        Self::new(Period::Days, zone)
    }

    /// Weeks from Monday.
    ///
    /// # Errors
    /// If the zone is not known.
    pub fn weeks(zone: &str) -> Result<Self, UsageError> {
        Self::weeks_from(Weekday::Monday, zone)
    }

    /// Weeks from another day.
    ///
    /// # Errors
    /// If the zone is not known.
    pub fn weeks_from(first: Weekday, zone: &str) -> Result<Self, UsageError> {
        Self::new(Period::Weeks(first), zone)
    }

    /// Months from their first day.
    ///
    /// # Errors
    /// If the zone is not known.
    pub fn months(zone: &str) -> Result<Self, UsageError> {
        Self::new(Period::Months, zone)
    }

    fn new(period: Period, name: &str) -> Result<Self, UsageError> {
        let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
        let zone = zone.ok_or_else(|| UsageError::UnknownTimeZone(name.to_owned()))?;
        Ok(Self { period, zone, domain: TimeDomain::Event })
    }

    /// Goes by the clock instead of timestamps. No record is then late.
    #[must_use]
    pub fn in_processing_time(self) -> Self {
        Self { domain: TimeDomain::Processing, ..self }
    }

    /// The first date of one of its windows, in its zone.
    pub fn date_of(&self, window: Window) -> LocalDate {
        self.locate(window.start.as_millis().into()).0
    }

    pub(super) fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or_default()
    }

    /// The milliseconds of the window that `time` is in.
    pub(super) fn window_at(&self, time: i128) -> RangeInclusive<i128> {
        self.locate(time).1
    }

    fn locate(&self, time: i128) -> (LocalDate, RangeInclusive<i128>) {
        let cycles = time / CYCLE - (time / CYCLE).clamp(-NEAR, NEAR);
        let near = jiff::Timestamp::from_millisecond((time - cycles * CYCLE) as i64);
        let date = self.zone.to_datetime(near.expect("it is near the epoch")).date();
        let start_of = |date| self.start_of(date) + cycles * CYCLE;
        let mut first = self.period.first_date(date);
        let end = loop {
            let next = self.period.next_date(first);
            match start_of(next) {
                end if end > time => break end,
                // The clocks have been put back across a midnight that they had passed.
                _ => first = next,
            }
        };
        let year = i32::from(first.year()) + 400 * cycles as i32;
        let (month, day) = (first.month().unsigned_abs(), first.day().unsigned_abs());
        (LocalDate { year, month, day }, start_of(first)..=end - 1)
    }

    fn start_of(&self, date: Date) -> i128 {
        let midnight = self.zone.to_ambiguous_timestamp(date.at(0, 0, 0, 0));
        let is_skipped = matches!(midnight.offset(), AmbiguousOffset::Gap { .. });
        let earlier = midnight.earlier().expect("it is near the epoch");
        let jump = is_skipped.then(|| self.zone.following(earlier).next()).flatten();
        jump.map_or(earlier, |jump| jump.timestamp()).as_millisecond().into()
    }
}

impl Period {
    fn first_date(self, date: Date) -> Date {
        match self {
            Self::Days => date,
            Self::Weeks(first) => {
                let days = (date.weekday().to_monday_zero_offset() - first as i8).rem_euclid(7);
                date.saturating_sub(Span::new().days(i64::from(days)))
            }
            Self::Months => date.first_of_month(),
        }
    }

    fn next_date(self, first: Date) -> Date {
        first.saturating_add(match self {
            Self::Days => Span::new().days(1),
            Self::Weeks(_) => Span::new().weeks(1),
            Self::Months => Span::new().months(1),
        })
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Days => f.write_str("days"),
            Self::Weeks(first) => write!(f, "weeks from {first:?}"),
            Self::Months => f.write_str("months"),
        }
    }
}

impl fmt::Display for LocalDate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04}-{:02}-{:02}", self.year, self.month, self.day)
    }
}
