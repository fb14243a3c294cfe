//! Encodes values, and checks that each would come back as written.

use std::mem::discriminant;

use serde::de::DeserializeOwned;
use serde::ser::{Error as _, Serialize};

use super::error::{EncodingError, Result};
use super::{decode_value, encode_key, fingerprint, is_plain, shape_of};

/// Appends `value` as MessagePack with field names. On failure `out` is left as it was.
///
/// Fails if decoding those bytes would fail or give another value, as far as `Serialize` shows.
/// It does not show `#[serde(skip)]` fields, nor which variant an untagged enum inside `T` is
/// when several hold the same type.
pub(crate) fn encode_value<T>(value: &T, out: &mut Vec<u8>) -> Result<()>
where
    T: Serialize + DeserializeOwned + 'static,
{
    if is_plain::<T>() {
        // The key encoder writes the same bytes for a plain type, and is faster.
        return encode_key(value, out);
    }
    let start = out.len();
    write_checked(value, out).inspect_err(|_| out.truncate(start))
}

fn write_checked<T: Serialize + DeserializeOwned>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    // The fingerprint comes first because it limits depth, and `rmp_serde` does not.
    let written = fingerprint(value)?;
    let start = out.len();
    rmp_serde::encode::write_named(out, value).map_err(EncodingError::custom)?;

    let restored: T = decode_value(&out[start..]).map_err(|error| {
        EncodingError::new(
            format_args!("the value could not be restored, because {}", error.cause()),
            "check the type's depth and its `flatten`, `untagged` and `skip_*` attributes",
        )
    })?;
    if fingerprint(&restored)? != written || swaps_untagged_variant(value, &restored) {
        return Err(EncodingError::new(
            "the value would be restored as a different one",
            "replace `Some(None)`, `Some(())` and overlapping untagged variants with a plain enum",
        ));
    }
    Ok(())
}

/// Untagged variants that hold the same type share a fingerprint. Other enums may change variant
/// harmlessly, as a borrowed `Cow` does.
fn swaps_untagged_variant<T: DeserializeOwned>(value: &T, restored: &T) -> bool {
    discriminant(value) != discriminant(restored) && shape_of::<T>() == "any"
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;
    use std::collections::{HashMap, HashSet};
    use std::fmt::Debug;
    use std::net::IpAddr;

    use proptest::prelude::*;
    use serde::{Deserialize, Serialize};

    use super::super::error::MAX_DEPTH;
    use super::super::testing::*;
    use super::*;

    fn encoded<T: Serialize + DeserializeOwned + 'static>(value: &T) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        encode_value(value, &mut out).map(|()| out)
    }

    #[track_caller]
    fn assert_comes_back<T: Serialize + DeserializeOwned + PartialEq + Debug + 'static>(value: T) {
        assert_eq!(decode_value::<T>(&encoded(&value).unwrap()).unwrap(), value);
    }

    #[test]
    fn ordinary_values_come_back() {
        assert_comes_back((1.5f32, -2.5f64, (), Some(Unit), Some(Some(1)), None::<()>));
        assert_comes_back(IpAddr::from([127, 0, 0, 1]));
        assert_comes_back(Cow::Borrowed("comes back owned"));
        assert_comes_back(Sparse { tags: vec![1] });
        assert_comes_back(Flat { inner: Field { x: 1 } });
        assert_comes_back(Untagged::<u8, String>::Second("a".into()));
        for len in [0, 32, 256, 65_536] {
            assert_comes_back(("a".repeat(len), Blob(vec![1; len]), vec![1; len]));
        }
    }

    #[test]
    fn tagged_enums_come_back() {
        #[derive(Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "t")]
        enum Internal {
            A,
            B { x: f32 },
        }
        #[derive(Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "t", content = "c")]
        enum Adjacent {
            A,
            B(u8),
        }
        assert_comes_back((Internal::A, Internal::B { x: 1.0 }, Adjacent::A, Adjacent::B(1)));
    }

    #[test]
    fn hash_collections_pass_in_any_order() {
        let set = |len| (0..len).collect::<HashSet<u32>>();
        assert_comes_back((0..50).map(|n| ((n, n), set(n))).collect::<HashMap<_, _>>());
    }

    #[test]
    fn nan_passes() {
        encoded(&(f32::NAN, f64::NAN, -f64::NAN)).unwrap();
    }

    #[test]
    fn some_that_would_become_none_is_refused() {
        assert_fails(encoded(&Some(None::<u8>)), "a different one");
        assert_fails(encoded(&vec![None, Some(()), Some(())]), "a different one");
    }

    #[test]
    fn untagged_variant_that_would_become_another_is_refused() {
        assert_fails(encoded(&[Untagged::<u32, u64>::Second(1)]), "a different one");
        assert_fails(encoded(&Untagged::<u32, u32>::Second(1)), "a different one");
    }

    #[test]
    fn value_that_would_not_decode_is_refused() {
        assert_fails(encoded(&Sparse { tags: vec![] }), "missing field `tags`");
        assert_fails(encoded(&Flat { inner: Field { x: 1u128 } }), "could not be restored");
    }

    #[test]
    fn field_that_is_written_but_never_read_is_refused() {
        #[derive(Serialize, Deserialize)]
        struct Cached {
            #[serde(skip_deserializing)]
            cache: u8,
        }
        assert_fails(encoded(&Cached { cache: 0 }), "field `cache`");
    }

    #[test]
    fn nesting_is_accepted_as_deep_as_it_decodes() {
        assert_comes_back(Tree::chain(MAX_DEPTH));
        assert_fails(encoded(&Tree::chain(MAX_DEPTH + 1)), "levels deep");
    }

    #[test]
    fn value_is_appended_whole_or_not_at_all() {
        let mut out = vec![7];
        encode_value(&Field { x: 1 }, &mut out).unwrap();
        encode_value(&Some(()), &mut out).unwrap_err();
        assert_eq!(out, b"\x07\x81\xa1x\x01");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn plain_values_have_the_bytes_of_checked_ones(bits: u64, shift in 0..64u32, text: String) {
            fn assert_same<T: Serialize + DeserializeOwned + 'static>(value: T) {
                let mut checked = Vec::new();
                write_checked(&value, &mut checked).unwrap();
                assert!(is_plain::<T>());
                assert_eq!(encoded(&value).unwrap(), checked);
            }
            assert_same(bits >> shift);
            assert_same(bits.cast_signed() >> shift);
            assert_same(bits as u16);
            assert_same(bits as i8);
            assert_same(bits % 2 == 0);
            assert_same(text);
        }

        #[test]
        fn generated_values_come_back(value in trees()) {
            assert_comes_back(value);
        }
    }
}
