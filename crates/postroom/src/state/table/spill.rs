//! The entries of a table that are on the disk.
//!
//! An entry that is loaded keeps its record, so that one which is not then accessed need not be written again.
//! Invariant: the record of an entry that is in memory is ignored, and has no timers in the disk's index.

use std::sync::Arc;

use elsa::sync::FrozenMap;

use super::bits::Bits;
use super::log::Logged;
use super::records::{Header, Keys, first_timers, read_record, timer_key, write_record};
use super::samples::Samples;
use crate::checkpoint::format::Entry;
use crate::state::disk::{Disk, Record};
use crate::state::encoding::is_plain;
use crate::state::key_bytes::read_key;
use crate::state::memory::{Allowance, Budget};
use crate::state::timers::Timers;
use crate::state::{Key, Problem, Slot};

pub(super) struct Spill<V> {
    pub(super) disk: Arc<Disk>,
    pub(super) keys: Keys,
    pub(super) allowance: Allowance,
    pub(super) samples: Samples,
    /// The bytes that the table may use.
    pub(super) limit: usize,
    /// What it may use anyway, because it has had nothing left to evict at about that size.
    pub(super) floor: usize,
    /// How many records there are, and how many entries and timers of each kind are only there.
    pub(super) records: usize,
    pub(super) entries: usize,
    pub(super) timers: [usize; 3],
    /// The slots that have a record, those that differ from it, and those that were lately read.
    pub(super) recorded: Bits,
    pub(super) stale: Bits,
    pub(super) recent: Bits,
    /// Where the search for an entry to evict has come to, and for a page.
    pub(super) hand: usize,
    pub(super) paged: Slot,
    /// How many slots that search has passed since it last found one.
    pub(super) passed: usize,
    /// Counts barriers, so that a snapshot can tell the records that were there at its own.
    pub(super) generation: u64,
    /// Values that were read through a shared reference, by their records' keys. They go every turn.
    pub(super) lent: FrozenMap<Vec<u8>, Box<V>>,
}

impl<V> Spill<V> {
    pub(super) fn new(budget: &Arc<Budget>, key_groups: u16) -> Self {
        let (mut allowance, disk) = budget.join();
        Self {
            disk: Arc::new(disk),
            keys: Keys { key_groups },
            limit: allowance.renew(0),
            allowance,
            samples: Samples::default(),
            floor: 0,
            records: 0,
            entries: 0,
            timers: [0; 3],
            recorded: Bits::default(),
            stale: Bits::default(),
            recent: Bits::default(),
            hand: 0,
            paged: Slot::FIRST,
            passed: 0,
            generation: 0,
            lent: FrozenMap::new(),
        }
    }

    pub(super) fn find<K: Key>(
        &self,
        key: &K,
        window: Option<i64>,
    ) -> Result<Option<Record>, Problem> {
        let prefix = self.keys.window_prefix(key, window)?;
        if is_plain::<K>() {
            return Ok(self.disk.get(&prefix)?.map(|record| (prefix, record)));
        }
        Ok(self.find_all(key, &prefix)?.pop())
    }

    /// The records of `key` among those under one of its prefixes.
    pub(super) fn find_all<K: Key>(&self, key: &K, prefix: &[u8]) -> Result<Vec<Record>, Problem> {
        let (mut found, mut after) = (Vec::new(), Vec::new());
        loop {
            let records = self.disk.scan(prefix, &after, usize::MAX)?;
            let Some((last, _)) = records.last() else { return Ok(found) };
            after.clone_from(last);
            for record in records {
                if read_key::<K>(read_record(&self.disk, &record.1)?.1.key)? == *key {
                    found.push(record);
                }
            }
        }
    }

    /// Returns whether it replaced one.
    pub(super) fn write(
        &mut self,
        key: &[u8],
        entry: &Entry<'_>,
        logged: Option<Logged>,
    ) -> Result<bool, Problem> {
        let replaced = self
            .disk
            .put(key, &write_record(Header { generation: self.generation, logged }, entry))?;
        self.records += usize::from(!replaced);
        Ok(replaced)
    }

    /// Notes that an entry is now only on the disk, under `key`.
    pub(super) fn check_in(
        &mut self,
        key: &[u8],
        entry: &Entry<'_>,
        timers: &mut Timers,
    ) -> Result<(), Problem> {
        first_timers(entry)
            .try_for_each(|timer| self.disk.put(&timer_key(timer, key), &[]).map(drop))?;
        self.entries += 1;
        for timer in entry.timers.iter() {
            self.timers[usize::from(timer.kind)] += 1;
            timers.note_spilled(*timer);
        }
        Ok(())
    }

    /// Undoes [`check_in`](Self::check_in).
    pub(super) fn check_out(&mut self, key: &[u8], entry: &Entry<'_>) -> Result<(), Problem> {
        first_timers(entry).try_for_each(|timer| self.disk.remove(&timer_key(timer, key)))?;
        self.entries -= 1;
        entry.timers.iter().for_each(|timer| self.timers[usize::from(timer.kind)] -= 1);
        self.lent.as_mut().clear();
        Ok(())
    }
}
