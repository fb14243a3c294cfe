//! The plainest reading of each workload. Engines share logic, so agreeing is not enough.

use std::collections::BTreeMap;

use crate::actors::RING;
use crate::checksum::Checksum;
use crate::events::{
    MINUTE_MS, Row, by_the_minute, counted, crowd_then_few, event_among, one_key_in_a_hundred,
    skewed, splitmix64, stream,
};
use crate::workload::{
    EVENTS_AFTER_RESTORE, GAP_MS, JOIN_MS, KEYED_SUM_KEYS, SLIDING_MS, TIMEOUT_MS, TIMERS_KEYS,
    WINDOW_KEYS, WINDOW_MS, Workload, checkpoint_keys, large_state_keys, scale_events,
    struct_state_keys,
};

fn windows(
    events: impl Iterator<Item = Row>,
    size: i64,
    slide: i64,
    mut emit: impl FnMut(u64, i64, u64),
) {
    let mut sums = BTreeMap::new();
    for Row { key, time, value } in events {
        for slides in time / slide + 1..=(time + size) / slide {
            *sums.entry((key, slides * slide)).or_insert(0) += value;
        }
    }
    sums.into_iter().for_each(|((key, end), sum)| emit(key, end, sum));
}

/// Every key has had one event of value 0 before these.
fn accounts(events: impl Iterator<Item = Row>, mut emit: impl FnMut(u64, i64, u64)) {
    let mut accounts = BTreeMap::new();
    for Row { key, value, .. } in events {
        let (sum, count) = accounts.entry(key).or_insert((0, 1));
        (*sum, *count) = (*sum + value, *count + 1);
        let part = format!("{:016x}", splitmix64(key * 6 + *count % 96 / 16));
        emit(key, part.as_bytes()[*count as usize % 16].into(), *sum);
    }
}

fn events_without_watermarks(workload: Workload, n: u64) -> impl Iterator<Item = Row> {
    let (keys, in_order, at_random) = match workload {
        Workload::Checkpoint => (checkpoint_keys(n), 0, n),
        Workload::StructState => (struct_state_keys(n), 0, n),
        Workload::LargeState => (large_state_keys(n), 0, n),
        Workload::Restore => (n, 0, EVENTS_AFTER_RESTORE),
        Workload::ManyKeys | Workload::ManyTimers => (n, n, scale_events(n)),
        _ => (KEYED_SUM_KEYS, 0, n),
    };
    let first = (0..in_order).map(move |key| Row { key, ..event_among(keys, key) });
    first.chain((in_order..in_order + at_random).map(move |index| event_among(keys, index)))
}

pub(crate) fn model(workload: Workload, n: u64) -> Checksum {
    let mut checksum = Checksum::default();
    let mut emit = |key, time, value| checksum.add(Row { key, time, value });
    match workload {
        Workload::KeyedSum
        | Workload::StringKeys
        | Workload::Checkpoint
        | Workload::Handoff
        | Workload::HandoffLatency
        | Workload::Startup
        | Workload::SkewedKeys
        | Workload::FanIn
        | Workload::Exchange
        | Workload::ManyKeys => {
            let mut sums = BTreeMap::new();
            for event in events_without_watermarks(workload, n) {
                let Row { key, value, .. } = match workload {
                    Workload::SkewedKeys => skewed(event),
                    Workload::FanIn | Workload::Exchange => counted(event),
                    _ => event,
                };
                let sum = sums.entry(key).or_insert(0);
                *sum += value;
                emit(key, 0, *sum);
            }
        }
        Workload::Window | Workload::SlidingPanes => {
            let size = if workload == Workload::Window { WINDOW_MS } else { SLIDING_MS };
            windows(stream::<WINDOW_KEYS>(n).flat_map(|(_, e)| e), size, WINDOW_MS, emit);
        }
        Workload::SlidingTen => windows(by_the_minute(n), 10 * MINUTE_MS, MINUTE_MS, emit),
        Workload::SlidingDay => windows(by_the_minute(n), 1440 * MINUTE_MS, MINUTE_MS, emit),
        Workload::ClosingWindow => windows(crowd_then_few(n), MINUTE_MS, MINUTE_MS, emit),
        Workload::Chain => {
            let mut sums = BTreeMap::new();
            let kept = events_without_watermarks(workload, n).filter(|event| event.value >= 16);
            let rekeyed = kept.map(|Row { key, time, value }| {
                let sum = sums.entry(key).or_insert(0);
                *sum += value;
                Row { key: *sum % 1000, time, value: *sum }
            });
            windows(rekeyed, WINDOW_MS, WINDOW_MS, emit);
        }
        Workload::Sessions => {
            let mut sessions = BTreeMap::<_, Vec<_>>::new();
            for (watermark, events) in stream::<WINDOW_KEYS>(n) {
                for Row { key, time, value } in events {
                    let (all, mut new) =
                        (sessions.entry(key).or_default(), (time, time + GAP_MS, value));
                    // A session that the watermark had reached fired before this event came.
                    all.retain(|&(start, end, sum)| {
                        let joins = end - 1 > watermark && start <= time + GAP_MS && time <= end;
                        if joins {
                            new = (new.0.min(start), new.1.max(end), new.2 + sum);
                        }
                        !joins
                    });
                    all.push(new);
                }
            }
            for (key, all) in sessions {
                all.into_iter().for_each(|(_, end, sum)| emit(key, end, sum));
            }
        }
        Workload::IntervalJoin => {
            let mut by_key = BTreeMap::<_, Vec<_>>::new();
            for event in events_without_watermarks(workload, n) {
                by_key.entry(event.key).or_default().push(event);
            }
            for (key, all) in by_key {
                for even in all.iter().filter(|it| it.value % 2 == 0) {
                    for odd in all.iter().filter(|it| it.value % 2 == 1) {
                        if (even.time - odd.time).abs() <= JOIN_MS {
                            emit(key, even.time.max(odd.time), 256 * even.value + odd.value);
                        }
                    }
                }
            }
        }
        Workload::Timers => {
            let mut timers = BTreeMap::new();
            for (watermark, events) in stream::<TIMERS_KEYS>(n) {
                for Row { key, time, .. } in events {
                    // A timer that the watermark had reached fired before this event came.
                    match timers.insert(key, time + TIMEOUT_MS) {
                        Some(due) if due <= watermark => emit(key, due, 0),
                        _ => {}
                    }
                }
            }
            timers.into_iter().for_each(|(key, due)| emit(key, due, 0));
        }
        Workload::ManyTimers => {
            let mut timers = BTreeMap::new();
            for Row { key, time, .. } in events_without_watermarks(workload, n) {
                timers.insert(key, time + TIMEOUT_MS);
            }
            timers.into_iter().for_each(|(key, due)| emit(key, due, 0));
        }
        Workload::StructState | Workload::LargeState | Workload::Restore => {
            accounts(events_without_watermarks(workload, n), emit);
        }
        Workload::FewChanges => accounts(one_key_in_a_hundred(n), emit),
        Workload::NexmarkQ3
        | Workload::NexmarkQ4
        | Workload::NexmarkQ5
        | Workload::NexmarkQ7
        | Workload::NexmarkQ8
        | Workload::NexmarkQ11 => {
            let rows = crate::nexmark::model::rows(workload.nexmark_query().unwrap(), n);
            rows.for_each(|Row { key, time, value }| emit(key, time, value));
        }
        Workload::Mailbox => emit(0, 0, n),
        Workload::Tell | Workload::Spawn => emit(0, 0, (0..n).sum()),
        Workload::Ask => emit(0, 0, (0..n).map(|last| last * (last + 1) / 2).sum()),
        Workload::Ring => emit(0, 0, (0..n).map(|hop| hop % RING).sum()),
        Workload::TimerLateness => (0..n).for_each(|timer| emit(timer, 0, 0)),
    }
    checksum
}
