//! Fires sliding windows that overlap, by merging the panes that they share.
//!
//! A key has one timer, for the next time that one of its windows fires or one of its panes
//! expires. So state grows with the panes that have records, and a firing merges only those,
//! however many windows overlap.

use std::collections::BTreeSet;

use postroom_mailbox::Timestamp;

use super::grid::{Grid, clamp};
use super::{Aggregate, Fired, Rules, Windowed};
use crate::state::{Due, Key, Lent, State, Table, Timer};

/// The pane whose entry has a key's timer. No window of this pane can fire twice, so no timer for
/// a late record is ever on it.
const HOLDER: Timestamp = Timestamp::MAX;

pub(super) struct Overlap<K> {
    schedule: Schedule,
    /// Each key's panes in order. It is only an index, and is never saved.
    panes: Table<K, (), BTreeSet<Timestamp>>,
}

struct Schedule {
    grid: Grid,
    rules: Rules,
}

impl Schedule {
    /// Windows past the end of time all fire at its end, in the order of how far past they reach.
    fn timer(&self, time: i128) -> Timer {
        let at = clamp(time);
        self.rules.timer(at).tagged((time - i128::from(at.as_millis())) as u64)
    }

    fn expiry(&self, pane: Timestamp) -> i128 {
        let latest = *self.grid.windows_of(pane).end();
        latest.max(self.rules.expiry(clamp(latest)).as_millis().into())
    }

    /// When a key next has something to do, if all up to `time` is done.
    fn next_after(&self, time: i128, panes: &BTreeSet<Timestamp>) -> Option<i128> {
        let expiry = panes.iter().map(|pane| self.expiry(*pane)).find(|expiry| *expiry > time)?;
        let window = self.grid.window_after(time);
        let pane = panes.range(self.grid.bounds(window).start..).next();
        let firing = pane.map(|pane| window.max(*self.grid.windows_of(*pane).start()));
        Some(firing.map_or(expiry, |firing| firing.min(expiry)))
    }
}

impl<K: Key> Overlap<K> {
    pub(super) fn new(grid: Grid, rules: Rules) -> Self {
        Self { schedule: Schedule { grid, rules }, panes: Table::new(BTreeSet::schema()) }
    }

    fn index(&mut self, key: &K, pane: Timestamp) {
        self.panes.access(key, &Lent, (), |_, panes| panes.or_default().insert(pane));
    }

    pub(super) fn reindex<V: 'static>(&mut self, table: &Table<K, Timestamp, V>) {
        table.keys_with_values().for_each(|(key, pane)| self.index(key, pane));
    }

    /// Takes note of a pane that has got its first record.
    #[inline(never)]
    pub(super) fn open<V: 'static>(
        &mut self,
        table: &mut Table<K, Timestamp, V>,
        key: &K,
        pane: Timestamp,
        watermark: Timestamp,
    ) {
        self.index(key, pane);
        let schedule = &self.schedule;
        let unfired = schedule.grid.window_after(watermark.as_millis().into());
        let firing = unfired.max(*schedule.grid.windows_of(pane).start());
        let timer = schedule.timer(firing.min(schedule.expiry(pane)));
        table.access(key, &Lent, HOLDER, |_, holder| holder.keep_earlier_timer(timer));
    }

    pub(super) fn fire<A: Aggregate>(
        &mut self,
        aggregate: &A,
        table: &mut Table<K, Timestamp, A::Accumulator>,
        due: Due,
        watermark: Timestamp,
    ) -> Fired<K, A::Out> {
        let (schedule, grid) = (&self.schedule, &self.schedule.grid);
        let (key, time) = table.fire(due, |timer, pane, entry| {
            let time = i128::from(timer.time().as_millis()) + i128::from(timer.tag());
            let next = if pane == HOLDER {
                let panes = self.panes.get(entry.key(), (), None);
                panes.and_then(|panes| schedule.next_after(time, panes))
            } else {
                let fired = i128::from(watermark.as_millis()).min(*grid.windows_of(pane).end());
                Some(grid.window_after(time)).filter(|next| *next <= fired)
            };
            next.into_iter().for_each(|next| entry.set_timer(schedule.timer(next)));
            (entry.key().clone(), time)
        });

        let window = grid.bounds(time);
        let merged = self.panes.access(&key, &Lent, (), |key, indexed| {
            let panes = indexed.get_mut()?;
            let mut merged = None;
            if grid.window_after(time - 1) == time {
                let parts = panes.range(window.start..).take_while(|pane| **pane <= clamp(time));
                for part in parts.filter_map(|pane| table.get(key, *pane, None)) {
                    aggregate.merge(merged.get_or_insert_with(|| aggregate.create()), part);
                }
            }
            while let Some(&pane) = panes.first().filter(|pane| schedule.expiry(**pane) <= time) {
                panes.pop_first();
                table.access(key, &Lent, pane, |_, entry| entry.clear());
            }
            if panes.is_empty() {
                indexed.clear();
            }
            merged
        })?;
        Some((Windowed { key, window, value: aggregate.result(&merged) }, clamp(time)))
    }
}
