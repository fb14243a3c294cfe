//! Turns a cell into the value that a field asks for.

use std::fmt::Display;
use std::num::{ParseFloatError, ParseIntError};
use std::str::FromStr;

use serde::de::{self, Deserializer, IntoDeserializer, Visitor};

use super::number;
use crate::{DecimalMark, ReadErrorKind};

/// Why a row is not a record.
#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
pub(super) enum Mismatch {
    /// The row is at fault, in this cell if that is known.
    Row(Box<ReadErrorKind>, Option<usize>),
    /// In these three, every row would be.
    MissingColumn(&'static str),
    DuplicateColumn(&'static str),
    UnknownColumn(String),
}

impl Mismatch {
    pub(super) fn in_cell(self, index: usize) -> Self {
        match self {
            Self::Row(kind, _) => Self::Row(kind, Some(index)),
            other => other,
        }
    }
}

impl From<ReadErrorKind> for Mismatch {
    fn from(kind: ReadErrorKind) -> Self {
        Self::Row(Box::new(kind), None)
    }
}

impl de::Error for Mismatch {
    #[cold]
    fn custom<T: Display>(reason: T) -> Self {
        ReadErrorKind::Invalid { reason: reason.to_string() }.into()
    }

    fn missing_field(field: &'static str) -> Self {
        Self::MissingColumn(field)
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::DuplicateColumn(field)
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::UnknownColumn(de::value::Error::unknown_field(field, expected).to_string())
    }
}

/// Text is taken as it is. Around anything else, spaces do not count.
pub(super) struct Value<'a> {
    pub(super) text: &'a str,
    pub(super) mark: &'a mut Option<DecimalMark>,
    /// What other numbers in this column show. It settles the mark once this is read as a number.
    pub(super) suggested: Option<DecimalMark>,
    /// Semicolons go with decimal commas, so in such a file `1.234` is no sign of a decimal point.
    pub(super) doubts_points: bool,
}

impl Value<'_> {
    fn trimmed_number(text: &str) -> Result<&str, Mismatch> {
        const EMPTY: &str = "the cell has no number; fill it in, or make the field an `Option`";
        Some(text.trim()).filter(|text| !text.is_empty()).ok_or_else(|| de::Error::custom(EMPTY))
    }

    #[cold]
    fn untidy_integer<N>(
        self,
        parse: fn(&str, u32) -> Result<N, ParseIntError>,
    ) -> Result<N, Mismatch> {
        let text = Self::trimmed_number(self.text)?;
        *self.mark = self.mark.or(self.suggested);
        let number = match (text.strip_prefix("0x"), number::read(text, self.mark)?) {
            (Some(digits), _) => parse(digits, 16),
            (None, Some(plain)) => parse(number::without_zero_fraction(&plain), 10),
            (None, None) => parse(text, 10),
        };
        number.map_err(de::Error::custom)
    }

    #[inline]
    fn float<N: FromStr<Err = ParseFloatError>>(self) -> Result<N, Mismatch> {
        match self.text.parse() {
            Ok(number) if *self.mark == Some(DecimalMark::Point) || !self.text.contains('.') => {
                Ok(number)
            }
            _ => self.untidy_float(),
        }
    }

    fn untidy_float<N: FromStr<Err = ParseFloatError>>(self) -> Result<N, Mismatch> {
        let text = Self::trimmed_number(self.text)?;
        *self.mark = self.mark.or(self.suggested);
        if !self.doubts_points && text.contains('.') && text.parse::<N>().is_ok() {
            self.mark.get_or_insert(DecimalMark::Point);
        }
        let plain = number::read(text, self.mark)?;
        plain.as_deref().unwrap_or(text).parse().map_err(|_| {
            de::Error::custom("expected a number such as -1234.5, with no unit or other text")
        })
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            let number = self.text.parse();
            visitor.$visit(number.or_else(|_| self.untidy_integer(<$type>::from_str_radix))?)
        }
    )*};
}

macro_rules! texts {
    ($($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            visitor.visit_str(self.text)
        }
    )*};
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = Mismatch;

    /// With no type to go by, a cell is whatever it looks like.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let respelled;
        let mut plain = self.text;
        if self.mark.or(self.suggested) == Some(DecimalMark::Comma) {
            respelled = number::respell(plain, DecimalMark::Comma);
            plain = respelled.as_deref().unwrap_or_default();
        }
        let Ok(float) = plain.parse() else {
            return match self.text.parse() {
                Ok(truth) => visitor.visit_bool(truth),
                Err(_) => visitor.visit_str(self.text),
            };
        };
        if let Ok(number) = plain.parse() {
            visitor.visit_u64(number)
        } else if let Ok(number) = plain.parse() {
            visitor.visit_i64(number)
        } else if let Ok(number) = plain.parse() {
            visitor.visit_u128(number)
        } else if let Ok(number) = plain.parse() {
            visitor.visit_i128(number)
        } else {
            visitor.visit_f64(float)
        }
    }

    integers! {
        deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16, deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128,
    }

    texts! { deserialize_char deserialize_str deserialize_string deserialize_identifier }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_f32(self.float()?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_f64(self.float()?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.text.trim() {
            text if text.eq_ignore_ascii_case("true") => visitor.visit_bool(true),
            text if text.eq_ignore_ascii_case("false") => visitor.visit_bool(false),
            _ => Err(de::Error::custom("expected `true` or `false`")),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_bytes(self.text.as_bytes())
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.text.is_empty() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let name = if variants.contains(&self.text) { self.text } else { self.text.trim() };
        visitor.visit_enum(name.into_deserializer())
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! { seq tuple tuple_struct map struct }
}
