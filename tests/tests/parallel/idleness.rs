//! Sources that fall silent and wake again.

use std::convert::Infallible;
use std::sync::mpsc::{Receiver, Sender, channel};

use postroom::aggregates::sum;
use postroom::{
    BoxError, Checkpoints, Context, EventTime, Firing, IterSource, Job, MemoryStore, Next,
    Operator, ParallelStream, RestoreContext, Route, Schedule, SnapshotContext, Source,
    SourceContext, Stream, Timestamp, Tumbling, Updates, Worker,
};
use postroom_tests::*;

use crate::{RECORDS, all_numbers, batch_sums, simulate, sums_by, time};

/// The numbers below `end`, in order. It goes idle after every twenty.
struct Bursts {
    next: i64,
    end: i64,
    has_rested: bool,
}

impl Source for Bursts {
    type Out = i64;

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
        self.has_rested = self.next % 20 == 10 && !self.has_rested;
        if self.has_rested {
            cx.waker().wake_by_ref();
            return Ok(Next::Idle);
        } else if self.next == self.end {
            return Ok(Next::End);
        }
        self.next += 1;
        Ok(Next::Record(self.next - 1))
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save("next", &self.next)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.next = cx.load("next")?.unwrap_or(0);
        Ok(())
    }
}

fn bursts(worker: &Worker, end: i64) -> ParallelStream<i64> {
    worker.read(Bursts { next: 0, end, has_rested: false }, time().disorder(ms(0))).boxed()
}

#[test]
fn the_first_thread_to_wake_makes_no_other_s_records_late() {
    let expected = batch_sums(&batch_sums(&all_numbers(), 7, 1), 3, 5);
    let chain = |worker: &Worker| sums_by(sums_by(bursts(worker, RECORDS), "a", 7, 1), "b", 3, 5);
    simulate(chain, expected.into_iter().map(|it| it.1).collect());
}

/// Each number's latest update, of which the times are the values too.
fn looked_up(worker: &Worker, end: i64, updates: &'static [i64]) -> ParallelStream<i64> {
    let time = EventTime::of(|it: &i64| at(*it)).disorder(ms(0)).idle_after(ms(3_600_000));
    let updates = worker.read(IterSource::new(updates.iter().copied()), time).named("updates");
    let both = bursts(worker, end).connect(updates).key_by(|_| ());
    both.table_join("join", Updates::upserts(), |_, update| update.copied().unwrap_or(-1)).boxed()
}

#[test]
fn an_update_that_is_far_ahead_does_not_move_time_while_the_records_are_idle() {
    let expected = (0..RECORDS).map(|n| if n < 100 { 0 } else { 100 }).collect();
    simulate(|worker| looked_up(worker, RECORDS, &[0, 100, 1_000_000]), expected);
}

#[test]
fn a_scheduled_run_does_not_wait_for_a_table_that_may_go_idle() {
    let (store, (tell, seen)) = (MemoryStore::new(), channel());
    let rows = [(1, 45), (3, 85)].map(|(threads, end)| {
        let tell = tell.clone();
        let mut job = Job::parallel("job", threads, move |worker| {
            let tell = tell.clone();
            Ok(looked_up(worker, end, &[0]).for_each("out", move |row| Ok(tell.send(row)?)))
        });
        job.checkpoints(Checkpoints::in_store(store.clone())).suspend_at_end();
        assert_eq!(job.run().unwrap().late_records(), 0);
        seen.try_iter().count()
    });
    // The last record of a run is ahead of its watermark.
    assert_eq!(rows, [44, 40]);
}

/// The first task's share is the numbers below 15. The others have none and are idle. It never ends.
struct Lopsided(std::ops::Range<i64>);

impl Source for Lopsided {
    type Out = i64;

    fn reads_its_share(&self) -> bool {
        true
    }

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
        let has_share = cx.share().index() == 0;
        Ok(if has_share { self.0.next().map_or(Next::Pending, Next::Record) } else { Next::Idle })
    }
}

#[track_caller]
fn assert_gives_first_sum(job: Job, sums: &Receiver<i64>) {
    let job = job.spawn().unwrap();
    let first = sums.recv_timeout(PATIENCE);
    job.cancel();
    job.join().unwrap();
    assert_eq!(first, Ok(45));
}

#[test]
fn an_idle_share_does_not_hold_back_a_branch() {
    let (tell, sums) = channel();
    let job = Job::parallel("job", 2, move |worker| {
        let tell = tell.clone();
        let out = move |sum| Ok(tell.send(sum)?);
        Ok(worker
            .read(Lopsided(0..15), time())
            .branch(|side| side.apply(|it| sums_by(it, "sums", 1, 10)).for_each("out", out))
            .for_each("all", |_| Ok(())))
    });
    assert_gives_first_sum(job, &sums);
}

/// Every task's share is the same numbers. It never ends.
struct Everywhere(std::ops::Range<i64>);

impl Source for Everywhere {
    type Out = i64;

    fn reads_its_share(&self) -> bool {
        true
    }

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
        let _ = cx.share();
        Ok(self.0.next().map_or(Next::Pending, Next::Record))
    }
}

#[test]
fn nor_a_table_join_whose_table_has_a_busy_share_on_that_thread() {
    let (tell, sums) = channel();
    let job = Job::parallel("job", 2, move |worker| {
        let (tell, updates) = (tell.clone(), worker.read(Everywhere(0..15), time()));
        let both = worker.read(Lopsided(0..15), time()).connect(updates.named("updates"));
        let joined = both.key_by(|_| ()).table_join("join", Updates::upserts(), |n, _| n);
        Ok(sums_by(joined.boxed(), "sums", 1, 10).for_each("out", move |sum| Ok(tell.send(sum)?)))
    });
    assert_gives_first_sum(job, &sums);
}

#[test]
fn nor_what_follows_a_forward_exchange() {
    let (mut job, (tell, sums)) = (Job::new("job"), channel());
    let first = job.exchange("read", "relay", Route::forward());
    let second = job.exchange("relay", "sum", Route::by_key(|_: &i64| 0));
    job.tasks("read", 2, move |task| {
        Ok(Stream::from_source(Lopsided(0..15), time()).send_to(task.output(first)))
    });
    job.tasks("relay", 2, move |task| Ok(task.input(first).send_to(task.output(second))));
    job.tasks("sum", 1, move |task| {
        let (tell, windows) =
            (tell.clone(), task.input(second).key_by(|_| 0).window(Tumbling::of(ms(10))));
        let sums = windows.aggregate("sums", sum(|n| *n));
        Ok(sums.for_each("out", move |sum| Ok(tell.send(sum.value as i64)?)))
    });
    assert_gives_first_sum(job, &sums);
}

/// The first task holds the watermark until just after it has gone idle.
struct Holds;

impl Operator for Holds {
    type In = i64;
    type Out = i64;

    fn on_record(&mut self, n: i64, cx: &mut Context<i64>) -> Result<(), BoxError> {
        if cx.share().index() == 0 {
            cx.hold_watermark(at(0));
        }
        cx.emit(n);
        Ok(())
    }

    fn on_idleness(&mut self, cx: &mut Context<i64>) -> Result<(), BoxError> {
        Ok(cx.set_timer(Schedule::after(ms(20)), 0).map(drop)?)
    }

    fn on_timer(&mut self, _: &Firing<u64>, cx: &mut Context<i64>) -> Result<(), BoxError> {
        cx.hold_watermark(Timestamp::MAX);
        Ok(())
    }
}

/// Gives its sum once it is idle and has had every number.
struct SumWhenIdle(i64, Sender<i64>);

impl Operator for SumWhenIdle {
    type In = i64;
    type Out = Infallible;

    fn on_record(&mut self, n: i64, _: &mut Context<Infallible>) -> Result<(), BoxError> {
        self.0 += n;
        Ok(())
    }

    fn on_idleness(&mut self, cx: &mut Context<Infallible>) -> Result<(), BoxError> {
        if cx.is_idle() && self.0 == 45 {
            self.1.send(self.0)?;
        }
        Ok(())
    }
}

#[test]
fn lanes_go_idle_when_a_lifted_hold_makes_them_level() {
    let (mut job, (tell, sums)) = (Job::new("job"), channel());
    let first = job.exchange("read", "hold", Route::round_robin());
    let second = job.exchange("hold", "sum", Route::round_robin());
    job.tasks("read", 1, move |task| {
        let numbers = Stream::from_source(Lopsided(0..10), time().idle_after(ms(10)));
        Ok(numbers.send_to(task.output(first)))
    });
    job.tasks("hold", 2, move |task| {
        Ok(task.input(first).process("holds", Holds).send_to(task.output(second)))
    });
    job.tasks("sum", 1, move |task| {
        Ok(task.input(second).sink("out", SumWhenIdle(0, tell.clone())))
    });
    assert_gives_first_sum(job, &sums);
}
