//! Sessions with a gap from the record or a longest length, against a pass over the sorted records.

use std::time::Duration;

use fastrand::Rng;
use postroom::Timing::{Early, Late, OnTime};
use postroom::testing::Harness;
use postroom::{Session, Timestamp, Timing};
use postroom_tests::*;

use crate::aligned::results;
use crate::support::*;

fn sessions(longest: Option<u64>, lateness: u64) -> Rows {
    Harness::new(move |events: Events| {
        let sessions = Session::with_gap_from(|event: &Event| Duration::from_millis(event.gap));
        let sessions = longest.map_or(sessions, |longest| sessions.at_most(ms(longest)));
        let windows = events.key_by(key).window(sessions).early_results(INTERVAL);
        windows.allowed_lateness(ms(lateness)).with_late_records().aggregate("ids", ids()).map(row)
    })
    .unwrap()
}

fn model(events: &[Event], longest: Option<u64>, timing: Timing) -> Vec<Row> {
    let (mut events, mut rows) = (events.to_vec(), Vec::<Row>::new());
    events.sort_by_key(|it| (it.key, it.time));
    let longest = longest.unwrap_or(1 << 40) as i64;
    for Event { key, id, time, gap } in events {
        if !rows.last().is_some_and(|it| it.0 == key && time <= it.2 && time < it.1 + longest) {
            rows.push((key, time, time, timing, Vec::new()));
        }
        let (_, start, end, _, ids) = rows.last_mut().unwrap();
        *end = (time + gap.max(1) as i64).max(*end).min(*start + longest);
        ids.push(id);
        ids.sort_unstable();
    }
    rows
}

#[test]
fn the_order_of_records_ahead_of_the_watermark_does_not_matter() {
    for seed in 0..48 {
        let mut rng = Rng::with_seed(seed);
        let longest = (seed % 3 > 0).then(|| rng.u64(1..25));
        let (mut harness, mut passed) = (sessions(longest, seed % 2 * 5), Timestamp::MIN);
        let (mut events, mut shown, mut watermark) = (Vec::new(), 0, -50);
        let closing = |events: &[Event], from: i64, to: i64| {
            let mut rows = model(events, longest, OnTime);
            rows.retain(|it| from < it.2 && it.2 <= to);
            rows
        };
        for id in 0..150 {
            disturb(&mut harness, seed, id, &mut rng);
            let expected = match rng.u8(..10) {
                0..6 => {
                    let time = watermark + rng.i64(1..25);
                    events.push(Event { key: rng.u8(..2), id, time, gap: rng.u64(..9) });
                    harness.record_at(events[events.len() - 1], at(time)).unwrap();
                    Vec::new()
                }
                6..9 => {
                    let before = watermark;
                    watermark += rng.i64(1..8);
                    harness.watermark(at(watermark)).unwrap();
                    closing(&events, before, watermark)
                }
                _ => {
                    harness.advance(INTERVAL).unwrap();
                    let mut rows = model(&events, longest, Early);
                    rows.retain(|it| it.2 > watermark && it.4.iter().any(|id| *id >= shown));
                    shown = id;
                    rows
                }
            };
            assert_eq!(
                take(&mut harness, &mut passed),
                (expected, Vec::new()),
                "seed {seed}, step {id}"
            );
        }
        harness.finish().unwrap();
        assert_eq!(
            take(&mut harness, &mut passed).0,
            closing(&events, watermark, i64::MAX),
            "seed {seed}"
        );
        assert_eq!(saved_keys(&mut harness), 0);
    }
}

#[test]
fn a_late_record_joins_a_session_unless_that_would_be_too_long() {
    let mut harness = sessions(Some(20), 100);
    let mut record = |time, watermark| {
        harness.record_at(Event { gap: 10, ..event(time) }, at(time)).unwrap();
        results(harness.watermark(at(watermark)).unwrap().restart().unwrap())
    };
    assert_eq!(record(20, 50), [(20, 30, OnTime, 1)]);
    assert_eq!(record(28, 51), [(20, 38, Late, 2)]);
    assert_eq!(record(12, 52), [(12, 32, Late, 3)]);
    assert_eq!(record(5, 200), [(5, 15, Late, 1)]);
    harness.record_at(event(20), at(20)).unwrap();
    assert_eq!(take(&mut harness, &mut at(0)), (Vec::new(), vec![0]));
    assert_eq!(saved_keys(&mut harness), 0);
}

#[test]
fn a_fixed_gap_has_a_longest_length_in_processing_time_too() {
    let mut harness = Harness::new(|events: Events| {
        let sessions = Session::with_gap(ms(10)).at_most(ms(20)).in_processing_time();
        let windows = events.key_by(key).window(sessions).early_results(INTERVAL);
        windows.with_late_records().aggregate("ids", ids()).map(row)
    })
    .unwrap();
    for _ in 0..4 {
        harness.record(event(0)).unwrap().advance(ms(8)).unwrap();
    }
    assert_eq!(results(harness.finish().unwrap()), [(0, 20, OnTime, 3), (24, 34, OnTime, 1)]);
}
