//! A late record is dropped only where the program has allowed for that.

use std::task::Poll;

use postroom::{
    BoxError, Context, Either, EventTime, IterSource, Job, Offset, Operator, Report, Route,
    Session, Sliding, Stream, TaskError, Timestamp, Tumbling, Windows,
};
use postroom_tests::*;

type Time = EventTime<fn(&i64) -> Timestamp>;

fn in_order() -> Time {
    EventTime::of(|n| at(*n))
}

fn count(times: &[i64], time: Time, windows: impl Into<Windows>) -> Result<Report, TaskError> {
    let ones = Stream::from_source(IterSource::new(times.to_vec()), time).map(|_| 1);
    Setup::default().collect(ones.key_by(|_| ()).window(windows).aggregate("count", Total)).end()
}

#[test]
fn a_late_record_fails_the_task_and_says_how_late_unless_a_disorder_was_given() {
    let (times, windows) = ([1000, 6000, 2500], Tumbling::of(ms(1000)));
    let error = count(&times, in_order(), windows).unwrap_err();
    assert_says(&error, "came 3.5s late");
    assert_says(&error, "give each one's `EventTime` a `disorder`");
    assert_says(&error, "record 3 of `source`");
    for (disorder, late) in [(0, 1), (3500, 0)] {
        let report = count(&times, in_order().disorder(ms(disorder)), windows).unwrap();
        assert_eq!(report.late_records(), late);
    }
}

#[test]
fn disorder_that_changes_no_result_is_no_error() {
    count(&[1900, 1100, 1500], in_order(), Tumbling::of(ms(1000))).unwrap();
    count(&[1900, 1100, 1500], in_order(), Session::with_gap(ms(1000))).unwrap();
}

#[test]
fn a_record_that_would_miss_some_of_its_windows_or_its_session_is_late_too() {
    let sliding = Sliding::of(ms(10_000)).every(ms(1000));
    assert_says(&count(&[1000, 6000, 5500], in_order(), sliding).unwrap_err(), "came 500ms late");
    let sessions = Session::with_gap(ms(1000));
    assert_says(&count(&[0, 1500, 900], in_order(), sessions).unwrap_err(), "came 600ms late");
}

#[test]
fn saying_what_to_do_with_late_records_is_enough() {
    let windows = || {
        let times = Stream::from_source(IterSource::new([1000, 9000, 2500]), in_order());
        times.key_by(|_| ()).window(Tumbling::of(ms(1000)))
    };
    let kept = windows().with_late_records().aggregate("sum", Total);
    assert_eq!(Setup::default().collect(kept).report().late_records(), 1);
    let allowed = windows().allowed_lateness(ms(1000)).aggregate("sum", Total);
    assert_eq!(Setup::default().collect(allowed).report().late_records(), 1);
}

#[test]
fn a_join_fails_for_a_late_record_too() {
    let side = |n| if n % 2 == 0 { Either::Left(n) } else { Either::Right(n) };
    let both = Stream::from_source(IterSource::new([1000, 9000, 1001]), in_order()).map(side);
    let joined =
        both.key_by(|_| ())
            .interval_join("join", Offset::ZERO..=Offset::after(ms(5)), |a, b| a + b);
    assert_says(&Setup::default().collect(joined).error(), "came 7.999s late");
}

#[test]
fn what_a_source_expects_holds_across_exchanges() {
    let run = |time: fn() -> Time| {
        let mut job = Job::new("late");
        let first = job.exchange("read", "relay", Route::forward());
        let second = job.exchange("relay", "count", Route::by_key(|_: &i64| ()));
        job.tasks("read", 1, move |task| {
            Ok(Stream::from_source(IterSource::new([1000, 6000, 2500]), time())
                .send_to(task.output(first)))
        });
        job.tasks("relay", 1, move |task| Ok(task.input(first).send_to(task.output(second))));
        job.tasks("count", 2, move |task| {
            let windows = task.input(second).key_by(|_| ()).window(Tumbling::of(ms(1000)));
            Ok(windows.aggregate("sum", Total).for_each("out", |_| Ok(())))
        });
        job.run()
    };
    assert_says(&run(in_order).unwrap_err(), "came 3.5s late");
    assert_eq!(run(|| in_order().disorder(ms(0))).unwrap().late_records(), 1);
}

#[test]
fn a_record_that_is_emitted_after_the_final_watermark_is_never_dropped() {
    struct AtEnd;
    impl Operator for AtEnd {
        type In = i64;
        type Out = i64;

        fn on_record(&mut self, _: i64, _: &mut Context<i64>) -> Result<(), BoxError> {
            Ok(())
        }

        fn finish(&mut self, cx: &mut Context<i64>) -> Poll<Result<(), BoxError>> {
            cx.emit_at(1, at(5));
            Poll::Ready(Ok(()))
        }
    }
    let totals = Stream::from_source(IterSource::new([1]), in_order().disorder(ms(9)))
        .process("total", AtEnd);
    let windows = totals.key_by(|_| ()).window(Tumbling::of(ms(1000))).aggregate("sum", Total);
    assert_says(&Setup::default().collect(windows).error(), "came after the final watermark");
}
