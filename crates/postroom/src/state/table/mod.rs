//! Keyed state: an entry for each key, which a snapshot captures without stopping the task.
//!
//! Entries lie densely in an array, and a hash index finds their slots. A barrier only notes how
//! many slots there are. Invariant: from then on, a slot is encoded before anything changes its
//! entry or timers, unless the sweep has reached it already. So the snapshot is the table exactly
//! as it was at the barrier, however long the sweep takes.

mod bucket;
mod capture;
mod content;
mod expiry;
mod index;
mod key_groups;
mod prefetch;
mod restore;
mod runaway;
mod slots;

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::task::Poll;

use capture::Capture;
use content::{Content, Entry, entry_at};
use foldhash::fast::RandomState;
use index::Index;
use key_groups::KeyCheck;
use postroom_mailbox::Timestamp;
pub(crate) use prefetch::{Footprint, RUN};
pub(crate) use runaway::Runaway;

use super::encoding::shape_of;
use super::slot::Slot;
use super::timers::{Due, Timers};
use super::{
    Key, KeyGroupWatermarks, KeySelector, KeyState, Namespace, Schema, SnapshotContext, StateError,
    TimeDomain, Timer, Ttl,
};

/// How many entries and timers a table has.
#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) entries: usize,
    pub(crate) event_timers: usize,
    pub(crate) processing_timers: usize,
}

/// What a failed [guess](Table::confirm) has worked out already.
pub(crate) struct Miss<K> {
    hash: Option<u64>,
    /// The key, if the selector made one and did not borrow it.
    key: Option<K>,
}

pub(crate) struct Table<K, N, V> {
    content: Content<K, N, V>,
    vacant: Vec<Slot>,
    index: Index,
    /// The index of the entries that have been [shelved](Self::shelve).
    shelf: Index,
    hasher: RandomState,
    capture: Option<Box<Capture>>,
    /// The time to live in milliseconds that the expiries were set by, if there is one and it is known.
    time_to_live: Option<u64>,
    key_check: Option<Box<KeyCheck>>,
    watermarks: Option<Box<KeyGroupWatermarks>>,
    /// A snapshot is under way or some keys have their own watermark, so every guess must miss.
    is_guarded: bool,
}

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    pub(crate) fn new(schema: Schema<V>) -> Self {
        Self {
            content: Content { entries: Vec::new(), timers: Timers::default(), schema },
            vacant: Vec::new(),
            index: Index::default(),
            shelf: Index::default(),
            hasher: RandomState::default(),
            capture: None,
            time_to_live: None,
            key_check: None,
            watermarks: None,
            is_guarded: false,
        }
    }

    #[inline]
    fn find(&self, hash: u64, namespace: N, is_key: impl Fn(&K) -> bool) -> Option<Slot> {
        let is_match = |slot: Slot| {
            let entry = self.content.entries[slot.index()].as_ref();
            entry.is_some_and(|entry| entry.namespace == namespace && is_key(&entry.key))
        };
        self.index.find(hash, is_match).or_else(|| self.shelf.find(hash, is_match))
    }

    /// The value of a key as a selector gives it, unless that has expired.
    #[inline]
    pub(crate) fn get<T, S: KeySelector<T, Key = K>>(
        &self,
        key: &S::Borrowed,
        namespace: N,
        ttl: Option<Ttl>,
    ) -> Option<&V> {
        let hash = self.hasher.hash_one((key, namespace));
        let slot = self.find(hash, namespace, |stored| S::borrow(stored) == key)?;
        let expiry = || self.content.timers.expiry(slot);
        self.value_at(slot)
            .filter(|_| !ttl.is_some_and(|ttl| expiry().is_some_and(|it| ttl.is_past(it))))
    }

    /// Hands `record` to `visit` with the state of its key, found by one look-up.
    #[inline(always)]
    pub(crate) fn access<T, S: KeySelector<T, Key = K>, R>(
        &mut self,
        record: T,
        selector: &S,
        namespace: N,
        visit: impl FnOnce(T, &mut KeyState<'_, K, V>) -> R,
    ) -> R {
        let slot = self.slot_for(None, &record, selector, namespace);
        self.visit(
            slot,
            #[inline(always)]
            |state| visit(record, state),
        )
    }

    /// Finds or inserts the entry of a record's key, which must then be [visited](Self::visit).
    #[inline(always)]
    pub(crate) fn slot_for<T, S: KeySelector<T, Key = K>>(
        &mut self,
        guess: Option<Slot>,
        record: &T,
        selector: &S,
        namespace: N,
    ) -> Slot {
        self.confirm(guess, record, selector, namespace)
            .unwrap_or_else(|miss| self.claim(miss, record, selector, namespace))
    }

    /// The slot of a record's key, if it is the one guessed, has a value and may be changed at once.
    /// That keeps the search loop and every rare case out of the record path. With no `guess`, it is
    /// the first that the index offers.
    #[inline(always)]
    pub(crate) fn confirm<T, S: KeySelector<T, Key = K>>(
        &self,
        guess: Option<Slot>,
        record: &T,
        selector: &S,
        namespace: N,
    ) -> Result<Slot, Miss<K>> {
        let key = selector.key(record);
        let hash = guess.is_none().then(|| self.hasher.hash_one((&*key, namespace)));
        if !self.is_guarded
            && let Some(slot) = guess.or_else(|| self.index.guess(hash?))
            && let Some(Some(entry @ Entry { value: Some(_), .. })) =
                self.content.entries.get(slot.index())
            && entry.namespace == namespace
            && S::borrow(&entry.key) == &*key
        {
            return Ok(slot);
        }
        Err(Miss { hash, key: if let Cow::Owned(key) = key { Some(key) } else { None } })
    }

    /// Finds or inserts the entry that a guess has missed, and makes it safe to change.
    #[inline]
    pub(crate) fn claim<T, S: KeySelector<T, Key = K>>(
        &mut self,
        Miss { hash, key }: Miss<K>,
        record: &T,
        selector: &S,
        namespace: N,
    ) -> Slot {
        let key = key.map_or_else(|| selector.key(record), Cow::Owned);
        let hash = hash.unwrap_or_else(|| self.hasher.hash_one((&*key, namespace)));
        self.find_or_insert::<T, S>(hash, key, namespace)
    }

    #[inline(never)]
    fn find_or_insert<T, S: KeySelector<T, Key = K>>(
        &mut self,
        hash: u64,
        key: Cow<'_, S::Borrowed>,
        namespace: N,
    ) -> Slot {
        let found = self.find(hash, namespace, |it| S::borrow(it) == &*key);
        let slot = found.or_else(|| self.vacant.pop()).unwrap_or_else(|| {
            self.content.entries.push(None);
            Slot::new(self.content.entries.len() - 1)
        });
        self.before_change(slot);
        if found.is_none() {
            let entry = Entry { key: key.into_owned(), namespace, value: None };
            self.content.entries[slot.index()] = Some(entry);
            self.index.insert(hash, slot, |slot| self.content.hash_at(slot, &self.hasher));
            if self.key_check.is_some() {
                self.check_new_key(slot);
            }
        } else {
            self.index.finish_round(|slot| self.content.hash_at(slot, &self.hasher));
        }
        slot
    }

    /// Hands `visit` the entry that was just [confirmed](Self::confirm) or [claimed](Self::claim).
    #[inline(always)]
    pub(crate) fn visit<R>(
        &mut self,
        slot: Slot,
        visit: impl FnOnce(&mut KeyState<'_, K, V>) -> R,
    ) -> R {
        let Content { entries, timers, .. } = &mut self.content;
        let Entry { key, value, .. } = entry_at(entries, slot);
        let result = visit(&mut KeyState { key, value, slot, timers });
        if value.is_none() {
            std::hint::cold_path();
            self.remove_unless_timed(slot);
        }
        result
    }

    /// Must follow every change of `capture` or `watermarks`.
    fn update_guard(&mut self) {
        self.is_guarded = self.capture.is_some() || self.watermarks.is_some();
    }

    /// The next timer to [`fire`](Self::fire) among those at or before `limit`. Pending means that it
    /// has paused in sorting very many, and should be asked again.
    #[inline]
    pub(crate) fn poll_due(&mut self, domain: TimeDomain, limit: Timestamp) -> Poll<Option<Due>> {
        self.prefetch_due(domain);
        self.content.timers.poll_due(domain, limit)
    }

    /// Removes the timer that was just found due, and hands it to `visit` with the state of its key.
    #[inline]
    pub(crate) fn fire<R>(
        &mut self,
        due: Due,
        visit: impl FnOnce(Timer, N, &mut KeyState<'_, K, V>) -> R,
    ) -> R {
        let Due { timer, slot } = due;
        self.before_change(slot);
        let Content { entries, timers, .. } = &mut self.content;
        timers.take(due);
        let Entry { key, namespace, value } = entry_at(entries, slot);
        let result = visit(timer, *namespace, &mut KeyState { key, value, slot, timers });
        if value.is_none() {
            self.remove_unless_timed(slot);
        }
        result
    }

    #[inline(always)]
    fn before_change(&mut self, slot: Slot) {
        if let Some(capture) = &mut self.capture {
            capture.before_change(slot, &self.content);
        }
    }

    #[inline(never)]
    fn remove_unless_timed(&mut self, slot: Slot) {
        let Content { entries, timers, .. } = &mut self.content;
        if let Some(entry) = entries[slot.index()].take_if(|_| !timers.has_any(slot)) {
            let hash = entry.hash(&self.hasher);
            if !self.index.remove(hash, slot) {
                self.shelf.remove(hash, slot);
            }
            self.vacant.push(slot);
        }
    }

    /// No timer of the domain is due before this.
    #[inline]
    pub(crate) fn earliest_timer(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.content.timers.earliest(domain)
    }

    /// It visits every key.
    pub(crate) fn latest_timer(&self, domain: TimeDomain) -> Option<Timestamp> {
        let slots = (0..self.content.entries.len()).map(Slot::new);
        slots.filter_map(|slot| self.content.timers.latest(slot, domain)).max()
    }

    /// Whether the backend has timers to fire, an alarm to move or a bad key to report. It is one
    /// flag for all three, so that a record pays one test.
    #[inline(always)]
    pub(crate) fn needs_attention(&self) -> bool {
        self.content.timers.need_attention
    }

    #[inline]
    pub(crate) fn set_needs_attention(&mut self, needs: bool) {
        self.content.timers.need_attention = needs;
    }

    pub(crate) fn counts(&self) -> Counts {
        let Content { entries, timers, .. } = &self.content;
        Counts {
            entries: entries.len() - self.vacant.len(),
            event_timers: timers.len(TimeDomain::Event),
            processing_timers: timers.len(TimeDomain::Processing),
        }
    }

    pub(crate) fn begin_snapshot(
        &mut self,
        cx: &mut SnapshotContext<'_>,
    ) -> Result<(), StateError> {
        assert!(self.capture.is_none(), "a table takes one snapshot at a time");
        self.check_keys()?;
        self.save_time_to_live(cx)?;
        self.watermarks.iter().for_each(|watermarks| cx.save_watermarks(watermarks));
        let info = self.content.schema.describe(N::STATE_NAME, N::KIND, Some(shape_of::<K>()));
        let (state, slots) = (cx.declare(info)?, self.content.entries.len());
        self.capture =
            Some(Box::new(Capture::new(state, slots, cx.key_groups(), cx.own_key_groups())));
        self.update_guard();
        Ok(())
    }

    pub(crate) fn sweep(
        &mut self,
        slots: u32,
        cx: &mut SnapshotContext<'_>,
    ) -> Poll<Result<(), StateError>> {
        let Some(capture) = &mut self.capture else { return Poll::Ready(Ok(())) };
        capture.sweep(slots, &self.content);
        let written = std::task::ready!(capture.write_out(cx));
        self.abort_snapshot();
        Poll::Ready(written.map_err(|problem| StateError::new(N::STATE_NAME, problem)))
    }

    pub(crate) fn abort_snapshot(&mut self) {
        self.capture = None;
        self.update_guard();
    }
}

#[cfg(test)]
mod tests;
