//! The workloads' state and logic written by hand, for engines that bring none of their own.
//!
//! Keys go through a general hash map, as they must in any real job. Time is another matter: the
//! rings below rely on the stream's bounded disorder, as code written for one job may.

use std::{array, mem};

use hashbrown::hash_map::Entry;

use crate::events::{MAX_DISORDER_MS, Row};
use crate::workload::{SLIDING_MS, TIMEOUT_MS, WINDOW_MS, key_names};

pub(crate) type Map<V, K = u64> = hashbrown::HashMap<K, V, foldhash::fast::RandomState>;

/// A keyed operator, less whatever drives it.
pub(crate) trait Logic: Default + 'static {
    fn on_event(&mut self, event: Row, emit: impl FnMut(Row));

    fn on_watermark(&mut self, _watermark: i64, _emit: impl FnMut(Row)) {}
}

#[derive(Default)]
pub(crate) struct KeyedSum {
    sums: Map<u64>,
}

impl Logic for KeyedSum {
    #[inline]
    fn on_event(&mut self, event: Row, mut emit: impl FnMut(Row)) {
        let sum = self.sums.entry(event.key).or_default();
        *sum += event.value;
        emit(Row { key: event.key, time: 0, value: *sum });
    }
}

pub(crate) struct SumByName {
    names: &'static [String],
    sums: Map<u64, String>,
}

impl Default for SumByName {
    fn default() -> Self {
        Self { names: key_names(), sums: Map::default() }
    }
}

impl Logic for SumByName {
    #[inline]
    fn on_event(&mut self, event: Row, mut emit: impl FnMut(Row)) {
        let sum = self.sums.entry_ref(self.names[event.key as usize].as_str()).or_default();
        *sum += event.value;
        emit(Row { key: event.key, time: 0, value: *sum });
    }
}

/// Disorder is shorter than a window, so only two are ever open.
const OPEN_WINDOWS: usize = 2;
const _: () = assert!(MAX_DISORDER_MS < WINDOW_MS);

#[derive(Default)]
pub(crate) struct Window {
    /// A ring of sums by key, one map for each open window.
    sums: [Map<u64>; OPEN_WINDOWS],
    /// The start of the oldest open window.
    start: i64,
}

impl Window {
    #[inline]
    fn sums_at(&mut self, time: i64) -> &mut Map<u64> {
        &mut self.sums[time as usize / WINDOW_MS as usize % OPEN_WINDOWS]
    }
}

impl Logic for Window {
    #[inline]
    fn on_event(&mut self, event: Row, _emit: impl FnMut(Row)) {
        *self.sums_at(event.time).entry(event.key).or_default() += event.value;
    }

    fn on_watermark(&mut self, watermark: i64, mut emit: impl FnMut(Row)) {
        // One lap empties the ring, however far the watermark has jumped.
        for _ in 0..OPEN_WINDOWS {
            let end = self.start + WINDOW_MS;
            if watermark < end - 1 {
                break;
            }
            for (key, value) in self.sums_at(self.start).drain() {
                emit(Row { key, time: end, value });
            }
            self.start = end;
        }
    }
}

const PANES: usize = (SLIDING_MS / WINDOW_MS) as usize;

/// Tumbling sums, each kept until the last sliding window that it is in has fired.
#[derive(Default)]
pub(crate) struct SlidingPanes {
    open: Window,
    /// For each key, a ring of its latest sums.
    closed: Map<[Option<u64>; PANES]>,
}

impl Logic for SlidingPanes {
    #[inline]
    fn on_event(&mut self, event: Row, emit: impl FnMut(Row)) {
        self.open.on_event(event, emit);
    }

    fn on_watermark(&mut self, watermark: i64, mut emit: impl FnMut(Row)) {
        // This many slides empty both rings, however far the watermark has jumped.
        for _ in 0..OPEN_WINDOWS + PANES {
            let end = self.open.start + WINDOW_MS;
            if watermark < end - 1 {
                break;
            }
            let place = (end / WINDOW_MS) as usize % PANES;
            self.open.on_watermark(end - 1, |Row { key, value, .. }| {
                self.closed.entry(key).or_default()[place] = Some(value);
            });
            self.closed.retain(|&key, panes| {
                emit(Row { key, time: end, value: panes.iter().flatten().sum() });
                panes[(place + 1) % PANES] = None;
                panes.iter().any(Option::is_some)
            });
        }
    }
}

/// Enough buckets that no two pending milliseconds share one.
const BUCKETS: usize = ((MAX_DISORDER_MS + TIMEOUT_MS + 1) as usize).next_power_of_two();

/// A timer wheel that postpones lazily.
///
/// Invariant: a key with a timer is in a bucket at or before its due time. So postponing, the
/// common case, touches only the map, and the key moves when its old bucket comes up.
pub(crate) struct Timers {
    due: Map<i64>,
    /// A ring of keys, one bucket for each millisecond.
    buckets: [Vec<u64>; BUCKETS],
    /// The first millisecond that has not fired.
    next: i64,
}

impl Default for Timers {
    fn default() -> Self {
        Self { due: Map::default(), buckets: array::from_fn(|_| Vec::new()), next: 0 }
    }
}

impl Timers {
    #[inline]
    fn bucket(&mut self, time: i64) -> &mut Vec<u64> {
        &mut self.buckets[time as usize % BUCKETS]
    }
}

impl Logic for Timers {
    #[inline]
    fn on_event(&mut self, event: Row, _emit: impl FnMut(Row)) {
        let due = event.time + TIMEOUT_MS;
        if self.due.insert(event.key, due).is_none_or(|old| due < old) {
            self.bucket(due).push(event.key);
        }
    }

    fn on_watermark(&mut self, watermark: i64, mut emit: impl FnMut(Row)) {
        // One lap empties the ring, however far the watermark has jumped.
        for time in (self.next..=watermark).take(BUCKETS) {
            let mut keys = mem::take(self.bucket(time));
            for key in keys.drain(..) {
                let Entry::Occupied(timer) = self.due.entry(key) else { continue };
                let due = *timer.get();
                if due == time {
                    timer.remove();
                    emit(Row { key, time, value: 0 });
                } else {
                    self.bucket(due).push(key);
                }
            }
            *self.bucket(time) = keys; // Keeps the allocation.
            self.next = time + 1;
        }
    }
}
