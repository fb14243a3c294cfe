//! Moves entries between memory and the disk.

use postroom_mailbox::Timestamp;

use super::records::{Header, read_record, read_timer_key, timers_prefix};
use super::spill::Spill;
use super::{Entry, Table};
use crate::checkpoint::format::{self, StoredTimer};
use crate::state::disk::Record;
use crate::state::key_bytes::read_key;
use crate::state::timers::EXPIRY;
use crate::state::{Key, Namespace, Problem, Slot, StateError, Ttl};

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    /// Its disk, if any entry is only there.
    #[inline]
    pub(super) fn spilled(&self) -> Option<&Spill<V>> {
        self.spill.as_deref().filter(|spill| spill.entries > 0)
    }

    /// The cause of a read that has unwound.
    pub(crate) fn take_failure(&mut self) -> Option<StateError> {
        self.content.disk.as_ref()?.take_failure().map(Self::error)
    }

    pub(super) fn evict(&mut self, slot: Slot) -> Result<(), Problem> {
        let Self { content, capture, marks, changes, encoder, spill: Some(spill), .. } = self
        else {
            return Ok(());
        };
        capture.iter_mut().for_each(|capture| capture.before_change(slot, content));
        let (entry, replaces) = (content.encode(slot, encoder)?, content.set_saved_size(slot, 0));
        let key = spill.keys.of_entry(&content.entry(slot).key, &entry)?;
        let is_owed =
            (marks.changed.remove(slot) | changes.owed.remove(slot)) && changes.is_tracking;
        let logged =
            is_owed.then(|| changes.log.push(&entry, replaces, Some(&spill.disk))).transpose()?;
        if is_owed
            | !spill.recorded.remove(slot)
            | spill.stale.remove(slot)
            | marks.touched.remove(slot)
        {
            capture.iter_mut().try_for_each(|capture| capture.before_disk_change(&key))?;
            spill.write(&key, &entry, logged)?;
        }
        spill.check_in(&key, &entry, &mut content.timers)?;
        changes.new.remove(slot);
        content.timers.take_all(slot);
        content.forget_large(slot);
        self.vacate(slot);
        self.changes.limit_log(self.items());
        self.update_access();
        Ok(())
    }

    /// Deletes the record of an entry that is being deleted, if it has one.
    pub(super) fn delete_record(&mut self, slot: Slot) -> Result<(), Problem> {
        let Some(spill) = &mut self.spill else { return Ok(()) };
        _ = (spill.stale.remove(slot), spill.recent.remove(slot));
        if spill.recorded.remove(slot) {
            let entry = self.content.encode(slot, &mut self.encoder)?;
            let key = spill.keys.of_entry(&self.content.entry(slot).key, &entry)?;
            self.capture.iter_mut().try_for_each(|capture| capture.before_disk_change(&key))?;
            spill.disk.remove(&key)?;
            spill.records -= 1;
        }
        Ok(())
    }

    /// Brings in an entry that is not in memory, if it is on the disk.
    #[inline(never)]
    pub(super) fn load(&mut self, key: &K, namespace: N) -> Option<Slot> {
        let loaded = self.try_load(key, namespace);
        self.content.disk.as_ref()?.or_unwind(loaded)
    }

    fn try_load(&mut self, key: &K, namespace: N) -> Result<Option<Slot>, Problem> {
        let Some(spill) = self.spilled() else { return Ok(None) };
        match self.families.head {
            None => spill
                .find(key, namespace.to_stored())?
                .map(|it| self.admit(&it))
                .transpose()
                .map(Option::flatten),
            Some(head) if self.slot_of(key, head).is_some() => Ok(None),
            Some(_) => self.load_family(key).map(|()| self.slot_of(key, namespace)),
        }
    }

    pub(super) fn load_family(&mut self, key: &K) -> Result<(), Problem> {
        let (Some(spill), Some(head)) = (self.spilled(), self.families.head) else { return Ok(()) };
        let mut members = Vec::new();
        for record in spill.find_all(key, &spill.keys.prefix(key)?)? {
            let slot = self.admit(&record)?.filter(|slot| self.value_at(*slot).is_some());
            members.extend(slot.map(|slot| (self.key_at(slot).1, slot)));
        }
        if let Some(head) = self.slot_of(key, head) {
            self.families.of(head).members = members.into();
        }
        Ok(())
    }

    /// Gives a record a slot, unless its entry has one.
    fn admit(&mut self, (disk_key, record): &Record) -> Result<Option<Slot>, Problem> {
        let Some(spill) = &self.spill else { return Ok(None) };
        let (Header { generation, logged }, stored) = read_record(&spill.disk, record)?;
        let logged = logged.filter(|_| generation == spill.generation);
        let Some(entry) = self.decode_absent(&stored)? else { return Ok(None) };
        self.spill.iter_mut().try_for_each(|spill| spill.check_out(disk_key, &stored))?;
        let slot = self.occupy(entry.hash(&self.hasher), entry);
        stored.timers.iter().for_each(|timer| self.content.timers.restore(slot, *timer));
        self.spill.iter_mut().for_each(|spill| {
            [&mut spill.recorded, &mut spill.recent].into_iter().for_each(|it| it.insert(slot))
        });
        if self.changes.is_tracking {
            self.content.set_saved_size(slot, logged.map_or(stored.size(), |it| it.replaces));
            // An entry that comes and goes is written once for each checkpoint, and not each time.
            if let Some(logged) = logged {
                self.changes.log.withdraw(logged.number);
                self.marks.changed.insert(slot);
            }
        }
        self.marks.last = slot;
        Ok(Some(slot))
    }

    /// Gives nothing for the record of an entry that is in memory.
    pub(super) fn decode_absent(
        &self,
        stored: &format::Entry<'_>,
    ) -> Result<Option<Entry<K, N, V>>, Problem> {
        let key = read_key(stored.key)?;
        let namespace = N::from_stored(stored.window).expect("the table wrote this record");
        if self.slot_of(&key, namespace).is_some() {
            return Ok(None);
        }
        let value = stored.value.map(|bytes| self.content.schema.codec().decode(bytes));
        Ok(Some(Entry { key, namespace, value: value.transpose().map_err(Problem::Decode)? }))
    }

    /// Loads the entry that has the disk's first timer of a kind, or else learns when that is.
    #[inline(never)]
    pub(super) fn load_first_timer(&mut self, kind: usize) {
        if let Err(problem) = self.try_load_first_timer(kind) {
            self.fail(problem);
        }
    }

    fn try_load_first_timer(&mut self, kind: usize) -> Result<(), Problem> {
        let Some(spill) = &self.spill else { return Ok(()) };
        let first = spill.disk.scan(&timers_prefix(kind as u8), &[], 1)?.pop();
        let first = first.as_ref().and_then(|(key, _)| read_timer_key(key));
        let expected =
            std::mem::replace(&mut self.content.timers.first_spilled[kind], first.map(|it| it.0));
        let Some((_, key)) = first.filter(|(timer, _)| Some(*timer) == expected) else {
            return Ok(());
        };
        let record = (key.to_vec(), spill.disk.get(key)?.ok_or_else(|| spill.disk.lost())?);
        if self.families.head.is_none() {
            return self.admit(&record).map(drop);
        }
        self.load_family(&read_key(read_record(&spill.disk, &record.1)?.1.key)?)
    }

    /// The value of an entry that is only on the disk, unless it has expired. The entry stays there.
    #[inline(never)]
    pub(super) fn lend(&self, key: &K, namespace: N, ttl: Option<Ttl>) -> Option<&V> {
        let spill = self.spilled()?;
        let read = || {
            let Some((disk_key, record)) = spill.find(key, namespace.to_stored())? else {
                return Ok(None);
            };
            let (_, stored) = read_record(&spill.disk, &record)?;
            let value = self.decode_absent(&stored)?.and_then(|entry| entry.value);
            let value =
                value.and_then(|value| self.without_expired(value, ttl, expiry_in(&stored.timers)));
            Ok(value.map(|value| spill.lent.insert(disk_key, Box::new(value))))
        };
        spill.disk.or_unwind(read())
    }
}

pub(super) fn expiry_in(timers: &[StoredTimer]) -> Option<Timestamp> {
    let expiry = timers.iter().find(|timer| usize::from(timer.kind) == EXPIRY);
    expiry.map(|timer| Timestamp::from_millis(timer.time))
}
