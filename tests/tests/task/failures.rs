//! Errors and panics in user code.

use std::task::Poll;

use postroom::Element::{CancelBarrier, Idle};
use postroom::{
    BoxError, Context, EventTime, IterSource, KeyState, KeyedOperator, Next, Panicked, ReplyError,
    Schedule, SendError, Source, SourceContext, Stream, TaskError, Timer,
};
use postroom_tests::*;

const HOOKS: [&str; 14] = [
    "restore",
    "open",
    "on_record",
    "poll_ready",
    "on_watermark",
    "on_idleness",
    "on_timer",
    "before_barrier",
    "snapshot",
    "checkpoint_complete",
    "checkpoint_aborted",
    "end_input",
    "finish",
    "close",
];

fn chain(setup: Setup, log: &Log, b: impl FnOnce(Probe) -> Probe) -> Rig {
    let [a, plain, c] = ["a", "b", "c"].map(|name| Probe::new(name, log));
    setup.build(|s| s.process("a", a).process("b", b(plain)).process("c", c))
}

/// Takes `b` through every hook, until it fails in `hook`.
fn fail_in(hook: &'static str, fault: Fault, log: &Log) -> Result<Rig, TaskError> {
    let mut saved = chain(Setup::default().snapshots(), &Log::default(), |b| b);
    let setup = Setup::default().restore(saved.send(0, [barrier(1)]).run().snapshot());
    let mut rig = chain(setup, log, |b| b.timer(Schedule::after(ms(0))).fails(hook, fault));
    rig.send(0, [record(1), watermark(1), Idle, barrier(2), CancelBarrier(id(3))]).try_run()?;
    rig.handle.checkpoint_complete(id(2));
    rig.handle.finish();
    rig.try_run()?;
    Ok(rig)
}

#[test]
fn a_failure_in_any_hook_is_blamed_on_its_operator_and_closes_each_once() {
    for (hook, fault) in HOOKS.into_iter().flat_map(|hook| Fault::ALL.map(|fault| (hook, fault))) {
        let log = Log::default();
        let error = fail_in(hook, fault, &log).expect_err(hook);
        let cause = if fault == Fault::Panic { "panicked: boom" } else { "boom" };
        let place = if hook == "on_record" {
            "; it was handling record 1 of `source` in task `rig`"
        } else {
            ""
        };
        assert_eq!(
            error.to_string(),
            format!("task `rig` failed in `b`: {cause}{place}"),
            "{hook}"
        );
        assert_eq!(error.cause().is::<Panicked>(), fault == Fault::Panic);

        let log = log.take();
        let (ran, closed) = log.split_at(log.len() - 3);
        assert_eq!(closed, ["c.close", "b.close", "a.close"], "{hook}");
        assert!(!ran.iter().any(|entry| entry.contains("close")), "{hook}: {log:?}");
        // A notice still reaches the operator ahead. Nothing else runs after the failure.
        let last = format!("{}.{hook}", if hook.starts_with("checkpoint") { "a" } else { "b" });
        let unlogged = ["poll_ready", "close"].contains(&hook);
        assert!(unlogged || ran.last().unwrap().starts_with(&last), "{hook}: {log:?}");
    }
}

#[test]
fn a_failure_fails_waiting_senders_and_replies_and_counts_what_was_dropped() {
    for fault in Fault::ALL {
        let mut rig =
            chain(Setup::default().capacity(3), &Log::default(), |b| b.fails("on_record", fault));
        let (sender, wakes) =
            (rig.send(0, [record(1), record(2)]).inputs[0].clone(), Wakes::default());
        let reply = sender.ordered(&rig.handle.operator::<Probe>("a").unwrap()).query(|_| ());
        let mut send = Box::pin(sender.send_async(3));
        assert!(wakes.poll(&mut send).is_pending());

        assert_eq!(rig.error().dropped(), 2);
        assert!(wakes.take());
        assert_eq!(wakes.poll(&mut send), Poll::Ready(Err(SendError::Closed(3))));
        assert_eq!(reply.wait(), Err(ReplyError::Dropped));
        assert_eq!(rig.error().operator(), rig.handle.join().unwrap_err().operator());
    }
}

#[test]
fn a_failed_task_releases_a_blocked_thread_and_tells_whoever_joins() {
    let (sender, input) = postroom::input(1);
    let handle = postroom::spawn("parser", || {
        let texts = Stream::from_inputs([input], EventTime::given());
        texts.for_each("parse", |text: &str| Ok(text.parse::<u8>().map(drop)?)).build()
    });
    assert_eq!(sender.send_all(std::iter::repeat("x")), Err(SendError::Closed("x")));
    let error = handle.unwrap().join().unwrap_err();
    assert_eq!((error.task(), error.operator()), ("parser", Some("parse")));
    assert!(error.cause().is::<std::num::ParseIntError>());
}

#[test]
fn an_operator_that_failed_gets_no_more_of_a_burst() {
    let log = Log::default();
    let a = Probe::new("a", &log).emits("on_record", 1).emits("on_record", 2);
    let b = Probe::new("b", &log).fails("on_record", Fault::Error);
    let mut rig = Setup::default().build(|s| s.flat_map(|n| n..).process("a", a).process("b", b));
    assert!(rig.send(0, [record(0)]).error().later_errors().is_empty());
    assert_eq!(log.take_with("on_record"), ["a.on_record 0", "b.on_record 1"]);
}

#[test]
fn errors_in_closing_are_attached_to_the_first() {
    let [a, b, c] = ["a", "b", "c"].map(|name| Probe::new(name, &Log::default()));
    let mut rig = Setup::default().build(|s| {
        s.process("a", a.fails("close", Fault::Error))
            .process("b", b.fails("on_record", Fault::Error))
            .process("c", c.fails("close", Fault::Panic))
    });
    let error = rig.send(0, [record(1)]).error();
    let blamed: Vec<_> =
        [&error].into_iter().chain(error.later_errors()).map(TaskError::operator).collect();
    assert_eq!(blamed, [Some("b"), Some("c"), Some("a")]);
}

#[test]
fn a_panic_in_a_closure_or_a_call_is_blamed_on_its_operator() {
    let boom = |_: &i64| Fault::Panic.strike::<i64>().unwrap();
    let blamed = |mut rig: Rig| rig.send(0, [record(1)]).error().operator().map(str::to_owned);
    let map = Setup::default().build(|s| s.map(|n| n).map(move |n| boom(&n)).map(|n| n));
    assert_eq!(blamed(map).unwrap(), "map #2");
    let key = Setup::default().build(|s| s.map(|n| n).key_by(boom).process("sum", Sum));
    assert_eq!(blamed(key).unwrap(), "sum");
    let time = Setup::default().build_timed(EventTime::of(move |n| at(boom(n))), |s| s.named("in"));
    assert_eq!(blamed(time).unwrap(), "in");

    let rig = chain(Setup::default(), &Log::default(), |b| b);
    let reply = rig.handle.operator::<Probe>("b").unwrap().call(move |_, _| boom(&0));
    assert_eq!(blamed(rig).unwrap(), "b");
    assert_eq!(reply.wait(), Err(ReplyError::Dropped));
}

struct Broken(Fault);

impl Source for Broken {
    type Out = i64;

    fn poll_next(&mut self, _: &mut SourceContext) -> Result<Next<i64>, BoxError> {
        self.0.strike()
    }
}

impl KeyedOperator for Broken {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = i64;

    fn on_record(
        &mut self,
        _: i64,
        state: &mut KeyState<i64, i64>,
        _: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        state.set_timer(Timer::event(at(0)));
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        _: &mut KeyState<i64, i64>,
        _: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        self.0.strike()
    }
}

#[test]
fn a_failure_in_a_source_or_a_keyed_timer_is_blamed_on_it() {
    for fault in Fault::ALL {
        let source = Stream::from_source(Broken(fault), EventTime::given());
        assert_eq!(Setup::default().collect(source).error().operator(), Some("source"));

        let mut rig = Setup::default().build(|s| s.key_by(|n| *n).process("keyed", Broken(fault)));
        let error = rig.send(0, [record(1), record(2), watermark(0)]).error();
        assert_eq!((error.operator(), error.later_errors().len()), (Some("keyed"), 0));
        assert_eq!(rig.outputs(), []);
    }
}

#[test]
fn a_failure_to_store_a_snapshot_fails_the_task() {
    for fault in Fault::ALL {
        let source = Stream::from_source(IterSource::new(0..1), EventTime::given());
        let pipeline = source.sink("out", Collect::default()).on_snapshot(move |_| fault.strike());
        let error = pipeline.build().unwrap().run().unwrap_err();
        assert_eq!(error.operator(), None);
        assert_says(&error, "boom");
    }
}

#[test]
fn a_failed_capture_gives_no_snapshot() {
    let setup = Setup::default().snapshots();
    let mut rig = chain(setup, &Log::default(), |b| b.fails("snapshot", Fault::Error));
    rig.send(0, [barrier(1)]).error();
    assert!(rig.snapshot_ids().is_empty());
}
