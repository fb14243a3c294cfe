//! Formats with a name, since a serde attribute takes a path and not a value.

use serde::{Deserializer, Serializer};

use super::{Field, Format};

/// Gives a [`Format`] a name for `#[serde(with)]`. The trait must be in scope there.
///
/// ```
/// use postroom::Timestamp;
/// use postroom_io::timestamp::{Format, Preset};
///
/// struct NewYork;
///
/// impl Preset for NewYork {
///     const FORMAT: Format = Format::new().month_first().zone("America/New_York");
/// }
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Departure {
///     #[serde(with = "NewYork")]
///     scheduled: Timestamp,
/// }
///
/// let departure: Departure = serde_json::from_str(r#"{"scheduled": "1/2/2013 5:15 AM"}"#)?;
/// assert_eq!(serde_json::to_string(&departure)?, r#"{"scheduled":"2013-01-02T10:15:00Z"}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
pub trait Preset {
    /// How times are read.
    const FORMAT: Format;

    /// Writes RFC 3339, which every format reads.
    ///
    /// # Errors
    /// As for [`serialize`](super::serialize).
    fn serialize<T: Field, S: Serializer>(time: &T, serializer: S) -> Result<S::Ok, S::Error> {
        super::serialize(time, serializer)
    }

    /// Reads a time in [`FORMAT`](Self::FORMAT).
    ///
    /// # Errors
    /// As for [`Format::parse`].
    fn deserialize<'de, T: Field, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        Self::FORMAT.deserialize(deserializer)
    }
}

/// Each has the trait's functions as its own too, so that using it needs no import.
macro_rules! presets {
    ($($(#[$doc:meta])* $name:ident => $setting:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        #[non_exhaustive]
        pub struct $name;

        impl Preset for $name {
            const FORMAT: Format = Format::new().$setting();
        }

        #[doc(hidden)]
        impl $name {
            pub fn serialize<T: Field, S: Serializer>(time: &T, to: S) -> Result<S::Ok, S::Error> {
                <Self as Preset>::serialize(time, to)
            }

            pub fn deserialize<'de, T: Field, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
                <Self as Preset>::deserialize(from)
            }
        }
    )*};
}

presets! {
    /// `#[serde(with = "timestamp::DayFirst")]` reads `03/04/2013` as 3 April.
    DayFirst => day_first,
    /// `#[serde(with = "timestamp::MonthFirst")]` reads `03/04/2013` as 4 March.
    MonthFirst => month_first,
    /// `#[serde(with = "timestamp::Seconds")]` reads a number as seconds since 1970.
    Seconds => seconds,
    /// `#[serde(with = "timestamp::Millis")]` reads a number as milliseconds since 1970.
    Millis => millis,
    /// `#[serde(with = "timestamp::Micros")]` reads a number as microseconds since 1970.
    Micros => micros,
    /// `#[serde(with = "timestamp::Nanos")]` reads a number as nanoseconds since 1970.
    Nanos => nanos,
    /// `#[serde(with = "timestamp::Compact")]` reads `20130131` and `20130131100000` as dates.
    Compact => compact,
}
