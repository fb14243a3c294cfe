//! What a task does while its output is full.

use postroom::{
    BoxError, Context, EventTime, Operator, Outcome, Schedule, Stream, Timer, TrySendError,
    Tumbling,
};
use postroom_tests::*;

#[test]
fn a_slow_sink_fills_the_input_and_loses_nothing() {
    let mut rig = Setup::default().capacity(3).build(|s| s.map(|n| n * 10));
    rig.out.gate.allow(1);
    rig.send(0, [1, 2, 3].map(record)).run().send(0, [record(4)]);
    assert_eq!(rig.inputs[0].try_send(5), Err(TrySendError::Full(5)));
    assert_eq!(rig.run().records(), [10]);
    rig.out.gate.allow(2);
    assert_eq!(rig.run().records(), [20, 30]);
}

#[test]
fn input_does_not_wake_a_task_that_cannot_read_it() {
    let mut rig = Setup::default().build(|s| s);
    rig.out.gate.allow(1);
    rig.send(0, [record(1)]).run();
    assert!(rig.send(0, [record(2)]).is_asleep());
}

#[test]
fn a_blocked_task_that_is_stepped_for_no_reason_does_not_wake_its_host() {
    let ((_sender, input), wakes) = (postroom::input::<i64>(4), Wakes::default());
    let sink = Collect { gate: Gate::shut(), ..Collect::default() };
    let stream = Stream::from_inputs([input], EventTime::given());
    let mut task = stream.sink("out", sink).build().unwrap();
    for _ in 0..3 {
        assert!(task.step(&wakes.waker()).unwrap().is_idle());
        assert!(!wakes.take());
    }
}

#[test]
fn flat_map_reads_its_iterator_only_as_there_is_room() {
    let made = Log::default();
    let log = made.clone();
    let mut rig = Setup::default().build(|s| s.flat_map(|n| n..).inspect(move |n| log.push(*n)));
    rig.out.gate.allow(2);
    assert_eq!(rig.send(0, [record_at(0, 7)]).run().outputs(), [record_at(0, 7), record_at(1, 7)]);
    rig.out.gate.allow(1);
    assert_eq!(rig.run().outputs(), [record_at(2, 7)]);
    assert_eq!(made.take(), [0, 1, 2]);
}

#[test]
fn nested_pauses_keep_the_order_of_records_and_watermarks() {
    let mut rig = Setup::default().build(|s| s.flat_map(|n| [n, n + 10]).flat_map(|n| [n, n + 1]));
    rig.send(0, [record(100), watermark(1), record(200)]);
    for _ in 0..9 {
        rig.out.gate.allow(1);
        rig.run();
    }
    let [first, second] = [100, 200].map(|n| [n, n + 1, n + 10, n + 11].map(record));
    assert_eq!(rig.outputs(), [&first[..], &[watermark(1)], &second].concat());
}

#[test]
fn timers_and_windows_fire_only_as_there_is_room() {
    let setup = Setup::default;
    let timers =
        setup().build(|s| s.key_by(|n| *n).process("it", Alarms(Timer::event)).overflow_limit(16));
    let windows = setup().build(|s| {
        s.key_by(|n| *n)
            .window(Tumbling::of(ms(10)))
            .aggregate("it", Total)
            .map(|it| it.key)
            .overflow_limit(16)
    });
    for mut rig in [timers, windows] {
        rig.out.gate.allow(2);
        rig.send(0, (0..100).map(|key| record_at(key, 9))).send(0, [watermark(9)]).run();
        assert_eq!(rig.outputs(), [record_at(0, 9), record_at(1, 9)]);
        rig.out.gate.open();
        let rest: Vec<_> = (2..100).map(|key| record_at(key, 9)).chain([watermark(9)]).collect();
        assert_eq!(rig.run().outputs(), rest);
    }
}

/// Emits `0..n` for the record `n`, whether there is room or not.
struct Burst;

impl Operator for Burst {
    type In = i64;
    type Out = i64;

    fn on_record(&mut self, count: i64, cx: &mut Context<i64>) -> Result<(), BoxError> {
        (0..count).for_each(|n| cx.emit(n));
        Ok(())
    }
}

fn burst(count: i64) -> Rig {
    let mut rig = Setup::default().build(|s| s.process("burst", Burst).overflow_limit(20));
    rig.out.gate.allow(1);
    rig.send(0, [record(count)]);
    rig
}

#[test]
fn what_does_not_fit_waits_in_order_up_to_the_overflow_limit() {
    let mut rig = burst(21);
    assert_eq!(rig.run().records(), [0]);
    rig.out.gate.open();
    assert_eq!(rig.run().records(), Vec::from_iter(1..21));
}

#[test]
fn passing_the_overflow_limit_fails_the_task_and_says_why() {
    let error = burst(22).error();
    assert_eq!(error.operator(), Some("out"));
    assert_says(&error, "20 records");
    assert_says(&error, "overflow_limit");
}

#[test]
fn a_burst_into_work_that_paused_only_for_fairness_does_not_overflow() {
    let mut rig = Setup::default()
        .build(|s| s.process("burst", Burst).flat_map(|n| [n; 3]).overflow_limit(16));
    let records = rig.send(0, [record(5000)]).run().records();
    assert!(records.into_iter().eq((0..5000).flat_map(|n| [n; 3])));
}

#[test]
fn calls_notices_and_cancel_get_through_but_timers_that_could_emit_wait() {
    let log = Log::default();
    let probe = Probe::new("a", &log).timer(Schedule::after(ms(1)));
    let mut rig = Setup::default().build(|s| s.process("a", probe));
    rig.out.gate.allow(1);
    rig.send(0, [barrier(1), record(1), record(2)]).run();
    log.take();

    rig.handle.checkpoint_complete(id(1));
    let seen = rig.handle.operator::<Probe>("a").unwrap().query(|a| a.seen.clone());
    rig.pass(5);
    assert_eq!(answer(seen), [1]);
    assert_eq!(log.take(), ["a.checkpoint_complete 1"]);
    rig.out.gate.allow(1);
    rig.run().handle.cancel();
    assert_eq!(rig.report().outcome(), Outcome::Cancelled);
    assert_eq!(log.take(), ["a.on_timer 1 ms", "a.on_record 2", "a.close"]);
}

#[test]
fn an_operator_that_is_not_ready_still_gets_its_own_timers() {
    let (log, gate) = (Log::default(), Gate::shut());
    let probe = Probe::new("a", &log).waits("poll_ready", &gate).timer(Schedule::after(ms(1)));
    let mut rig = Setup::default().build(|s| s.process("a", probe));
    rig.send(0, [record(1)]).run().pass(1);
    assert_eq!(log.take(), ["a.open", "a.on_timer 1 ms"]);
}
