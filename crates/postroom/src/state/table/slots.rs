//! Entries by their slots, for an operator that takes several at once. A slot holds only until the
//! table next evicts or shrinks, except in its [families](super::Families).

use std::hash::BuildHasher;

use super::{Access, Entry, Marks, Namespace, Table};
use crate::state::{Key, KeySelector, KeyState, Slot};

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    /// It finds only an entry that is in memory.
    pub(crate) fn slot_of(&self, key: &K, namespace: N) -> Option<Slot> {
        self.find(self.hasher.hash_one((key, namespace)), namespace, |it| it == key)
    }

    #[inline]
    pub(crate) fn value_at(&self, slot: Slot) -> Option<&V> {
        self.content.entries[slot.index()].as_ref()?.value.as_ref()
    }

    /// The entries, for a loop that changes only values, unless they must be saved first.
    #[inline(always)]
    pub(crate) fn values(&mut self) -> Option<Values<'_, K, N, V>> {
        let marks = (self.access == Access::Marked).then_some(&mut self.marks);
        (self.access != Access::Guarded).then_some(Values(&mut self.content.entries, marks))
    }

    #[inline]
    pub(crate) fn key_at(&self, slot: Slot) -> (&K, N) {
        let entry = self.content.entry(slot);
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

pub(crate) struct Values<'a, K, N, V>(&'a mut [Option<Entry<K, N, V>>], Option<&'a mut Marks>);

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
        (*found == namespace && S::borrow(key) == &*selector.key(record)).then(|| {
            self.1.iter_mut().for_each(|marks| marks.mark(slot));
            value
        })
    }
}
