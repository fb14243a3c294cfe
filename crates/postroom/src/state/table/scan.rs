//! Visits every entry, in slices between which the table may change.
//!
//! Slots are visited downwards, which is the way that shrinking moves entries, and then the disk's
//! records in order. So an entry that exists throughout is not missed, but may be met in both.

use std::sync::Arc;

use postroom_mailbox::Timestamp;

use super::records::{ENTRIES, read_record};
use super::swap::expiry_in;
use super::{Entry, Table};
use crate::state::key_bytes::read_key;
use crate::state::{Key, Namespace, Problem, Slot, TimeDomain, Ttl};

const SLICE: usize = 256;

/// How far a scan has come.
pub(crate) enum Cursor {
    BelowSlot(usize),
    AfterRecord(Vec<u8>),
}

impl Cursor {
    pub(crate) const START: Self = Self::BelowSlot(usize::MAX);
}

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    /// Visits one slice of the values that have not expired. Returns where the next begins, if any does.
    pub(crate) fn scan(
        &mut self,
        cursor: Cursor,
        ttl: Option<Ttl>,
        mut visit: impl FnMut(&K, N, &V),
    ) -> Option<Cursor> {
        let after = match cursor {
            Cursor::AfterRecord(after) => after,
            Cursor::BelowSlot(end) => {
                let end = end.min(self.content.entries.len());
                let start = end.saturating_sub(SLICE);
                (start..end).for_each(|slot| self.offer(Slot::new(slot), ttl, &mut visit));
                return Some(if start > 0 {
                    Cursor::BelowSlot(start)
                } else {
                    Cursor::AfterRecord(Vec::new())
                });
            }
        };
        let disk = Arc::clone(&self.spill.as_ref().filter(|spill| spill.records > 0)?.disk);
        let mut records = disk.or_unwind(disk.scan(ENTRIES, &after, SLICE));
        disk.or_unwind(records.iter().try_for_each(|(_, record)| {
            let (_, stored) = read_record(&disk, record)?;
            if let Some(Entry { key, namespace, value }) = self.decode_absent(&stored)? {
                let value = value
                    .and_then(|value| self.without_expired(value, ttl, expiry_in(&stored.timers)));
                value.iter().for_each(|value| visit(&key, namespace, value));
            } else {
                let namespace = N::from_stored(stored.window).expect("the table wrote this record");
                let slot =
                    self.slot_of(&read_key(stored.key)?, namespace).expect("it is in memory");
                self.offer(slot, ttl, &mut visit);
            }
            Ok(())
        }));
        records.pop().map(|(key, _)| Cursor::AfterRecord(key))
    }

    fn offer(&mut self, slot: Slot, ttl: Option<Ttl>, visit: &mut impl FnMut(&K, N, &V)) {
        self.drop_expired_elements(slot, ttl);
        if let Some(Entry { key, namespace, value: Some(value) }) =
            &self.content.entries[slot.index()]
            && self.is_alive(slot, ttl)
        {
            visit(key, *namespace, value);
        }
    }

    /// The greatest time that `time_of` finds in any value. It visits every key.
    pub(crate) fn latest_by(
        &mut self,
        time_of: impl Fn(N, &V) -> Option<Timestamp>,
    ) -> Option<Timestamp> {
        let (mut cursor, mut latest) = (Some(Cursor::START), None);
        while let Some(from) = cursor {
            cursor = self.scan(from, None, |_, namespace, value| {
                latest = latest.max(time_of(namespace, value))
            });
        }
        latest
    }

    /// It visits every key.
    pub(crate) fn latest_timer(&self, domain: TimeDomain) -> Option<Timestamp> {
        let slots = (0..self.content.entries.len()).map(Slot::new);
        let mut latest = slots.filter_map(|slot| self.content.timers.latest(slot, domain)).max();
        let Some(spill) = self.spilled().filter(|spill| spill.timers[domain as usize] > 0) else {
            return latest;
        };
        let mut after = Vec::new();
        let mut next_slice = || -> Result<bool, Problem> {
            let mut records = spill.disk.scan(ENTRIES, &after, SLICE)?;
            for (_, record) in &records {
                let (_, stored) = read_record(&spill.disk, record)?;
                let times =
                    stored.timers.iter().filter(|it| it.kind == domain as u8).map(|it| it.time);
                let last = times.max().map(Timestamp::from_millis);
                if last > latest && self.decode_absent(&stored)?.is_some() {
                    latest = last;
                }
            }
            Ok(records.pop().map(|(key, _)| after = key).is_some())
        };
        while spill.disk.or_unwind(next_slice()) {}
        latest
    }
}
