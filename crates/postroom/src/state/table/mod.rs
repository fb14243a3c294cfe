//! Keyed state: an entry for each key, which a snapshot captures without stopping the task.
//!
//! Entries lie densely in an array, and a hash index finds their slots. With a budget that is a cache
//! of what is on the disk. A barrier only notes which slots it needs. Invariant: from then on, such a
//! slot is encoded before anything changes its entry or timers, unless the sweep has reached it already.
//! So the snapshot is the table exactly as it was at the barrier, however long the sweep takes.

mod bits;
mod blocks;
mod bucket;
mod budget;
mod capture;
mod changes;
mod content;
mod encoder;
mod expiry;
mod families;
mod index;
mod key_groups;
mod log;
mod lookup;
mod marks;
mod prefetch;
mod records;
mod restore;
mod runaway;
mod samples;
mod scan;
mod shrink;
mod slots;
mod snapshot;
mod spill;
mod swap;

use std::task::{Poll, ready};

use capture::Capture;
use changes::Changes;
use content::{Content, Entry, entry_at};
use encoder::Encoder;
use families::Families;
use foldhash::quality::RandomState;
use index::Index;
use key_groups::KeyCheck;
pub(crate) use key_groups::KeyGuard;
pub(crate) use lookup::Miss;
use marks::{Access, Marks};
use postroom_mailbox::Timestamp;
pub(crate) use prefetch::{Footprint, RUN};
pub(crate) use runaway::Runaway;
pub(crate) use scan::Cursor;
use shrink::Shrinking;
pub(crate) use shrink::Upkeep;
use spill::Spill;

use super::slot::Slot;
use super::timers::Due;
use super::{
    Key, KeyGroupWatermarks, KeyState, Namespace, Problem, Schema, StateError, TimeDomain, Timer,
};

/// How many entries and timers a table has.
#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) entries: usize,
    pub(crate) event_timers: usize,
    pub(crate) processing_timers: usize,
}

pub(crate) struct Table<K, N, V> {
    content: Content<K, N, V>,
    /// While it shrinks, some of these may be past the last slot.
    vacant: Vec<Slot>,
    index: Index,
    /// The index of the entries that have been [shelved](Self::shelve).
    shelf: Index,
    /// Under some seeds the faster variant crowds consecutive keys into few buckets.
    hasher: RandomState,
    pub(crate) families: Families<N>,
    access: Access,
    marks: Marks,
    changes: Changes,
    capture: Option<Box<Capture>>,
    spill: Option<Box<Spill<V>>>,
    shrinking: Shrinking,
    encoder: Encoder,
    /// The time to live in milliseconds that the expiries were set by, if there is one and it is known.
    time_to_live: Option<u64>,
    key_check: Option<Box<KeyCheck>>,
    watermarks: Option<Box<KeyGroupWatermarks>>,
    /// Kept for [`check`](Self::check), since an access cannot fail.
    problem: Option<Box<Problem>>,
}

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    pub(crate) fn new(schema: Schema<V>) -> Self {
        Self {
            content: Content::new(schema),
            vacant: Vec::new(),
            index: Index::default(),
            shelf: Index::default(),
            hasher: RandomState::default(),
            families: Families::new(),
            access: Access::Free,
            marks: Marks::new(),
            changes: Changes::default(),
            capture: None,
            spill: None,
            shrinking: Shrinking::No,
            encoder: Encoder::default(),
            time_to_live: None,
            key_check: None,
            watermarks: None,
            problem: None,
        }
    }

    /// Must follow every change of what it reads.
    fn update_access(&mut self) {
        let has_collections = self.content.schema.elements.is_some();
        self.access = if self.capture.is_some() || self.watermarks.is_some() {
            Access::Guarded
        } else if self.changes.is_tracking
            || !self.content.large.is_empty()
            || self.spill.as_ref().is_some_and(|it| it.records > 0 || has_collections)
        {
            Access::Marked
        } else {
            Access::Free
        };
    }

    /// How many entries are in memory.
    #[inline]
    fn len(&self) -> usize {
        self.index.len() + self.shelf.len()
    }

    /// How many entries a full snapshot would have.
    fn items(&self) -> u64 {
        self.counts().entries as u64 + self.content.saved_elements
    }

    fn error(problem: Problem) -> StateError {
        StateError::new(N::STATE_NAME, problem)
    }

    #[cold]
    fn fail(&mut self, problem: Problem) {
        self.problem.get_or_insert(Box::new(problem));
        self.set_needs_attention(true);
    }

    /// Reports what went wrong during an access, such as a key of another task or a full disk.
    #[inline]
    pub(crate) fn check(&mut self) -> Result<(), StateError> {
        self.problem.take().map_or(Ok(()), |problem| Err(Self::error(*problem)))
    }

    /// The next timer to [`fire`](Self::fire) among those at or before `limit`. Pending means that it
    /// has paused in sorting very many or in loading them, and should be checked and asked again.
    #[inline]
    pub(crate) fn poll_due(&mut self, domain: TimeDomain, limit: Timestamp) -> Poll<Option<Due>> {
        self.prefetch_due(domain);
        let due = ready!(self.content.timers.poll_due(domain, limit));
        self.poll_spilled(domain as usize, limit).map(|()| due)
    }

    #[inline(always)]
    fn poll_spilled(&mut self, kind: usize, limit: Timestamp) -> Poll<()> {
        if self.content.timers.is_spilled_first(kind, limit) {
            std::hint::cold_path();
            self.load_first_timer(kind);
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    /// Removes the timer that was just found due, and hands it to `visit` with the state of its key.
    #[inline]
    pub(crate) fn fire<R>(
        &mut self,
        due: Due,
        visit: impl FnOnce(Timer, N, &mut KeyState<'_, K, V>) -> R,
    ) -> R {
        let Due { timer, slot } = due;
        self.save_before_change(slot);
        self.content.timers.take(due);
        let namespace = self.content.entry(slot).namespace;
        self.visit(slot, |state| visit(timer, namespace, state))
    }

    /// Like [`fire`](Self::fire) for the entry of a timer that is due, but the timer stays set.
    #[inline]
    pub(crate) fn change<R>(
        &mut self,
        slot: Slot,
        visit: impl FnOnce(&mut KeyState<'_, K, V>) -> R,
    ) -> R {
        self.save_before_change(slot);
        self.visit(slot, visit)
    }

    #[inline(always)]
    fn save_before_change(&mut self, slot: Slot) {
        if let Some(capture) = &mut self.capture {
            capture.before_change(slot, &mut self.content);
        }
    }

    /// Gives a slot to an entry that has none.
    #[inline(always)]
    fn occupy(&mut self, hash: u64, entry: Entry<K, N, V>) -> Slot {
        let Self { content, vacant, .. } = self;
        let reused =
            std::iter::from_fn(|| vacant.pop()).find(|it| it.index() < content.entries.len());
        let slot = reused.unwrap_or_else(|| {
            content.entries.push(None);
            Slot::new(content.entries.len() - 1)
        });
        if self.access != Access::Free || self.spill.is_some() {
            self.prepare(slot);
        }
        self.content.entries[slot.index()] = Some(entry);
        self.index.insert(hash, slot, |slot| self.content.hash_at(slot, &self.hasher));
        slot
    }

    #[inline(never)]
    fn prepare(&mut self, vacant: Slot) {
        self.capture
            .iter_mut()
            .for_each(|capture| capture.before_change(vacant, &mut self.content));
        if self.changes.is_tracking {
            self.marks.changed.reserve(vacant);
            self.content.reserve_saved_size(vacant);
        }
        if self.spill.is_some() {
            self.marks.touched.reserve(vacant);
            self.content.timers.need_attention |= self.may_be_over_budget();
        }
    }

    #[inline(never)]
    fn remove_unless_timed(&mut self, slot: Slot) {
        if self.content.timers.has_any(slot) {
            return;
        }
        if self.access != Access::Free
            && let Err(problem) = self.note_removal(slot)
        {
            self.fail(problem);
        }
        self.vacate(slot);
    }

    #[inline(never)]
    fn note_removal(&mut self, slot: Slot) -> Result<(), Problem> {
        let Self { content, marks, changes, .. } = self;
        _ = (marks.changed.remove(slot), marks.touched.remove(slot), changes.owed.remove(slot));
        content.forget_large(slot);
        if !changes.new.remove(slot) && changes.is_tracking {
            let disk = self.spill.as_ref().filter(|it| it.records > 0).map(|it| &it.disk);
            let (deletion, replaced) =
                (content.encode(slot, &mut self.encoder)?, content.set_saved_size(slot, 0));
            changes.log.push(&deletion, replaced.saturating_add(deletion.size()), disk)?;
            self.changes.limit_log(self.items());
        }
        self.delete_record(slot)
    }

    /// Frees a slot whose timers and marks are gone.
    #[inline(always)]
    fn vacate(&mut self, slot: Slot) {
        if let Some(entry) = self.content.entries[slot.index()].take() {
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

    /// Whether the backend has timers to fire, an alarm to move, entries to evict or a problem to
    /// report. It is one flag for all, so that a record pays one test.
    #[inline(always)]
    pub(crate) fn needs_attention(&self) -> bool {
        self.content.timers.need_attention
    }

    #[inline]
    pub(crate) fn set_needs_attention(&mut self, needs: bool) {
        self.content.timers.need_attention = needs;
    }

    /// With those on the disk.
    #[inline]
    pub(crate) fn counts(&self) -> Counts {
        let (entries, spilled) =
            self.spill.as_ref().map_or((0, [0; 3]), |it| (it.entries, it.timers));
        let timers = |domain| self.content.timers.len(domain) + spilled[domain as usize];
        Counts {
            entries: self.len() + entries,
            event_timers: timers(TimeDomain::Event),
            processing_timers: timers(TimeDomain::Processing),
        }
    }
}

#[cfg(test)]
mod tests;
