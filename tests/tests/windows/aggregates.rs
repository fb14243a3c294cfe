//! The ready-made aggregates, against plain computations over each window's records.

use std::collections::BTreeSet;

use postroom::aggregates::*;
use postroom::testing::Harness;
use postroom::{Aggregate, Session, Sliding, State, Tumbling, Windows};
use postroom_tests::*;

/// A time, which no other record has, and a value.
type Reading = (i64, u64);

/// The values are so large that two overflow a `u64`, and so few that many are level.
fn readings() -> Vec<Reading> {
    (0..200_i64)
        .filter(|n| n % 23 > 3)
        .map(|n| (n, u64::MAX - (n * n % 7).unsigned_abs()))
        .collect()
}

#[test]
fn each_equals_a_plain_computation_in_every_kind_of_window_and_through_restores() {
    let kinds: [Windows; 3] = [
        Tumbling::of(ms(20)).into(),
        Sliding::of(ms(20)).every(ms(5)).into(),
        Session::with_gap(ms(3)).into(),
    ];
    for windows in kinds {
        let mut harness = Harness::<Reading, _>::new(move |readings| {
            let value = |it: &Reading| it.1;
            let numbers = (count(), sum(value), mean(value), min(value), max(value));
            let records = (min_by_key(value), max_by_key(value), top(3, value));
            readings.window_all(windows).aggregate(
                "all",
                (numbers, records, count_distinct(value), collect(|it: &Reading| it.0)),
            )
        })
        .unwrap();
        for (index, reading) in readings().into_iter().enumerate() {
            harness.record_at(reading, at(reading.0)).unwrap();
            if index % 50 == 0 {
                harness.restart().unwrap();
            }
        }
        let results = harness.finish().unwrap().take_records();
        assert!(results.len() >= 9);
        for result in results {
            let mut all = readings();
            all.retain(|it| (result.window.start..result.window.end).contains(&at(it.0)));
            let values = BTreeSet::from_iter(all.iter().map(|it| it.1));
            let (least, greatest) = (*values.first().unwrap(), *values.last().unwrap());
            let total = all.iter().map(|it| i128::from(it.1)).sum::<i128>();
            let first_with = |value| *all.iter().find(|it| it.1 == value).unwrap();
            let mut ranked = all.clone();
            ranked.sort_by_key(|it| std::cmp::Reverse(it.1));
            ranked.truncate(3);

            let numbers =
                (all.len() as u64, total, total as f64 / all.len() as f64, least, greatest);
            let records = (first_with(least), first_with(greatest), ranked);
            assert_eq!(
                result.value,
                (numbers, records, values.len() as u64, all.iter().map(|it| it.0).collect())
            );
        }
    }
}

fn result_of<A: Aggregate>(aggregate: &A, records: impl IntoIterator<Item = A::In>) -> A::Out {
    let mut accumulator = aggregate.create();
    records.into_iter().for_each(|record| aggregate.add(&mut accumulator, record));
    aggregate.result(&accumulator)
}

#[test]
fn a_nan_loses_to_every_number_wherever_it_comes() {
    let value = |it: &f64| *it;
    for place in 0..3 {
        let mut values = vec![2.0, 1.0];
        values.insert(place, f64::NAN);
        assert_eq!(
            result_of(&(min(value), max(value), top(2, value)), values),
            (1.0, 2.0, vec![2.0, 1.0])
        );
    }
    assert!(result_of(&min(value), [f64::NAN]).is_nan());
    assert!(result_of(&top(0, value), [1.0]).is_empty());
}

#[test]
fn a_running_aggregate_is_saved_and_migrated() {
    let mut counts = Harness::<Option<u8>, _>::new(|all| {
        all.key_by(|_| 'k').aggregate("all", (count(), min(|it: &Option<u8>| *it)))
    })
    .unwrap();
    counts
        .record(Some(3))
        .unwrap()
        .record(None)
        .unwrap()
        .restart()
        .unwrap()
        .record(Some(1))
        .unwrap();
    assert_eq!(counts.take_records(), [('k', (1, Some(3))), ('k', (2, None)), ('k', (3, None))]);

    let mut only_counts = Harness::<Option<u8>, _>::new(|all| {
        let schema = || {
            u64::schema().version(2).migrate(<(u64, Option<(Option<u8>,)>)>::schema(), |old| old.0)
        };
        all.key_by(|_| 'k').aggregate("all", count().with_schema(schema))
    })
    .unwrap();
    only_counts.restore(counts.snapshot().unwrap().into_bytes()).unwrap().record(None).unwrap();
    assert_eq!(only_counts.take_records(), [('k', 4)]);
}

#[test]
fn a_closures_last_timer_clears_its_state() {
    let mut harness = Harness::<(), _>::new(|all| {
        all.key_by(|()| ()).process_with(
            "count",
            |(), seen: &mut postroom::KeyState<_, u32>, cx| {
                *seen.or_default() += 1;
                let due = at(10) + ms((*seen.or_default()).into());
                seen.set_timer(postroom::Timer::event(due));
                cx.emit(*seen.or_default());
                Ok(())
            },
        )
    })
    .unwrap();
    harness
        .record(())
        .unwrap()
        .restart()
        .unwrap()
        .record(())
        .unwrap()
        .watermark(at(11))
        .unwrap()
        .record(())
        .unwrap();
    harness.watermark(at(13)).unwrap().record(()).unwrap();
    assert_eq!(harness.take_records(), [1, 2, 3, 1]);
}
