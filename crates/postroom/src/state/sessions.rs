//! How a key's sessions are stored: a MessagePack array of `[start, last, value]`, in which each
//! value is the bytes that the user's codec wrote.

use std::collections::VecDeque;
use std::sync::Arc;

use postroom_mailbox::{BoxError, Timestamp};
use rmp::encode::{write_array_len, write_bin, write_sint};

use super::{Codec, Namespace};
use crate::checkpoint::format::{SESSIONS_STATE, StateKind};

pub(crate) struct Session<V> {
    pub(crate) start: Timestamp,
    /// Its last millisecond.
    pub(crate) last: Timestamp,
    pub(crate) value: V,
}

/// In order of time. No two overlap.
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

/// Goes by the name of the codec inside it, which is the one that a user can change.
pub(super) struct SessionCodec<V>(pub(super) Arc<dyn Codec<V>>);

impl<V: 'static> Codec<SessionList<V>> for SessionCodec<V> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn encode(&self, sessions: &SessionList<V>, out: &mut Vec<u8>) -> Result<(), BoxError> {
        let mut bytes = Vec::new();
        write_array_len(out, sessions.len().try_into()?)?;
        for Session { start, last, value } in sessions {
            bytes.clear();
            self.0.encode(value, &mut bytes)?;
            write_array_len(out, 3)?;
            write_sint(out, start.as_millis())?;
            write_sint(out, last.as_millis())?;
            write_bin(out, &bytes)?;
        }
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Result<SessionList<V>, BoxError> {
        decode_sessions(bytes, |value| self.0.decode(value))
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

pub(super) fn decode_sessions<V>(
    bytes: &[u8],
    decode: impl Fn(&[u8]) -> Result<V, BoxError>,
) -> Result<SessionList<V>, BoxError> {
    let decode =
        |Session { start, last, value }| Ok(Session { start, last, value: decode(value)? });
    read_sessions(bytes)?.into_iter().map(decode).collect()
}
