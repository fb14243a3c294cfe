//! Further shapes of job. Each is a [`Job`] for postroom, and beside that the [`Logic`] of `bare`.

use std::mem;
use std::time::Duration;

use postroom::{Chain, Either, Offset, Session, Stream};

use crate::events::{MAX_DISORDER_MS, Row, skewed};
use crate::handwritten::{KeyedSum, Logic, Map, Window};
use crate::operators::{Job, RunningSum, WindowSum, sum_by_key};
use crate::workload::{GAP_MS, JOIN_MS};

#[derive(Default)]
pub(crate) struct FiveOperators(KeyedSum, Window);

impl Job for FiveOperators {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>> {
        let kept = events.filter(|row| row.value >= 16);
        let sums = kept.key_by(|row| row.key).process("running", RunningSum);
        WindowSum::apply(sums.map(|sum| Row { key: sum.value % 1000, ..sum }))
    }
}

impl Logic for FiveOperators {
    #[inline]
    fn on_event(&mut self, event: Row, mut emit: impl FnMut(Row)) {
        if event.value >= 16 {
            self.0.on_event(event, |Row { value, .. }| {
                self.1.on_event(Row { key: value % 1000, time: event.time, value }, &mut emit);
            });
        }
    }

    fn on_watermark(&mut self, watermark: i64, emit: impl FnMut(Row)) {
        self.1.on_watermark(watermark, emit);
    }
}

#[derive(Default)]
pub(crate) struct SkewedSum(KeyedSum);

impl Job for SkewedSum {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>> {
        RunningSum::apply(events.map(skewed))
    }
}

impl Logic for SkewedSum {
    #[inline]
    fn on_event(&mut self, event: Row, emit: impl FnMut(Row)) {
        self.0.on_event(skewed(event), emit);
    }
}

/// Enough buckets that no two pending milliseconds share one.
const BUCKETS: usize = ((MAX_DISORDER_MS + GAP_MS + 1) as usize).next_power_of_two();

struct Open {
    start: i64,
    end: i64,
    sum: u64,
    /// The bucket that its key is in. A session that grows moves only when that comes up.
    due: i64,
}

pub(crate) struct SessionSum {
    open: Map<Vec<Open>>,
    /// A ring of keys, one bucket for each millisecond.
    buckets: Vec<Vec<u64>>,
    /// The first millisecond that has not fired.
    next: i64,
}

impl Default for SessionSum {
    fn default() -> Self {
        Self { open: Map::default(), buckets: vec![Vec::new(); BUCKETS], next: 0 }
    }
}

impl Job for SessionSum {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>> {
        sum_by_key(events, Session::with_gap(Duration::from_millis(GAP_MS as u64)).into())
    }
}

impl Logic for SessionSum {
    #[inline]
    fn on_event(&mut self, Row { key, time, value }: Row, _emit: impl FnMut(Row)) {
        let (open, end) = (self.open.entry(key).or_default(), time + GAP_MS);
        let mut new = Open { start: time, end, sum: value, due: i64::MAX };
        open.retain(|it| {
            let joins = it.start <= end && time <= it.end;
            if joins {
                (new.start, new.end) = (new.start.min(it.start), new.end.max(it.end));
                (new.sum, new.due) = (new.sum + it.sum, new.due.min(it.due));
            }
            !joins
        });
        if new.due == i64::MAX {
            new.due = end - 1;
            self.buckets[new.due as usize % BUCKETS].push(key);
        }
        open.push(new);
    }

    fn on_watermark(&mut self, watermark: i64, mut emit: impl FnMut(Row)) {
        // One lap empties the ring, however far the watermark has jumped.
        for time in (self.next..=watermark).take(BUCKETS) {
            let mut keys = mem::take(&mut self.buckets[time as usize % BUCKETS]);
            for key in keys.drain(..) {
                self.open.entry(key).or_default().retain_mut(|it| {
                    if it.end - 1 == time {
                        emit(Row { key, time: it.end, value: it.sum });
                    } else if it.due == time {
                        it.due = it.end - 1;
                        self.buckets[it.due as usize % BUCKETS].push(key);
                    }
                    it.end - 1 > time
                });
            }
            self.buckets[time as usize % BUCKETS] = keys; // Keeps the allocation.
            self.next = time + 1;
        }
    }
}

/// Drops a key's old events when its next one comes, and so needs no timers.
#[derive(Default)]
pub(crate) struct EvenWithOdd {
    kept: Map<Vec<Row>>,
    watermark: i64,
}

#[inline]
fn pair(even: &Row, odd: &Row) -> Row {
    Row { key: even.key, time: even.time.max(odd.time), value: 256 * even.value + odd.value }
}

impl Job for EvenWithOdd {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>> {
        let reach = Duration::from_millis(JOIN_MS as u64);
        events
            .map(|row| if row.value % 2 == 0 { Either::Left(row) } else { Either::Right(row) })
            .key_by(|(Either::Left(row) | Either::Right(row))| row.key)
            .interval_join("pairs", Offset::before(reach)..=Offset::after(reach), pair)
    }
}

impl Logic for EvenWithOdd {
    #[inline]
    fn on_event(&mut self, event: Row, mut emit: impl FnMut(Row)) {
        let kept = self.kept.entry(event.key).or_default();
        kept.retain(|old| {
            if old.value % 2 != event.value % 2 && (old.time - event.time).abs() <= JOIN_MS {
                emit(if old.value % 2 == 0 { pair(old, &event) } else { pair(&event, old) });
            }
            old.time + JOIN_MS > self.watermark
        });
        kept.push(event);
    }

    fn on_watermark(&mut self, watermark: i64, _emit: impl FnMut(Row)) {
        self.watermark = watermark;
    }
}
