//! Mistakes in building a task.

use std::convert::Infallible;
use std::time::Duration;

use postroom::{Chain, EventTime, IterSource, Stream, Task, TaskError, TimeOf, Tumbling};
use postroom_tests::*;

fn source(time: EventTime<impl TimeOf<i64>>) -> Stream<i64> {
    Stream::from_source(IterSource::new(0..3), time).boxed()
}

fn build<T: 'static>(stream: Stream<T, impl Chain<T, In = Infallible>>) -> Result<Task, TaskError> {
    stream.sink("out", Collect::default()).build()
}

#[test]
fn a_name_that_holds_state_cannot_be_used_twice() {
    let sum = |name| source(EventTime::given()).key_by(|n| *n).process(name, Sum);
    for stream in [sum("out"), sum("source"), sum("sum").formerly("out")] {
        assert_says(&build(stream).unwrap_err(), "used twice");
    }
    assert!(build(sum("sum").map(|n| n).named("sum")).is_ok());
}

#[test]
fn a_window_size_must_be_whole_milliseconds_above_zero() {
    for size in [Duration::ZERO, Duration::from_micros(1500), Duration::MAX] {
        let windows = source(EventTime::given()).key_by(|n| *n).window(Tumbling::of(size));
        let error = build(windows.aggregate("total", Total)).unwrap_err();
        assert_eq!(error.operator(), Some("total"));
        assert_says(&error, "size");
    }
}

#[test]
fn a_period_or_idle_timeout_of_zero_is_refused() {
    assert_says(&build(source(EventTime::given().periodic(ms(0)))).unwrap_err(), "period is zero");
    assert_says(
        &build(source(EventTime::given().idle_after(ms(0)))).unwrap_err(),
        "timeout is zero",
    );
}

#[test]
fn a_task_needs_an_input_and_a_driver_must_have_none() {
    assert_says(
        &build(Stream::<i64>::from_inputs([], EventTime::given())).unwrap_err(),
        "no input",
    );
    let pushed = Stream::from_inputs([postroom::input::<i64>(1).1], EventTime::given());
    assert_says(&pushed.driver().open().unwrap_err(), "Stream::pushed");
}

#[test]
fn spawn_returns_what_went_wrong_in_building_under_the_tasks_name() {
    let mistake = postroom::spawn("orders", || build(source(EventTime::given()).named("out")));
    assert_says(&mistake.unwrap_err(), "task `orders` failed in `out`");
    for fault in Fault::ALL {
        let error = postroom::spawn("orders", move || fault.strike()).unwrap_err();
        assert_eq!(error.task(), "orders");
        assert_says(&error, "boom");
    }
}

#[test]
fn a_chain_can_be_assembled_at_run_time() {
    let add = |stream: Stream<i64>, amount| stream.map(move |n| n + amount).boxed();
    let mut rig =
        Setup::default().collect([10, 100].into_iter().fold(source(EventTime::given()), add));
    rig.report();
    assert_eq!(rig.records(), [110, 111, 112]);
}
