//! One key's part of a saved state.

use postroom_mailbox::Timestamp;

use crate::checkpoint::format::Entry;
use crate::state::{EntryDecoder, Key, Problem, Session, Timer, read_sessions};

/// What was saved for one key, or for one key and window.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SavedEntry<K, V> {
    key: K,
    window: Option<Timestamp>,
    session_start: Option<Timestamp>,
    value: Option<V>,
    timers: Vec<Timer>,
    expiry: Option<Timestamp>,
}

impl<K: Key, V: 'static> SavedEntry<K, V> {
    pub(super) fn decode(
        entry: Entry<'_>,
        decoder: &mut EntryDecoder<K, V>,
    ) -> Result<Self, Problem> {
        let (key, value) = decoder.decode(&entry)?;
        let mut stored = entry.timers.into_owned();
        stored.sort_unstable_by_key(|timer| (timer.kind, timer.time, timer.order));
        let (mut timers, mut expiry) = (Vec::new(), None);
        for stored in stored {
            match Timer::from_stored(stored) {
                Some(timer) => timers.push(timer),
                None => expiry = Some(Timestamp::from_millis(stored.time)),
            }
        }
        let window = entry.window.map(Timestamp::from_millis);
        Ok(Self { key, window, session_start: None, value, timers, expiry })
    }

    /// Makes an entry of each of a key's sessions.
    pub(super) fn decode_sessions(
        entry: Entry<'_>,
        decoder: &mut EntryDecoder<K, V>,
    ) -> Result<Vec<Self>, Problem> {
        let sessions = entry.value.map(read_sessions).transpose().map_err(Problem::Decode)?;
        let decode = |Session { start, last, value }| {
            let (window, timers) = (Some(last.as_millis()), entry.timers.clone());
            let part = Entry { key: entry.key, window, value: Some(value), timers, element: None };
            Ok(Self { session_start: Some(start), ..Self::decode(part, decoder)? })
        };
        sessions.into_iter().flatten().map(decode).collect()
    }
}

impl<K, V> SavedEntry<K, V> {
    /// The key.
    pub fn key(&self) -> &K {
        &self.key
    }

    /// The last millisecond of its window, session, or part of a sliding window or a join.
    pub fn window(&self) -> Option<Timestamp> {
        self.window
    }

    /// The first millisecond of its session, if it is one.
    pub fn session_start(&self) -> Option<Timestamp> {
        self.session_start
    }

    /// Its state, unless it has only timers. It is given even if it has [expired](Self::expiry).
    pub fn value(&self) -> Option<&V> {
        self.value.as_ref()
    }

    /// Its state, for an [editor](super::SavepointEditor::change) to change in place.
    pub fn value_mut(&mut self) -> Option<&mut V> {
        self.value.as_mut()
    }

    /// Replaces its state. Its timers and its expiry stay.
    pub fn set_value(&mut self, value: V) {
        self.value = Some(value);
    }

    /// Takes its state away. Its timers stay, and still fire.
    pub fn clear_value(&mut self) -> Option<V> {
        self.value.take()
    }

    /// Its event-time timers and then its processing-time ones, each in the order of firing.
    pub fn timers(&self) -> &[Timer] {
        &self.timers
    }

    /// The last millisecond of its value's [time to live](crate::KeyedOperator::time_to_live).
    pub fn expiry(&self) -> Option<Timestamp> {
        self.expiry
    }

    /// Takes the key and the value.
    pub fn into_key_and_value(self) -> (K, Option<V>) {
        (self.key, self.value)
    }
}
