//! The canonical bytes of a key.
//!
//! A key's bytes decide its key group, so they are specified here and fixed for good, whatever
//! a dependency does next. They are MessagePack, with every integer and length in its shortest
//! form. Types with two representations use the one that is not human-readable.
//!
//! | Serde type | Bytes |
//! |---|---|
//! | `bool` | `c2` or `c3` |
//! | integer of any width, from 0 to `u64::MAX` | positive fixint or uint |
//! | integer of any width, from `i64::MIN` to -1 | negative fixint or int |
//! | any other `i128` or `u128` | `c4 10`, then 16 bytes of big-endian two's complement |
//! | `char`, string | str |
//! | bytes | bin |
//! | `()`, `None` | `c0` |
//! | `Some(x)`, newtype struct | `x` |
//! | sequence, tuple, tuple struct, unit struct | array |
//! | struct | map from field name to value, in declaration order |
//! | unit variant | its name as a str |
//! | any other variant | `81`, its name as a str, then its content as above |
//!
//! Refused: floats and maps, whose equal values can differ in bytes; `Some(x)` where `x` is
//! `c0`; skipped fields; sequences of unknown length; and nesting beyond [`MAX_KEY_DEPTH`].
//! Serde hides two more hazards from a serializer: a set that iterates in no fixed order, and
//! variants of an untagged enum that share their bytes.

use rmp::{Marker, encode};
use serde::ser::{self, Impossible, Serialize, Serializer};

use super::error::{EncodingError, MAX_DEPTH, Result};
use super::methods::serialize_methods;
use crate::checkpoint::format::{put_int, put_uint};

/// Lower than a value's limit, because decoding counts a variant and its fields as two levels.
const MAX_KEY_DEPTH: usize = MAX_DEPTH / 4;

/// Appends the canonical bytes of `key`. On failure `out` is left as it was.
#[inline]
pub(crate) fn encode_key<K: Serialize + ?Sized>(key: &K, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    key.serialize(Writer { out, depth: 0 }).inspect_err(|_| out.truncate(start))
}

#[cold]
fn refuse<T>(what: &str, remedy: &'static str) -> Result<T> {
    Err(EncodingError::new(format_args!("a key cannot hold {what}"), remedy))
}

#[inline]
fn length(len: usize) -> Result<u32> {
    u32::try_from(len).or_else(|_| refuse("so many bytes or elements", "use a shorter key"))
}

/// Writes short strings itself: whether `rmp` is inlined changes from one build to the next, and a
/// struct's field names are written for every record that is routed.
#[inline(always)]
fn put_str(out: &mut Vec<u8>, text: &str) -> Result<()> {
    const FIXSTR: u8 = 0xa0;
    match length(text.len())? {
        len @ ..32 => out.push(FIXSTR | len as u8),
        len => _ = encode::write_str_len(out, len)?,
    }
    out.extend_from_slice(text.as_bytes());
    Ok(())
}

/// Writes one value.
struct Writer<'a> {
    out: &'a mut Vec<u8>,
    depth: usize,
}

impl Writer<'_> {
    fn nested<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        if self.depth == MAX_KEY_DEPTH {
            return refuse(&format!("over {MAX_KEY_DEPTH} levels of nesting"), "use a flatter key");
        }
        value.serialize(Writer { out: self.out, depth: self.depth + 1 })
    }

    #[inline]
    fn marker(self, marker: Marker) -> Result<()> {
        self.out.push(marker.to_u8());
        Ok(())
    }

    #[inline]
    fn variant(self, name: &str) -> Result<Self> {
        encode::write_map_len(self.out, 1)?;
        put_str(self.out, name)?;
        Ok(self)
    }
}

impl<'a> Serializer for Writer<'a> {
    type Ok = ();
    type Error = EncodingError;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Impossible<(), EncodingError>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    serialize_methods! { self -> ():
        serialize_bool(v: bool) => self.marker(if v { Marker::True } else { Marker::False });
        serialize_u8(v: u8) => self.serialize_u64(v.into());
        serialize_u16(v: u16) => self.serialize_u64(v.into());
        serialize_u32(v: u32) => self.serialize_u64(v.into());
        serialize_u64(v: u64) => { put_uint(self.out, v); Ok(()) };
        serialize_i8(v: i8) => self.serialize_i64(v.into());
        serialize_i16(v: i16) => self.serialize_i64(v.into());
        serialize_i32(v: i32) => self.serialize_i64(v.into());
        serialize_i64(v: i64) => { put_int(self.out, v); Ok(()) };
        serialize_f32(v: f32) => self.serialize_f64(v.into());
        serialize_f64(_: f64) =>
            refuse("a float, as equal floats can differ in bytes", "use an integer or `to_bits`");
        serialize_char(v: char) => put_str(self.out, v.encode_utf8(&mut [0; 4]));
        serialize_str(v: &str) => put_str(self.out, v);
        serialize_unit() => self.marker(Marker::Null);
        serialize_none() => self.marker(Marker::Null);
        serialize_unit_struct(_: &str) => self.marker(Marker::FixArray(0));
        serialize_unit_variant(_: &str, _: u32, name: &str) => put_str(self.out, name);
        serialize_newtype_variant<T>(_: &str, _: u32, name: &str, v: &T) =>
            self.variant(name)?.nested(v);
    }

    serialize_methods! { self -> Compound<'a>:
        serialize_seq(len: Option<usize>) => match len {
            Some(len) => self.serialize_tuple(len),
            None => refuse("a sequence of unknown length", "collect it into a `Vec`"),
        };
        serialize_tuple(len: usize) => {
            encode::write_array_len(self.out, length(len)?)?;
            Ok(Compound { writer: self, promised: len, written: 0 })
        };
        serialize_struct(_: &str, len: usize) => {
            encode::write_map_len(self.out, length(len)?)?;
            Ok(Compound { writer: self, promised: len, written: 0 })
        };
        serialize_tuple_struct(_: &str, len: usize) => self.serialize_tuple(len);
        serialize_tuple_variant(_: &str, _: u32, name: &str, len: usize) =>
            self.variant(name)?.serialize_tuple(len);
        serialize_struct_variant(_: &str, _: u32, name: &str, len: usize) =>
            self.variant(name)?.serialize_struct("", len);
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn serialize_u128(self, value: u128) -> Result<()> {
        match u64::try_from(value) {
            Ok(value) => self.serialize_u64(value),
            Err(_) => self.serialize_bytes(&value.to_be_bytes()),
        }
    }

    fn serialize_i128(self, value: i128) -> Result<()> {
        match i64::try_from(value) {
            Ok(value) => self.serialize_i64(value),
            Err(_) => self.serialize_u128(value.cast_unsigned()),
        }
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<()> {
        encode::write_bin_len(self.out, length(value.len())?)?;
        self.out.extend_from_slice(value);
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Result<()> {
        let start = self.out.len();
        self.nested(value)?;
        if self.out[start..] == [Marker::Null.to_u8()] {
            return refuse("`Some(None)` or `Some(())`, which read as `None`", "use an enum");
        }
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(mut self, _: &str, value: &T) -> Result<()> {
        self.nested(value)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self::SerializeMap> {
        refuse(
            "a map or a flattened struct, as their entries have no fixed order",
            "use a plain struct or a sorted `Vec` of pairs",
        )
    }
}

/// Writes the elements or fields that follow a header.
struct Compound<'a> {
    writer: Writer<'a>,
    promised: usize,
    written: usize,
}

macro_rules! compounds {
    ($($trait:ident::$method:ident($($name:ident)?)),*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = ();
            type Error = EncodingError;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &str,)? value: &T) -> Result<()> {
                $(put_str(self.writer.out, $name)?;)?
                self.written += 1;
                self.writer.nested(value)
            }

            $(fn skip_field(&mut self, $name: &str) -> Result<()> {
                let what = format!("the skipped field `{}`, which might not decode", $name);
                refuse(&what, "remove its `skip_serializing_if`")
            })?

            #[inline]
            fn end(self) -> Result<()> {
                if self.written != self.promised {
                    return refuse("a length that is wrong", "correct the type's `Serialize`");
                }
                Ok(())
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element(),
    SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(),
    SerializeTupleVariant::serialize_field(),
    SerializeStruct::serialize_field(name),
    SerializeStructVariant::serialize_field(name)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::net::Ipv4Addr;

    use proptest::prelude::*;

    use super::super::decode_key;
    use super::super::testing::*;
    use super::*;

    fn encoded(key: impl Serialize) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        encode_key(&key, &mut out).map(|()| out)
    }

    fn hex(key: impl Serialize) -> String {
        encoded(key).unwrap().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    #[test]
    fn integers_are_pinned_to_their_shortest_form() {
        let pinned = [
            (0i128, "00"),
            (127, "7f"),
            (128, "cc80"),
            (255, "ccff"),
            (256, "cd0100"),
            (65_535, "cdffff"),
            (65_536, "ce00010000"),
            ((1 << 32) - 1, "ceffffffff"),
            (1 << 32, "cf0000000100000000"),
            ((1 << 64) - 1, "cfffffffffffffffff"),
            (1 << 64, "c41000000000000000010000000000000000"),
            (-1, "ff"),
            (-32, "e0"),
            (-33, "d0df"),
            (-128, "d080"),
            (-129, "d1ff7f"),
            (-32_768, "d18000"),
            (-32_769, "d2ffff7fff"),
            (-(1 << 31), "d280000000"),
            (-(1 << 31) - 1, "d3ffffffff7fffffff"),
            (-(1 << 63), "d38000000000000000"),
            (-(1 << 63) - 1, "c410ffffffffffffffff7fffffffffffffff"),
        ];
        for (key, expected) in pinned {
            assert_eq!(hex(key), expected);
        }
        assert_eq!(hex((1u8, 1u16, 1u32, 1u64, 1u128)), "950101010101");
        assert_eq!(hex((-1i8, -1i16, -1i32, -1i64)), "94ffffffff");
        assert_eq!(hex(u128::MAX), "c410ffffffffffffffffffffffffffffffff");
    }

    #[test]
    fn lengths_are_pinned_to_their_shortest_form() {
        for (len, header) in [(31, "bf"), (32, "d920"), (256, "da0100"), (65_536, "db00010000")] {
            assert!(hex("a".repeat(len)).starts_with(header), "{len}");
        }
        for (len, header) in [(255, "c4ff"), (256, "c50100"), (65_536, "c600010000")] {
            assert!(hex(Blob(vec![0; len])).starts_with(header), "{len}");
        }
        for (len, header) in [(15, "9f"), (16, "dc0010"), (65_536, "dd00010000")] {
            assert!(hex(vec![0; len]).starts_with(header), "{len}");
        }
    }

    #[test]
    fn other_types_are_pinned() {
        #[derive(serde::Serialize)]
        struct Pair {
            b: u8,
            a: u8,
        }
        assert_eq!(hex((false, true, (), None::<u8>, Some(1), Unit)), "96c2c3c0c00190");
        assert_eq!([hex('é'), hex("é"), hex(String::from("é"))], ["a2c3a9"; 3]);
        assert_eq!(hex(Pair { b: 1, a: 2 }), "82a16201a16102");
        assert_eq!(hex(Ipv4Addr::LOCALHOST), "947f000001");
        assert_eq!(hex(Tree::chain(1)), "81a44c696e6ba44c656166");
        assert_eq!(hex(Tree::Text('a', "b".into())), "81a45465787492a161a162");
        assert_eq!(
            hex(Tree::Node { flag: None, children: vec![] }),
            "81a44e6f646582a4666c6167c0a86368696c6472656e90"
        );
    }

    #[test]
    fn keys_without_canonical_bytes_are_refused() {
        assert_fails(encoded(1f32), "a float");
        assert_fails(encoded(Field { x: 1f64 }), "a float");
        assert_fails(encoded(BTreeMap::from([(1, 2)])), "a map");
        assert_fails(encoded(Flat { inner: Field { x: 1 } }), "a flattened struct");
    }

    #[test]
    fn keys_that_would_not_come_back_are_refused() {
        assert_fails(encoded(Some(None::<u8>)), "read as `None`");
        assert_fails(encoded([Some(())]), "read as `None`");
        assert_fails(encoded(Sparse { tags: vec![] }), "skipped field `tags`");
        assert_fails(encoded(Tree::chain(MAX_KEY_DEPTH + 1)), "levels of nesting");
    }

    #[test]
    fn sequences_must_know_their_length() {
        struct Empty(Option<usize>);
        impl Serialize for Empty {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                ser::SerializeSeq::end(serializer.serialize_seq(self.0)?)
            }
        }
        assert_fails(encoded(Empty(None)), "unknown length");
        assert_fails(encoded(Empty(Some(1))), "length that is wrong");
    }

    #[test]
    fn deepest_key_decodes() {
        let key = Tree::chain(MAX_KEY_DEPTH);
        assert_eq!(decode_key::<Tree>(&encoded(&key).unwrap()).unwrap(), key);
    }

    #[test]
    fn key_is_appended_whole_or_not_at_all() {
        let mut out = vec![0xc0];
        encode_key(&Some(1), &mut out).unwrap();
        encode_key(&(2, 3.0), &mut out).unwrap_err();
        assert_eq!(out, [0xc0, 1]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn keys_decode_here_and_with_rmp_serde(key in trees()) {
            let bytes = encoded(&key)?;
            prop_assert_eq!(&decode_key::<Tree>(&bytes)?, &key);
            prop_assert_eq!(&rmp_serde::from_slice::<Tree>(&bytes)?, &key);
        }
    }
}
