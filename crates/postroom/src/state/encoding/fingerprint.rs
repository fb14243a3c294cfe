//! Compares values that have no `PartialEq`, by hashing all that they tell a serializer.
//!
//! That includes what MessagePack forgets: `Some`, the types of numbers and the names of types.
//! Order counts in tuples and structs but not in maps and sequences, because a decoded `HashMap`
//! or `HashSet` iterates differently. Fingerprints are never stored, so they are free to change.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;
use serde::ser::{self, Serialize, Serializer};

use super::error::{EncodingError, MAX_DEPTH, Result};
use super::methods::serialize_methods;

/// Hashes `value`. Fails if it nests beyond [`MAX_DEPTH`] or its `Serialize` fails.
pub(crate) fn fingerprint<T: Serialize>(value: &T) -> Result<u64> {
    value.serialize(Fingerprinter { depth: 0 })
}

/// Hashes in place, so that constant names are hashed at compile time. A tuple's `Hash` is not
/// inlined, and is slower.
macro_rules! hash {
    ($($part:expr),+) => {{
        let mut hasher = FixedState::default().build_hasher();
        $($part.hash(&mut hasher);)+
        hasher.finish()
    }};
}

#[cold]
fn too_deep() -> EncodingError {
    EncodingError::new(
        format_args!("the value nests over {MAX_DEPTH} levels deep"),
        "store it in a flatter form, such as a `Vec`",
    )
}

/// Fingerprints one value.
#[derive(Clone, Copy)]
struct Fingerprinter {
    depth: usize,
}

impl Fingerprinter {
    #[inline]
    fn nested<T: Serialize + ?Sized>(self, value: &T) -> Result<u64> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep());
        }
        value.serialize(Self { depth: self.depth + 1 })
    }

    #[inline]
    fn begin(self, header: u64) -> Result<Compound> {
        Ok(Compound { fingerprinter: self, hash: header, key: 0 })
    }
}

impl Serializer for Fingerprinter {
    type Ok = u64;
    type Error = EncodingError;
    type SerializeSeq = Compound;
    type SerializeTuple = Compound;
    type SerializeTupleStruct = Compound;
    type SerializeTupleVariant = Compound;
    type SerializeMap = Compound;
    type SerializeStruct = Compound;
    type SerializeStructVariant = Compound;

    serialize_methods! { self -> u64:
        serialize_bool(v: bool) => Ok(hash!("bool", v));
        serialize_u8(v: u8) => Ok(hash!("u8", v));
        serialize_u16(v: u16) => Ok(hash!("u16", v));
        serialize_u32(v: u32) => Ok(hash!("u32", v));
        serialize_u64(v: u64) => Ok(hash!("u64", v));
        serialize_u128(v: u128) => Ok(hash!("u128", v));
        serialize_i8(v: i8) => Ok(hash!("i8", v));
        serialize_i16(v: i16) => Ok(hash!("i16", v));
        serialize_i32(v: i32) => Ok(hash!("i32", v));
        serialize_i64(v: i64) => Ok(hash!("i64", v));
        serialize_i128(v: i128) => Ok(hash!("i128", v));
        serialize_f32(v: f32) => Ok(hash!("f32", v.to_bits()));
        serialize_f64(v: f64) => Ok(hash!("f64", v.to_bits()));
        serialize_char(v: char) => Ok(hash!("char", v));
        serialize_str(v: &str) => Ok(hash!("str", v));
        serialize_bytes(v: &[u8]) => Ok(hash!("bytes", v));
        serialize_none() => Ok(hash!("none"));
        serialize_unit() => Ok(hash!("unit"));
        serialize_unit_struct(ty: &str) => Ok(hash!("struct", ty));
        serialize_unit_variant(ty: &str, _: u32, name: &str) => Ok(hash!("enum", ty, name));
        serialize_some<T>(v: &T) => Ok(hash!("some", self.nested(v)?));
        serialize_newtype_struct<T>(ty: &str, v: &T) => Ok(hash!("struct", ty, self.nested(v)?));
        serialize_newtype_variant<T>(ty: &str, _: u32, name: &str, v: &T) =>
            Ok(hash!("enum", ty, name, self.nested(v)?));
    }

    serialize_methods! { self -> Compound:
        serialize_seq(_: Option<usize>) => self.begin(hash!("seq"));
        serialize_map(_: Option<usize>) => self.begin(hash!("map"));
        serialize_tuple(_: usize) => self.begin(hash!("tuple"));
        serialize_tuple_struct(ty: &str, _: usize) => self.begin(hash!("struct", ty));
        serialize_struct(ty: &str, _: usize) => self.begin(hash!("struct", ty));
        serialize_tuple_variant(ty: &str, _: u32, name: &str, _: usize) =>
            self.begin(hash!("enum", ty, name));
        serialize_struct_variant(ty: &str, _: u32, name: &str, _: usize) =>
            self.begin(hash!("enum", ty, name));
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// Combines the fingerprints of a container's parts.
struct Compound {
    fingerprinter: Fingerprinter,
    hash: u64,
    /// In a map, the fingerprint of the key whose value comes next.
    key: u64,
}

impl Compound {
    #[inline]
    fn ordered(&mut self, part: u64) {
        self.hash = hash!(self.hash, part);
    }

    /// Adds rather than XORs, because under XOR two equal parts would cancel.
    #[inline]
    fn unordered(&mut self, part: u64) {
        self.hash = self.hash.wrapping_add(hash!(self.key, part));
    }
}

macro_rules! compounds {
    ($($trait:ident::$method:ident($($name:ident)?) => $add:ident $({ $more:item })?,)*) => {$(
        impl ser::$trait for Compound {
            type Ok = u64;
            type Error = EncodingError;

            $($more)?

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &str,)? value: &T) -> Result<()> {
                $(self.$add(hash!($name));)?
                self.$add(self.fingerprinter.nested(value)?);
                Ok(())
            }

            #[inline]
            fn end(self) -> Result<u64> {
                Ok(self.hash)
            }
        }
    )*};
}

compounds! {
    SerializeTuple::serialize_element() => ordered,
    SerializeTupleStruct::serialize_field() => ordered,
    SerializeTupleVariant::serialize_field() => ordered,
    SerializeStruct::serialize_field(name) => ordered,
    SerializeStructVariant::serialize_field(name) => ordered,
    SerializeSeq::serialize_element() => unordered,
    SerializeMap::serialize_value() => unordered {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
            self.key = self.fingerprinter.nested(key)?;
            Ok(())
        }
    },
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn same(a: impl Serialize, b: impl Serialize) -> bool {
        fingerprint(&a).unwrap() == fingerprint(&b).unwrap()
    }

    #[test]
    fn order_counts_in_tuples_but_not_in_sequences() {
        assert!(!same((1, 2), (2, 1)));
        assert!(same(vec![1, 2], vec![2, 1]));
    }

    #[test]
    fn parts_stay_with_their_key_or_container() {
        assert!(!same(BTreeMap::from([(1, 3), (2, 4)]), BTreeMap::from([(1, 4), (2, 3)])));
        assert!(!same(vec![vec![1, 2], vec![3]], vec![vec![1], vec![2, 3]]));
        assert!(!same(vec![1, 1], vec![2, 2]));
    }

    #[test]
    fn types_and_variants_count() {
        assert!(!same(1u32, 1u64));
        assert!(!same(1u8, 1i8));
        assert!(!same(Some(1), 1));
        assert!(!same(Ok::<u8, u8>(1), Err::<u8, u8>(1)));
    }
}
