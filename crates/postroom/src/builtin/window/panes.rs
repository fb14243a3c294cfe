//! Tumbling and sliding windows: an accumulator for each key and pane, so that a record costs one
//! table access however many windows it is in.
//!
//! Where windows do not overlap, a pane is a whole window, and has the timers that fire and erase
//! it. Where they do, see [`Overlap`]. A late record has its windows fired again by a timer on its
//! pane that is due at once, so that firing can pause and be saved like any other.

use std::ops::Range;
use std::time::Duration;

use postroom_mailbox::Timestamp;

use super::grid::{Grid, Pane, clamp};
use super::overlap::{HOLDER, Overlap};
use super::{Aggregate, Fired, Fold, WindowSpec, Windowed};
use crate::keyed::KeyedBackend;
use crate::state::{Due, Key, KeySelector, Miss, Schema, Slot, Table, Timer};

const NEVER: Range<Timestamp> = Timestamp::MAX..Timestamp::MIN;

pub(super) struct Panes<K, V> {
    pub(super) backend: KeyedBackend<K, Timestamp, V>,
    pub(super) windows: PaneWindows<V>,
}

/// The rest of [`Panes`], apart so that it can be borrowed while the backend fires.
pub(super) struct PaneWindows<V> {
    pub(super) grid: Grid,
    /// The pane of the last record. The next is most likely in it too, which saves a division.
    pub(super) recent: Pane,
    /// The timestamps that go straight to the recent pane, which is all that most records check.
    /// It is empty in processing time, and once a window of that pane is due.
    pub(super) timely: Range<Timestamp>,
    /// Windows up to this may have fired, though the watermark is lower: it was reset, or their keys
    /// came from a task that was further on.
    pub(super) horizon: Timestamp,
    overlap: Option<Box<Overlap<V>>>,
}

impl<K: Key, V: 'static> Panes<K, V> {
    pub(super) fn new(spec: &WindowSpec, schema: Schema<V>) -> Self {
        let grid = Grid::new(spec);
        let overlap = grid.overlaps().then(|| Box::new(Overlap::new(grid, *spec)));
        let windows = PaneWindows {
            grid,
            recent: grid.pane_of(Timestamp::MIN),
            timely: NEVER,
            horizon: Timestamp::MIN,
            overlap,
        };
        let mut backend = KeyedBackend::new(schema);
        if spec.layout.processing_time {
            backend.set_last_timer(move |pane, _| Some(clamp(*grid.windows_of(pane).end())));
        }
        backend.table.families.head = grid.overlaps().then_some(HOLDER);
        Self { backend, windows }
    }

    #[inline(always)]
    pub(super) fn is_timely(&self, timestamp: Option<Timestamp>) -> bool {
        timestamp.is_some_and(|time| self.windows.timely.contains(&time))
    }

    #[inline]
    pub(super) fn on_watermark(&mut self, watermark: Timestamp) {
        if self.windows.recent.fires <= watermark {
            self.windows.timely = NEVER;
        }
    }

    /// Hands the record back if it is late.
    #[inline(always)]
    pub(super) fn add<S: KeySelector<A::In, Key = K>, A: Aggregate<Accumulator = V>>(
        &mut self,
        fold: &Fold<S, A>,
        record: A::In,
        time: Timestamp,
        watermark: Timestamp,
    ) -> Option<A::In> {
        let PaneWindows { grid, recent, timely, horizon, .. } = &mut self.windows;
        if !(recent.first..=recent.last).contains(&time) {
            *recent = grid.pane_of(time);
        }
        if recent.fires <= watermark {
            *timely = NEVER;
            return self.add_behind(fold, record, time, watermark);
        }
        if recent.fires <= *horizon {
            *timely = NEVER;
            self.add_and_rearm(fold, record, watermark);
            return None;
        }
        if !fold.spec.layout.processing_time {
            *timely = recent.first..recent.last + Duration::from_millis(1);
        }
        self.insert(fold, record, watermark, None);
        None
    }

    /// Takes a record that is on time for a pane whose timers may be spent.
    #[inline(never)]
    fn add_and_rearm<S: KeySelector<A::In, Key = K>, A: Aggregate<Accumulator = V>>(
        &mut self,
        fold: &Fold<S, A>,
        record: A::In,
        watermark: Timestamp,
    ) {
        let firing = self.windows.overlap.is_none().then_some(self.windows.recent.last);
        let slot = self.insert(fold, record, watermark, firing);
        if let Some(overlap) = &mut self.windows.overlap {
            overlap.arm(&mut self.backend.table, slot, watermark);
            overlap.forget_partials(&self.backend.table, slot);
        }
    }

    /// Takes a record that is in a window that is due already, or in none.
    #[inline(never)]
    fn add_behind<S: KeySelector<A::In, Key = K>, A: Aggregate<Accumulator = V>>(
        &mut self,
        fold: &Fold<S, A>,
        record: A::In,
        time: Timestamp,
        watermark: Timestamp,
    ) -> Option<A::In> {
        let grid = &self.windows.grid;
        let (earliest, latest) = grid.windows_of(time).into_inner();
        if earliest > latest || fold.spec.expiry(clamp(latest)) <= watermark {
            return (fold.spec.expiry(time) <= watermark).then_some(record);
        }
        let erased = i128::from(watermark.as_millis()) - i128::from(fold.spec.lateness);
        let first_alive = clamp(earliest.max(grid.window_after(erased)));
        let refire = (first_alive <= watermark).then_some(first_alive);
        let slot = self.insert(fold, record, watermark, refire);
        if let Some(overlap) = &mut self.windows.overlap {
            overlap.forget_partials(&self.backend.table, slot);
        }
        self.backend.look_for_due();
        None
    }

    /// Takes a record that [is timely](Self::is_timely).
    #[inline(always)]
    pub(super) fn add_timely<S: KeySelector<A::In, Key = K>, A: Aggregate<Accumulator = V>>(
        &mut self,
        fold: &Fold<S, A>,
        record: A::In,
        guess: Option<Slot>,
    ) {
        match self.backend.table.confirm(guess, &record, &fold.selector, self.windows.recent.last) {
            Ok(slot) => self.backend.table.visit(
                slot,
                #[inline(always)]
                |pane| {
                    fold.aggregate.add(pane.or_insert_with(|| fold.aggregate.create()), record);
                },
            ),
            Err(miss) => {
                std::hint::cold_path();
                self.add_missed(fold, miss, record);
            }
        }
    }

    #[inline(never)]
    fn add_missed<S: KeySelector<A::In, Key = K>, A: Aggregate<Accumulator = V>>(
        &mut self,
        fold: &Fold<S, A>,
        miss: Miss<K>,
        record: A::In,
    ) {
        let slot =
            self.backend.table.claim(miss, &record, &fold.selector, self.windows.recent.last);
        self.add_at(slot, fold, record, self.backend.watermark(), None);
    }

    /// Adds a record to the recent pane. Its windows from `refire` to the watermark fire again.
    #[inline(always)]
    fn insert<S: KeySelector<A::In, Key = K>, A: Aggregate<Accumulator = V>>(
        &mut self,
        fold: &Fold<S, A>,
        record: A::In,
        watermark: Timestamp,
        refire: Option<Timestamp>,
    ) -> Slot {
        let slot =
            self.backend.table.slot_for(None, &record, &fold.selector, self.windows.recent.last);
        self.add_at(slot, fold, record, watermark, refire);
        slot
    }

    #[inline(always)]
    fn add_at<S, A: Aggregate<Accumulator = V>>(
        &mut self,
        slot: Slot,
        Fold { aggregate, spec, .. }: &Fold<S, A>,
        record: A::In,
        watermark: Timestamp,
        refire: Option<Timestamp>,
    ) {
        let PaneWindows { recent, overlap, .. } = &mut self.windows;
        let opened = self.backend.table.visit(slot, |pane| {
            let opened = pane.get().is_none();
            if opened && overlap.is_none() {
                pane.set_timer(spec.timer(recent.last));
            }
            refire.into_iter().for_each(|window| pane.set_timer(Timer::event(window)));
            aggregate.add(pane.or_insert_with(|| aggregate.create()), record);
            opened
        });
        if let (true, Some(overlap)) = (opened, overlap) {
            overlap.open(&mut self.backend.table, slot, watermark);
        }
    }
}

impl<V: 'static> PaneWindows<V> {
    /// Whether a window that `time` is in has fired.
    pub(super) fn has_fired_for(&self, time: Timestamp, watermark: Timestamp) -> bool {
        let windows = self.grid.windows_of(time);
        !windows.is_empty() && clamp(*windows.start()) <= watermark
    }

    #[inline]
    pub(super) fn fire<K: Key, S, A: Aggregate<Accumulator = V>>(
        &mut self,
        Fold { aggregate, spec, .. }: &Fold<S, A>,
        table: &mut Table<K, Timestamp, A::Accumulator>,
        due: Due,
        watermark: impl FnOnce() -> Timestamp,
    ) -> Fired<K, A::Out> {
        if let Some(overlap) = &mut self.overlap {
            return overlap.fire(aggregate, table, due, watermark);
        }
        table.fire(due, |timer, last, pane| {
            let fired = pane.get().filter(|_| timer.time() == last).map(|accumulator| {
                let window = self.grid.bounds(*self.grid.windows_of(last).end());
                let value = aggregate.result(accumulator);
                (Windowed { key: pane.key().clone(), window, value }, last)
            });
            match spec.expiry(last) {
                expiry if expiry <= timer.time() => drop(pane.clear()),
                expiry => pane.set_timer(spec.timer(expiry)),
            }
            fired
        })
    }
}
