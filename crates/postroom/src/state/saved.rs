//! Reads the entries of a saved table, for a restore and for inspection alike.

use std::marker::PhantomData;

use super::encoding::{decode_key, encode_key, key_group, shape_of};
use super::error::Problem;
use super::schema::Decoder;
use super::timers::check_stored;
use super::{Key, Schema};
use crate::checkpoint::FormatError;
use crate::checkpoint::format::{Block, Entry, StateInfo, StateKind};

/// The entries in the `bytes` of a block, with every check that needs no key or value type.
pub(crate) fn checked_entries<'a>(
    bytes: &'a [u8],
    block: &Block,
    kind: StateKind,
    key_groups: u16,
    file: String,
) -> impl Iterator<Item = Result<Entry<'a>, FormatError>> {
    let check = move |entry: &Entry<'_>| {
        if Some(key_group(entry.key, key_groups)) != block.key_group {
            Err("a key is of another key group")
        } else if entry.window.is_some() != (kind == StateKind::Windowed) {
            Err("a window is amiss")
        } else {
            check_stored(&entry.timers)
        }
    };
    let damaged = move |problem: &str| {
        FormatError::damaged(&file, format!("in the block at byte {}, {problem}", block.offset))
    };
    Entry::read_all(bytes, block.entries)
        .map(move |entry| entry.and_then(|entry| check(&entry).map(|()| entry)).map_err(&damaged))
}

/// Turns the keys and values of one saved table back into their types.
pub(crate) struct EntryDecoder<K, V> {
    value: Decoder<V>,
    scratch: Vec<u8>,
    key: PhantomData<fn() -> K>,
}

impl<K: Key, V: 'static> EntryDecoder<K, V> {
    /// Fails unless the table was saved with keys like `K`, and values that `schema` reads.
    pub(crate) fn new(saved: &StateInfo, schema: &Schema<V>) -> Result<Self, Problem> {
        let (saved_type, found) = (saved.key_type.clone().unwrap_or_default(), shape_of::<K>());
        if saved_type != found {
            return Err(Problem::LayoutChanged { what: "keys of type", saved: saved_type, found });
        }
        Ok(Self { value: schema.decoder(saved)?, scratch: Vec::new(), key: PhantomData })
    }

    /// Fails on a key that would now be encoded, and so be routed, differently.
    #[inline]
    pub(crate) fn decode(&mut self, entry: &Entry<'_>) -> Result<(K, Option<V>), Problem> {
        let key = decode_key(entry.key).map_err(|error| Problem::Decode(error.into()))?;
        self.scratch.clear();
        if encode_key(&key, &mut self.scratch).is_err() || self.scratch != entry.key {
            return Err(Problem::KeyChanged);
        }
        Ok((key, entry.value.map(&self.value).transpose().map_err(Problem::Decode)?))
    }
}
