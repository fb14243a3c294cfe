//! Gives decimal types the digits of a JSON number, which the parser would round to a float.
//!
//! The parser's own `arbitrary_precision` would change how every crate in the program reads
//! numbers.

use std::fmt;

use serde::Deserialize;
use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};
use serde_json::value::RawValue;

use super::buffered;
use crate::guess::is_decimal;

/// Where `RawValue` is compiled in, `serde_json::Value` parses the text under this key as JSON of
/// its own, past any limit on nesting.
const RAW_KEY: &str = "$serde_json::private::RawValue";

/// Wraps the parser, and in turn all through which a value is reached.
pub(super) struct Exact<T>(pub(super) T);

/// Methods that take a visitor last.
macro_rules! visited {
    ($wrap:expr => $($method:ident($($name:ident: $type:ty),*))+) => {
        $(#[inline]
        fn $method<V: Visitor<'de>>(
            self,
            $($name: $type,)*
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            self.0.$method($($name,)* $wrap(visitor))
        })+
    };
}

type Names = &'static [&'static str];

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Exact<D> {
    type Error = D::Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        if !is_decimal::<V::Value>() {
            return self.0.deserialize_any(Exact(visitor));
        }
        let raw = <&RawValue>::deserialize(self.0)?;
        if raw.get().starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            return visitor.visit_str(raw.get());
        }
        raw.deserialize_any(visitor).map_err(de::Error::custom)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        match name {
            RAW_KEY => self.0.deserialize_newtype_struct(name, visitor),
            _ => self.0.deserialize_newtype_struct(name, Exact(visitor)),
        }
    }

    visited! { Exact =>
        deserialize_option() deserialize_seq() deserialize_map() deserialize_tuple(len: usize)
        deserialize_str() deserialize_identifier()
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: Names)
        deserialize_enum(name: &'static str, variants: Names)
    }

    visited! { std::convert::identity =>
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_bool() deserialize_char()
        deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_unit() deserialize_unit_struct(name: &'static str) deserialize_ignored_any()
    }
}

macro_rules! leaves {
    ($($method:ident($($name:ident: $type:ty)?))+) => {
        $(#[inline]
        fn $method<E: de::Error>(self, $($name: $type)?) -> Result<V::Value, E> {
            self.0.$method($($name)?)
        })+
    };
}

macro_rules! branches {
    ($($method:ident($trait:ident))+) => {
        $(#[inline]
        fn $method<A: $trait<'de>>(self, inner: A) -> Result<V::Value, A::Error> {
            self.0.$method(Exact(inner))
        })+
    };
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Exact<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    #[inline]
    fn visit_str<E: de::Error>(self, text: &str) -> Result<V::Value, E> {
        self.0.visit_str(unreserved(text)?)
    }

    #[inline]
    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<V::Value, E> {
        self.0.visit_borrowed_str(unreserved(text)?)
    }

    #[inline]
    fn visit_f64<E: de::Error>(self, float: f64) -> Result<V::Value, E> {
        buffered::note_float::<V::Value>();
        self.0.visit_f64(float)
    }

    leaves! {
        visit_bool(it: bool) visit_i64(it: i64) visit_u64(it: u64) visit_i128(it: i128)
        visit_u128(it: u128) visit_string(it: String) visit_none() visit_unit()
    }

    branches! {
        visit_some(Deserializer) visit_newtype_struct(Deserializer) visit_seq(SeqAccess)
        visit_map(MapAccess) visit_enum(EnumAccess)
    }
}

#[inline]
fn unreserved<E: de::Error>(text: &str) -> Result<&str, E> {
    if text == RAW_KEY {
        return Err(E::custom(format_args!("the parser reserves `{RAW_KEY}`; rename it")));
    }
    Ok(text)
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Exact<S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Exact(from))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Exact<A> {
    type Error = A::Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.0.next_element_seed(Exact(seed))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Exact<A> {
    type Error = A::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.0.next_key_seed(Exact(seed))
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(Exact(seed))
    }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Exact<A> {
    type Error = A::Error;
    type Variant = Exact<A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        self.0.variant_seed(seed).map(|(name, variant)| (name, Exact(variant)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Exact<A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.0.newtype_variant_seed(Exact(seed))
    }

    visited! { Exact => tuple_variant(len: usize) struct_variant(fields: Names) }
}
