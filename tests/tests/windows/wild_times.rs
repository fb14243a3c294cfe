//! Timestamps that are far from those around them.

use std::time::Duration;

use postroom::{
    BoxError, Element, EventTime, IterSource, Next, Session, Sliding, Source, SourceContext,
    Stream, Tumbling, Windows,
};
use postroom_tests::*;

const DAY: i64 = 86_400_000;
const YEAR_2024: i64 = 1_704_067_200_000;
const LAST_DAY_OF_9999: i64 = 253_402_214_400_000;

/// A thousand records a second apart, with others put in before the one at `place`.
fn with_wild(place: usize, wild: &[i64]) -> Vec<i64> {
    let mut times = Vec::from_iter((0..1000).map(|n| YEAR_2024 + n * 1000));
    times.splice(place..place, wild.iter().copied());
    times
}

fn rig(setup: Setup, times: Vec<i64>, windows: impl Into<Windows>) -> Rig {
    let ones =
        Stream::from_source(IterSource::new(times), EventTime::of(|n: &i64| at(*n))).map(|_| 1);
    setup.collect(ones.key_by(|_| ()).window(windows).aggregate("count", Total).map(|it| it.value))
}

/// The watermarks that these timestamps give, short of the final one, as days since 2024.
fn watermark_days(days: &[i64]) -> Vec<i64> {
    let mut rig =
        Setup::default().build_timed(EventTime::of(|n: &i64| at(YEAR_2024 + n * DAY)), |s| s);
    days_of(rig.send(0, days.iter().copied().map(record)).run().outputs())
}

fn days_of(outputs: Vec<Element<i64>>) -> Vec<i64> {
    let day = |element| match element {
        Element::Watermark(time) => Some((time.as_millis() + 1 - YEAR_2024) / DAY),
        _ => None,
    };
    outputs.into_iter().filter_map(day).collect()
}

#[test]
fn wild_timestamps_make_no_record_late_wherever_they_are() {
    let wild: [&[i64]; 7] = [
        &[YEAR_2024 + 30 * DAY; 2],
        &[YEAR_2024 + 3 * DAY, LAST_DAY_OF_9999],
        &[LAST_DAY_OF_9999],
        &[i64::MAX],
        &[YEAR_2024 + 30 * DAY],
        &[YEAR_2024 + 3650 * DAY; 50],
        &[LAST_DAY_OF_9999; 500],
    ];
    for (wild, place) in
        wild.into_iter().flat_map(|wild| [1, 2, 10, 1000].map(|place| (wild, place)))
    {
        let mut rig = rig(Setup::default(), with_wild(place, wild), Tumbling::of(ms(10_000)));
        assert_eq!(rig.report().late_records(), 0);
        assert_eq!(rig.records().iter().sum::<i64>(), 1000 + wild.len() as i64);
    }
}

#[test]
fn a_wild_timestamp_is_counted_and_the_windows_after_it_fire_in_time() {
    let mut rig = Setup::default().build_timed(EventTime::of(|n: &i64| at(*n)), |s| s);
    rig.send(0, with_wild(10, &[LAST_DAY_OF_9999]).into_iter().map(record)).run();
    assert_eq!(rig.outputs().pop(), Some(watermark(YEAR_2024 + 999_000 - 1)));
    rig.inputs.clear();
    assert_eq!(rig.report().records_ahead(), 1);
}

#[test]
fn either_end_of_time_may_come_first_in_every_kind_of_window() {
    let sliding = Sliding::of(ms(20_000)).every(ms(10_000));
    let kinds: [Windows; 3] =
        [Tumbling::of(ms(10_000)).into(), Session::with_gap(ms(5000)).into(), sliding.into()];
    for first in [i64::MIN, -62_135_596_800_000, 0, LAST_DAY_OF_9999, i64::MAX] {
        for (windows, each) in kinds.into_iter().zip([1, 1, 2]) {
            let mut rig = rig(Setup::default(), with_wild(0, &[first]), windows);
            assert_eq!(rig.report().late_records(), 0, "{first} in {windows:?}");
            let counted = rig.records().iter().sum::<i64>();
            assert!(
                (1000 * each + 1..=1001 * each).contains(&counted),
                "{first} in {windows:?}: {counted}"
            );
        }
    }
}

#[test]
fn the_start_of_time_among_others_is_late_and_says_so() {
    let error = rig(Setup::default(), with_wild(10, &[i64::MIN]), Tumbling::of(ms(1000))).error();
    assert_says(&error, "late, and not every source");
}

#[test]
fn a_true_leap_is_believed_once_it_is_borne_out() {
    assert_eq!(watermark_days(&[0, 0, 1, 4]), [0, 1]);
    assert_eq!(watermark_days(&[0, 0, 1, 4, 5]), [0, 1, 5]);
    assert_eq!(watermark_days(&[0, 7, 14, 21]), [0, 7, 14]);
    let after_years = Vec::from_iter([0, 0].into_iter().chain([1000; 100]));
    assert_eq!(watermark_days(&after_years), [0, 1000]);
}

#[test]
fn a_restore_weighs_a_leap_as_an_unbroken_run_would() {
    let time = || EventTime::of(|n: &i64| at(YEAR_2024 + n * DAY));
    let mut first = Setup::default().snapshots().build_timed(time(), |s| s);
    first.send(0, [record(0), record(0), record(3), barrier(1)]).run();
    let mut second = Setup::default().restore(first.snapshot()).build_timed(time(), |s| s);
    assert_eq!(days_of(second.send(0, [record(4)]).run().outputs()), [4]);
}

#[test]
fn the_guard_can_be_turned_off() {
    let time = EventTime::of(|n: &i64| at(*n)).max_leap(Duration::MAX);
    let mut rig = Setup::default().build_timed(time, |s| s);
    let outputs = rig.send(0, [record(LAST_DAY_OF_9999)]).run().outputs();
    assert_eq!(outputs.last(), Some(&watermark(LAST_DAY_OF_9999 - 1)));
}

#[test]
fn time_moves_on_though_each_split_brings_only_one_record() {
    struct Callers(std::ops::Range<i64>);
    impl Source for Callers {
        type Out = i64;

        fn poll_next(&mut self, cx: &mut SourceContext) -> Result<Next<i64>, BoxError> {
            let Some(day) = self.0.next() else { return Ok(Next::Pending) };
            let split = cx.open_split("caller");
            cx.close_split(split);
            Ok(Next::Record(day))
        }
    }
    let time = EventTime::of(|n: &i64| at(YEAR_2024 + n * DAY));
    let mut rig = Setup::default()
        .collect(Stream::from_source(Callers(0..4), time.max_leap(ms(2 * DAY as u64))));
    assert_eq!(days_of(rig.run().outputs()), [1, 2, 3]);
}

#[test]
fn a_stream_that_is_silent_after_its_first_record_still_advances() {
    let time = EventTime::of(|n: &i64| at(*n)).advance_when_silent(ms(100));
    let mut rig = Setup::default().build_timed(time, |s| {
        s.map(|_| 1)
            .key_by(|_| ())
            .window(Tumbling::of(ms(100)))
            .aggregate("count", Total)
            .map(|it| it.value)
    });
    assert_eq!(rig.send(0, [record(YEAR_2024)]).run().pass(500).records(), [1]);
}
