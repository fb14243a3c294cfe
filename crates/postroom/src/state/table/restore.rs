//! Fills a table from a snapshot, checking that each key still is what it was.
//!
//! Once the budget is spent, entries go straight to the disk. An entry that would now be saved as
//! other bytes counts as changed, so that one checkpoint completes a migration.

use super::expiry::TIME_TO_LIVE;
use super::{Entry, Namespace, RUN, Table};
use crate::checkpoint::format::{Block, StateInfo, StoredTimer};
use crate::state::encoding::is_plain;
use crate::state::{EntryDecoder, Key, Problem, RestoreContext, Slot, StateError, check_kind};

struct Decoded<K, N, V> {
    entry: Entry<K, N, V>,
    timers: Vec<StoredTimer>,
    is_changed: bool,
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
        for state in saved.iter().filter(|state| self.spill.is_none() && state.elements == 0) {
            let own = || state.blocks.iter().filter(|block| is_own(block));
            let Some(last) = own().max_by_key(|block| block.offset) else { continue };
            let most = if cx.read(last)?.is_empty() {
                0
            } else {
                last.offset.saturating_add(last.length) / 4
            };
            entries += own().map(|block| block.entries).fold(0, u64::saturating_add).min(most);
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
        loop {
            let schema = &self.content.schema;
            let read = entries.next_block(|stored| {
                let (key, value) = decoder.decode(&stored)?;
                let is_changed = self.changes.is_tracking
                    && value.as_ref().zip(stored.value).is_some_and(|(value, bytes)| {
                        self.is_large(value) || !schema.is_saved_as(value, bytes, &mut scratch)
                    });
                let namespace = N::from_stored(stored.window).expect("its window was checked");
                let (entry, timers) = (Entry { key, namespace, value }, stored.timers.into_owned());
                batch.push(Decoded { entry, timers, is_changed });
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
                    .try_for_each(|decoded| self.place(decoded))
                    .map_err(Self::error)?;
            }
        }
    }

    fn is_large(&self, value: &V) -> bool {
        self.content.schema.elements.as_ref().is_some_and(|it| it.large_len(value).is_some())
    }

    fn prefetch_buckets(&self, next: &[Decoded<K, N, V>]) {
        let keys = next.iter().take(RUN).map(|Decoded { entry, .. }| entry.hash(&self.hasher));
        keys.for_each(|hash| self.index.touch(hash));
    }

    fn place(
        &mut self,
        Decoded { entry, timers, is_changed }: Decoded<K, N, V>,
    ) -> Result<(), Problem> {
        let hash = entry.hash(&self.hasher);
        let spilled = self.spilled().filter(|_| !is_plain::<K>());
        if self.find(hash, entry.namespace, |key| *key == entry.key).is_some()
            || spilled
                .map_or(Ok(None), |it| it.find(&entry.key, entry.namespace.to_stored()))?
                .is_some()
        {
            return Err(Problem::KeysCollide);
        }
        let is_large = entry.value.as_ref().is_some_and(|value| self.is_large(value));
        if !is_large && (self.spilled().is_some() || self.is_full()?) {
            return self.place_on_disk(&entry, timers, is_changed);
        }
        let slot = self.occupy(hash, entry);
        timers.into_iter().for_each(|timer| self.content.timers.restore(slot, timer));
        if is_changed {
            self.marks.changed.insert(slot);
        }
        if is_large && self.spill.is_some() {
            self.weigh_slot(slot);
            while self.is_over_budget() && self.page_out()? {}
        }
        Ok(())
    }

    /// Whether the budget is spent. Families are not listed yet, so then none of them may stay.
    fn is_full(&mut self) -> Result<bool, Problem> {
        let is_full = self.is_over_budget();
        if is_full && self.families.head.is_some() {
            for slot in (0..self.content.entries.len()).map(Slot::new) {
                if self.content.entries[slot.index()].is_some() && !self.content.notice_large(slot)
                {
                    self.evict(slot)?;
                }
            }
        }
        Ok(is_full)
    }

    fn place_on_disk(
        &mut self,
        Entry { key, namespace, value }: &Entry<K, N, V>,
        timers: Vec<StoredTimer>,
        is_changed: bool,
    ) -> Result<(), Problem> {
        let Self { content, changes, encoder, spill: Some(spill), .. } = self else {
            return Ok(());
        };
        let value = value.as_ref().map(|value| (value, &content.schema));
        let stored = encoder.entry((key, *namespace), value, |out| *out = timers)?;
        let disk_key = spill.keys.of_entry(key, &stored)?;
        if spill.write(&disk_key, &stored)? {
            return Err(Problem::KeysCollide);
        }
        spill.check_in(&disk_key, &stored, &mut content.timers)?;
        if is_changed {
            changes.log.push(&stored, Some(&spill.disk))?;
        }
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
