//! Gives memory back once most of a table's keys have gone, by moving the rest to the lowest slots.

use std::time::Duration;

use super::Table;
use super::index::Index;
use crate::state::{Key, Namespace, Slot};

/// A table with fewer slots is not worth it.
const LEAST_SLOTS: usize = 4096;
/// A window's table empties and fills again all the time, so it must stay sparse for this long.
const PATIENCE: Duration = Duration::from_secs(10);
/// An index is rebuilt in one go, so only if it has no more entries than this.
const MOST_REBUILT: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) enum Shrinking {
    No,
    /// It starts at this time on the monotonic clock, if the table stays sparse.
    At(Duration),
    UnderWay,
}

/// When a table next needs a turn.
pub(crate) enum Upkeep {
    Done,
    At(Duration),
    AtOnce,
}

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    #[inline]
    pub(crate) fn is_sparse(&self) -> bool {
        self.vacant.len() >= LEAST_SLOTS && self.len() < self.content.entries.len() / 4
    }

    /// Takes up to `steps` steps, if it is time to.
    pub(crate) fn shrink(&mut self, steps: u32, now: impl FnOnce() -> Duration) -> Upkeep {
        match self.shrinking {
            Shrinking::UnderWay => {}
            _ if !self.is_sparse() => {
                self.shrinking = Shrinking::No;
                return Upkeep::Done;
            }
            Shrinking::No => {
                let due = now().saturating_add(PATIENCE);
                self.shrinking = Shrinking::At(due);
                return Upkeep::At(due);
            }
            Shrinking::At(due) if now() < due => return Upkeep::At(due),
            Shrinking::At(_) => self.shrinking = Shrinking::UnderWay,
        }
        // A snapshot goes by slots, and its sweep keeps the turns coming.
        if self.capture.is_some() || (0..steps).all(|_| self.shrink_step()) {
            return if self.capture.is_some() { Upkeep::Done } else { Upkeep::AtOnce };
        }
        self.release();
        self.shrinking = Shrinking::No;
        Upkeep::Done
    }

    /// Returns whether there may be more to do.
    fn shrink_step(&mut self) -> bool {
        let Some(last) = self.content.entries.len().checked_sub(1).map(Slot::new) else {
            return false;
        };
        if self.content.entries[last.index()].is_some() {
            match self.vacant.pop() {
                None => return false,
                Some(to) if to > last => return true,
                Some(to) => self.relocate(last, to),
            }
        }
        self.content.entries.pop();
        true
    }

    fn relocate(&mut self, from: Slot, to: Slot) {
        let Self { content, hasher, marks, changes, .. } = self;
        content.entries.swap(from.index(), to.index());
        content
            .timers
            .take_all(from)
            .into_iter()
            .for_each(|timer| content.timers.restore(to, timer));
        content
            .large
            .remove(&from)
            .into_iter()
            .for_each(|large| _ = content.large.insert(to, large));
        let size = content.set_saved_size(from, 0);
        content.set_saved_size(to, size);
        let hash = content.hash_at(to, hasher);
        let index = [&mut self.index, &mut self.shelf]
            .into_iter()
            .find_map(|it| it.remove(hash, from).then_some(it));
        index
            .expect("every entry is in an index")
            .insert(hash, to, |slot| content.hash_at(slot, hasher));

        let spilled =
            self.spill.iter_mut().flat_map(|it| [&mut it.recorded, &mut it.stale, &mut it.recent]);
        let tracked = [&mut marks.changed, &mut marks.touched, &mut changes.owed, &mut changes.new];
        spilled.chain(tracked).for_each(|bits| bits.relocate(from, to));
        let (key, namespace) = self.key_at(to);
        if let Some(head) = self.families.head.and_then(|head| self.slot_of(key, head)) {
            self.families.relocate(namespace, from, to, head);
        }
    }

    /// No slot is vacant.
    fn release(&mut self) {
        let Self { content, hasher, .. } = self;
        self.vacant = Vec::new();
        content.entries.shrink_to_fit();
        content.saved_sizes.truncate(content.entries.len());
        content.saved_sizes.shrink_to_fit();
        content.timers.truncate(content.entries.len());
        self.families.truncate(content.entries.len());
        if content.entries.len() <= MOST_REBUILT {
            (self.index, self.shelf) = (Index::default(), Index::default());
            self.index.reserve(content.entries.len());
            for slot in (0..content.entries.len()).map(Slot::new) {
                self.index
                    .insert(content.hash_at(slot, hasher), slot, |it| content.hash_at(it, hasher));
            }
        }
    }
}
