//! A job follows a stall to its root, and uses the program's names for it.

use std::sync::{Arc, Mutex};

use postroom::aggregates::count;
use postroom::status::{JobStatus, Stall};
use postroom::{
    BoxError, Checkpoints, Context, EventTime, IterSource, Job, ManualClock, MemoryStore, Next,
    Operator, Route, Source, SourceContext, Stream, TimeOf, Tumbling,
};
use postroom_tests::*;

use crate::support::{join, wait_for};

/// Gives its records, and is then silent.
struct Silent(std::ops::Range<i64>);

impl Source for Silent {
    type Out = i64;

    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
        Ok(self.0.next().map_or(Next::Pending, Next::Record))
    }
}

fn time() -> EventTime<impl TimeOf<i64>> {
    EventTime::of(|n: &i64| at(*n)).disorder(ms(0))
}

fn hours() -> Tumbling {
    Tumbling::of(ms(3_600_000))
}

fn all_stalls(status: &JobStatus) -> impl Iterator<Item = &Stall> {
    status.tasks.iter().flat_map(|task| &task.stall).chain(&status.stall)
}

/// Lets time pass until the job and `tasks` of its tasks say `sentence`, and none has another stall.
#[track_caller]
fn assert_root(mut job: Job, tasks: usize, sentence: &str) -> Stall {
    let clock = ManualClock::new();
    job.clock(clock.clock());
    let job = job.spawn().unwrap();
    let status = wait_for(&job, |status| {
        clock.advance(ms(100));
        all_stalls(status).for_each(|it| assert!(!format!("{it:?}").contains('#'), "{it:?}"));
        all_stalls(status).count() > tasks
            && all_stalls(status).all(|it| it.to_string().starts_with(sentence))
    });
    job.cancel();
    join(&job).unwrap();
    status.stall.unwrap()
}

#[test]
fn a_silent_source_is_named_through_forward_and_keyed_exchanges() {
    let mut job = Job::new("silent");
    let first = job.exchange("read", "relay", Route::forward());
    let second = job.exchange("relay", "count", Route::by_key(|n: &i64| n % 7));
    job.tasks("read", 3, move |task| {
        let records = if task.share().index() == 1 { 10 } else { 50 };
        let orders = Stream::from_source(Silent(0..records), time()).named("orders");
        Ok(orders.send_to(task.output(first)))
    });
    job.tasks("relay", 3, move |task| Ok(task.input(first).send_to(task.output(second))));
    job.tasks("count", 2, move |task| {
        let windows = task.input(second).key_by(|n| n % 7).window(hours());
        Ok(windows.aggregate("counts", count()).for_each("out", |_| Ok(())))
    });
    let stall = assert_root(job, 2, "in task `read[1]`, input `orders` has held the");
    assert_eq!(stall.culprit.unwrap(), "orders");
}

fn counts_in_parallel(goes_idle: bool) -> Job {
    Job::parallel("silent", 2, move |worker| {
        let time = if goes_idle { time().idle_after(ms(100)) } else { time() };
        let orders = worker.read(Silent(0..50), time).named("orders");
        let sums = orders.key_by(|n| n % 5).process("sums", Sum);
        let windows = sums.key_by(|n| n % 11).window(hours());
        Ok(windows.aggregate("counts", count()).for_each("out", |_| Ok(())))
    })
}

#[test]
fn a_parallel_chain_names_its_silent_or_idle_source() {
    let silent = counts_in_parallel(false);
    assert_root(silent, 2, "in task `orders`, input `orders` has held the watermark");
    let idle = counts_in_parallel(true);
    let stall = assert_root(idle, 2, "in task `orders`, all input is idle");
    assert_eq!(stall.culprit.unwrap(), "orders");
}

#[test]
fn an_operator_that_holds_the_watermark_is_named_and_not_its_busy_source() {
    struct Holds;
    impl Operator for Holds {
        type In = i64;
        type Out = i64;

        fn on_record(&mut self, n: i64, cx: &mut Context<i64>) -> Result<(), BoxError> {
            cx.hold_watermark(at(0));
            if n == 0 {
                cx.emit(n);
            }
            Ok(())
        }
    }
    let mut job = Job::new("held");
    let numbers = job.exchange("read", "count", Route::forward());
    job.tasks("read", 1, move |task| {
        let source = Stream::from_source(IterSource::new(0..), time());
        Ok(source.process("holds", Holds).map(|n| n).send_to(task.output(numbers)))
    });
    job.tasks("count", 1, move |task| {
        let windows = task.input(numbers).key_by(|_| 0).window(hours());
        Ok(windows.aggregate("counts", count()).for_each("out", |_| Ok(())))
    });
    assert_root(job, 1, "in task `read`, `holds` has held the watermark back");
}

#[test]
fn every_task_before_a_full_sink_names_that_sink() {
    let out = Collect::<i64>::default();
    out.gate.allow(0);
    let job = Job::parallel("full", 2, move |worker| {
        let numbers = worker.read(IterSource::new(0..), EventTime::given());
        Ok(numbers.key_by(|_| 0).process("sums", Sum).sink("out", out.clone()))
    });
    let stall = assert_root(job, 3, "in task `sums[");
    assert_says(&stall, "`out` has had no room");
}

#[test]
fn a_long_firing_is_named_and_not_the_source_or_exchange_that_waits_for_it() {
    let job = Job::parallel("firing", 2, |worker| {
        let windows =
            worker.read(IterSource::new(0..), time()).key_by(|_| 0).window(Tumbling::of(ms(5)));
        let results = windows.aggregate("counts", count()).flat_map(|_| 0_u64..);
        Ok(results.for_each("out", |_| Ok(())))
    });
    let stall = assert_root(job, 1, "in task `counts[");
    assert_says(&stall, "the flat_map after `counts` has been working off a backlog");
}

#[test]
fn a_backlog_is_that_of_the_step_that_works_and_not_of_one_that_waits_for_it() {
    let mut job = Job::new("nested");
    job.tasks("expand", 1, |_| {
        let orders = Stream::from_source(Silent(0..1), time()).named("orders");
        Ok(orders.flat_map(|_| 0..10).flat_map(|_| 0_u64..).for_each("out", |_| Ok(())))
    });
    let sentence = "in task `expand`, the 2nd flat_map after `orders` has been working off";
    assert_root(job, 1, sentence);
}

#[test]
fn a_barrier_that_waits_for_a_stuck_step_names_it_by_its_place() {
    let (lock, clock) = (Arc::new(Mutex::new(())), ManualClock::new());
    let (held, lock, (entered, stuck)) =
        (lock.lock().unwrap(), Arc::clone(&lock), std::sync::mpsc::channel());
    let mut job = Job::new("stuck");
    let numbers = job.exchange("read", "write", Route::forward());
    job.tasks("read", 1, move |task| {
        let (lock, entered) = (Arc::clone(&lock), entered.clone());
        let orders = Stream::from_source(Silent(0..1), time()).named("orders");
        let stuck = orders.map(|n| n).filter(|_| true).map(move |n| {
            entered.send(()).unwrap();
            drop(lock.lock());
            n
        });
        Ok(stuck.send_to(task.output(numbers)))
    });
    job.tasks("write", 1, move |task| Ok(task.input(numbers).for_each("out", |_| Ok(()))));
    job.checkpoints(Checkpoints::in_store(MemoryStore::new())).clock(clock.clock());
    let job = job.spawn().unwrap();
    stuck.recv().unwrap();
    let checkpoint = job.checkpoint();
    wait_for(&job, |it| it.tasks[1].barrier.is_some());
    clock.advance(ms(2000));

    let status = job.status();
    let sentence = "stall: in task `read`, the 2nd map after `orders` has not returned from a call";
    assert_says(&status.tasks[1], sentence);
    assert_eq!(status.stall.unwrap().culprit, None);
    drop(held);
    answer(checkpoint);
    job.cancel();
    join(&job).unwrap();
}

#[test]
fn a_part_of_a_parallel_chain_with_no_named_step_is_named_after_the_next() {
    let job = Job::parallel("sides", 2, |worker| {
        let numbers = worker.read(Silent(0..0), time()).named("orders");
        let rest = numbers.branch(|side| {
            side.key_by(|n| n % 2).process("sums", Sum).for_each("side", |_| Ok(()))
        });
        Ok(rest.for_each("out", |_| Ok(())))
    });
    let job = job.spawn().unwrap();
    let names = Vec::from_iter(job.status().tasks.into_iter().map(|task| task.name));
    assert_eq!(names, ["before sums", "sums[0]", "sums[1]", "orders"]);
    job.cancel();
    join(&job).unwrap();
}
