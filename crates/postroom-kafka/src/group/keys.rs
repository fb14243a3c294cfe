//! Tells which partition a state's key belongs to.
//!
//! If each key has one partition, and every other refuses it, no key can have state in two.

use rmpv::ValueRef;

use crate::error::Error;

pub(super) type Partitioner = dyn Fn(&[u8], i32) -> i32 + Send + Sync;

/// The partition that Kafka's Java client chooses for a key, and so this crate's sinks.
pub fn murmur2(key: &[u8], partitions: i32) -> i32 {
    const M: u32 = 0x5bd1_e995;
    let (words, tail) = key.as_chunks();
    let mut hash = 0x9747_b28c ^ key.len() as u32;
    for word in words {
        let word = u32::from_le_bytes(*word).wrapping_mul(M);
        hash = hash.wrapping_mul(M) ^ (word ^ (word >> 24)).wrapping_mul(M);
    }
    if !tail.is_empty() {
        hash = (hash ^ tail.iter().rfold(0, |word, byte| word << 8 | u32::from(*byte)))
            .wrapping_mul(M);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(M);
    ((hash ^ (hash >> 15)) & 0x7fff_ffff).cast_signed() % partitions
}

/// The partition that librdkafka chooses for a key by default, and so the clients that are built on it.
pub fn crc32(key: &[u8], partitions: i32) -> i32 {
    (crc32fast::hash(key) % partitions.unsigned_abs()).cast_signed()
}

pub(super) fn check(
    mut key: &[u8],
    (found, partitions): (i32, i32),
    partitioner: &Partitioner,
) -> Result<(), Error> {
    let key = rmpv::decode::read_value_ref(&mut key).unwrap_or(ValueRef::Nil);
    let (text, bytes) = readings(&key);
    let expected = partitioner(&text, partitions);
    let is_own = expected == found || bytes.is_some_and(|it| partitioner(&it, partitions) == found);
    if is_own { Ok(()) } else { Err(Error::ForeignKey { found, expected }) }
}

/// A string's bytes, an integer's digits, and of a tuple or struct those of its first field. A `Vec<u8>`
/// cannot be told from a tuple of small numbers, so such a key has a second reading.
fn readings(key: &ValueRef<'_>) -> (Vec<u8>, Option<Vec<u8>>) {
    match key {
        ValueRef::String(text) => (text.as_bytes().to_vec(), None),
        ValueRef::Binary(bytes) => (bytes.to_vec(), None),
        ValueRef::Array(fields) => {
            let (text, inner) = fields.first().map(readings).unwrap_or_default();
            let byte = |field: &ValueRef<'_>| u8::try_from(field.as_u64()?).ok();
            (text, inner.or_else(|| fields.iter().map(byte).collect()))
        }
        ValueRef::Map(fields) => {
            fields.first().map(|(_, field)| readings(field)).unwrap_or_default()
        }
        other => (other.to_string().into_bytes(), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_belongs_where_its_first_field_does() {
        #[derive(serde::Serialize)]
        struct Route {
            to: &'static str,
            by: u8,
        }
        fn owner(key: impl serde::Serialize) -> Vec<i32> {
            let key = rmp_serde::to_vec_named(&key).unwrap();
            (0..100).filter(|it| check(&key, (*it, 100), &murmur2).is_ok()).collect()
        }
        let atlanta = [murmur2(b"ATL", 100)];
        assert_eq!(
            [owner("ATL"), owner(("ATL", 7)), owner(Route { to: "ATL", by: 1 })],
            [atlanta; 3]
        );
        assert_eq!(owner(-42), [murmur2(b"-42", 100)]);
        assert_eq!(owner(()).len(), 1);
        assert!(owner((Some(b"ATL".to_vec()), 7)).contains(&atlanta[0]));
    }
}
