//! Turns a cell into the value that a field asks for.

use std::borrow::Cow;
use std::num::{ParseFloatError, ParseIntError};
use std::str::FromStr;

use serde::de::{self, Deserializer, IntoDeserializer, Visitor};

use super::cells::Cells;
use super::header::Header;
use super::hints::Hints;
use super::macros::deserialize_alike;
use super::mismatch::Mismatch;
use super::number;
use crate::dialect::{DecimalMark, Dialect};
use crate::guess::is_decimal;

/// Text is taken as it is. Around anything else, spaces do not count.
pub(super) struct Value<'a> {
    pub(super) text: &'a str,
    pub(super) index: usize,
    pub(super) header: &'a Header,
    pub(super) cells: &'a Cells<'a>,
    pub(super) hints: &'a mut Hints,
    pub(super) dialect: &'a mut Dialect,
}

impl<'a> Value<'a> {
    /// The file's mark, or else what other numbers in this column show.
    pub(super) fn mark(&self) -> Option<DecimalMark> {
        self.dialect.decimal_mark.or_else(|| *self.header.marks.get(self.index)?)
    }

    /// Semicolons go with decimal commas, so in such a file `1.234` is no sign of a decimal point.
    pub(super) fn doubts_points(&self) -> bool {
        self.dialect.delimiter == Some(b';')
    }

    #[inline]
    pub(super) fn is_none(&self) -> bool {
        self.text.is_empty() && !(self.hints.has_empty_text && self.cells.is_quoted(self.index))
    }

    /// The text of a number. Now that the column is read as numbers, its mark is the file's.
    fn trimmed_number(&mut self) -> Result<&'a str, Mismatch> {
        const EMPTY: &str = "the cell has no number; fill it in, or make the field an `Option`";
        self.dialect.decimal_mark = self.mark();
        let text = Some(self.text.trim()).filter(|text| !text.is_empty());
        text.ok_or_else(|| de::Error::custom(EMPTY))
    }

    #[cold]
    fn untidy_integer<N>(
        &mut self,
        parse: fn(&str, u32) -> Result<N, ParseIntError>,
    ) -> Result<N, Mismatch> {
        let text = self.trimmed_number()?;
        let plain = number::read(text, &mut self.dialect.decimal_mark)?;
        let number = match (text.strip_prefix("0x"), plain) {
            (Some(digits), _) => parse(digits, 16),
            (None, Some(plain)) => parse(number::without_zero_fraction(&plain), 10),
            (None, None) => parse(text, 10),
        };
        number.map_err(de::Error::custom)
    }

    /// Whether any point in the text is sure to be a decimal one.
    #[inline]
    fn trusts_point(&self) -> bool {
        self.dialect.decimal_mark == Some(DecimalMark::Point) || !self.text.contains('.')
    }

    /// A number that may have a fraction, as Rust parses it. Other text is only trimmed.
    fn respelled(&mut self) -> Result<Cow<'a, str>, Mismatch> {
        let text = self.trimmed_number()?;
        if !self.doubts_points() && text.contains('.') && text.parse::<f64>().is_ok() {
            self.dialect.decimal_mark.get_or_insert(DecimalMark::Point);
        }
        Ok(number::read(text, &mut self.dialect.decimal_mark)?.map_or(text.into(), Cow::Owned))
    }

    /// Gives a decimal type the number as text, which has all of its digits.
    pub(super) fn decimal<'de, V: Visitor<'de>>(
        &mut self,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let is_tidy = self.text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
        if is_tidy && !self.text.is_empty() && self.trusts_point() {
            return visitor.visit_str(self.text);
        }
        visitor.visit_str(&self.respelled()?)
    }

    #[inline]
    fn float<N: Float>(&mut self) -> Result<N, Mismatch> {
        match self.text.parse::<N>() {
            Ok(number) if self.trusts_point() && number.into().is_finite() => Ok(number),
            _ => self.untidy_float(),
        }
    }

    fn untidy_float<N: Float>(&mut self) -> Result<N, Mismatch> {
        let plain = self.respelled()?;
        let reason = match plain.parse::<N>() {
            Ok(number) if number.into().is_infinite() && plain.contains(char::is_numeric) => {
                "the number is too large for the field's type; give the field a wider one"
            }
            Ok(number) => return Ok(number),
            Err(_) => "expected a number such as -1234.5, with no unit or other text",
        };
        Err(de::Error::custom(reason))
    }
}

trait Float: FromStr<Err = ParseFloatError> + Into<f64> + Copy {}

impl Float for f32 {}
impl Float for f64 {}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            let number = self.text.parse();
            visitor.$visit(number.or_else(|_| self.untidy_integer(<$type>::from_str_radix))?)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Value<'_> {
    type Error = Mismatch;

    #[inline(always)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if is_decimal::<V::Value>() { self.decimal(visitor) } else { self.untyped(visitor) }
    }

    integers! {
        deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16, deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128,
    }

    deserialize_alike! { deserialize_char() deserialize_str() deserialize_string() => |self, visitor|
        if is_decimal::<V::Value>() { self.decimal(visitor) } else { visitor.visit_str(self.text) }
    }
    deserialize_alike! { deserialize_bytes() deserialize_byte_buf()
        => |self, visitor| visitor.visit_bytes(self.text.as_bytes())
    }
    deserialize_alike! { deserialize_unit() deserialize_unit_struct(&str) deserialize_ignored_any()
        => |self, visitor| visitor.visit_unit()
    }
    deserialize_alike!(deserialize_newtype_struct(&str) => |self, it| it.visit_newtype_struct(self));

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.hints.tag.get_or_insert(self.index);
        visitor.visit_str(self.text)
    }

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

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.is_none() { visitor.visit_none() } else { visitor.visit_some(self) }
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

    serde::forward_to_deserialize_any! { seq tuple tuple_struct map struct }
}
