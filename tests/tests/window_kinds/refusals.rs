//! Settings and restores that would give wrong results.

use postroom::aggregates::{fold, max, min};
use postroom::testing::Harness;
use postroom::{ByCount, Calendar, Session, Sliding, Stream, Tumbling, Windowed, Windows};
use postroom_tests::*;

use crate::aligned::grid_rows;
use crate::counts::counted;
use crate::support::*;

#[test]
fn settings_out_of_range_are_refused() {
    assert_says(&counted(ByCount::of(0)).unwrap_err(), "at least one record");
    assert_says(&counted(ByCount::of(3).every(0)).unwrap_err(), "at least one record");
    assert_says(&grid_rows(Tumbling::of(ms(0)), 0, 0).unwrap_err(), "a window's size");
    assert_says(&grid_rows(Tumbling::of(ms(1)), 0, u32::MAX).unwrap_err(), "a million");
    assert_says(&grid_rows(Session::with_gap(ms(1)), 0, 1).unwrap_err(), "no session is empty");
    let by_the_clock = Tumbling::of(ms(1)).in_processing_time();
    assert_says(&grid_rows(by_the_clock, 1, 0).unwrap_err(), "leave out `allowed_lateness`");
}

#[test]
fn a_restore_with_other_windows_is_refused() {
    let days = |zone| general_rows(Calendar::days(zone).unwrap(), 0, 0);
    let saved = days("Europe/Berlin").snapshot().unwrap().into_bytes();
    days("europe/berlin").restore(saved.clone()).unwrap();
    assert_says(
        &days("Europe/London").restore(saved).unwrap_err(),
        "saved with calendar days in Europe/Berlin, but it now has calendar days in Europe/London",
    );
    let saved = counted(ByCount::of(3)).unwrap().snapshot().unwrap().into_bytes();
    assert_says(
        &counted(ByCount::of(4)).unwrap().restore(saved).unwrap_err(),
        "windows of 3 records",
    );
}

#[test]
fn a_record_out_of_order_fails_the_task_unless_that_was_allowed_for() {
    let mut driver = Stream::<Event>::pushed()
        .key_by(key)
        .window(Calendar::days("UTC").unwrap())
        .aggregate("ids", ids())
        // A driver can still move between threads.
        .boxed_send()
        .driver()
        .open()
        .unwrap();
    driver.assume_order();
    driver.push(watermark(86_400_005)).unwrap();
    while driver.next_output().unwrap().is_some() {}
    driver.push(record_at(event(0), 86_400_000)).unwrap();
    assert_says(&driver.push(record_at(event(0), 0)).unwrap_err(), "`disorder`");
}

#[test]
fn plain_windows_refuse_a_fold_or_a_ranking_that_would_be_wrong() {
    let build = |windows: Windows, lateness, balance| {
        Harness::new(move |events: Events| {
            let add = |sum: &mut u64, event: &Event| *sum += event.gap;
            let windows = events.key_by(key).window(windows).allowed_lateness(ms(lateness));
            let sums = windows.aggregate("ids", fold(balance, add, |sum, other| *sum += other));
            sums.filter(|it| it.value > 0)
                .across_keys("most", max(|it: &Windowed<u8, u64>| it.value))
        })
    };
    let (tumbling, sliding) = (Tumbling::of(ms(4)), Sliding::of(ms(4)).every(ms(2)));
    build(sliding.into(), 0, 0).unwrap();
    assert_says(&build(sliding.into(), 0, 100).unwrap_err(), "empty value");
    assert_says(&build(Session::with_gap(ms(1)).into(), 0, 100).unwrap_err(), "empty value");
    assert_says(&build(tumbling.into(), 1, 0).unwrap_err(), "`across_keys` needs");
    assert_says(
        &build(tumbling.in_processing_time().into(), 0, 0).unwrap_err(),
        "`across_keys` needs",
    );

    let saved = build(tumbling.into(), 0, 100).unwrap().snapshot().unwrap().into_bytes();
    let mut early = grid_rows(tumbling, 0, 0).unwrap();
    assert_says(&early.restore(saved).unwrap_err(), "no early or empty results");
}

#[test]
fn what_min_saved_is_not_restored_as_max() {
    let id = |event: &Event| event.id;
    let mut least =
        Harness::new(move |events: Events| events.key_by(key).aggregate("it", min(id))).unwrap();
    let mut greatest =
        Harness::new(move |events: Events| events.key_by(key).aggregate("it", max(id))).unwrap();
    let saved = least.record(event(0)).unwrap().restart().unwrap().snapshot().unwrap().into_bytes();
    assert_says(
        &greatest.restore(saved).unwrap_err(),
        "saved by the aggregate `min`, but it now has `max`",
    );
}
