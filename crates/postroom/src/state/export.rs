//! Turns keys and values into those of a saved table, with no table.

use std::marker::PhantomData;

use postroom_mailbox::Timestamp;

use super::encoding::{describe, has_one_encoding, key_group, shape_of};
use super::error::Problem;
use super::key_bytes::write_key;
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

    /// Has the elements of a collection expire at `end`, if no table has given them an expiry.
    pub(crate) fn expire_new_elements(&self, value: &mut V, end: Timestamp) {
        if let Some(elements) = &self.schema.elements {
            elements.move_expiries(value, &|it| if it == Timestamp::MAX { end } else { it });
        }
    }

    /// For a collection that was read from another checkpoint, whose time to live starts afresh.
    pub(crate) fn forget_expiries(&self, value: &mut V) {
        self.schema.elements.iter().for_each(|it| it.move_expiries(value, &|_| Timestamp::MAX));
    }

    pub(crate) fn key(&self, key: &K) -> Result<Vec<u8>, Problem> {
        let mut bytes = Vec::new();
        write_key(key, &mut bytes)?;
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
