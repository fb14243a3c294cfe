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
mod lookup;
mod prefetch;
mod restore;
mod runaway;
mod slots;

use std::task::Poll;

use capture::Capture;
use content::{Content, Entry, entry_at};
use foldhash::fast::RandomState;
use index::Index;
use key_groups::KeyCheck;
pub(crate) use lookup::Miss;
use postroom_mailbox::Timestamp;
pub(crate) use prefetch::{Footprint, RUN};
pub(crate) use runaway::Runaway;

use super::encoding::shape_of;
use super::slot::Slot;
use super::timers::{Due, Timers};
use super::{
    Key, KeyGroupWatermarks, KeyState, Namespace, Schema, SnapshotContext, StateError, TimeDomain,
    Timer,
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
