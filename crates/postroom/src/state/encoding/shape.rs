//! Describes a type by what it asks a deserializer for.
//!
//! MessagePack often decodes as a type other than the one written, so each state stores its
//! shapes and a restore compares them. They are coarse on purpose: a type may be renamed, a struct
//! may change its fields and an enum its variants. The strings are part of the checkpoint format.
//!
//! | Type | Shape |
//! |---|---|
//! | `bool`, `char`, numbers | the type's name, with `usize` as `u64` and `isize` as `i64` |
//! | strings, byte buffers, `()` | `string`, `bytes`, `unit` |
//! | `Option<T>` | `option<T>` |
//! | sequences and sets of `T` | `seq<T>` |
//! | tuples, arrays and tuple structs of `n` | `tuple(n)` |
//! | maps | `map` |
//! | other structs, adjacently tagged enums | `struct` |
//! | externally tagged enums (the default) | `enum` |
//! | untagged and internally tagged enums, and whatever else inspects its input | `any` |
//! | newtypes and pointers | the shape of their content |
//! | options, sequences and newtypes that contain themselves | `recursive` |

use std::fmt::Display;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor,
};

use super::methods::deserialize_methods;

/// How many options, sequences and newtypes are opened before a type counts as recursive.
const MAX_PROBE_DEPTH: usize = 32;
const RECURSIVE: &str = "recursive";

/// The shape of `T`, as the module's table gives it.
pub(crate) fn shape_of<T: DeserializeOwned>() -> String {
    Shape::from_probe(T::deserialize(Probe { depth: 0 })).0
}

/// A probe has no value to give, so its answer travels as the error.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Shape(String);

type Probed<T> = Result<T, Shape>;

impl Shape {
    fn from_probe<T>(probed: Probed<T>) -> Self {
        probed.err().unwrap_or_else(|| Self("any".into()))
    }

    fn inside(self, container: &str) -> Self {
        if self.0 == RECURSIVE { self } else { Self(format!("{container}<{self}>")) }
    }
}

impl de::Error for Shape {
    /// Drops the message, because a shape is stored and the type may reword its errors.
    fn custom<T: Display>(_: T) -> Self {
        Self("any".into())
    }
}

/// A deserializer that answers the first request with its shape.
#[derive(Clone, Copy)]
struct Probe {
    depth: usize,
}

impl Probe {
    fn deeper(self) -> Probed<Self> {
        match self.depth {
            MAX_PROBE_DEPTH => shape(RECURSIVE),
            depth => Ok(Self { depth: depth + 1 }),
        }
    }
}

fn shape<T>(name: &str) -> Probed<T> {
    Err(Shape(name.into()))
}

impl<'de> Deserializer<'de> for Probe {
    type Error = Shape;

    deserialize_methods! { self, _:
        deserialize_bool() => shape("bool");
        deserialize_u8() => shape("u8");
        deserialize_u16() => shape("u16");
        deserialize_u32() => shape("u32");
        deserialize_u64() => shape("u64");
        deserialize_u128() => shape("u128");
        deserialize_i8() => shape("i8");
        deserialize_i16() => shape("i16");
        deserialize_i32() => shape("i32");
        deserialize_i64() => shape("i64");
        deserialize_i128() => shape("i128");
        deserialize_f32() => shape("f32");
        deserialize_f64() => shape("f64");
        deserialize_char() => shape("char");
        deserialize_str() => shape("string");
        deserialize_string() => shape("string");
        deserialize_bytes() => shape("bytes");
        deserialize_byte_buf() => shape("bytes");
        deserialize_unit() => shape("unit");
        deserialize_tuple(len: usize) => shape(&format!("tuple({len})"));
        deserialize_tuple_struct(_: &str, len: usize) => shape(&format!("tuple({len})"));
        deserialize_unit_struct(_: &str) => shape("struct");
        deserialize_struct(_: &str, _: &[&str]) => shape("struct");
        deserialize_enum(_: &str, _: &[&str]) => shape("enum");
        deserialize_identifier() => shape("identifier");
        deserialize_any() => shape("any");
        deserialize_ignored_any() => shape("any");
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Probed<V::Value> {
        visitor.visit_newtype_struct(self.deeper()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Probed<V::Value> {
        Err(Shape::from_probe(visitor.visit_some(self.deeper()?)).inside("option"))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Probed<V::Value> {
        Err(Shape::from_probe(visitor.visit_seq(self.deeper()?)).inside("seq"))
    }

    /// A struct with a flattened field asks for a map too, but one keyed by identifiers.
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Probed<V::Value> {
        let key = Shape::from_probe(visitor.visit_map(self.deeper()?));
        shape(if key.0 == "identifier" { "struct" } else { "map" })
    }
}

impl<'de> SeqAccess<'de> for Probe {
    type Error = Shape;

    /// Always fails, or an element that recovers from errors would be asked for without end.
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Probed<Option<S::Value>> {
        Err(Shape::from_probe(seed.deserialize(*self)))
    }
}

impl<'de> MapAccess<'de> for Probe {
    type Error = Shape;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Probed<Option<S::Value>> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Probed<S::Value> {
        seed.deserialize(*self)
    }
}

#[cfg(test)]
#[expect(dead_code, reason = "types are probed, never built")]
mod tests {
    use std::collections::{BTreeSet, HashMap};
    use std::ffi::CString;
    use std::net::Ipv4Addr;

    use serde::Deserialize;

    use super::super::testing::*;
    use super::*;

    macro_rules! assert_shapes {
        ($($($ty:ty),+ => $shape:expr;)*) => {$($(
            assert_eq!(shape_of::<$ty>(), $shape, stringify!($ty));
        )+)*};
    }

    #[test]
    fn primitives_are_pinned_to_their_names() {
        macro_rules! named {
            ($($ty:ty)*) => { assert_shapes!($($ty => stringify!($ty);)*) };
        }
        named!(bool char u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64);
    }

    #[test]
    fn other_shapes_are_pinned() {
        #[derive(Deserialize)]
        struct Pair(u8, u8);

        assert_shapes! {
            usize, Box<u64> => "u64";
            String, Box<str> => "string";
            CString => "bytes";
            () => "unit";
            Option<u32> => "option<u32>";
            Vec<String>, BTreeSet<String> => "seq<string>";
            Vec<Option<Blob>> => "seq<option<seq<u8>>>";
            (u8, String), [u8; 2], Pair => "tuple(2)";
            Ipv4Addr => "tuple(4)";
            HashMap<String, u8> => "map";
            Untagged<u8, String> => "any";
        }
    }

    #[test]
    fn names_fields_and_variants_do_not_count() {
        assert_shapes! {
            Unit, Field<u8>, Sparse, Flat<Field<u8>> => "struct";
            Tree, Result<u8, u8> => "enum";
        }
    }

    #[test]
    fn recursive_types_terminate() {
        #[derive(Deserialize)]
        struct Forest(Vec<Option<Forest>>);
        #[derive(Deserialize)]
        struct Loop(Box<Loop>);

        assert_shapes!(Forest, Loop => "recursive";);
    }
}
