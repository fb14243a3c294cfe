//! Watermark alignment: an input that is far ahead in event time is paused.

use std::collections::VecDeque;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use postroom::status::{InputState, JobStatus, StallKind, TaskStatus};
use postroom::testing::Simulation;
use postroom::{
    BoxError, Checkpoints, Element, EventTime, IterSource, Job, JobHandle, ManualClock,
    MemoryStore, Next, Outcome, Route, Source, SourceContext, Split, Stream, Timestamp, Tumbling,
};
use postroom_io::{JsonLinesSource, TcpSource};
use postroom_tests::*;

use crate::reference_data::LookUp;
use crate::support::*;

/// Records are their own timestamps, one to each window of a second.
const SECOND: i64 = 1000;
const MONTH: i64 = 30 * 86_400;
const DRIFT: Duration = Duration::from_secs(10);
/// The drift's windows, the record that passes it, and those that confirm a leap.
const FEW: usize = 25;

type Time = EventTime<fn(&i64) -> Timestamp>;

fn unaligned() -> Time {
    Time::of(|time| at(*time))
}

fn aligned() -> Time {
    unaligned().max_drift(DRIFT)
}

fn seconds(from: i64, count: i64) -> impl Iterator<Item = i64> {
    (from..from + count).map(|second| second * SECOND)
}

fn replay(name: &str, from: i64, count: i64, time: Time) -> Stream<i64> {
    Stream::from_source(IterSource::new(seconds(from, count)), time).named(name).boxed()
}

fn union(left: Stream<i64>, right: Stream<i64>) -> Stream<i64> {
    left.union(right).boxed()
}

fn windows(times: Stream<i64>) -> Stream<i64> {
    let windows = times.key_by(|_| 0).window(Tumbling::of(Duration::from_secs(1)));
    windows.reduce("windows", |a, b| a + b).map(|sum| sum.value).boxed()
}

fn open_windows(task: &TaskStatus) -> usize {
    task.operators.iter().map(|it| it.keys).sum()
}

fn states(rig: &Rig) -> Vec<InputState> {
    rig.handle.status().inputs.iter().map(|it| it.state).collect()
}

fn read(rig: &mut Rig) -> u64 {
    rig.run().handle.status().records_in
}

/// Runs the task to its end. Returns its results, and the most windows that were open after a turn.
fn run_to_end(mut rig: Rig) -> (Vec<i64>, usize) {
    let mut most = 0;
    while rig.step().unwrap().is_none() {
        assert!(!rig.is_asleep(), "it waits for ever:\n{}", rig.handle.status());
        most = most.max(open_windows(&rig.handle.status()));
    }
    (rig.records(), most)
}

/// A source of splits that the test fills. It reads the first one that has a record and is not paused.
#[derive(Clone)]
struct Partitions(Arc<Mutex<Fetched>>, Vec<Split>);

struct Fetched {
    queues: Vec<VecDeque<i64>>,
    /// What it answers if all that it has is paused.
    if_paused: Next<i64>,
    ends: bool,
    waker: Waker,
}

impl Partitions {
    fn new(splits: usize, if_paused: Next<i64>) -> Self {
        let (queues, waker) = (vec![VecDeque::new(); splits], Waker::noop().clone());
        Self(Arc::new(Mutex::new(Fetched { queues, if_paused, ends: false, waker })), Vec::new())
    }

    fn add(&self, split: usize, from: i64, count: i64) -> &Self {
        let mut fetched = self.0.lock().unwrap();
        fetched.queues[split].extend(seconds(from, count));
        fetched.waker.wake_by_ref();
        self
    }

    /// Closes each split once it is empty.
    fn end(&self) {
        self.0.lock().unwrap().ends = true;
        self.add(0, 0, 0);
    }

    fn stream(&self, name: &str, time: Time) -> Stream<i64> {
        Stream::from_source(self.clone(), time).named(name).boxed()
    }
}

impl Source for Partitions {
    type Out = i64;

    fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        let mut fetched = self.0.lock().unwrap();
        fetched.waker = cx.waker().clone();
        self.1 = (0..fetched.queues.len()).map(|it| cx.open_split(&it.to_string())).collect();
        Ok(())
    }

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
        let Fetched { queues, if_paused, ends, .. } = &mut *self.0.lock().unwrap();
        let mut answer = if *ends { Next::End } else { Next::Pending };
        for (queue, &split) in queues.iter_mut().zip(&self.1) {
            match queue.front() {
                None if *ends => cx.close_split(split),
                None => {}
                Some(_) if cx.is_paused(split) => answer = if_paused.clone(),
                Some(_) => {
                    cx.select(split);
                    return Ok(Next::Record(queue.pop_front().unwrap()));
                }
            }
        }
        Ok(answer)
    }
}

/// A source that has given two records and is silent, merged with a replay that is a month ahead.
fn behind_a_laggard(setup: Setup, time: Time) -> (Rig, Partitions) {
    let laggard = Partitions::new(1, Next::Pending);
    laggard.add(0, 0, 2);
    let both = union(laggard.stream("laggard", time.clone()), replay("ahead", MONTH, 500, time));
    (setup.collect(windows(both)), laggard)
}

/// Two lanes, of which the first has given two records and the second is paused with 8 more.
fn paused_lane(setup: Setup, time: Time) -> Rig {
    let mut rig = setup.inputs(2).capacity(8).build_timed(time, |it| it);
    rig.send(0, seconds(0, 2).map(record)).send(1, seconds(100, 1).map(record)).run();
    rig.send(1, seconds(101, 8).map(record));
    assert_eq!((read(&mut rig), states(&rig)), (3, vec![InputState::Active, InputState::Paused]));
    rig
}

#[test]
fn a_split_that_is_a_month_ahead_keeps_few_windows_open_and_changes_no_result() {
    let run = |time, if_paused| {
        let source = Partitions::new(2, if_paused);
        source.add(0, MONTH, 5000).add(1, 0, 5000).end();
        run_to_end(Setup::default().collect(windows(source.stream("source", time))))
    };
    let (expected, most) = run(unaligned(), Next::Pending);
    assert!(expected.len() == 10_000 && most >= 5000, "{most}");
    for if_paused in [Next::Pending, Next::Fetching] {
        let (results, most) = run(aligned(), if_paused);
        assert!(results == expected && most <= FEW, "{most}");
    }
}

#[test]
fn a_source_that_knows_nothing_of_pauses_keeps_just_its_drift_ahead() {
    let (mut rig, _laggard) = behind_a_laggard(Setup::default(), unaligned());
    assert_eq!(read(&mut rig), 502);

    for time in [aligned(), aligned().periodic(ms(200))] {
        let (mut rig, laggard) = behind_a_laggard(Setup::default(), time);
        // Its second record confirms the first.
        assert_eq!(read(&mut rig), 2 + 2);
        assert_eq!(states(&rig), [InputState::Active, InputState::Paused]);
        laggard.add(0, MONTH, 20);
        // The last is 11 s ahead of the laggard's.
        assert_eq!(read(&mut rig), 22 + 31);
        laggard.end();
        assert_eq!(rig.report().records(), 522);
    }
}

#[test]
fn given_watermarks_are_aligned_too() {
    let mut rig =
        Setup::default().inputs(2).build_timed(EventTime::given().max_drift(DRIFT), |it| it);
    rig.send(0, [watermark(0)]).run();
    rig.send(1, seconds(0, 100).flat_map(|it| [record_at(it, it), watermark(it)]));
    assert_eq!(read(&mut rig), 12);
    assert_eq!(read(rig.send(0, [Element::Idle])), 100);
}

#[test]
fn a_source_with_no_watermark_yet_pauses_the_others_and_is_named_for_it() {
    let laggard = Partitions::new(1, Next::Pending);
    let both = union(replay("ahead", 0, 500, aligned()), laggard.stream("laggard", aligned()));
    let mut rig = Setup::default().collect(both);
    assert_eq!(read(&mut rig), 1);
    rig.clock.advance(ms(2000));
    let status = rig.handle.status();
    assert_says(&status, "paused");
    assert_eq!(status.stall.unwrap().culprit.unwrap(), "laggard[0]");
}

#[test]
fn a_laggard_that_goes_idle_releases_a_source_whose_pause_never_made_it_idle() {
    let (mut rig, _laggard) = behind_a_laggard(Setup::default(), aligned().idle_after(ms(10)));
    assert_eq!(read(rig.run().pass(15)), 4);
    assert_eq!(read(rig.pass(30)), 502);

    let laggard = Partitions::new(1, Next::Pending);
    let ahead = replay("ahead", 0, 500, aligned().idle_after(ms(10)));
    let mut rig = Setup::default().collect(union(ahead, laggard.stream("laggard", aligned())));
    assert_eq!(states(rig.run().pass(100)), [InputState::Paused, InputState::Active]);
}

#[test]
fn a_silent_split_goes_idle_whatever_its_source_answers_for_a_paused_one() {
    for if_paused in [Next::Pending, Next::Fetching, Next::Idle] {
        let source = Partitions::new(2, if_paused);
        source.add(0, 0, 2).add(1, 100, 500);
        let mut rig = Setup::default().collect(source.stream("it", aligned().idle_after(ms(10))));
        let outputs = rig.run().pass(45).outputs();
        assert_eq!((read(&mut rig), states(&rig)[0]), (502, InputState::Idle));
        let mut before_last = outputs.iter().take_while(|it| **it != watermark(599 * SECOND - 1));
        assert!(before_last.all(|it| *it != Element::Idle), "the paused split went idle");
    }
}

#[test]
fn time_advances_for_a_silent_laggard_but_not_past_a_paused_split() {
    let source = Partitions::new(2, Next::Pending);
    source.add(0, 0, 2).add(1, 100, 5);
    let time = aligned().advance_when_silent(ms(1000));
    let mut rig = Setup::default().collect(windows(source.stream("it", time)));
    assert_eq!(read(&mut rig), 3);
    for _ in 0..8 {
        rig.clock.advance(Duration::from_secs(500));
        rig.run();
    }
    assert_eq!(rig.records(), Vec::from_iter(seconds(0, 2).chain(seconds(100, 5))));
}

#[test]
fn a_task_with_a_paused_source_checkpoints_and_suspends_and_is_aligned_after_a_restore() {
    let store = MemoryStore::new();
    let setup = || Setup::default().checkpoints(Checkpoints::in_store(store.clone()));
    let (mut rig, _laggard) = behind_a_laggard(setup(), aligned());
    rig.checkpoint().unwrap();
    rig.handle.suspend();
    let report = rig.end().unwrap();
    assert_eq!((report.outcome(), report.records()), (Outcome::Suspended, 4));

    let laggard = Partitions::new(1, Next::Pending);
    let both = union(laggard.stream("laggard", aligned()), replay("ahead", MONTH, 500, aligned()));
    let mut rig = setup().collect(windows(both));
    assert_eq!((read(&mut rig), states(&rig)[1]), (0, InputState::Paused));
    rig.handle.finish();
    assert_eq!(rig.end().unwrap().outcome(), Outcome::Finished);
    assert_eq!(rig.records(), [SECOND, MONTH * SECOND, (MONTH + 1) * SECOND]);
}

#[test]
fn a_source_that_has_run_out_in_a_scheduled_run_pauses_no_other() {
    let both = union(replay("short", 0, 5, aligned()), replay("ahead", MONTH, 500, aligned()));
    let mut rig: Rig = Setup::default()
        .checkpoints(Checkpoints::in_store(MemoryStore::new()))
        .pipeline(both.sink("out", Collect::default()).suspend_at_end());
    let report = rig.end().unwrap();
    assert_eq!((report.outcome(), report.records()), (Outcome::Suspended, 505));
}

#[test]
fn a_broadcast_side_is_not_paused_and_pauses_nothing() {
    // The sales have no watermark while they wait for the items, whose own then stays far behind.
    let items = Partitions::new(1, Next::Pending);
    items.add(0, 0, 100);
    let sales = replay("sales", 50, 500, aligned()).key_by(|it| *it);
    let known =
        sales.process_with_broadcast("known", LookUp::default(), items.stream("items", aligned()));
    let mut rig = Setup::default().collect(known.boxed());
    assert_eq!(read(&mut rig), 600);
    assert_eq!(rig.records(), Vec::from_iter(seconds(50, 50)));
}

#[test]
fn a_driver_that_is_read_while_it_has_more_gets_to_the_end() {
    let source = Partitions::new(2, Next::Fetching);
    source.add(0, MONTH, 100).add(1, 0, 100).end();
    let both = union(source.stream("splits", aligned()), replay("whole", 50, 100, aligned()));
    let out = Collect::default();
    let mut driver = both.sink("out", out.clone()).boxed().driver().open().unwrap();
    while driver.read().unwrap() {}
    assert!(driver.has_finished());
    assert_eq!(out.records().len(), 300);
}

#[test]
fn a_paused_lane_goes_on_when_the_laggard_catches_up_ends_closes_or_goes_idle() {
    let releases: [fn(&mut Rig); 4] = [
        |rig| _ = rig.send(0, [watermark(100 * SECOND)]),
        |rig| rig.inputs[0].end(),
        |rig| drop(rig.inputs.remove(0)),
        |rig| _ = rig.pass(45),
    ];
    for release in releases {
        let mut rig = paused_lane(Setup::default().snapshots(), aligned().idle_after(ms(10)));
        release(&mut rig);
        assert_eq!(read(&mut rig), 11);
    }
}

#[test]
fn a_barrier_gets_through_a_lane_that_is_paused_and_full() {
    // The laggard is blocked by its own barrier.
    let mut rig = paused_lane(Setup::default().snapshots(), aligned());
    assert_eq!(read(rig.send(0, [barrier(1)])), 11);
    rig.send(1, [barrier(1), record(200 * SECOND)]);
    assert_eq!((read(&mut rig), rig.snapshot_ids()), (11, vec![1]));

    // Nothing but its sender knows of the barrier, and that finds no room at first.
    let mut rig = paused_lane(Setup::default().snapshots(), aligned());
    assert!(rig.inputs[1].try_send_element(barrier(1)).is_err());
    rig.run().send(1, [record(200 * SECOND), barrier(1), record(201 * SECOND)]);
    assert_eq!(read(&mut rig), 12);
    rig.send(0, [barrier(1)]);
    assert_eq!((read(&mut rig), rig.snapshot_ids()), (12, vec![1]));
}

#[test]
fn a_call_gets_through_a_lane_that_is_paused_and_full() {
    let mut rig = paused_lane(Setup::default(), aligned());
    let out = rig.inputs[1].ordered(&rig.handle.operator::<Collect<i64>>("out").unwrap());
    let caller = std::thread::spawn(move || out.query(|out| out.records().len()));
    rig.until(|rig| rig.handle.status().records_in == 11);
    assert_eq!(rig.wait(caller.join().unwrap()).unwrap(), 11);
    assert_eq!(read(rig.send(1, [record(200 * SECOND)])), 11);
}

#[test]
fn a_stop_reads_what_a_paused_lane_has_accepted() {
    for stop in [postroom::Handle::finish, postroom::Handle::suspend] {
        let mut rig = paused_lane(Setup::default().snapshots(), aligned());
        stop(&rig.handle);
        assert_eq!(rig.report().records(), 11);
    }
}

fn lines(from: i64, count: i64) -> String {
    seconds(from, count).map(|it| format!("{it}\n")).collect()
}

#[test]
fn a_followed_file_waits_for_one_that_lags_unless_the_run_is_to_end() {
    let dir = tempfile::tempdir().unwrap();
    let paths = ["laggard", "ahead"].map(|name| dir.path().join(name));
    std::fs::write(&paths[0], lines(0, 2)).unwrap();
    std::fs::write(&paths[1], lines(5, 500)).unwrap();
    let follow = |time: Time| {
        Stream::from_source(JsonLinesSource::open_all(&paths).unwrap().follow(), time).boxed()
    };
    assert_eq!(read(&mut Setup::default().collect(follow(unaligned()))), 502);

    let mut scheduled: Rig = Setup::default()
        .checkpoints(Checkpoints::in_store(MemoryStore::new()))
        .pipeline(follow(aligned()).sink("out", Collect::default()).suspend_at_end());
    assert_eq!(scheduled.end().unwrap().records(), 502);

    let mut rig = Setup::default().collect(follow(aligned().idle_after(ms(1000))));
    assert_eq!(read(&mut rig), 2 + 8);
    let mut laggard = std::fs::File::options().append(true).open(&paths[0]).unwrap();
    laggard.write_all(lines(2, 100).as_bytes()).unwrap();
    assert_eq!(read(rig.pass(50)), 102 + 108);
    assert_eq!(read(rig.pass(2000)), 602);
}

#[test]
fn a_connection_waits_for_one_that_lags_and_loses_no_line() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = || TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (mut laggard, mut ahead) = (connect(), connect());
    let source = TcpSource::json_lines(listener).end_after(2);
    let mut rig = Setup::default().collect(Stream::from_source(source, aligned()).boxed());
    let has_read = |records| move |rig: &Rig| rig.handle.status().records_in >= records;

    laggard.write_all(lines(0, 2).as_bytes()).unwrap();
    ahead.write_all(lines(5, 500).as_bytes()).unwrap();
    drop(ahead);
    assert_eq!(read(rig.until(has_read(2 + 8))), 2 + 8);
    laggard.write_all(lines(2, 100).as_bytes()).unwrap();
    assert_eq!(read(rig.until(has_read(102 + 108))), 102 + 108);
    drop(laggard);
    assert_eq!(rig.end().unwrap().records(), 602);
}

/// Windows over two groups of one task each. `end` is given the windows.
fn two_groups(
    [laggard, ahead]: [Box<dyn Fn() -> Stream<i64> + Send + Sync>; 2],
    capacity: usize,
    end: impl Fn(Stream<i64>) -> postroom::Pipeline + Send + Sync + 'static,
) -> Job {
    let mut job = Job::new("replay");
    let exchanges = [("ahead", ahead), ("laggard", laggard)].map(|(name, source)| {
        let exchange = job.exchange(name, "windows", Route::round_robin().capacity(capacity));
        job.tasks(name, 1, move |task| Ok(source().send_to(task.output(exchange))));
        exchange
    });
    job.tasks("windows", 1, move |task| {
        let [left, right] = exchanges.map(|it| task.input(it).boxed());
        Ok(end(windows(union(left, right))))
    });
    job
}

/// Starts a job in which one task has given two records and is silent, and another is a month ahead.
fn spawn_behind_a_laggard(time: Time) -> (JobHandle, Partitions, ManualClock, Collect<i64>) {
    let (laggard, clock) = (Partitions::new(1, Next::Pending), ManualClock::new());
    let (source, out, own_time) = (laggard.add(0, 0, 2).clone(), Collect::default(), time.clone());
    let sink = out.clone();
    let mut job = two_groups(
        [
            Box::new(move || source.stream("silent", own_time.clone())),
            Box::new(move || replay("replay", MONTH, 5000, time.clone())),
        ],
        64,
        move |it| it.sink("out", sink.clone()).boxed(),
    );
    job.clock(clock.clock());
    job.checkpoints(Checkpoints::in_store(MemoryStore::new()).every(Duration::MAX));
    (job.spawn().unwrap(), laggard, clock, out)
}

fn is_paused(status: &JobStatus) -> bool {
    status.tasks[0].inputs.iter().any(|it| it.state == InputState::Paused)
        && status.tasks[2].records_in >= 4
}

#[test]
fn a_task_that_is_a_month_ahead_keeps_few_windows_open_and_changes_no_result() {
    let (job, laggard, _clock, out) = spawn_behind_a_laggard(unaligned());
    wait_for(&job, |it| open_windows(&it.tasks[2]) >= 5000);
    laggard.add(0, 2, 5000).end();
    join(&job).unwrap();
    let expected = out.records();

    let (job, laggard, clock, out) = spawn_behind_a_laggard(aligned());
    wait_for(&job, is_paused);
    answer(job.checkpoint());
    assert!(open_windows(&job.status().tasks[2]) <= FEW);
    clock.advance(ms(2000));
    let status =
        wait_for(&job, |it| it.stall.as_ref().is_some_and(|it| it.kind == StallKind::Watermark));
    let stall = status.stall.unwrap();
    assert_eq!((&*stall.task, &*stall.culprit.unwrap()), ("laggard", "silent[0]"));
    assert!(status.tasks[0].stall.is_none());

    laggard.add(0, 2, 5000).end();
    join(&job).unwrap();
    assert!(expected.len() == 10_002 && out.records() == expected);
}

#[test]
fn a_job_with_a_paused_task_suspends_and_finishes() {
    let stops: [fn(&JobHandle); 2] = [JobHandle::suspend, JobHandle::finish];
    for (stop, outcome) in stops.into_iter().zip([Outcome::Suspended, Outcome::Finished]) {
        let (job, ..) = spawn_behind_a_laggard(aligned());
        wait_for(&job, is_paused);
        stop(&job);
        let report = join(&job).unwrap();
        assert_eq!((report.outcome(), report.records()), (outcome, 4));
    }
}

#[test]
fn a_task_that_goes_idle_releases_another() {
    let (job, _laggard, clock, _) = spawn_behind_a_laggard(aligned().idle_after(ms(10)));
    wait_for(&job, is_paused);
    wait_for(&job, |status| {
        clock.advance(ms(10));
        status.tasks[0].records_in == 5000
    });
    job.finish();
    assert_eq!(join(&job).unwrap().records(), 5002);
}

#[test]
fn an_aligned_job_survives_every_fault_and_repeats_its_runs() {
    let simulation = Simulation::new(|scenario| {
        let sink = scenario.sink();
        two_groups(
            [
                Box::new(|| replay("first", 0, 150, aligned())),
                Box::new(|| {
                    union(
                        replay("second", 40, 150, aligned()),
                        replay("third", MONTH, 30, aligned()),
                    )
                }),
            ],
            4,
            move |it| it.sink("out", sink.clone()).boxed(),
        )
    });
    let [one, other] = [7, 7].map(|seed| simulation.run(seed).unwrap());
    assert_eq!(format!("{one:?}"), format!("{other:?}"));
    simulation.seeds(0..effort(3, 100)).check().unwrap();
}
