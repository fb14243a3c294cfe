//! A zone's name, held by value so that it can come from a constant or from configuration.

use std::fmt;

/// Twice the longest name in the database, so one that is cut to this is still unknown.
const CAPACITY: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct ZoneName {
    bytes: [u8; CAPACITY],
    len: usize,
}

impl ZoneName {
    pub(super) const fn new(name: &str) -> Self {
        let (mut bytes, len) = ([0; CAPACITY], name.floor_char_boundary(CAPACITY));
        bytes.split_at_mut(len).0.copy_from_slice(name.as_bytes().split_at(len).0);
        Self { bytes, len }
    }

    pub(super) fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len]).expect("it was cut between characters")
    }
}

impl fmt::Debug for ZoneName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
