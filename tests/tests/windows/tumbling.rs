//! Tumbling windows in event time.

use std::collections::BTreeMap;

use postroom::{EventTime, Stream, Tumbling};
use postroom_tests::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::play::seeded;

/// Start, end, key and total.
type Row = (i64, i64, i64, i64);

fn totals(stream: Stream<i64>, size: u64) -> Stream<Row> {
    let totals = stream.key_by(|n| n % 2).window(Tumbling::of(ms(size))).aggregate("total", Total);
    totals
        .map(|it| (it.window.start.as_millis(), it.window.end.as_millis(), it.key, it.value))
        .boxed()
}

#[test]
fn a_window_fires_at_its_last_millisecond_ahead_of_the_watermark() {
    let mut rig = Setup::default().build(|s| totals(s, 10));
    rig.send(0, [record_at(3, 9), record_at(2, 0), record_at(5, 0), record_at(4, 10)]);
    assert_eq!(rig.send(0, [watermark(8)]).run().outputs(), [watermark(8)]);
    assert_eq!(
        rig.send(0, [watermark(9)]).run().outputs(),
        [record_at((0, 10, 1, 8), 9), record_at((0, 10, 0, 2), 9), watermark(9)]
    );
    assert_eq!(rig.send(0, [watermark(99)]).run().records(), [(10, 20, 0, 4)]);
}

#[test]
fn a_record_is_late_only_once_its_window_has_fired() {
    let mut rig = Setup::default().build(|s| totals(s, 10));
    rig.send(0, [watermark(8), record_at(2, 0), watermark(9), record_at(4, 9), record_at(6, 10)]);
    rig.inputs[0].end();
    assert_eq!(rig.report().late_records(), 1);
    assert_eq!(rig.records(), [(0, 10, 0, 2), (10, 20, 0, 6)]);
}

#[test]
fn windows_reach_back_before_the_epoch_and_are_cut_off_at_the_ends_of_time() {
    let mut rig = Setup::default().build(|s| totals(s, 10));
    rig.send(0, [i64::MAX, -1, i64::MIN].map(|time| record_at(2, time))).inputs[0].end();
    rig.report();
    assert_eq!(
        rig.records(),
        [(i64::MIN, i64::MIN + 8, 0, 2), (-10, 0, 0, 2), (i64::MAX - 7, i64::MAX, 0, 2)]
    );
}

#[test]
fn a_record_with_no_timestamp_fails_the_window() {
    let error = Setup::default().build(|s| totals(s, 10)).send(0, [record(1)]).error();
    assert_eq!(error.operator(), Some("total"));
    assert_says(&error, "no timestamp");
}

#[test]
fn windows_saved_with_another_size_are_refused() {
    let mut rig = Setup::default().snapshots().build(|s| totals(s, 10));
    let snapshot = rig.send(0, [record_at(1, 1), barrier(1)]).run().snapshot();
    assert_says(
        &Setup::default().restore(snapshot).build(|s| totals(s, 20)).error(),
        "size of 10 ms",
    );
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn disordered_records_give_what_a_plain_loop_gives(
        size in 1..20_i64,
        disorder in 0..20_i64,
        jitters in vec(-30..0_i64, 0..100),
    ) {
        let times: Vec<_> = jitters.iter().zip(0..).map(|(jitter, place)| place + jitter).collect();
        let (mut expected, mut late, mut mark) = (BTreeMap::new(), 0, i64::MIN);
        for &time in &times {
            let start = time - time.rem_euclid(size);
            if start + size - 1 <= mark {
                late += 1;
            } else {
                *expected.entry((start, time % 2)).or_insert(0) += time;
            }
            mark = mark.max(time - disorder - 1);
        }

        let time = EventTime::of(|n: &i64| at(*n)).disorder(ms(disorder as u64));
        let mut rig = Setup::default().capacity(100).build_timed(time, |s| totals(s, size as u64));
        rig.send(0, times.into_iter().map(record)).inputs[0].end();
        prop_assert_eq!(rig.report().late_records(), late);
        let mut rows = rig.records();
        prop_assert!(rows.is_sorted_by_key(|row| row.0));
        rows.sort_unstable();
        let row = |((start, key), total)| (start, start + size, key, total);
        prop_assert_eq!(rows, expected.into_iter().map(row).collect::<Vec<_>>());
    }
}
