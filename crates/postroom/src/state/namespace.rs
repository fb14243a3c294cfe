//! The kinds of table, by what tells a key's entries apart. Their names are stored.

use std::hash::Hash;

use postroom_mailbox::Timestamp;

use crate::checkpoint::format::StateKind;

/// What tells one key's entries apart: nothing, or the last millisecond of a window.
pub(crate) trait Namespace: Copy + Eq + Hash + 'static {
    const KIND: StateKind;
    const STATE_NAME: &str;

    fn to_stored(self) -> Option<i64>;
    fn from_stored(window: Option<i64>) -> Option<Self>;
}

impl Namespace for () {
    const KIND: StateKind = StateKind::Keyed;
    const STATE_NAME: &str = "postroom.keyed";

    fn to_stored(self) -> Option<i64> {
        None
    }

    fn from_stored(window: Option<i64>) -> Option<Self> {
        window.is_none().then_some(())
    }
}

impl Namespace for Timestamp {
    const KIND: StateKind = StateKind::Windowed;
    const STATE_NAME: &str = "postroom.windows";

    fn to_stored(self) -> Option<i64> {
        Some(self.as_millis())
    }

    fn from_stored(window: Option<i64>) -> Option<Self> {
        window.map(Self::from_millis)
    }
}
