//! Finds out whether a key type compares by exactly what it encodes, by making up keys.
//!
//! Derived `Eq` and `Hash` do: such a key gives its hasher every number and string in it, unchanged
//! and in order. Rust cannot be asked whether they were derived.

use std::collections::HashMap;
use std::hash::Hasher;
use std::panic::catch_unwind;

use fastrand::Rng;
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, Error as _, VariantAccess, Visitor};
use serde::forward_to_deserialize_any;

use super::decode::Items;
use super::error::{EncodingError as Error, Result};
use super::key::encode_key;
use super::methods::deserialize_methods;
use super::plain::is_plain;
use crate::state::Key;

const ROUNDS: usize = 256;
/// A recursive type is cut off after this many containers.
const MAX_CONTAINERS: usize = 512;
/// Text that every usual normalisation changes: of case, spaces, paths, Unicode and numbers.
const TEXT: &str = " 0Ab/.//\u{c9}e\u{301}\u{df}-_,+1.50\t ";

/// Whether equal keys of this type always have the same bytes. A type that refuses made-up keys, as
/// a date or a decimal does, is not known to.
pub(crate) fn has_one_encoding<K: Key>() -> bool {
    is_plain::<K>() || catch_unwind(try_keys::<K>).is_ok_and(|passed| passed.is_some())
}

fn try_keys<K: Key>() -> Option<()> {
    let (mut rng, mut seen) = (Rng::with_seed(1), HashMap::new());
    (0..ROUNDS).try_for_each(|round| {
        // Most types that compute with their fields show it before they are given extreme ones.
        let is_extreme = round >= ROUNDS / 2;
        let mut sample = Sample { rng: rng.fork(), is_extreme, containers: 0, given: Vec::new() };
        let key = K::deserialize(&mut sample).ok()?;
        let mut hashed = Hashed(Vec::new());
        key.hash(&mut hashed);
        sample.given.iter().filter(|it| !it.is_empty()).try_fold(
            &hashed.0[..],
            |rest, given| {
                Some(&rest[rest.windows(given.len()).position(|it| it == given)? + given.len()..])
            },
        )?;
        // Two variants may compare equal, which the numbers and strings above do not show.
        let mut bytes = Vec::new();
        encode_key(&key, &mut bytes).ok()?;
        (*seen.entry(key).or_insert_with(|| bytes.clone()) == bytes).then_some(())
    })
}

struct Hashed(Vec<u8>);

impl Hasher for Hashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        0
    }
}

/// A deserializer that makes up one key.
struct Sample {
    rng: Rng,
    is_extreme: bool,
    containers: usize,
    /// Each number and string, as a hasher would get it.
    given: Vec<Vec<u8>>,
}

impl Sample {
    /// A number that is not zero. The sign bit alone is tried, since as a float it equals zero.
    fn number(&mut self, bits: u32) -> u128 {
        match self.rng.u8(..3) {
            _ if !self.is_extreme => self.rng.u128(1..=20),
            0 => 1 << (bits - 1),
            1 => u128::MAX,
            _ => self.rng.u128(..) | 1,
        }
    }

    fn give<T: AsRef<[u8]>>(&mut self, bytes: T) -> T {
        self.given.push(bytes.as_ref().to_vec());
        bytes
    }

    fn enter(&mut self) -> Result<&mut Self> {
        self.containers += 1;
        if self.containers > MAX_CONTAINERS { Err(Error::custom("too large")) } else { Ok(self) }
    }
}

macro_rules! numbers {
    ($($method:ident => $visit:ident($ty:ty)),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let number = self.number(<$ty>::BITS) as $ty;
            self.give(number.to_ne_bytes());
            visitor.$visit(number)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Sample {
    type Error = Error;

    forward_to_deserialize_any!(f32 f64 map identifier ignored_any);

    numbers! {
        deserialize_u8 => visit_u8(u8), deserialize_i8 => visit_i8(i8),
        deserialize_u16 => visit_u16(u16), deserialize_i16 => visit_i16(i16),
        deserialize_u32 => visit_u32(u32), deserialize_i32 => visit_i32(i32),
        deserialize_u64 => visit_u64(u64), deserialize_i64 => visit_i64(i64),
        deserialize_u128 => visit_u128(u128), deserialize_i128 => visit_i128(i128)
    }

    deserialize_methods! { self, v:
        deserialize_unit() => v.visit_unit();
        deserialize_unit_struct(_: &str) => v.visit_unit();
        deserialize_newtype_struct(_: &str) => v.visit_newtype_struct(self.enter()?);
        deserialize_string() => self.deserialize_str(v);
        deserialize_byte_buf() => self.deserialize_bytes(v);
        deserialize_tuple(left: usize) => v.visit_seq(Items { deserializer: self.enter()?, left });
        deserialize_tuple_struct(_: &str, len: usize) => self.deserialize_tuple(len, v);
        deserialize_struct(_: &str, fields: &[&str]) => self.deserialize_tuple(fields.len(), v);
        deserialize_bool() => {
            let value = self.rng.bool();
            self.give([value.into()]);
            v.visit_bool(value)
        };
        deserialize_char() => {
            let value = self.rng.choice(Vec::from_iter(TEXT.chars())).unwrap_or_default();
            self.give(u32::from(value).to_ne_bytes());
            v.visit_char(value)
        };
        deserialize_str() => {
            let times = if self.is_extreme { self.rng.usize(..16) } else { 1 };
            let text = format!("{TEXT}{}{TEXT}", self.rng.u16(..)).repeat(times);
            v.visit_str(&self.give(text))
        };
        // 16 bytes, so that a UUID accepts them.
        deserialize_bytes() => {
            let bytes = self.rng.u128(..).to_ne_bytes();
            v.visit_bytes(&self.give(bytes))
        };
        deserialize_option() => {
            if self.rng.bool() { v.visit_some(self.enter()?) } else { v.visit_none() }
        };
        deserialize_seq() => {
            let len = self.rng.usize(..3);
            self.deserialize_tuple(len, v)
        };
        deserialize_enum(_: &str, names: &[&str]) => {
            let name = self.rng.choice(names).ok_or_else(|| Error::custom("it has no variant"))?;
            v.visit_enum(Variant(self.enter()?, name))
        };
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(Error::custom("it inspects its input"))
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

struct Variant<'a>(&'a mut Sample, &'a str);

impl<'de> EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(StrDeserializer::<Error>::new(self.1))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    deserialize_methods! { self, v:
        tuple_variant(len: usize) => self.0.deserialize_tuple(len, v);
        struct_variant(fields: &[&str]) => self.0.deserialize_tuple(fields.len(), v);
    }

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::hash::Hash;
    use std::net::IpAddr;
    use std::num::NonZeroU32;
    use std::path::PathBuf;

    use postroom_mailbox::Timestamp;
    use serde::{Deserialize, Serialize};

    use super::*;

    /// Asserts that a `$ty` which compares as `$view` is not trusted, alone or inside another key.
    macro_rules! assert_not_trusted {
        ($(|$it:ident: $ty:ty| $view:expr;)*) => {$({
            #[derive(Clone, Serialize, Deserialize)]
            struct Viewed($ty);

            fn view($it: $ty) -> impl Eq + Hash {
                $view
            }

            impl PartialEq for Viewed {
                fn eq(&self, other: &Self) -> bool {
                    view(self.clone().0) == view(other.clone().0)
                }
            }

            impl Eq for Viewed {}

            impl Hash for Viewed {
                fn hash<H: Hasher>(&self, hasher: &mut H) {
                    view(self.clone().0).hash(hasher);
                }
            }

            assert!(!has_one_encoding::<Viewed>(), "{}", stringify!($view));
            assert!(!has_one_encoding::<(u8, Result<u8, Vec<Viewed>>)>(), "{}", stringify!($view));
        })*};
    }

    #[test]
    fn derived_keys_are_trusted() {
        #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
        enum Place {
            Nowhere,
            Grid(i8, i128),
            Street { name: Box<str>, number: Option<NonZeroU32>, lines: Vec<(char, bool)> },
        }
        assert!(has_one_encoding::<(Place, (), [u16; 3], usize, Timestamp, IpAddr)>());
    }

    #[test]
    fn keys_that_compare_by_less_than_they_encode_are_not() {
        assert!(!has_one_encoding::<PathBuf>());
        assert_not_trusted! {
            |text: String| text.to_uppercase();
            |text: String| text.trim_end().to_owned();
            |letter: char| letter.to_ascii_lowercase();
            |bits: u64| (f64::from_bits(bits) + 0.0).to_bits();
            |bits: u32| if bits == 1 << 31 { 0 } else { bits };
            |pair: (u32, u32)| (pair.0.min(pair.1), pair.0.max(pair.1));
            |labelled: (u8, bool)| labelled.0;
            |text: Option<String>| text.unwrap_or_default();
            |flag: Result<(), ()>| flag.is_ok() || flag.is_err();
        }
    }

    #[test]
    fn a_type_without_end_is_given_up() {
        #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
        struct Endless(Box<Endless>);
        assert!(!has_one_encoding::<Endless>());
    }
}
