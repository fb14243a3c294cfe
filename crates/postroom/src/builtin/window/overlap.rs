//! Fires sliding windows that overlap, by merging the panes that they share.
//!
//! A key has one timer, for the next time that one of its windows fires or one of its panes
//! expires. So state grows with the panes that have records, however many windows overlap.

use std::collections::VecDeque;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use postroom_mailbox::Timestamp;

use super::grid::{Grid, clamp};
use super::partials::{Cuts, Partials, merge_all};
use super::schedule::{Moment, Schedule};
use super::{Aggregate, Fired, WindowSpec, Windowed};
use crate::state::{Due, Itself, Key, Slot, Table, Timer};

/// The pane whose entry has a key's timer, and under which the table lists the key's other panes. No
/// window of this pane can fire twice, so no timer for a late record is ever on it.
pub(super) const HOLDER: Timestamp = Timestamp::MAX;

/// A window with more panes than this is merged from [`Partials`].
const FEW: usize = 16;

pub(super) struct Overlap<V> {
    schedule: Schedule,
    partials: AllPartials<V>,
}

/// By the slot of each key's holder. They are derived from the table, and are never saved.
type AllPartials<V> = HashMap<Slot, Partials<V>, RandomState>;

/// Panes in order of time, each with its last millisecond.
type PaneList = VecDeque<(Timestamp, Slot)>;

/// How many of the panes are before a time. That is mostly none or one, or all but one or two, unless
/// the watermark lags far behind.
#[inline(always)]
fn count_before(panes: &PaneList, time: i128) -> usize {
    let is_before = |(pane, _): &(Timestamp, Slot)| i128::from(pane.as_millis()) < time;
    let near_the_start = panes.iter().take(2).position(|it| !is_before(it));
    near_the_start.unwrap_or_else(|| {
        let near_the_end = panes.iter().rev().take(3).position(is_before);
        near_the_end.map_or_else(|| panes.partition_point(is_before), |after| panes.len() - after)
    })
}

impl<V: 'static> Overlap<V> {
    pub(super) fn new(grid: Grid, spec: WindowSpec) -> Self {
        Self { schedule: Schedule::new(grid, spec), partials: HashMap::default() }
    }

    /// Has the pane's windows after `watermark` fire. Returns its key's holder.
    #[inline]
    pub(super) fn arm<K: Key>(
        &mut self,
        table: &mut Table<K, Timestamp, V>,
        slot: Slot,
        watermark: Timestamp,
    ) -> Slot {
        let (key, pane) = table.key_at(slot);
        let timer = self.schedule.first_timer(pane, watermark);
        if let Some(holder) = table.slot_of(key, HOLDER) {
            table.access_at(holder, |holder| holder.keep_earlier_timer(timer));
            return holder;
        }
        table.access(key.clone(), &Itself, HOLDER, |_, holder| {
            holder.set_timer(timer);
            holder.slot()
        })
    }

    /// Takes note of a pane that has got its first record.
    #[inline(never)]
    pub(super) fn open<K: Key>(
        &mut self,
        table: &mut Table<K, Timestamp, V>,
        slot: Slot,
        watermark: Timestamp,
    ) {
        let (pane, holder) = (table.key_at(slot).1, self.arm(table, slot, watermark));
        if table.families.of(holder).members.is_empty() {
            table.shelve(holder);
        }
        let panes = &mut table.families.of(holder).members;
        match panes.back() {
            Some((latest, _)) if *latest > pane => {
                panes.insert(count_before(panes, pane.as_millis().into()), (pane, slot));
            }
            _ => panes.push_back((pane, slot)),
        }
    }

    /// Takes note of a record in a pane that a window may have merged already.
    pub(super) fn forget_partials<K: Key>(&mut self, table: &Table<K, Timestamp, V>, slot: Slot) {
        if let Some(holder) = table.slot_of(table.key_at(slot).0, HOLDER) {
            self.partials.remove(&holder);
        }
    }

    #[inline]
    pub(super) fn fire<K: Key, A: Aggregate<Accumulator = V>>(
        &mut self,
        aggregate: &A,
        table: &mut Table<K, Timestamp, V>,
        due: Due,
        watermark: impl FnOnce() -> Timestamp,
    ) -> Fired<K, A::Out> {
        self.schedule.turn_to(due.timer);
        let (key, pane) = table.key_at(due.slot);
        let holder = if pane == HOLDER { Some(due.slot) } else { table.slot_of(key, HOLDER) };
        let (schedule, partials) = (&self.schedule, &mut self.partials);
        let Moment { time, window, next: (_, next), .. } = schedule.moment();
        let result = holder.zip(window.as_ref()).and_then(|(holder, (window, cuts))| {
            Some((*window, aggregate.result(&merge(aggregate, table, holder, cuts, partials)?)))
        });
        let timer = if pane == HOLDER {
            tidy(table, due.slot, schedule, partials)
        } else {
            let fired = i128::from(table.watermark_at(due.slot, watermark()).as_millis())
                .min(*schedule.grid.windows_of(pane).end());
            (*next <= fired).then(|| schedule.timer(*next))
        };
        table.fire(due, |_, _, entry| {
            timer.into_iter().for_each(|timer| entry.set_timer(timer));
            let (window, value) = result?;
            Some((Windowed { key: entry.key().clone(), window, value }, clamp(*time)))
        })
    }
}

/// The accumulator of a window, unless it is empty.
#[inline(always)]
fn merge<K: Key, A: Aggregate>(
    aggregate: &A,
    table: &mut Table<K, Timestamp, A::Accumulator>,
    holder: Slot,
    cuts: &Cuts,
    partials: &mut AllPartials<A::Accumulator>,
) -> Option<A::Accumulator> {
    let family = table.families.of(holder);
    let all =
        count_before(&family.members, cuts.start)..count_before(&family.members, cuts.last + 1);
    let is_long = all.len() > FEW;
    if std::mem::replace(&mut family.is_cached, is_long) != is_long {
        partials.remove(&holder);
    }
    if is_long {
        table.families.vacated.drain(..).for_each(|vacated| drop(partials.remove(&vacated)));
    }
    let panes = &table.families.get(holder)?.members;
    let with_value = |&(pane, slot): &(Timestamp, Slot)| Some((pane, table.value_at(slot)?));
    if !is_long {
        return merge_all(aggregate, panes.range(all).filter_map(with_value).map(|it| it.1));
    }
    partials.entry(holder).or_insert_with(Partials::new).merge(aggregate, *cuts, |from, until| {
        panes.range(count_before(panes, from)..count_before(panes, until)).filter_map(with_value)
    })
}

/// Puts away the panes that a key is done with at this moment. Returns its next timer.
#[inline(always)]
fn tidy<K: Key, V: 'static>(
    table: &mut Table<K, Timestamp, V>,
    holder: Slot,
    schedule: &Schedule,
    partials: &mut AllPartials<V>,
) -> Option<Timer> {
    let Moment { time, alive_from, ended_from, next, next_timer, .. } = schedule.moment();
    let millis = |(pane, _): &(Timestamp, Slot)| i128::from(pane.as_millis());
    let mut panes = std::mem::take(&mut table.families.of(holder).members);
    while let Some((_, slot)) = panes.pop_front_if(|it| millis(it) < *alive_from) {
        table.access_at(slot, |pane| drop(pane.clear()));
    }
    let Some(&(oldest, _)) = panes.front() else {
        if std::mem::take(&mut table.families.of(holder).is_cached) {
            partials.remove(&holder);
        }
        return None;
    };
    // Only stragglers will still look for a pane whose time is up.
    let over = panes.range(..count_before(&panes, time + 1)).rev();
    over.take_while(|it| millis(it) >= *ended_from).for_each(|(_, slot)| table.shelve(*slot));

    let first = panes.get(count_before(&panes, next.0)).copied();
    table.families.of(holder).members = panes;
    next_timer.filter(|_| first.is_some_and(|it| millis(&it) <= next.1)).or_else(|| {
        let firing = first.map_or(i128::MAX, |(pane, _)| schedule.firing(pane, *time));
        Some(schedule.timer(firing.min(schedule.expiry(oldest))))
    })
}
