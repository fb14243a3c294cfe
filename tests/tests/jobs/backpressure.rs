//! How much a barrier waits behind.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use postroom::{
    BoxError, Checkpoints, Context, EventTime, IterSource, Job, ManualClock, MemoryStore, Operator,
    Route, Stream,
};
use postroom_tests::*;

use crate::support::{join, wait_for};

/// A sink whose tasks take 1,000 records a second between them.
#[derive(Clone, Default)]
struct Slow {
    clock: ManualClock,
    /// The records that have been read and not written, each of which takes a millisecond.
    backlog: Arc<AtomicI64>,
    /// The most that a barrier could have waited behind.
    longest: Arc<AtomicI64>,
}

impl Slow {
    fn count_reads(&self) -> impl FnMut(&i64) + use<> {
        let Self { backlog, longest, .. } = self.clone();
        move |_| _ = longest.fetch_max(backlog.fetch_add(1, SeqCst), SeqCst)
    }

    /// Takes checkpoints from the start until the lanes have had time to grow.
    #[track_caller]
    fn assert_barriers_are_quick(&self, mut job: Job) {
        job.clock(self.clock.clock()).checkpoints(Checkpoints::in_store(MemoryStore::new()));
        let (start, job) = (self.clock.now(), job.spawn().unwrap());
        answer(job.checkpoint());
        wait_for(&job, |_| self.clock.now() > start + ms(3000));
        answer(job.checkpoint());
        job.cancel();
        join(&job).unwrap();
        let longest = self.longest.load(SeqCst);
        assert!(longest < 500, "a barrier could have waited for {longest} ms");
    }
}

impl Operator for Slow {
    type In = i64;
    type Out = Infallible;

    fn on_record(&mut self, _: i64, _: &mut Context<Infallible>) -> Result<(), BoxError> {
        self.clock.advance(ms(1));
        self.backlog.fetch_sub(1, SeqCst);
        Ok(())
    }
}

#[test]
fn a_barrier_waits_under_a_second_for_a_slow_sink_behind_two_exchanges() {
    for tasks in [1, 4] {
        let (mut job, slow) = (Job::new("slow"), Slow::default());
        let first = job.exchange("read", "relay", Route::by_key(|n: &i64| n % 97));
        let second = job.exchange("relay", "write", Route::round_robin());
        let (reads, sink) = (slow.clone(), slow.clone());
        job.tasks("read", tasks, move |task| {
            let numbers = IterSource::new(task.share().index() as i64..4000);
            let numbers = Stream::from_source(numbers, EventTime::given());
            Ok(numbers.inspect(reads.count_reads()).send_to(task.output(first)))
        });
        job.tasks("relay", tasks, move |task| Ok(task.input(first).send_to(task.output(second))));
        job.tasks("write", tasks, move |task| Ok(task.input(second).sink("out", sink.clone())));
        slow.assert_barriers_are_quick(job);
    }
}

#[test]
fn so_it_does_in_a_parallel_chain() {
    let slow = Slow::default();
    let sink = slow.clone();
    slow.assert_barriers_are_quick(Job::parallel("slow", 4, move |worker| {
        let numbers = worker.read(IterSource::new(0..4000), EventTime::given());
        let sums = numbers.inspect(sink.count_reads()).key_by(|n| n % 97).process("first", Sum);
        Ok(sums.key_by(|n| n % 89).process("second", Sum).sink("out", sink.clone()))
    }));
}

/// Waits until so many elements are queued for a sink that stops after `taken` records.
#[track_caller]
fn assert_fills_to(route: Route<i64>, taken: usize, length: usize) {
    let (mut job, out) = (Job::new("fills"), Collect::<i64>::default());
    let numbers = job.exchange("read", "write", route);
    out.gate.allow(taken);
    job.tasks("read", 1, move |task| {
        let source = Stream::from_source(IterSource::new(0..), EventTime::given());
        Ok(source.send_to(task.output(numbers)))
    });
    job.tasks("write", 1, move |task| Ok(task.input(numbers).sink("out", out.clone())));
    job.clock(ManualClock::new().clock());
    let job = job.spawn().unwrap();
    wait_for(&job, |it| it.tasks[1].inputs.iter().any(|lane| lane.queued == Some(length)));
    job.cancel();
    join(&job).unwrap();
}

#[test]
fn a_fast_reader_earns_a_long_lane() {
    assert_fills_to(Route::forward(), 10_000, 1024);
}

#[test]
fn a_capacity_that_is_given_holds_from_the_start() {
    assert_fills_to(Route::forward().capacity(2000), 0, 2000);
}
