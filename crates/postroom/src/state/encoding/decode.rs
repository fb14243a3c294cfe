//! Decodes keys and values with a strict MessagePack deserializer.
//!
//! It reads what `rmp_serde` writes, except extension types. That crate's own deserializer will
//! not do: its depth limit misses enums, it believes any length, it cannot see what is left of a
//! slice, and it skips unknown fields in silence.

use rmp::Marker;
use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer, SeqDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor,
};
use serde::forward_to_deserialize_any;

use super::error::{EncodingError, MAX_DEPTH, Result};
use super::methods::deserialize_methods;

/// Decodes the bytes of one key, by the rules of [`decode_value`].
pub(crate) fn decode_key<K: DeserializeOwned>(bytes: &[u8]) -> Result<K> {
    decode_value(bytes)
}

/// Decodes the bytes of one value. Its structs may since have reordered their fields or gained
/// defaulted ones.
///
/// Fails on corrupt or trailing bytes, and on a stored field that `T` lacks unless serde buffers
/// it. For bytes that another type may have written, use [`restore_value`](super::restore_value).
pub(crate) fn decode_value<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut reader = Reader::new(bytes);
    let value = T::deserialize(&mut reader)?;
    match reader.rest.len() {
        0 => Ok(value),
        left => Err(EncodingError::custom(format_args!("trailing bytes ({left})"))),
    }
}

/// A scalar, or the header of a container.
pub(super) enum Token<'de> {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    F32(f32),
    F64(f64),
    Str(&'de str),
    Bin(&'de [u8]),
    Array(usize),
    Map(usize),
}

impl Token<'_> {
    /// How many values follow this token as its content.
    pub(super) fn children(&self) -> usize {
        match *self {
            Self::Array(len) => len,
            Self::Map(len) => 2 * len,
            _ => 0,
        }
    }
}

#[cold]
fn corrupt(how: &str) -> EncodingError {
    EncodingError::new(format_args!("the stored bytes {how}"), "restore an undamaged checkpoint")
}

pub(super) struct Reader<'de> {
    rest: &'de [u8],
    depth: usize,
    /// The field name read last, for the error if the type turns out to lack it.
    field: &'de str,
}

impl<'de> Reader<'de> {
    #[inline]
    pub(super) fn new(bytes: &'de [u8]) -> Self {
        Self { rest: bytes, depth: 0, field: "" }
    }

    /// How many bytes are unread.
    pub(super) fn left(&self) -> usize {
        self.rest.len()
    }

    /// Passes over one value, and returns its bytes.
    pub(super) fn skip(&mut self) -> Result<&'de [u8]> {
        let (start, mut values) = (self.rest, 1_usize);
        while values > 0 {
            values = (values - 1).saturating_add(self.token()?.children());
        }
        Ok(&start[..start.len() - self.rest.len()])
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<&'de [u8]> {
        self.rest.split_off(..len).ok_or_else(|| corrupt("end early"))
    }

    #[inline]
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("took N bytes"))
    }

    /// Reads a length of `N` bytes. Visitors reserve memory by it, so it is believed only if
    /// there is a byte left for each thing it counts.
    #[inline]
    fn length<const N: usize>(&mut self) -> Result<usize> {
        let len = self.fixed::<N>()?.iter().fold(0, |len, &byte| len << 8 | usize::from(byte));
        if len <= self.rest.len() { Ok(len) } else { Err(corrupt("end early")) }
    }

    #[inline]
    fn str(&mut self, len: usize) -> Result<Token<'de>> {
        str::from_utf8(self.take(len)?).map(Token::Str).map_err(|_| corrupt("hold invalid UTF-8"))
    }

    #[inline]
    pub(super) fn token(&mut self) -> Result<Token<'de>> {
        Ok(match Marker::from_u8(self.fixed::<1>()?[0]) {
            Marker::Null => Token::Nil,
            Marker::False => Token::Bool(false),
            Marker::True => Token::Bool(true),
            Marker::FixPos(value) => Token::Unsigned(value.into()),
            Marker::U8 => Token::Unsigned(u8::from_be_bytes(self.fixed()?).into()),
            Marker::U16 => Token::Unsigned(u16::from_be_bytes(self.fixed()?).into()),
            Marker::U32 => Token::Unsigned(u32::from_be_bytes(self.fixed()?).into()),
            Marker::U64 => Token::Unsigned(u64::from_be_bytes(self.fixed()?)),
            Marker::FixNeg(value) => Token::Signed(value.into()),
            Marker::I8 => Token::Signed(i8::from_be_bytes(self.fixed()?).into()),
            Marker::I16 => Token::Signed(i16::from_be_bytes(self.fixed()?).into()),
            Marker::I32 => Token::Signed(i32::from_be_bytes(self.fixed()?).into()),
            Marker::I64 => Token::Signed(i64::from_be_bytes(self.fixed()?)),
            Marker::F32 => Token::F32(f32::from_be_bytes(self.fixed()?)),
            Marker::F64 => Token::F64(f64::from_be_bytes(self.fixed()?)),
            Marker::FixStr(len) => self.str(len.into())?,
            Marker::Str8 => self.length::<1>().and_then(|len| self.str(len))?,
            Marker::Str16 => self.length::<2>().and_then(|len| self.str(len))?,
            Marker::Str32 => self.length::<4>().and_then(|len| self.str(len))?,
            Marker::Bin8 => Token::Bin(self.length::<1>().and_then(|len| self.take(len))?),
            Marker::Bin16 => Token::Bin(self.length::<2>().and_then(|len| self.take(len))?),
            Marker::Bin32 => Token::Bin(self.length::<4>().and_then(|len| self.take(len))?),
            Marker::FixArray(len) => Token::Array(len.into()),
            Marker::Array16 => Token::Array(self.length::<2>()?),
            Marker::Array32 => Token::Array(self.length::<4>()?),
            Marker::FixMap(len) => Token::Map(len.into()),
            Marker::Map16 => Token::Map(self.length::<2>()?),
            Marker::Map32 => Token::Map(self.length::<4>()?),
            _ => return Err(corrupt("hold an unsupported MessagePack type")),
        })
    }

    #[inline]
    fn visit<V: Visitor<'de>>(&mut self, token: Token<'de>, visitor: V) -> Result<V::Value> {
        match token {
            Token::Nil => visitor.visit_unit(),
            Token::Bool(value) => visitor.visit_bool(value),
            Token::Unsigned(value) => visitor.visit_u64(value),
            Token::Signed(value) => visitor.visit_i64(value),
            Token::F32(value) => visitor.visit_f32(value),
            Token::F64(value) => visitor.visit_f64(value),
            Token::Str(value) => visitor.visit_borrowed_str(value),
            Token::Bin(value) => visitor.visit_borrowed_bytes(value),
            Token::Array(len) => self.items(len, |items| visitor.visit_seq(items)),
            Token::Map(len) => self.items(len, |items| visitor.visit_map(items)),
        }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(corrupt("nest too deeply"));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// Has `read` consume a container of `len` elements or entries.
    fn items<T, F>(&mut self, len: usize, read: F) -> Result<T>
    where
        F: FnOnce(&mut Items<'_, Self>) -> Result<T>,
    {
        self.nested(|reader| {
            let mut items = Items { deserializer: reader, left: len };
            let value = read(&mut items)?;
            match items.left {
                0 => Ok(value),
                _ => Err(EncodingError::invalid_length(len, &"fewer elements")),
            }
        })
    }
}

/// The 16 bytes that stand for a 128-bit integer.
fn wide(bytes: &[u8]) -> Result<[u8; 16]> {
    bytes.try_into().map_err(|_| EncodingError::invalid_length(bytes.len(), &"16 bytes"))
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = EncodingError;

    forward_to_deserialize_any! {
        bool u8 u16 u32 u64 i8 i16 i32 i64 f32 f64 char str string bytes byte_buf
        unit tuple_struct map struct
    }

    // These types also accept a token that `visit` would hand over as something else.
    deserialize_methods! { self, v:
        deserialize_u128() => match self.token()? {
            Token::Bin(bytes) => v.visit_u128(u128::from_be_bytes(wide(bytes)?)),
            token => self.visit(token, v),
        };
        deserialize_i128() => match self.token()? {
            Token::Bin(bytes) => v.visit_i128(i128::from_be_bytes(wide(bytes)?)),
            token => self.visit(token, v),
        };
        deserialize_seq() => match self.token()? {
            Token::Bin(bytes) => SeqDeserializer::new(bytes.iter().copied()).deserialize_any(v),
            token => self.visit(token, v),
        };
        deserialize_tuple(_: usize) => self.deserialize_seq(v);
        deserialize_unit_struct(_: &str) => match self.token()? {
            Token::Array(0) => v.visit_unit(),
            token => self.visit(token, v),
        };
        deserialize_enum(_: &str, _: &[&str]) => match self.token()? {
            Token::Str(name) => v.visit_enum(BorrowedStrDeserializer::new(name)),
            Token::Map(1) => self.items(1, |entry| v.visit_enum(MapAccessDeserializer::new(entry))),
            token => self.visit(token, v),
        };
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let token = self.token()?;
        self.visit(token, visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Some(rest) = self.rest.strip_prefix(&[Marker::Null.to_u8()]) {
            self.rest = rest;
            return visitor.visit_none();
        }
        self.nested(|reader| visitor.visit_some(reader))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.nested(|reader| visitor.visit_newtype_struct(reader))
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let token = self.token()?;
        if let Token::Str(name) = token {
            self.field = name;
        }
        self.visit(token, visitor)
    }

    /// Fails, because skipping stored data would lose state silently.
    fn deserialize_ignored_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(EncodingError::new(
            format_args!("the type does not read the stored field `{}`", self.field),
            "raise the state's version and add a migration",
        ))
    }
}

/// The unread elements of an array or entries of a map.
pub(super) struct Items<'a, D> {
    pub(super) deserializer: &'a mut D,
    pub(super) left: usize,
}

impl<'de, D> SeqAccess<'de> for Items<'_, D>
where
    for<'a> &'a mut D: Deserializer<'de, Error = EncodingError>,
{
    type Error = EncodingError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.deserializer).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'de> MapAccess<'de> for Items<'_, Reader<'de>> {
    type Error = EncodingError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.deserializer)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;
    use proptest::sample::Index;
    use serde::{Deserialize, Serialize};

    use super::super::testing::*;
    use super::*;

    #[derive(Serialize)]
    struct Old {
        x: u8,
        y: u8,
    }

    fn stored(value: impl Serialize) -> Vec<u8> {
        rmp_serde::to_vec_named(&value).unwrap()
    }

    #[test]
    fn struct_may_reorder_fields_and_gain_defaulted_ones() {
        #[derive(Debug, PartialEq, Deserialize)]
        struct New {
            y: u8,
            #[serde(default)]
            z: u8,
            x: u8,
        }
        let new: New = decode_value(&stored(Old { x: 1, y: 2 })).unwrap();
        assert_eq!(new, New { x: 1, y: 2, z: 0 });
    }

    #[test]
    fn removed_field_is_named_wherever_it_was() {
        let expected = "field `y`; raise the state's version and add a migration";
        assert_fails(decode_value::<Field<u8>>(&stored(Old { x: 1, y: 2 })), expected);
        let nested = stored(HashMap::from([((1, 2), Some(Old { x: 1, y: 2 }))]));
        assert_fails(decode_value::<HashMap<(u8, u8), Option<Field<u8>>>>(&nested), expected);
    }

    #[test]
    fn unread_bytes_and_elements_are_errors() {
        assert_fails(decode_value::<u8>(&[1, 2]), "trailing bytes");
        assert_fails(decode_key::<u8>(&[1, 2]), "trailing bytes");
        assert_fails(decode_value::<(u8, u8)>(&stored((1, 2, 3))), "fewer elements");
    }

    #[test]
    fn length_claiming_gigabytes_is_not_believed() {
        for marker in [0xc6, 0xdb, 0xdd, 0xdf] {
            assert_fails(decode_value::<Vec<u64>>(&[marker, 0xff, 0xff, 0xff, 0xff]), "end early");
        }
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        #[derive(Deserialize)]
        struct Endless(#[expect(dead_code)] Option<Box<Endless>>);

        assert_fails(decode_key::<Tree>(&b"\x81\xa4Link".repeat(100_000)), "too deeply");
        assert_fails(decode_value::<Untagged<u8, u8>>(&[0x91].repeat(100_000)), "too deeply");
        assert_fails(decode_value::<Endless>(&[1]), "too deeply");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn truncated_bytes_are_an_error(value in trees(), at: Index) {
            let bytes = stored(value);
            prop_assert!(decode_value::<Tree>(&bytes[..at.index(bytes.len())]).is_err());
        }

        #[test]
        fn damaged_bytes_never_panic(value in trees(), damage: [(Index, u8); 2]) {
            let mut bytes = stored(value);
            for (at, byte) in damage {
                *at.get_mut(&mut bytes) = byte;
            }
            let _ = decode_value::<Tree>(&bytes);
            let _ = decode_value::<Untagged<u8, Tree>>(&bytes);
        }
    }
}
