//! Results across keys, on any number of threads.

use std::collections::BTreeMap;
use std::sync::mpsc::channel;

use fastrand::Rng;
use postroom::aggregates::{Combinable, all_max_by_key, top};
use postroom::testing::Harness;
use postroom::{Checkpoints, EventTime, IterSource, Job, MemoryStore, Sliding, Window, Windowed};
use postroom_tests::*;

use crate::support::*;

type Result = Windowed<u8, Option<Vec<u32>>>;
type Best = (Vec<Result>, Vec<Result>);

fn size(result: &Result) -> usize {
    result.value.as_ref().map_or(0, Vec::len)
}

fn best() -> impl Combinable<In = Result, Accumulator = Best, Out = Best> {
    (top(3, size), all_max_by_key(size))
}

/// The window's start, the keys with the most records, and all that tie for first.
fn keys(
    Windowed { window, value: (top, ties), .. }: Windowed<(), Best>,
) -> (i64, Vec<u8>, Vec<u8>) {
    let keys = |results: Vec<Result>| results.iter().map(|it| it.key).collect();
    (window.start.as_millis(), keys(top), keys(ties))
}

fn across() -> Harness<Result, (i64, Vec<u8>, Vec<u8>)> {
    Harness::new(|results| results.across_keys("best", best()).map(keys)).unwrap()
}

fn result(key: u8, size: usize) -> Result {
    Windowed::new(key, Window::new(at(0), at(10)), Some(vec![0; size]))
}

#[test]
fn a_window_fires_at_its_last_millisecond_with_ties_in_order_of_key() {
    let mut harness = across();
    harness.state_memory(0).unwrap();
    for key in (0..=255).rev() {
        harness.record(result(key, if key % 100 == 7 { 2 } else { 1 })).unwrap();
    }
    assert_eq!(harness.restart().unwrap().watermark(at(8)).unwrap().take_records(), []);
    assert_eq!(
        harness.watermark(at(9)).unwrap().take_records(),
        [(0, vec![7, 107, 207], vec![7, 107, 207])]
    );
}

#[test]
fn a_second_or_late_result_fails_the_task() {
    assert_says(
        &across().record(result(1, 1)).unwrap().record(result(1, 2)).unwrap_err(),
        "two results",
    );
    assert_says(
        &across().watermark(at(9)).unwrap().record(result(1, 1)).unwrap_err(),
        "came after the watermark",
    );
}

#[test]
fn a_parallel_chain_gives_the_same_after_a_restore_on_other_threads() {
    let mut rng = Rng::with_seed(1);
    let events = Vec::from_iter((0..600).map(|id| Event {
        key: rng.u8(..12),
        id,
        ..event(i64::from(id) / 2 + rng.i64(0..5))
    }));
    let mut counts = BTreeMap::<i64, BTreeMap<u8, usize>>::new();
    for Event { key, time, .. } in &events {
        for start in [time / 5 * 5 - 5, time / 5 * 5] {
            *counts.entry(start).or_default().entry(*key).or_default() += 1;
        }
    }
    let expected = counts.into_iter().map(|(start, counts)| {
        let mut keys = Vec::from_iter(counts.keys().copied());
        keys.sort_by_key(|key| std::cmp::Reverse(counts[key]));
        let ties = keys.iter().filter(|key| counts[key] == counts[&keys[0]]).copied().collect();
        (start, keys.into_iter().take(3).collect(), ties)
    });
    let expected = Vec::from_iter(expected);

    for threads in [[1, 1], [4, 3], [2, 1]] {
        let (store, (out, results)) = (MemoryStore::new(), channel());
        for (threads, count) in threads.into_iter().zip([333, 600]) {
            let (events, out) = (events[..count].to_vec(), out.clone());
            let mut job = Job::parallel("best", threads, move |worker| {
                let (time, out) =
                    (EventTime::of(|it: &Event| at(it.time)).disorder(ms(5)), out.clone());
                Ok(worker
                    .read(IterSource::new(events.clone()), time)
                    .key_by(key)
                    .window(Sliding::of(ms(10)).every(ms(5)))
                    .with_empty_windows(0)
                    .aggregate("ids", ids())
                    .across_keys("best", best())
                    .for_each("out", move |best| Ok(out.send(keys(best))?)))
            });
            job.checkpoints(Checkpoints::in_store(store.clone()));
            if count < 600 {
                job.suspend_at_end();
            }
            job.run().unwrap();
        }
        let mut results = Vec::from_iter(results.try_iter());
        results.sort();
        assert_eq!(results, expected, "{threads:?}");
    }
}
