//! How a table's entries and timers lie on the disk.
//!
//! | Key | Value |
//! |---|---|
//! | `e`, a key's [prefix](Keys::prefix), the window, and the key's bytes if the prefix lacks them | A [`Header`], and the stored entry |
//! | `t`, a kind of timer, the time and order of an entry's first of that kind, and that entry's key | Nothing |

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use postroom_mailbox::Timestamp;

use super::log::Logged;
use crate::checkpoint::format::{Entry, StoredTimer, put_uint};
use crate::state::disk::Disk;
use crate::state::encoding::{is_plain, key_group};
use crate::state::key_bytes::write_key;
use crate::state::{Key, Problem};

pub(super) const ENTRIES: &[u8] = b"e";

#[derive(Clone, Copy)]
pub(super) struct Keys {
    pub(super) key_groups: u16,
}

impl Keys {
    /// What all the records of a key start with.
    ///
    /// A plain key's starts with its group, so that a restore fills the disk in order. Others may be
    /// equal although their bytes differ, so theirs is a hash, which several keys may share.
    pub(super) fn prefix<K: Key>(self, key: &K) -> Result<Vec<u8>, Problem> {
        let mut prefix = Vec::with_capacity(32);
        prefix.extend(ENTRIES);
        if is_plain::<K>() {
            prefix.extend([0; 2]);
            write_key(key, &mut prefix)?;
            let group = key_group(&prefix[3..], self.key_groups);
            prefix[1..3].copy_from_slice(&group.to_be_bytes());
        } else {
            prefix.extend(FixedState::default().hash_one(key).to_be_bytes());
        }
        Ok(prefix)
    }

    /// Like [`prefix`](Self::prefix), for one window. It is the whole key if `K` is plain.
    pub(super) fn window_prefix<K: Key>(
        self,
        key: &K,
        window: Option<i64>,
    ) -> Result<Vec<u8>, Problem> {
        let mut prefix = self.prefix(key)?;
        prefix.extend(window.into_iter().flat_map(sortable));
        Ok(prefix)
    }

    /// `entry` is that of `key`.
    pub(super) fn of_entry<K: Key>(self, key: &K, entry: &Entry<'_>) -> Result<Vec<u8>, Problem> {
        let mut whole = self.window_prefix(key, entry.window)?;
        whole.extend(if is_plain::<K>() { &[] } else { entry.key });
        Ok(whole)
    }
}

fn sortable(number: i64) -> [u8; 8] {
    (number ^ i64::MIN).to_be_bytes()
}

/// What a record says besides its entry.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) generation: u64,
    /// Its copy in the log, if that was made when it was written.
    pub(super) logged: Option<Logged>,
}

pub(super) fn write_record(Header { generation, logged }: Header, entry: &Entry<'_>) -> Vec<u8> {
    let mut record = Vec::with_capacity(32 + entry.size() as usize);
    put_uint(&mut record, generation);
    put_uint(&mut record, logged.map_or(0, |it| it.number + 1));
    put_uint(&mut record, logged.map_or(0, |it| it.replaces.into()));
    entry.write(&mut record);
    record
}

pub(super) fn read_record<'a>(
    disk: &Disk,
    mut record: &'a [u8],
) -> Result<(Header, Entry<'a>), Problem> {
    let mut read = || {
        let [generation, number, replaces] =
            [(); 3].map(|()| rmp::decode::read_int::<u64, _>(&mut record).ok());
        let replaces = replaces?.try_into().ok()?;
        let logged = number?.checked_sub(1).map(|number| Logged { number, replaces });
        Some((Header { generation: generation?, logged }, Entry::read_all(record, 1).next()?.ok()?))
    };
    read().ok_or_else(|| disk.lost())
}

/// The first timer of each kind that an entry has.
pub(super) fn first_timers(entry: &Entry<'_>) -> impl Iterator<Item = StoredTimer> {
    let of_kind = |kind| entry.timers.iter().filter(move |timer| timer.kind == kind);
    (0..3).filter_map(move |kind| of_kind(kind).min_by_key(|it| (it.time, it.order)).copied())
}

pub(super) fn timers_prefix(kind: u8) -> [u8; 2] {
    [b't', kind]
}

pub(super) fn timer_key(timer: StoredTimer, entry_key: &[u8]) -> Vec<u8> {
    [&timers_prefix(timer.kind)[..], &sortable(timer.time), &timer.order.to_be_bytes(), entry_key]
        .concat()
}

/// A timer's time and order, and the key of its entry.
pub(super) fn read_timer_key(key: &[u8]) -> Option<((Timestamp, u64), &[u8])> {
    let (time, rest) = key.get(2..)?.split_first_chunk()?;
    let (order, entry_key) = rest.split_first_chunk()?;
    let time = Timestamp::from_millis(i64::from_be_bytes(*time) ^ i64::MIN);
    Some(((time, u64::from_be_bytes(*order)), entry_key))
}
