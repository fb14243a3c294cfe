//! Keys to bytes and back, with the errors of state.

use super::Key;
use super::encoding::{decode_key, encode_key, is_plain};
use super::error::Problem;

/// Appends the bytes of a key, unless it would come back as another.
#[inline]
pub(super) fn write_key<K: Key>(key: &K, out: &mut Vec<u8>) -> Result<(), Problem> {
    let start = out.len();
    encode_key(key, out).map_err(|error| Problem::Encode(error.into()))?;
    let comes_back = is_plain::<K>() || decode_key::<K>(&out[start..]).ok().as_ref() == Some(key);
    if comes_back { Ok(()) } else { Err(Problem::KeyAmbiguous) }
}

#[inline]
pub(super) fn read_key<K: Key>(bytes: &[u8]) -> Result<K, Problem> {
    decode_key(bytes).map_err(|error| Problem::Decode(error.into()))
}
