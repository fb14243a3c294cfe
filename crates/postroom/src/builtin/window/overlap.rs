//! Fires sliding windows that overlap, by merging the panes that they share.
//!
//! A key has one timer, for the next time that one of its windows fires or one of its panes
//! expires. So state grows with the panes that have records, and a firing merges only those,
//! however many windows overlap.

use std::collections::VecDeque;

use postroom_mailbox::Timestamp;

use super::grid::{Grid, clamp};
use super::{Aggregate, Fired, WindowSpec, Windowed};
use crate::state::{Due, Itself, Key, Slot, Table, Timer};

/// The pane whose entry has a key's timer. No window of this pane can fire twice, so no timer for
/// a late record is ever on it.
const HOLDER: Timestamp = Timestamp::MAX;

pub(super) struct Overlap {
    schedule: Schedule,
    /// Each key's panes in order of time, by the slot of its holder. It is only an index, and is
    /// never saved.
    panes: Vec<VecDeque<Slot>>,
}

struct Schedule {
    grid: Grid,
    spec: WindowSpec,
}

impl Schedule {
    /// Windows past the end of time all fire at its end, in the order of how far past they reach.
    fn timer(&self, time: i128) -> Timer {
        let at = clamp(time);
        self.spec.timer(at).tagged((time - i128::from(at.as_millis())) as u64)
    }

    fn expiry(&self, pane: Timestamp) -> i128 {
        let latest = *self.grid.windows_of(pane).end();
        latest.max(self.spec.expiry(clamp(latest)).as_millis().into())
    }

    /// The first window after `time` that does not end before `pane`.
    fn firing(&self, pane: Timestamp, time: i128) -> i128 {
        self.grid.window_after(time).max(*self.grid.windows_of(pane).start())
    }
}

/// How many of the panes are before a time. That is mostly none, or all but one or two, unless the
/// watermark lags far behind.
fn count_before(panes: &VecDeque<Slot>, is_before: impl Fn(&Slot) -> bool) -> usize {
    if !panes.front().is_some_and(&is_before) {
        return 0;
    }
    let near_the_end = panes.iter().rev().take(3).position(&is_before);
    near_the_end.map_or_else(|| panes.partition_point(is_before), |after| panes.len() - after)
}

impl Overlap {
    pub(super) fn new(grid: Grid, spec: WindowSpec) -> Self {
        Self { schedule: Schedule { grid, spec }, panes: Vec::new() }
    }

    fn panes_of(&mut self, holder: Slot) -> &mut VecDeque<Slot> {
        if holder.index() >= self.panes.len() {
            self.panes.resize_with(holder.index() + 1, VecDeque::new);
        }
        &mut self.panes[holder.index()]
    }

    pub(super) fn reindex<K: Key, V: 'static>(&mut self, table: &Table<K, Timestamp, V>) {
        for slot in table.slots_with_values() {
            if let Some(holder) = table.slot_of(table.key_at(slot).0, HOLDER) {
                self.panes_of(holder).push_back(slot);
            }
        }
        for panes in &mut self.panes {
            panes.make_contiguous().sort_unstable_by_key(|slot| table.key_at(*slot).1);
        }
    }

    /// Has the pane's windows after `watermark` fire. Returns its key's holder.
    pub(super) fn arm<K: Key, V: 'static>(
        &self,
        table: &mut Table<K, Timestamp, V>,
        slot: Slot,
        watermark: Timestamp,
    ) -> Slot {
        let (key, pane) = table.key_at(slot);
        let firing = self.schedule.firing(pane, watermark.as_millis().into());
        let timer = self.schedule.timer(firing.min(self.schedule.expiry(pane)));
        table.access(key.clone(), &Itself, HOLDER, |_, holder| {
            holder.keep_earlier_timer(timer);
            holder.slot()
        })
    }

    /// Takes note of a pane that has got its first record.
    #[inline(never)]
    pub(super) fn open<K: Key, V: 'static>(
        &mut self,
        table: &mut Table<K, Timestamp, V>,
        slot: Slot,
        watermark: Timestamp,
    ) {
        let (pane, holder) = (table.key_at(slot).1, self.arm(table, slot, watermark));
        let panes = self.panes_of(holder);
        if panes.is_empty() {
            table.shelve(holder);
        }
        panes.insert(count_before(panes, |other| table.key_at(*other).1 < pane), slot);
    }

    pub(super) fn fire<K: Key, A: Aggregate>(
        &mut self,
        aggregate: &A,
        table: &mut Table<K, Timestamp, A::Accumulator>,
        due: Due,
        watermark: impl FnOnce() -> Timestamp,
    ) -> Fired<K, A::Out> {
        let time = i128::from(due.timer.time().as_millis()) + i128::from(due.timer.tag());
        let (grid, (key, pane)) = (self.schedule.grid, table.key_at(due.slot));
        let holder = if pane == HOLDER { Some(due.slot) } else { table.slot_of(key, HOLDER) };
        let is_window = grid.window_after(time - 1) == time;
        let value =
            holder.filter(|_| is_window).and_then(|it| self.merge(aggregate, table, it, time));
        let next = if pane == HOLDER {
            self.tidy(table, due.slot, time)
        } else {
            let fired = i128::from(table.watermark_at(due.slot, watermark()).as_millis())
                .min(*grid.windows_of(pane).end());
            Some(grid.window_after(time)).filter(|next| *next <= fired)
        };
        table.fire(due, |_, _, entry| {
            next.into_iter().for_each(|next| entry.set_timer(self.schedule.timer(next)));
            let (value, key, window) = (value?, entry.key().clone(), grid.bounds(time));
            Some((Windowed { key, window, value }, clamp(time)))
        })
    }

    /// The result of a key's window, unless it is empty.
    fn merge<K: Key, A: Aggregate>(
        &self,
        aggregate: &A,
        table: &Table<K, Timestamp, A::Accumulator>,
        holder: Slot,
        window: i128,
    ) -> Option<A::Out> {
        let (start, last) = (self.schedule.grid.bounds(window).start, clamp(window));
        let pane_at = |slot| table.key_at(slot).1;
        let panes = self.panes.get(holder.index())?;
        let panes = panes.range(count_before(panes, |slot| pane_at(*slot) < start)..).copied();
        let mut merged = None;
        for slot in panes.take_while(|slot| pane_at(*slot) <= last) {
            aggregate
                .merge(merged.get_or_insert_with(|| aggregate.create()), table.value_at(slot)?);
        }
        Some(aggregate.result(&merged?))
    }

    /// Puts away the panes that a key is done with at `time`. Returns when it next has work.
    fn tidy<K: Key, V: 'static>(
        &mut self,
        table: &mut Table<K, Timestamp, V>,
        holder: Slot,
        time: i128,
    ) -> Option<i128> {
        let (schedule, panes) = (&self.schedule, self.panes.get_mut(holder.index())?);
        let expiry = |slot: &Slot| schedule.expiry(table.key_at(*slot).1);
        let Some(alive) = panes.iter().position(|slot| expiry(slot) > time) else {
            std::mem::take(panes).into_iter().for_each(|slot| table.clear_at(slot));
            return None;
        };
        let expiry = expiry(&panes[alive]);
        panes.drain(..alive).for_each(|slot| table.clear_at(slot));

        // Only stragglers will still look for a pane whose time is up. At most two end in a slide.
        let over = count_before(panes, |slot| table.key_at(*slot).1 <= clamp(time));
        panes.range(over.saturating_sub(2)..over).for_each(|slot| table.shelve(*slot));

        let pane_at = |slot| table.key_at(slot).1;
        let start = schedule.grid.bounds(schedule.grid.window_after(time)).start;
        let next = panes
            .get(count_before(panes, |slot| pane_at(*slot) < start))
            .map(|slot| pane_at(*slot));
        Some(next.map_or(expiry, |pane| schedule.firing(pane, time).min(expiry)))
    }
}
