//! What a task says of itself.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::channel;
use std::sync::{Arc, Barrier, OnceLock};

use postroom::status::{InputState, Life, StallKind, TaskStatus, Timeline};
use postroom::{
    Checkpoints, EventTime, IterSource, Job, ManualClock, MemoryStore, Restarts, Route, Stream,
    Tumbling,
};
use postroom_tests::*;

#[track_caller]
fn assert_stalled(status: &TaskStatus, kind: StallKind, sentence: &str) {
    let stall = status.stall.as_ref().unwrap_or_else(|| panic!("no stall in {status}"));
    assert_eq!((stall.kind, stall.explanation.as_str()), (kind, sentence));
}

fn windowed(numbers: Stream<i64>) -> Stream<i64> {
    numbers
        .key_by(|n| *n)
        .window(Tumbling::of(ms(10)))
        .aggregate("sums", Total)
        .map(|it| it.value)
        .boxed()
}

#[test]
fn it_counts_records_state_and_time_and_prints_as_a_table() {
    let mut rig = Setup::default().inputs(2).build(windowed);
    rig.send(0, [record_at(1, 5), record_at(2, 15), watermark(12)]).send(1, [watermark(11)]).run();
    rig.send(0, [record_at(3, 0)])
        .send(1, [postroom::Element::Idle])
        .run()
        .pass(30)
        .out
        .gate
        .allow(0);
    rig.send(0, [record_at(4, 15)]).run().pass(20);
    assert_eq!(
        rig.handle.status().to_string(),
        "\
task `rig`: running
  records: 3 in, 1 out, 1 late, 0 bad, 0 ahead
  time: 0.0ns busy, 30.0ms idle, 20.0ms backpressured; mailbox latency -
  input       state  watermark  unchanged  queued
  source[0]  active      12 ms     50.0ms       1
  source[1]    idle      11 ms     50.0ms       0
  operator  records  watermark  keys  timers  queued  uncommitted  blocked
  source          3      12 ms     -       -       -            -        -
  sums            3      12 ms     1       1       -            -        -
  map #2          1      12 ms     -       -       -            -        -
  out             1      12 ms     -       -       -            -   20.0ms
"
    );
    let json = serde_json::to_value(rig.handle.status()).unwrap();
    assert_eq!((&json["life"], &json["inputs"][1]["state"]), (&"running".into(), &"idle".into()));
}

#[test]
fn mailbox_latency_is_how_long_the_last_probe_waited() {
    let mut rig = Setup::default().build(|s| s);
    assert_eq!(rig.run().handle.status().mailbox_latency, None);
    rig.clock.advance(ms(7));
    assert_eq!(rig.handle.status().mailbox_latency, Some(ms(7)));
    rig.clock.advance(ms(2));
    assert_eq!(rig.run().pass(50).handle.status().mailbox_latency, Some(ms(9)));
}

#[test]
fn it_names_the_input_that_holds_the_watermark_and_since_when() {
    let mut rig = Setup::default().inputs(2).build(|s| s);
    rig.send(0, [watermark(1_357_016_400_000)])
        .send(1, [watermark(1_357_016_400_001)])
        .run()
        .pass(999);
    assert!(rig.handle.status().stall.is_none());
    let sentence = "input `source[0]` has held the watermark at 2013-01-01T05:00:00.000Z for 1.5s";
    assert_stalled(&rig.pass(501).handle.status(), StallKind::Watermark, sentence);
}

#[test]
fn a_quiet_input_is_a_stall_only_if_something_waits_for_time() {
    let mut rig = Setup::default().build(windowed);
    assert!(rig.run().pass(2000).handle.status().stall.is_none());
    let sentence = "input `source[0]` has held the watermark back for 2.0s, having given none";
    assert_stalled(
        &rig.send(0, [record_at(1, 5)]).run().handle.status(),
        StallKind::Watermark,
        sentence,
    );

    let status = rig.send(0, [postroom::Element::Idle]).run().handle.status();
    assert_eq!(status.inputs[0].state, InputState::Idle);
    assert_says(status.stall.as_ref().unwrap(), "all input is idle");
}

#[test]
fn it_names_the_input_that_a_barrier_waits_for() {
    let mut rig = Setup::default().inputs(3).build(|s| s);
    rig.send(0, [barrier(4)]).send(2, [barrier(4)]).run().pass(3000);
    let sentence = "the barrier of checkpoint 4 has waited 3.0s for input `source[1]`";
    assert_stalled(&rig.handle.status(), StallKind::Barrier, sentence);
    assert!(rig.send(1, [barrier(4)]).run().handle.status().stall.is_none());
}

#[test]
fn it_names_the_output_that_is_full_and_not_those_that_wait_for_it() {
    let mut rig = Setup::default().build(|s| s.flat_map(|n| [n; 3]));
    rig.out.gate.allow(1);
    rig.send(0, [record(1)]).run().pass(2000);
    assert_stalled(
        &rig.handle.status(),
        StallKind::Full,
        "`out` has had no room for 2.0s, so no input is read",
    );
}

#[test]
fn an_operator_that_goes_on_emitting_has_a_backlog_and_is_not_full() {
    let mut rig = Setup::default().build(|s| s.flat_map(|n| n..));
    rig.send(0, [record(1)]);
    for _ in 0..3 {
        rig.step().unwrap();
        rig.clock.advance(ms(600));
    }
    let status = rig.handle.status();
    assert!(status.records_out > 0, "{status}");
    assert_eq!(status.stall.unwrap().kind, StallKind::Backlog);
}

#[test]
fn it_names_the_operator_that_does_not_finish() {
    let slow = Probe::new("probe", &Log::default()).waits("finish", &Gate::shut());
    let mut rig = Setup::default().build(|s| s.process("slow", slow));
    rig.run().handle.finish();
    let sentence = "`slow` has had all its input, and has waited 2.0s to finish";
    assert_stalled(&rig.run().pass(2000).handle.status(), StallKind::Finish, sentence);
}

#[test]
fn it_names_the_operator_that_is_stuck_even_after_it_has_emitted() {
    let (clock, (entered, stuck), (release, released)) =
        (ManualClock::new(), channel(), channel::<()>());
    let time = clock.clock();
    let task = postroom::spawn("stuck", move || {
        let items = std::iter::once(1).chain(std::iter::from_fn(move || {
            entered.send(()).ok().and(released.recv().ok()).map(|()| 2)
        }));
        let mut items = Some(items);
        Stream::from_source(IterSource::new([0]), EventTime::given())
            .flat_map(move |_| items.take().unwrap())
            .named("lookup")
            .for_each("out", |_| Ok(()))
            .clock(time)
            .build()
    })
    .unwrap();
    stuck.recv().unwrap();
    clock.advance(ms(5000));
    let status = task.status();
    assert_stalled(
        &status,
        StallKind::Call,
        "`lookup` has not returned from a call, in a turn that began 5.0s ago",
    );
    assert_eq!((status.life, status.busy), (Life::Running, ms(5000)));
    drop(release);
    task.join().unwrap();
    assert_eq!((task.status().life, task.status().records_out), (Life::Ended, 1));
}

#[test]
fn it_keeps_the_last_checkpoint_and_the_failure() {
    let checkpoints = Checkpoints::in_store(MemoryStore::new());
    let failing = Probe::new("probe", &Log::default()).fails("on_watermark", Fault::Error);
    let mut rig = Setup::default().checkpoints(checkpoints).build(|s| s.process("probe", failing));
    rig.send(0, [record(1)]).checkpoint().unwrap();
    for _ in 0..2 {
        drop(rig.wait(rig.handle.savepoint("same")));
    }
    rig.send(0, [watermark(1)]).end().unwrap_err();

    let status = rig.handle.status();
    assert_eq!((status.life, status.failure.unwrap().contains("boom")), (Life::Failed, true));
    let checkpoints = status.checkpoints.unwrap();
    assert_eq!((checkpoints.completed, checkpoints.failed), (2, 1));
    assert!(checkpoints.last.is_some_and(|last| last.id == id(2) && last.size > 0));
    assert_says(&checkpoints.last_failure.unwrap(), "exists already");
}

#[test]
fn time_spent_on_a_snapshot_counts_as_capture_and_not_as_writing() {
    struct Slow(Arc<OnceLock<ManualClock>>);
    impl postroom::Operator for Slow {
        type In = i64;
        type Out = i64;

        fn on_record(
            &mut self,
            _: i64,
            _: &mut postroom::Context<i64>,
        ) -> Result<(), postroom::BoxError> {
            Ok(())
        }

        fn snapshot(
            &mut self,
            _: &mut postroom::SnapshotContext,
        ) -> Result<(), postroom::BoxError> {
            self.0.get().unwrap().advance(ms(7));
            Ok(())
        }
    }
    let (clock, checkpoints) = (Arc::default(), Checkpoints::in_store(MemoryStore::new()));
    let slow = Slow(Arc::clone(&clock));
    let mut rig = Setup::default().checkpoints(checkpoints).build(|s| s.process("slow", slow));
    clock.set(rig.clock.clone()).unwrap();
    rig.checkpoint().unwrap();
    let last = rig.handle.status().checkpoints.unwrap().last.unwrap();
    assert_eq!([last.reserve, last.capture, last.write, last.publish], [0, 7, 0, 0].map(ms));
}

#[test]
fn a_job_blames_the_sink_that_is_full_and_not_the_exchange_before_it() {
    let (mut job, clock, out) =
        (Job::new("blocked"), ManualClock::new(), Collect::<i64>::default());
    let (numbers, sink) =
        (job.exchange("read", "write", Route::forward().capacity(1)), out.clone());
    job.tasks("write", 1, move |task| Ok(task.input(numbers).sink("out", sink.clone())));
    job.tasks("read", 1, move |task| {
        Ok(Stream::from_source(IterSource::new(0..), EventTime::given())
            .send_to(task.output(numbers)))
    });
    job.clock(clock.clock());
    out.gate.allow(1);
    let job = job.spawn().unwrap();
    while !job
        .status()
        .tasks
        .iter()
        .all(|it| it.stall.as_ref().is_some_and(|it| it.kind == StallKind::Full))
    {
        clock.advance(ms(100));
    }
    assert_says(&job.status().stall.unwrap(), "in task `write`, `out` has had no room");
    job.cancel();
    job.join().unwrap();
}

#[test]
fn a_job_that_is_stuck_in_a_restart_says_where() {
    /// Fails the first run, and is slow to open in the second.
    #[derive(Clone)]
    struct Connect(Arc<(AtomicUsize, Barrier)>);
    impl postroom::Operator for Connect {
        type In = i64;
        type Out = i64;

        fn open(&mut self, _: &mut postroom::Context<i64>) -> Result<(), postroom::BoxError> {
            let (runs, meeting) = &*self.0;
            if runs.fetch_add(1, SeqCst) == 1 {
                (0..2).for_each(|_| _ = meeting.wait());
            }
            Ok(())
        }

        fn on_record(
            &mut self,
            _: i64,
            _: &mut postroom::Context<i64>,
        ) -> Result<(), postroom::BoxError> {
            if self.0.0.load(SeqCst) == 1 { Fault::Error.strike() } else { Ok(()) }
        }
    }
    let (mut job, clock) = (Job::new("stuck"), ManualClock::new());
    let shared = Arc::new((AtomicUsize::new(0), Barrier::new(2)));
    let connect = Connect(Arc::clone(&shared));
    job.tasks("all", 1, move |_| {
        let numbers = Stream::from_source(IterSource::new([0]), EventTime::given());
        Ok(numbers.process("connect", connect.clone()).for_each("out", |_| Ok(())))
    });
    job.checkpoints(Checkpoints::in_store(MemoryStore::new())).clock(clock.clock());
    job.restarts(Restarts::up_to(1).back_off(ms(0), ms(0)));
    let job = job.spawn().unwrap();
    shared.1.wait();
    clock.advance(ms(2000));
    let status = job.status();
    shared.1.wait();
    assert_eq!((status.restarts, status.run, status.tasks[0].life), (1, 1, Life::Starting));
    assert_says(&status.stall.unwrap(), "`connect` has not returned from a call");
    job.join().unwrap();
}

#[test]
fn a_timeline_draws_input_that_is_no_record_and_the_barrier_that_it_brings() {
    let (timeline, (sender, input)) = (Timeline::new(100), postroom::input::<i64>(8));
    let pipeline = Stream::from_inputs([input], EventTime::given()).for_each("out", |_| Ok(()));
    let mut rig: Rig = Setup::default().pipeline(pipeline.timeline(&timeline));
    rig.inputs.push(sender);
    rig.send(0, [watermark(1), barrier(1)]).run();
    let events = serde_json::to_value(&timeline).unwrap();
    let names =
        Vec::from_iter(events.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()));
    assert!(names.windows(2).any(|pair| pair == ["input", "barrier"]), "{names:?}");
}

#[test]
fn a_timeline_keeps_only_the_latest_spans() {
    let (timeline, (sender, input)) = (Timeline::new(4), postroom::input::<i64>(8));
    let pipeline = Stream::from_inputs([input], EventTime::given()).for_each("out", |_| Ok(()));
    let mut rig: Rig = Setup::default().pipeline(pipeline.timeline(&timeline));
    for records in 1..=5 {
        sender.send_all(0..records).unwrap();
        rig.run().clock.advance(ms(1));
    }
    let events = serde_json::to_value(&timeline).unwrap();
    let show = |it: &serde_json::Value| {
        format!("{} {} {} {}", it["name"], it["ts"], it["dur"], it["args"]).replace('"', "")
    };
    assert_eq!(
        Vec::from_iter(events.as_array().unwrap().iter().map(show)),
        [
            "thread_name null null {name:rig}",
            "idle 2000.0 1000.0 null",
            "input 3000.0 0.0 {records:4}",
            "idle 3000.0 1000.0 null",
            "input 4000.0 0.0 {records:5}"
        ]
    );
}
