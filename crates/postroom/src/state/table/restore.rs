//! Fills a table from a snapshot, checking that each key still is what it was.
//!
//! Once the budget is spent, entries go straight to the disk. An entry that would now be saved as
//! other bytes counts as changed, so that one checkpoint completes a migration.

use std::collections::BTreeSet;

use postroom_mailbox::Timestamp;

use super::expiry::TIME_TO_LIVE;
use super::swap::expiry_in;
use super::{Entry, Namespace, RUN, Table, entry_at};
use crate::checkpoint::format::{Block, StateInfo, StoredTimer};
use crate::state::encoding::is_plain;
use crate::state::{EntryDecoder, Key, Problem, RestoreContext, Slot, StateError, check_kind};

struct Decoded<K, N, V> {
    entry: Entry<K, N, V>,
    timers: Vec<StoredTimer>,
    is_changed: bool,
    /// It is only part of a large collection.
    is_part: bool,
    size: u32,
    /// The value's bytes, if it is unchanged and will go to the disk.
    bytes: Option<Vec<u8>>,
}

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    /// With `builds_on`, the next checkpoint may refer to this one.
    pub(crate) fn restore(
        &mut self,
        cx: &mut RestoreContext<'_>,
        builds_on: bool,
    ) -> Result<(), StateError> {
        self.time_to_live = cx.load_alike(TIME_TO_LIVE)?;
        self.watermarks = cx.key_group_watermarks.take();
        let saved: Vec<_> = cx.claim(N::STATE_NAME).into_iter().map(|(_, state)| state).collect();
        let (groups, owned) = (cx.key_groups(), cx.share().key_groups(cx.key_groups()));
        // A block of no valid group is everyone's, so that its damage is noticed.
        let is_own =
            |block: &Block| block.key_group.is_none_or(|it| owned.contains(&it) || it >= groups);
        if builds_on {
            let own =
                saved.iter().flat_map(|state| state.all_blocks()).filter(|block| is_own(block));
            self.changes
                .build_on(cx.id(), own.map(|block| block.length).fold(0, u64::saturating_add));
        }
        self.update_access();
        self.reserve(&saved, is_own, cx).map_err(Self::error)?;
        saved.iter().try_for_each(|saved| self.restore_task(saved, is_own, cx))?;
        self.remember_saved_keys(&saved, cx)
            .and_then(|()| self.gather_families())
            .map_err(Self::error)
    }

    /// The counts are only claims, but there cannot be more entries than bytes that really exist.
    fn reserve(
        &mut self,
        saved: &[&StateInfo],
        is_own: impl Fn(&Block) -> bool,
        cx: &RestoreContext<'_>,
    ) -> Result<(), Problem> {
        let mut entries = 0_u64;
        for state in saved.iter().filter(|_| self.spill.is_none()) {
            let own = || state.blocks.iter().filter(|block| is_own(block));
            let Some(last) = own().max_by_key(|block| block.offset) else { continue };
            let most = if cx.read(last)?.is_empty() {
                0
            } else {
                last.offset.saturating_add(last.length) / 4
            };
            entries += own()
                .map(|block| block.entries)
                .fold(0, u64::saturating_add)
                .min(most)
                .min(state.keys());
        }
        self.index.reserve(usize::try_from(entries).unwrap_or(0));
        Ok(())
    }

    /// Takes this task's key groups from what one task saved.
    fn restore_task(
        &mut self,
        saved: &StateInfo,
        is_own: impl Fn(&Block) -> bool,
        cx: &RestoreContext<'_>,
    ) -> Result<(), StateError> {
        check_kind(saved, N::KIND).map_err(Self::error)?;
        let mut decoder =
            EntryDecoder::<K, V>::new(saved, &self.content.schema).map_err(Self::error)?;
        let (mut entries, mut batch, mut scratch) =
            (cx.entries(saved, is_own), Vec::new(), Vec::new());
        // A migration may need the whole of a collection.
        let is_migrated = !self.content.schema.reads_parts_of(saved);
        entries.gives_parts = !is_migrated;
        // The collections of the current key group that may have more parts to come.
        let mut unfinished = BTreeSet::new();
        loop {
            let schema = &self.content.schema;
            let read = entries.next_block(|stored| {
                let (key, mut value) = decoder.decode(&stored)?;
                if let (Some(elements), Some(value), Some(expiry)) =
                    (&schema.elements, &mut value, expiry_in(&stored.timers))
                    && is_migrated
                {
                    // The elements that a migration has made expire when their key would have.
                    elements
                        .move_expiries(value, &|it| if it == Timestamp::MAX { expiry } else { it });
                }
                // Only a collection that came in parts can go on being saved in parts.
                let is_large = |value| {
                    schema.elements.as_ref().is_some_and(|it| it.large_len(value).is_some())
                };
                let is_changed = self.changes.is_tracking
                    && value.as_ref().zip(stored.value).is_some_and(|(value, bytes)| {
                        is_large(value) || !schema.is_saved_as(value, bytes, &mut scratch)
                    });
                let namespace = N::from_stored(stored.window).expect("its window was checked");
                let (is_part, size) = (stored.element.is_some(), stored.size());
                let is_reused = self.changes.is_tracking && !is_changed && self.spilled().is_some();
                let bytes = stored.value.filter(|_| is_reused).map(<[u8]>::to_vec);
                let (entry, timers) = (Entry { key, namespace, value }, stored.timers.into_owned());
                batch.push(Decoded { entry, timers, is_changed, is_part, size, bytes });
                Ok(())
            });
            if read.transpose().map_err(Self::error)?.is_none() {
                return Ok(());
            }
            let mut rest = batch.drain(..);
            while rest.len() > 0 {
                self.prefetch_buckets(rest.as_slice());
                rest.by_ref()
                    .take(RUN)
                    .try_for_each(|it| self.place(it, &mut unfinished))
                    .map_err(Self::error)?;
            }
            while entries.has_ended_group()
                && let Some(&slot) = unfinished.first()
            {
                self.finish_collection(slot, &mut unfinished).map_err(Self::error)?;
            }
        }
    }

    fn prefetch_buckets(&self, next: &[Decoded<K, N, V>]) {
        let keys = next.iter().take(RUN).map(|Decoded { entry, .. }| entry.hash(&self.hasher));
        keys.for_each(|hash| self.index.touch(hash));
    }

    fn place(
        &mut self,
        decoded: Decoded<K, N, V>,
        unfinished: &mut BTreeSet<Slot>,
    ) -> Result<(), Problem> {
        let Decoded { entry, is_part, .. } = &decoded;
        let hash = entry.hash(&self.hasher);
        let found = self.find(hash, entry.namespace, |key| *key == entry.key);
        // The disk itself tells of a plain key that it has already.
        let spilled = self.spilled().filter(|_| found.is_none() && (*is_part || !is_plain::<K>()));
        if found.is_some_and(|slot| !(*is_part && unfinished.contains(&slot)))
            || spilled
                .map_or(Ok(None), |it| it.find(&entry.key, entry.namespace.to_stored()))?
                .is_some()
        {
            return Err(Problem::KeysCollide);
        }
        let collection = self.content.schema.elements.as_ref().zip(entry.value.as_ref());
        let is_collection =
            *is_part || collection.is_some_and(|(it, value)| it.large_len(value).is_some());
        if !is_collection && (self.spilled().is_some() || self.is_full(unfinished)?) {
            return self.place_on_disk(decoded);
        }
        let Decoded { entry, timers, is_changed, size, .. } = decoded;
        let slot = match found {
            Some(slot) => {
                self.absorb(slot, entry.value).then_some(slot).ok_or(Problem::KeysCollide)?
            }
            None => self.occupy(hash, entry),
        };
        timers.into_iter().for_each(|timer| self.content.timers.restore(slot, timer));
        if self.changes.is_tracking {
            let before = if found.is_some() { self.content.set_saved_size(slot, 0) } else { 0 };
            self.content.set_saved_size(slot, before.saturating_add(size));
        }
        if is_changed {
            self.marks.changed.insert(slot);
        }
        if is_collection {
            unfinished.insert(slot);
            if self.spill.is_some()
                && self.content.notice_large(slot)
                && (found.is_none() || self.content.large_len(slot) % 128 == 1)
            {
                self.weigh_slot(slot);
                while self.is_over_budget() && self.page_out()? {}
            }
        }
        Ok(())
    }

    /// Returns whether the part had only new elements.
    fn absorb(&mut self, slot: Slot, part: Option<V>) -> bool {
        let (whole, elements) =
            (&mut entry_at(&mut self.content.entries, slot).value, &self.content.schema.elements);
        let all = elements.as_ref().zip(whole.as_mut()).zip(part);
        all.is_some_and(|((elements, whole), part)| elements.absorb(whole, part))
    }

    fn finish_collection(
        &mut self,
        slot: Slot,
        unfinished: &mut BTreeSet<Slot>,
    ) -> Result<(), Problem> {
        if !self.marks.changed.contains(slot) && self.content.notice_large(slot) {
            self.content.mark_saved(slot);
        }
        let is_full = self.spilled().is_some() || self.is_full(unfinished)?;
        unfinished.remove(&slot);
        if is_full && !self.content.is_pinned(slot) { self.evict(slot) } else { Ok(()) }
    }

    /// Whether the budget is spent. Families are not listed yet, so then none of them may stay.
    fn is_full(&mut self, unfinished: &BTreeSet<Slot>) -> Result<bool, Problem> {
        let is_full = self.is_over_budget();
        if is_full && self.families.head.is_some() {
            for slot in
                (0..self.content.entries.len()).map(Slot::new).filter(|it| !unfinished.contains(it))
            {
                if self.content.entries[slot.index()].is_some() && !self.content.is_pinned(slot) {
                    self.evict(slot)?;
                }
            }
        }
        Ok(is_full)
    }

    fn place_on_disk(&mut self, decoded: Decoded<K, N, V>) -> Result<(), Problem> {
        let Decoded {
            entry: Entry { key, namespace, value }, timers, is_changed, size, bytes, ..
        } = decoded;
        let Self { content, changes, encoder, spill: Some(spill), .. } = self else {
            return Ok(());
        };
        let value =
            value.as_ref().filter(|_| bytes.is_none()).map(|value| (value, &content.schema));
        let mut stored = encoder.entry((&key, namespace), value, |out| *out = timers)?;
        stored.value = stored.value.or(bytes.as_deref());
        let disk_key = spill.keys.of_entry(&key, &stored)?;
        let logged =
            is_changed.then(|| changes.log.push(&stored, size, Some(&spill.disk))).transpose()?;
        if spill.write(&disk_key, &stored, logged)? {
            return Err(Problem::KeysCollide);
        }
        spill.check_in(&disk_key, &stored, &mut content.timers)?;
        self.update_access();
        Ok(())
    }

    /// A large collection stays in memory, so its family must be brought there.
    fn gather_families(&mut self) -> Result<(), Problem> {
        let Some(head) = self.families.head else { return Ok(()) };
        if self.spilled().is_some() {
            let keys =
                Vec::from_iter(self.content.entries.iter().flatten().map(|it| it.key.clone()));
            keys.iter().try_for_each(|key| self.load_family(key))?;
        }
        let slots = (0..self.content.entries.len()).map(Slot::new);
        let members = slots.filter(|slot| self.value_at(*slot).is_some()).filter_map(|slot| {
            let (key, namespace) = self.key_at(slot);
            Some((self.slot_of(key, head)?, (namespace, slot)))
        });
        self.families.rebuild(members.collect());
        Ok(())
    }
}
