//! Sources that fall silent and wake again.

use std::sync::mpsc::channel;

use postroom::{
    BoxError, Checkpoints, EventTime, IterSource, Job, MemoryStore, Next, ParallelStream,
    RestoreContext, SnapshotContext, Source, SourceContext, Updates, Worker,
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
