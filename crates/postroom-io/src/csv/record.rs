//! Turns a row into a record: a struct or map by its columns' names, and a tuple by their order.
//! With no header, a struct goes by their order too.
//!
//! The `csv` crate's deserializer cannot do this, since only a field's type tells whether `1,5` is
//! a number with a decimal comma or text to be left alone.

use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use super::cells::Cells;
use super::header::Header;
use super::hints::Hints;
use super::macros::deserialize_alike;
use super::mismatch::Mismatch;
use super::value::Value;
use crate::dialect::Dialect;
use crate::guess::is_decimal;

pub(super) struct Record<'a> {
    /// It has a column for each cell.
    header: &'a Header,
    cells: &'a Cells<'a>,
    hints: &'a mut Hints,
    dialect: &'a mut Dialect,
    next: usize,
}

impl<'a> Record<'a> {
    #[inline]
    pub(super) fn new(
        header: &'a Header,
        cells: &'a Cells<'a>,
        hints: &'a mut Hints,
        dialect: &'a mut Dialect,
    ) -> Self {
        Self { header, cells, hints, dialect, next: 0 }
    }

    /// Hands the next cell to `read`, and blames it for any error.
    #[inline]
    fn take<T>(
        &mut self,
        read: impl FnOnce(&mut Value<'_>) -> Result<T, Mismatch>,
    ) -> Result<T, Mismatch> {
        let index = self.next;
        self.next += 1;
        let text = self.cells.get(index).unwrap_or_default();
        let Self { header, cells, .. } = *self;
        let value =
            &mut Value { text, index, header, cells, hints: self.hints, dialect: self.dialect };
        read(value).map_err(|mismatch| mismatch.in_cell(index))
    }
}

impl<'de> de::MapAccess<'de> for Record<'_> {
    type Error = Mismatch;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Mismatch> {
        while let Some(key) = self.header.keys.get(self.next) {
            // A delimiter at the end of every line makes a column of nothing.
            if !key.is_empty() || self.cells.get(self.next) != Some("") {
                return seed.deserialize(key.as_str().into_deserializer()).map(Some);
            }
            self.next += 1;
        }
        Ok(None)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Mismatch> {
        self.take(|value| seed.deserialize(value))
    }
}

impl<'de> de::SeqAccess<'de> for Record<'_> {
    type Error = Mismatch;

    #[inline]
    fn next_element_seed<V: DeserializeSeed<'de>>(
        &mut self,
        seed: V,
    ) -> Result<Option<V::Value>, Mismatch> {
        (self.next < self.header.keys.len())
            .then(|| self.take(|value| seed.deserialize(value)))
            .transpose()
    }
}

/// A record that is a single value is the first cell.
macro_rules! from_first_cell {
    ($($method:ident $(($($name:ident: $type:ty),*))?)*) => {$(
        fn $method<V: Visitor<'de>>(mut self, $($($name: $type,)*)? visitor: V) -> Result<V::Value, Mismatch> {
            self.take(|value| value.$method($($($name,)*)? visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for Record<'_> {
    type Error = Mismatch;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Mismatch> {
        if is_decimal::<V::Value>() {
            return self.take(|value| value.deserialize_any(visitor));
        }
        visitor.visit_map(self)
    }

    deserialize_alike! { deserialize_struct(&str, &[&str]) => |self, visitor|
        if self.header.is_in_file { visitor.visit_map(self) } else { visitor.visit_seq(self) }
    }
    deserialize_alike! { deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&str, usize)
        => |self, visitor| visitor.visit_seq(self)
    }
    deserialize_alike!(deserialize_map() => |self, visitor| visitor.visit_map(self));
    deserialize_alike!(deserialize_unit_struct(&str) => |self, visitor| visitor.visit_unit());
    deserialize_alike!(deserialize_newtype_struct(&str) => |self, it| it.visit_newtype_struct(self));

    from_first_cell! {
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_bytes
        deserialize_byte_buf deserialize_option deserialize_unit deserialize_f32 deserialize_f64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    serde::forward_to_deserialize_any! { identifier ignored_any }
}
