//! Finds a key's entry: by one guess for most records, and otherwise by a search.

use std::borrow::Cow;
use std::hash::BuildHasher;

use super::Table;
use super::content::{Content, Entry, entry_at};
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
}
