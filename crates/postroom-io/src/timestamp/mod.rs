//! Reads a [`Timestamp`] as people write it, and writes it as RFC 3339, for `#[serde(with)]`.
//!
//! ```
//! use postroom::Timestamp;
//! use postroom_io::timestamp;
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Order {
//!     #[serde(with = "timestamp")]
//!     placed: Timestamp,
//!     #[serde(with = "timestamp::Seconds")]
//!     paid: Timestamp,
//!     #[serde(with = "timestamp::DayFirst", default)]
//!     shipped: Option<Timestamp>,
//! }
//!
//! let line = r#"{"placed": "31 Jan 2013 10:00", "paid": 1359626460, "shipped": "01/02/2013"}"#;
//! let order: Order = serde_json::from_str(line)?;
//!
//! let written = serde_json::to_value(&order)?;
//! assert_eq!(written["paid"], "2013-01-31T10:01:00Z");
//! assert_eq!(written["shipped"], "2013-02-01T00:00:00Z");
//! # Ok::<(), serde_json::Error>(())
//! ```
//!
//! | Spelling | Examples |
//! |---|---|
//! | RFC 3339, ISO 8601 | `2013-01-31T10:00:00.250+01:00`, `2013-01-31 10:00`, `20130131T100000Z` |
//! | The year first | `2013/01/31 10:00`, `2013.1.31` |
//! | A month's name | `31 Jan 2013`, `January 31st, 2013 10:00 PM`, `31/Jan/2013:10:00:00 +0000` |
//! | RFC 2822, `date` | `Thu, 31 Jan 2013 10:00:00 -0500`, `Thu Jan 31 10:00:00 UTC 2013` |
//! | The year last, if only one date fits | `31.01.2013`, `1/31/2013 10:00` |
//!
//! A time without a zone is UTC, a date alone is its midnight, and what is finer than a millisecond
//! is rounded down. An `Option` is `None` for an empty cell or `null`.
//!
//! Nothing is guessed. A value with two readings is an error that names the setting for it:
//!
//! | Value | Setting |
//! |---|---|
//! | `03/04/2013`, `31/01/13` | [`DayFirst`], [`MonthFirst`] |
//! | `1359626400`, `20130131` | [`Seconds`], [`Millis`], [`Micros`], [`Nanos`], [`Compact`] |
//! | `2013-01-31 10:00 IST` | [`Format::zone`] |
//! | A local time that a change of the clocks repeats or skips | [`Format::earlier`], [`Format::later`] |
//!
//! Set the order whenever the year comes last, or input that reads well on the 31st will fail on
//! the 2nd. To set a zone, or to combine settings, write a [`Preset`].

mod calendar;
mod error;
mod field;
mod format;
mod number;
mod preset;
mod rfc3339;
mod spelling;
mod zone_name;

#[cfg(doc)]
use postroom::Timestamp;
use serde::{Deserializer, Serializer};

pub use self::error::ParseError;
pub use self::field::Field;
pub use self::format::Format;
pub use self::preset::{Compact, DayFirst, Micros, Millis, MonthFirst, Nanos, Preset, Seconds};

/// Writes a time as `2013-01-31T10:00:00Z`, with a fraction if it has one.
///
/// # Errors
/// If its year has more than four digits, as those of [`Timestamp::MIN`] and [`Timestamp::MAX`] do.
pub fn serialize<T: Field, S: Serializer>(time: &T, serializer: S) -> Result<S::Ok, S::Error> {
    time.write(serializer)
}

/// Reads a time in any spelling that needs no setting.
///
/// # Errors
/// If the value is not a time, or has two readings.
pub fn deserialize<'de, T: Field, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    Format::new().deserialize(deserializer)
}
