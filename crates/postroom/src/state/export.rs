//! Turns keys and values into those of a saved table, with no table.

use std::marker::PhantomData;

use super::encoding::{
    decode_key, describe, encode_key, has_one_encoding, is_plain, key_group, shape_of,
};
use super::error::Problem;
use super::{Key, Schema, SessionList};
use crate::checkpoint::format::{Entry, StateInfo, StateKind};

/// The reverse of an [`EntryDecoder`](super::EntryDecoder).
pub(crate) struct EntryEncoder<K, V> {
    schema: Schema<V>,
    sessions: Schema<SessionList<V>>,
    key: PhantomData<fn(K)>,
}

impl<K: Key, V: 'static> EntryEncoder<K, V> {
    pub(crate) fn new(schema: Schema<V>) -> Self {
        Self { sessions: schema.for_container(), schema, key: PhantomData }
    }

    pub(crate) fn schema(&self) -> &Schema<V> {
        &self.schema
    }

    /// The manifest's description of the table, with no blocks yet.
    pub(crate) fn describe(&self, name: &str, kind: StateKind) -> StateInfo {
        self.schema.describe(name, kind, Some(shape_of::<K>()))
    }

    /// Whether two keys that are equal are sure to be in one key group.
    pub(crate) fn keeps_equal_keys_together(&self) -> bool {
        has_one_encoding::<K>()
    }

    pub(crate) fn key(&self, key: &K) -> Result<Vec<u8>, Problem> {
        let mut bytes = Vec::new();
        encode_key(key, &mut bytes).map_err(|error| Problem::Encode(error.into()))?;
        if !is_plain::<K>() && decode_key::<K>(&bytes).ok().as_ref() != Some(key) {
            return Err(Problem::KeyAmbiguous);
        }
        within_limit(bytes)
    }

    pub(crate) fn value(&self, value: &V) -> Result<Vec<u8>, Problem> {
        encode(&self.schema, value)
    }

    pub(crate) fn sessions(&self, sessions: &SessionList<V>) -> Result<Vec<u8>, Problem> {
        encode(&self.sessions, sessions)
    }
}

fn encode<T: 'static>(schema: &Schema<T>, value: &T) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    schema.encode(value, &mut bytes)?;
    within_limit(bytes)
}

fn within_limit(bytes: Vec<u8>) -> Result<Vec<u8>, Problem> {
    if u32::try_from(bytes.len()).is_err() {
        return Err(Problem::Encode("one key's state is 4 GiB or more; split it up".into()));
    }
    Ok(bytes)
}

impl Entry<'_> {
    pub(crate) fn key_group(&self, groups: u16) -> u16 {
        key_group(self.key, groups)
    }

    /// The numbers and strings in its key, for an error.
    pub(crate) fn describe_key(&self) -> String {
        describe(self.key)
    }
}
