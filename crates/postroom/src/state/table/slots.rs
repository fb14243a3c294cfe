//! Entries by their slots, for an operator that keeps an index of its own. An entry stays in its
//! slot for as long as it has a value or a timer.

use std::hash::BuildHasher;

use super::{Entry, Namespace, Table};
use crate::state::{Key, KeySelector, KeyState, Slot};

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    pub(crate) fn slot_of(&self, key: &K, namespace: N) -> Option<Slot> {
        self.find(self.hasher.hash_one((key, namespace)), namespace, |it| it == key)
    }

    pub(crate) fn slots_with_values(&self) -> impl Iterator<Item = Slot> {
        (0..self.content.entries.len()).map(Slot::new).filter(|slot| self.value_at(*slot).is_some())
    }

    #[inline]
    pub(crate) fn value_at(&self, slot: Slot) -> Option<&V> {
        self.content.entries[slot.index()].as_ref()?.value.as_ref()
    }

    /// The entries, for a loop that changes only values, unless changes must be noted first.
    #[inline(always)]
    pub(crate) fn values(&mut self) -> Option<Values<'_, K, N, V>> {
        (!self.is_guarded).then_some(Values(&mut self.content.entries))
    }

    #[inline]
    pub(crate) fn key_at(&self, slot: Slot) -> (&K, N) {
        let entry = self.content.entries[slot.index()].as_ref().expect("the slot is in use");
        (&entry.key, entry.namespace)
    }

    #[inline]
    pub(crate) fn access_at(&mut self, slot: Slot, visit: impl FnOnce(&mut KeyState<'_, K, V>)) {
        self.before_change(slot);
        self.visit(slot, visit);
    }

    /// Says that an entry will seldom be looked up again. It moves to a second index, so that the
    /// one which every record searches stays in the cache.
    pub(crate) fn shelve(&mut self, slot: Slot) {
        let hash_of = |slot| self.content.hash_at(slot, &self.hasher);
        let hash = hash_of(slot);
        if self.index.remove(hash, slot) {
            self.shelf.insert(hash, slot, hash_of);
        }
    }
}

pub(crate) struct Values<'a, K, N, V>(&'a mut [Option<Entry<K, N, V>>]);

impl<K, N: Namespace, V> Values<'_, K, N, V> {
    /// The value in a guessed slot, if it is that of the record's key.
    #[inline(always)]
    pub(crate) fn confirm<T, S: KeySelector<T, Key = K>>(
        &mut self,
        slot: Slot,
        record: &T,
        selector: &S,
        namespace: N,
    ) -> Option<&mut V> {
        let Some(Some(Entry { key, namespace: found, value: Some(value) })) =
            self.0.get_mut(slot.index())
        else {
            return None;
        };
        (*found == namespace && S::borrow(key) == &*selector.key(record)).then_some(value)
    }
}
