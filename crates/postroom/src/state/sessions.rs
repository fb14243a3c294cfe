//! How a key's sessions are stored: a MessagePack array of `[start, last, value]`, in which each
//! value is the bytes that the user's codec wrote.

use std::collections::VecDeque;

use postroom_mailbox::{BoxError, Timestamp};
use rmp::encode::{write_array_len, write_bin, write_sint};

use super::Namespace;
use super::codec::{Codec, Container};
use crate::checkpoint::format::{SESSIONS_STATE, StateKind};

pub(crate) struct Session<V> {
    pub(crate) start: Timestamp,
    /// The session's last millisecond.
    pub(crate) last: Timestamp,
    pub(crate) value: V,
}

/// A key's sessions, in order of time. No two overlap.
pub(crate) type SessionList<V> = VecDeque<Session<V>>;

/// The namespace of a table that has a [`SessionList`] for each key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Sessions;

impl Namespace for Sessions {
    const KIND: StateKind = StateKind::Keyed;
    const STATE_NAME: &str = SESSIONS_STATE;

    fn to_stored(self) -> Option<i64> {
        None
    }

    fn from_stored(window: Option<i64>) -> Option<Self> {
        window.is_none().then_some(Self)
    }
}

impl<V: 'static> Container<V> for SessionList<V> {
    fn encode(&self, codec: &dyn Codec<V>, out: &mut Vec<u8>) -> Result<(), BoxError> {
        let mut bytes = Vec::new();
        write_array_len(out, self.len().try_into()?)?;
        for Session { start, last, value } in self {
            bytes.clear();
            codec.encode(value, &mut bytes)?;
            write_array_len(out, 3)?;
            write_sint(out, start.as_millis())?;
            write_sint(out, last.as_millis())?;
            write_bin(out, &bytes)?;
        }
        Ok(())
    }

    fn decode(bytes: &[u8], read: impl Fn(&[u8]) -> Result<V, BoxError>) -> Result<Self, BoxError> {
        let read =
            |Session { start, last, value }| Ok(Session { start, last, value: read(value)? });
        read_sessions(bytes)?.into_iter().map(read).collect()
    }
}

/// A key's sessions, with their values still encoded.
pub(crate) fn read_sessions(bytes: &[u8]) -> Result<Vec<Session<&[u8]>>, BoxError> {
    let stored: Vec<(Timestamp, Timestamp, &[u8])> = rmp_serde::from_slice(bytes)?;
    if stored.iter().any(|it| it.0 > it.1) || !stored.is_sorted_by(|a, b| a.1 < b.0) {
        return Err("a key's sessions are out of order".into());
    }
    Ok(stored.into_iter().map(|(start, last, value)| Session { start, last, value }).collect())
}
