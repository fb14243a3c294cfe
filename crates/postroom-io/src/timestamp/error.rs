//! Why a value is not a time, and which setting would make it one.

use std::fmt;

use crate::error::{MAX_TEXT, excerpt};

/// Why a value is not a time. Its message has the value, the cause and any setting that settles it.
#[derive(thiserror::Error)]
#[error("\"{value}\" {cause}")]
pub struct ParseError {
    value: String,
    cause: Cause,
}

impl ParseError {
    #[cold]
    pub(super) fn new(value: &str, cause: Cause) -> Self {
        Self { value: excerpt(value, MAX_TEXT), cause }
    }
}

/// The message, since this is what `main` and `unwrap` print.
impl fmt::Debug for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Each message continues a sentence that begins with the value.
#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("is empty; fill in a time, or make the field an `Option`")]
    Empty,
    #[error("is not a timestamp; write it like 2013-01-31T10:00:00Z")]
    Unrecognized,
    #[error("names a day that the calendar does not have")]
    NoSuchDate,
    #[error(
        "is not a date when read with the {0} first; \
         choose between `timestamp::DayFirst` and `timestamp::MonthFirst`"
    )]
    WrongOrder(&'static str),
    #[error("names a time of day that does not exist")]
    NoSuchTime,
    #[error("has a weekday that does not match its date")]
    WrongWeekday,
    #[error(
        "is ambiguous, as the day or the month may come first; \
         read it with `timestamp::DayFirst` or `timestamp::MonthFirst`"
    )]
    NoOrder,
    #[error(
        "is ambiguous, as its year has only two digits; \
         write all four, or read it with `timestamp::DayFirst` or `timestamp::MonthFirst`"
    )]
    ShortYear,
    #[error(
        "is ambiguous, as a number has no unit; read it with `timestamp::Seconds`, `Millis`, \
         `Micros` or `Nanos`, or with `timestamp::Compact` if it is a date like 20130131"
    )]
    NoUnit,
    #[error("is too far from 1970 for a year of four digits; if it is a number, check its unit")]
    OutOfRange,
    #[error(
        "has a zone abbreviation that does not settle its offset; \
         write the offset, or name a zone that uses it at that time with `Format::zone`"
    )]
    Abbreviation,
    #[error(
        "needs the time zone `{}`, which this system does not know; \
         use a name like America/New_York, and check that tzdata is installed",
        excerpt(.0, MAX_TEXT)
    )]
    UnknownZone(String),
    #[error(
        "is ambiguous, as a change of the clocks {change} it in {zone}; \
         write its offset, or choose with `Format::earlier` or `Format::later`"
    )]
    ClockChange { change: &'static str, zone: String },
}
