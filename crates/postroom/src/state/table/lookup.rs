//! Finds a key's entry: by one guess for most records, and otherwise by a search.

use std::borrow::Cow;
use std::hash::BuildHasher;

use super::{Access, Entry, Table};
use crate::state::{Key, KeySelector, KeyState, Namespace, Slot, Ttl};

/// What a failed [guess](Table::confirm) has worked out already.
pub(crate) struct Miss<K> {
    hash: Option<u64>,
    /// The key, if the selector made one and did not borrow it.
    key: Option<K>,
}

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    #[inline]
    pub(super) fn find(
        &self,
        hash: u64,
        namespace: N,
        is_key: impl Fn(&K) -> bool,
    ) -> Option<Slot> {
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
        let Some(slot) = self.find(hash, namespace, |stored| S::borrow(stored) == key) else {
            return self.spilled().and_then(|_| self.lend(&key.to_owned(), namespace, ttl));
        };
        self.marks.mark_shared(slot);
        self.value_at(slot).filter(|_| self.is_alive(slot, ttl))
    }

    /// Brings a key into memory, without the elements that have expired.
    pub(crate) fn refresh(&mut self, key: &K, namespace: N, ttl: Option<Ttl>) {
        let slot = self.slot_of(key, namespace).or_else(|| self.load(key, namespace));
        slot.into_iter().for_each(|slot| self.drop_expired_elements(slot, ttl));
    }

    /// A collection's expiry is only that of its first element.
    #[inline]
    pub(super) fn is_alive(&self, slot: Slot, ttl: Option<Ttl>) -> bool {
        let is_past = |ttl: Ttl| self.content.timers.expiry(slot).is_some_and(|it| ttl.is_past(it));
        !ttl.is_some_and(is_past) || self.content.schema.elements.is_some()
    }

    /// Like [`get`](Self::get) with no time to live, but an entry on the disk is brought into memory.
    #[inline]
    pub(crate) fn fetch<T, S: KeySelector<T, Key = K>>(
        &mut self,
        key: &S::Borrowed,
        namespace: N,
    ) -> Option<&V> {
        let hash = self.hasher.hash_one((key, namespace));
        let slot = match self.find(hash, namespace, |stored| S::borrow(stored) == key) {
            Some(slot) => slot,
            None if self.spilled().is_some() => self.load(&key.to_owned(), namespace)?,
            None => return None,
        };
        self.spill.iter_mut().for_each(|spill| spill.recent.insert(slot));
        self.value_at(slot)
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
        if self.access != Access::Guarded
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
        let slot = match self.find(hash, namespace, |it| S::borrow(it) == &*key) {
            Some(slot) => {
                self.index.finish_round(|slot| self.content.hash_at(slot, &self.hasher));
                slot
            }
            None => self.load_or_insert(hash, key.into_owned(), namespace),
        };
        self.save_before_change(slot);
        slot
    }

    #[inline(always)]
    fn load_or_insert(&mut self, hash: u64, key: K, namespace: N) -> Slot {
        if self.spilled().is_some()
            && let Some(slot) = self.load(&key, namespace)
        {
            return slot;
        }
        let slot = self.occupy(hash, Entry { key, namespace, value: None });
        if self.changes.is_tracking {
            self.changes.new.insert(slot);
        }
        if self.key_check.is_some() {
            self.check_new_key(slot);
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
        let mut state = self.content.state(slot);
        let result = visit(&mut state);
        let is_empty = state.value.is_none();
        // Afterwards, since a store before the visit would have the entry checked again.
        if self.access != Access::Free {
            self.marks.mark(slot);
        }
        if is_empty {
            std::hint::cold_path();
            self.remove_unless_timed(slot);
        }
        result
    }
}
