//! The glue between serde and a field that holds a time.

use std::fmt::{self, Display};
use std::io::{Cursor, Write};

use jiff::tz;
use postroom::Timestamp;
use serde::de::{self, Deserializer, Visitor};
use serde::ser::{self, Serialize, Serializer};

use super::{Format, calendar};

/// A field that holds a time: a [`Timestamp`], or an `Option` of one.
pub trait Field: sealed::Field {}

impl Field for Timestamp {}
impl Field for Option<Timestamp> {}

impl Format {
    /// Reads a time from text or a number, for a `Deserialize` written by hand.
    ///
    /// # Errors
    /// As for [`parse`](Self::parse).
    pub fn deserialize<'de, T: Field, D: Deserializer<'de>>(&self, from: D) -> Result<T, D::Error> {
        T::read(self, from)
    }
}

mod sealed {
    use super::{Deserializer, Format, Serializer};

    pub trait Field: Sized {
        fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
        fn read<'de, D: Deserializer<'de>>(format: &Format, from: D) -> Result<Self, D::Error>;
    }
}

impl sealed::Field for Timestamp {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[cfg(feature = "parquet")]
        if crate::typed::has_types::<S>() {
            return serializer.serialize_newtype_struct("Timestamp", self);
        }
        Rfc3339(*self).serialize(serializer)
    }

    #[inline]
    fn read<'de, D: Deserializer<'de>>(format: &Format, from: D) -> Result<Self, D::Error> {
        // Without a value, the parser has the words for what is missing.
        let time = Reader(format).visit_some(from)?;
        time.map_or_else(|| format.parse_any("").map_err(de::Error::custom), Ok)
    }
}

impl sealed::Field for Option<Timestamp> {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[cfg(feature = "parquet")]
        if crate::typed::has_types::<S>() {
            return serializer.serialize_newtype_struct("Timestamp", self);
        }
        self.map(Rfc3339).serialize(serializer)
    }

    fn read<'de, D: Deserializer<'de>>(format: &Format, from: D) -> Result<Self, D::Error> {
        from.deserialize_option(Reader(format))
    }
}

struct Rfc3339(Timestamp);

impl Serialize for Rfc3339 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // The last hours of 9999 in New York are in 10000 in UTC, so they need an offset.
        let zones = [(0, "Z"), (-14, "-14:00"), (14, "+14:00")];
        let shown = |(hours, zone)| Some((calendar::local(self.0, tz::offset(hours))?, zone));
        let (time, zone) = zones.into_iter().find_map(shown).ok_or_else(|| {
            ser::Error::custom(format_args!(
                "the time {} has a year of more than four digits, which RFC 3339 cannot express",
                self.0
            ))
        })?;
        // Most serializers allocate in `collect_str`.
        let mut text = Cursor::new([0; "-009999-12-31T23:59:59.999+14:00".len()]);
        write!(text, "{time}{zone}").map_err(ser::Error::custom)?;
        let text = &text.get_ref()[..text.position() as usize];
        serializer.serialize_str(str::from_utf8(text).map_err(ser::Error::custom)?)
    }
}

/// Reads text or a number as a time, and a blank as `None`.
struct Reader<'a>(&'a Format);

impl Reader<'_> {
    #[inline(never)]
    fn other_text<E: de::Error>(self, text: &str) -> Result<Option<Timestamp>, E> {
        if text.trim_start().is_empty() {
            return Ok(None);
        }
        self.0.parse_any(text).map(Some).map_err(E::custom)
    }

    /// Goes through text, which for a float is the shortest that it was parsed from: scaling the
    /// float itself would turn some `.123` seconds into 122 milliseconds.
    fn number<E: de::Error>(self, number: impl Display) -> Result<Option<Timestamp>, E> {
        self.other_text(&number.to_string())
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Option<Timestamp>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a timestamp like 2013-01-31T10:00:00Z")
    }

    #[inline(always)]
    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        match self.0.parse_common(text) {
            Some(time) => Ok(Some(time)),
            None => self.other_text(text),
        }
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_i128(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_i128(number.into())
    }

    fn visit_i128<E: de::Error>(self, number: i128) -> Result<Self::Value, E> {
        match self.0.unit.and_then(|unit| unit.since_epoch(number, 0).ok()) {
            Some(time) => Ok(Some(time)),
            None => self.number(number),
        }
    }

    fn visit_u128<E: de::Error>(self, number: u128) -> Result<Self::Value, E> {
        self.number(number)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        self.number(number)
    }

    fn visit_none<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    #[inline(always)]
    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        // A binary format may not know what it holds, but a time is written into it as text.
        if from.is_human_readable() {
            from.deserialize_any(self)
        } else {
            from.deserialize_str(self)
        }
    }
}
