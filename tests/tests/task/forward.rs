//! One task feeding another.

use postroom::Element::{Active, CancelBarrier, Idle};
use postroom::host::Forward;
use postroom::{Barrier, EventTime, Handle, IterSource, Outcome, Stream};
use postroom_tests::*;

/// A task that forwards its input through a lane of two elements, and the task that reads it.
fn pair(setup: fn() -> Setup) -> (Rig, Rig) {
    let ((sender, input), mut second) = (postroom::input(64), setup().capacity(2).build(|s| s));
    let stream = Stream::from_inputs([input], EventTime::given());
    let mut first = setup().pipeline(stream.sink("forward", Forward::to(second.inputs.remove(0))));
    first.inputs.push(sender);
    (first, second)
}

fn run_both(first: &mut Rig, second: &mut Rig) {
    for _ in 0..100 {
        first.try_run().unwrap();
        second.try_run().unwrap();
    }
}

#[test]
fn every_kind_of_element_arrives_in_order_through_a_small_lane() {
    let (mut first, mut second) = pair(Setup::default);
    let elements = [
        record(1),
        record_at(2, 5),
        watermark(5),
        barrier(1),
        Idle,
        CancelBarrier(id(2)),
        Active,
        barrier(3),
    ];
    first.send(0, elements.clone()).run();
    run_both(&mut first, &mut second);
    assert_eq!(second.outputs(), elements);
}

#[test]
fn a_barrier_keeps_its_place_behind_a_record_that_waits_for_room() {
    let (mut first, mut second) = pair(|| Setup::default().snapshots());
    first.send(0, [1, 2, 3, 4].map(record)).run().handle.barrier(Barrier::new(id(1)));
    run_both(&mut first, &mut second);
    assert_eq!(second.outputs(), [record(1), record(2), record(3), barrier(1), record(4)]);
    assert_eq!((first.snapshot_ids(), second.snapshot_ids()), (vec![1], vec![1]));
}

#[test]
fn finishing_ends_the_next_task_after_the_last_barrier() {
    let (mut first, mut second) = pair(|| Setup::default().snapshots());
    first.send(0, [record(1)]).inputs[0].end();
    run_both(&mut first, &mut second);
    assert_eq!([first.report().outcome(), second.report().outcome()], [Outcome::Finished; 2]);
    assert_eq!(second.outputs()[..3], [record(1), watermark(i64::MAX), barrier(1)]);
}

#[test]
fn a_rerun_of_a_finished_task_finishes_the_next_one_too() {
    let run = |[first, second]: [Setup; 2]| {
        let mut second = second.snapshots().build(|s| s);
        let numbers = Stream::from_source(IterSource::new(0..3), EventTime::given());
        let forward = Forward::to(second.inputs.remove(0));
        let mut first: Rig = first.snapshots().pipeline(numbers.sink("forward", forward));
        assert_eq!([first.report().outcome(), second.report().outcome()], [Outcome::Finished; 2]);
        [first, second]
    };
    let finished = run([Setup::default(), Setup::default()]);
    let [_, second] =
        run(finished.map(|rig| Setup::default().restore(rig.snapshots.take().remove(0))));
    assert_eq!(second.records(), [0; 0]);
}

#[test]
fn suspending_suspends_the_next_task() {
    let (mut first, mut second) = pair(Setup::default);
    first.send(0, [record(1)]).run().handle.suspend();
    first.report();
    assert_eq!(second.report().outcome(), Outcome::Suspended);
    assert_eq!(second.outputs(), [record(1)]);
}

#[test]
fn failing_or_being_cancelled_fails_the_next_task_with_no_last_snapshot() {
    let fail = |handle: &Handle| {
        let forward = handle.operator::<Forward<i64>>("forward").unwrap();
        drop(forward.call(|_, _| Fault::Panic.strike::<()>()));
    };
    for stop in [fail, Handle::cancel] {
        let (mut first, mut second) = pair(|| Setup::default().snapshots());
        stop(&first.send(0, [record(1)]).run().handle);
        drop(first.try_run());
        assert_says(&second.error(), "feeding input 0 failed or was cancelled");
        assert_eq!(second.outputs(), [record(1)]);
    }
}

#[test]
fn a_task_waiting_for_room_fails_when_the_next_one_stops() {
    let (mut first, second) = pair(Setup::default);
    first.send(0, [1, 2, 3].map(record)).run();
    drop(second);
    assert_eq!(first.error().operator(), Some("forward"));
}
