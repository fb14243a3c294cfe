//! The interval join's settings and failures.

use std::ops::RangeBounds;
use std::time::Duration;

use postroom::testing::Harness;
use postroom::{Either, Offset, TaskError};
use postroom_tests::*;

use crate::play::{Pushed, offset};

type Side = Either<i64, i64>;

fn join(records: Pushed<Side, Side>, bounds: impl RangeBounds<Offset>) -> Pushed<(i64, i64), Side> {
    let keyed = records.key_by(|(Either::Left(key) | Either::Right(key))| *key);
    keyed.interval_join("join", bounds, |left, right| (*left, *right)).boxed()
}

fn open(
    bounds: impl RangeBounds<Offset> + Clone + 'static,
) -> Result<Harness<Side, (i64, i64)>, TaskError> {
    Harness::new(move |records| join(records, bounds.clone()))
}

#[test]
fn bad_bounds_are_refused() {
    assert_says(&open(offset(1)..=offset(0)).unwrap_err(), "swap them");
    assert_says(&open(offset(0)..).unwrap_err(), "give both");
    assert_says(&open(..offset(0)).unwrap_err(), "give both");
    for upper in [Duration::from_micros(1500), Duration::MAX] {
        let error = open(Offset::ZERO..=upper.into()).unwrap_err();
        assert_eq!(error.operator(), Some("join"));
        assert_says(&error, "whole numbers of milliseconds");
    }
}

#[test]
fn the_widest_bounds_join_across_half_of_time() {
    let mut harness = open(offset(i64::MIN)..=offset(i64::MAX)).unwrap();
    let records =
        [(Either::Right(1), i64::MIN), (Either::Right(1), i64::MAX), (Either::Left(1), 0)];
    for (record, time) in records {
        harness.record_at(record, at(time)).unwrap();
    }
    assert_eq!(harness.take_outputs(), [record_at((1, 1), 0), record_at((1, 1), i64::MAX)]);
}

#[test]
fn a_record_with_no_timestamp_fails_the_join() {
    let error = open(offset(0)..=offset(1)).unwrap().record(Either::Left(1)).unwrap_err();
    assert_says(&error, "no timestamp");
}

#[test]
fn a_late_record_is_dropped_and_counted() {
    let mut harness = open(offset(-5)..=offset(5)).unwrap();
    harness.record_at(Either::Left(1), at(10)).unwrap().watermark(at(10)).unwrap();
    harness.record_at(Either::Right(1), at(9)).unwrap();
    assert_eq!(harness.take_records(), []);
    assert_eq!(harness.driver().late_records(), 1);
}

#[test]
fn a_join_saved_with_other_bounds_is_refused() {
    let snapshot = open(offset(-5)..=offset(5)).unwrap().snapshot().unwrap().into_bytes();
    let error = open(offset(-5)..offset(5)).unwrap().restore(snapshot).unwrap_err();
    assert_says(&error, "from -5 to 5 ms, but now has -5 to 4 ms");
}
