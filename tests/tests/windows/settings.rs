//! Windows that cannot work, and snapshots of other windows.

use std::time::Duration;

use postroom::testing::Harness;
use postroom::{Session, Sliding, TaskError, Tumbling, Windows};
use postroom_tests::*;

use crate::play::offset;

fn totals(windows: impl Into<Windows>, lateness: Duration) -> Result<Harness<i64, i64>, TaskError> {
    let windows = windows.into();
    Harness::new(move |amounts| {
        let windowed = amounts.key_by(|_| ()).window(windows).allowed_lateness(lateness);
        windowed.aggregate("total", Total).map(|it| it.value)
    })
}

#[track_caller]
fn assert_refused(windows: impl Into<Windows>, text: &str) {
    let error = totals(windows, ms(0)).unwrap_err();
    assert_eq!(error.operator(), Some("total"));
    assert_says(&error, text);
}

#[test]
fn a_length_must_be_whole_milliseconds_above_zero() {
    for length in [Duration::ZERO, Duration::from_micros(1500), Duration::MAX] {
        assert_refused(Tumbling::of(length), "size must be a whole number");
        assert_refused(Sliding::of(length).every(ms(1)), "size must be a whole number");
        assert_refused(Sliding::of(ms(1)).every(length), "slide must be a whole number");
        assert_refused(Session::with_gap(length), "gap must be a whole number");
    }
}

#[test]
fn sliding_windows_need_a_slide() {
    assert_refused(Sliding::of(ms(10)), "add `.every(slide)`");
}

#[test]
fn an_offset_must_be_shorter_than_the_step_between_windows() {
    for shift in [offset(5), offset(-5), Duration::from_micros(1).into()] {
        assert_refused(Tumbling::of(ms(5)).offset(shift), "offset must be");
        assert_refused(Sliding::of(ms(10)).every(ms(5)).offset(shift), "offset must be");
    }
}

#[test]
fn processing_time_has_no_lateness() {
    let error = totals(Tumbling::of(ms(5)).in_processing_time(), ms(1)).unwrap_err();
    assert_says(&error, "leave out `allowed_lateness`");
}

fn kinds() -> [(Windows, &'static str); 5] {
    [
        (Tumbling::of(ms(10)).into(), "tumbling windows with a size of 10 ms"),
        (Sliding::of(ms(10)).every(ms(5)).into(), "a size of 10 ms every 5 ms"),
        (Session::with_gap(ms(10)).into(), "sessions with a gap of 10 ms"),
        (Tumbling::of(ms(10)).offset(ms(3)).into(), "10 ms offset by 3 ms"),
        (Tumbling::of(ms(10)).in_processing_time().into(), "10 ms in processing time"),
    ]
}

#[test]
fn a_snapshot_of_other_windows_is_refused() {
    for (saved, description) in kinds() {
        let snapshot = totals(saved, ms(0)).unwrap().record_at(1, at(0)).unwrap().snapshot();
        let bytes = snapshot.unwrap().into_bytes();
        for (other, _) in kinds().into_iter().filter(|(other, _)| *other != saved) {
            let error = totals(other, ms(0)).unwrap().restore(bytes.clone()).unwrap_err();
            assert_says(&error, &format!("{description}, but now has"));
        }
    }
}

#[test]
fn the_allowed_lateness_may_change_across_a_restore() {
    for (windows, _) in &kinds()[..3] {
        for (before, after, late) in [(ms(5), Duration::MAX, 0), (ms(50), ms(0), 1)] {
            let mut harness = totals(*windows, before).unwrap();
            harness.record_at(1, at(0)).unwrap().watermark(at(4)).unwrap();
            let snapshot = harness.snapshot().unwrap().into_bytes();

            let mut harness = totals(*windows, after).unwrap();
            harness.restore(snapshot).unwrap().watermark(at(30)).unwrap();
            assert_eq!(harness.take_records(), [1]);
            harness.record_at(2, at(0)).unwrap();
            assert_eq!(harness.take_records().last(), (late == 0).then_some(&3));
            assert_eq!(harness.driver().late_records(), late);
        }
    }
}

#[test]
fn lowering_the_allowed_lateness_fires_no_session_again() {
    let mut harness = totals(Session::with_gap(ms(10)), ms(50)).unwrap();
    harness.record_at(1, at(0)).unwrap().record_at(2, at(20)).unwrap().watermark(at(35)).unwrap();
    let snapshot = harness.snapshot().unwrap().into_bytes();

    let mut harness = totals(Session::with_gap(ms(10)), ms(0)).unwrap();
    harness.restore(snapshot).unwrap().record_at(4, at(0)).unwrap().finish().unwrap();
    assert_eq!((harness.take_records(), harness.driver().late_records()), (vec![], 1));
}

#[test]
fn a_record_for_a_window_that_fired_before_the_watermark_was_reset_fires_it_again() {
    let sliding = Sliding::of(ms(10)).every(ms(5));
    for (windows, expected) in
        [(Windows::from(Tumbling::of(ms(10))), vec![3]), (sliding.into(), vec![3, 3])]
    {
        let mut harness = totals(windows, ms(50)).unwrap();
        harness.record_at(1, at(0)).unwrap().watermark(at(30)).unwrap();
        let windowed = postroom::Stream::<i64>::pushed()
            .key_by(|_| ())
            .window(windows)
            .allowed_lateness(ms(50));
        let driver = windowed.aggregate("total", Total).driver().reset_watermarks();
        let mut driver = driver.restore(harness.snapshot().unwrap().into_bytes()).open().unwrap();
        let std::task::Poll::Ready(reset) = driver.snapshot().unwrap() else {
            panic!("the barrier waits")
        };

        harness.take_records();
        harness.restore(reset.into_bytes()).unwrap().record_at(2, at(1)).unwrap().finish().unwrap();
        assert_eq!(harness.take_records(), expected);
    }
}
