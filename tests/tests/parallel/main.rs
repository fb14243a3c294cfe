//! One chain on several threads.

mod idleness;
mod sides;

use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::channel;

use postroom::aggregates::sum;
use postroom::testing::{Harness, Scenario, Simulation};
use postroom::{
    BoxError, Checkpoints, EventTime, IterSource, Job, MemoryStore, Next, ParallelStream,
    RestoreContext, SnapshotContext, Source, SourceContext, Stream, TimeOf, Tumbling, Worker,
};
use postroom_tests::*;

const RECORDS: i64 = 400;
const PARTS: i64 = 5;

/// The numbers below `RECORDS`, dealt into parts that the tasks share. It holds each part's next one.
#[derive(Default)]
struct Parts(Option<Vec<i64>>);

impl Source for Parts {
    type Out = i64;

    fn reads_its_share(&self) -> bool {
        true
    }

    fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        let share = cx.share();
        self.0
            .get_or_insert_with(|| (0..PARTS).filter(|it| share.is_dealt(*it as usize)).collect());
        Ok(())
    }

    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
        let least = self.0.iter_mut().flatten().min().filter(|next| **next < RECORDS);
        Ok(least.map_or(Next::End, |next| Next::Record(std::mem::replace(next, *next + PARTS))))
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save("next", &self.0)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        let (share, all) = (cx.share(), cx.load_all::<Option<Vec<i64>>>("next")?);
        let is_own = |next: &i64| share.is_dealt((next % PARTS) as usize);
        self.0 = Some(all.into_iter().flatten().flatten().filter(is_own).collect());
        Ok(())
    }
}

fn time() -> EventTime<impl TimeOf<i64>> {
    EventTime::of(|n: &i64| at(*n))
}

/// Only the first thread can read these.
fn numbers(worker: &Worker) -> ParallelStream<i64> {
    worker.read(IterSource::new(0..RECORDS), time()).boxed()
}

fn sums_by(numbers: ParallelStream<i64>, name: &str, keys: i64, size: u64) -> ParallelStream<i64> {
    let windows = numbers.key_by(move |n| n % keys).window(Tumbling::of(ms(size)));
    windows.aggregate(name, sum(|n| *n)).map(|sum| sum.value as i64).boxed()
}

/// The sums of `(time, number)`, each at its window's last millisecond.
fn batch_sums(numbers: &[(i64, i64)], keys: i64, size: i64) -> Vec<(i64, i64)> {
    let mut sums = std::collections::BTreeMap::new();
    for (time, n) in numbers {
        *sums.entry((time / size * size + size - 1, n % keys)).or_default() += n;
    }
    sums.into_iter().map(|((time, _), sum)| (time, sum)).collect()
}

fn all_numbers() -> Vec<(i64, i64)> {
    (0..RECORDS).map(|n| (n, n)).collect()
}

/// Crashes and rescales the chain, and compares what it commits with `expected`.
fn simulate(chain: fn(&Worker) -> ParallelStream<i64>, mut expected: Vec<i64>) {
    let simulation = Simulation::new(|scenario: &Scenario<i64>| {
        let sink = scenario.sink();
        Job::parallel("job", scenario.tasks(), move |it| Ok(chain(it).sink("out", sink.clone())))
    });
    let mut found = simulation.run(0).unwrap().outputs;
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected);
    simulation.seeds(1..effort(3, 30)).check().unwrap();
}

#[test]
fn two_keys_in_a_row_give_the_batch_result_through_crashes_at_any_size() {
    let expected = batch_sums(&batch_sums(&all_numbers(), 7, 10), 3, 50);
    let chain = |worker: &Worker| sums_by(sums_by(numbers(worker), "a", 7, 10), "b", 3, 50);
    simulate(chain, expected.into_iter().map(|it| it.1).collect());
}

#[test]
fn a_source_that_all_threads_read_merges_with_one_that_the_first_reads() {
    let expected = batch_sums(&[all_numbers(), all_numbers()].concat(), 7, 10);
    let chain = |worker: &Worker| {
        let parts = worker.read(Parts::default(), time()).named("parts");
        sums_by(parts.union(numbers(worker)).boxed(), "sums", 7, 10)
    };
    simulate(chain, expected.into_iter().map(|it| it.1).collect());
}

#[test]
fn a_key_s_records_keep_their_order_and_one_thread() {
    for threads in [1, 2, 4] {
        let (tell, seen) = channel();
        let job = Job::parallel("order", threads, move |worker| {
            let (tell, not_send) = (tell.clone(), Rc::new(std::thread::current().id()));
            Ok(numbers(worker)
                .map(|n| (format!("key {}", n % 23), n))
                .key_by_ref(|it| it.0.as_str())
                .deduplicate("once", ms(0))
                .for_each("out", move |(_, n)| Ok(tell.send((n % 23, *not_send, n))?)))
        });
        assert_eq!(job.run().unwrap().records(), RECORDS as u64);
        let seen = Vec::from_iter(seen.try_iter());
        for key in 0..23 {
            let own = Vec::from_iter(seen.iter().filter(|it| it.0 == key));
            assert!(own.iter().map(|it| it.2).eq((key..RECORDS).step_by(23)));
            assert!(own.iter().all(|it| it.1 == own[0].1));
        }
        assert_eq!(
            std::collections::HashSet::<_>::from_iter(seen.iter().map(|it| it.1)).len(),
            threads
        );
    }
}

#[test]
fn each_branch_gets_every_record_and_may_have_its_own_key() {
    let expected =
        [batch_sums(&all_numbers(), 7, 10), batch_sums(&all_numbers(), 3, 50), all_numbers()];
    let simulation = Simulation::new(|scenario: &Scenario<i64>| {
        let sink = scenario.sink();
        Job::parallel("job", scenario.tasks(), move |worker| {
            Ok(numbers(worker)
                .branch(|side| side.apply(|it| sums_by(it, "a", 7, 10)).sink("a out", sink.clone()))
                .branch(|side| side.sink("all out", sink.clone()))
                .apply(|it| sums_by(it, "b", 3, 50))
                .sink("b out", sink.clone()))
        })
    });
    let mut found = simulation.run(0).unwrap().outputs;
    let mut expected = Vec::from_iter(expected.concat().into_iter().map(|it| it.1));
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected);
    simulation.seeds(1..effort(2, 20)).check().unwrap();
}

#[test]
fn it_carries_on_from_the_checkpoint_of_a_single_task_and_a_scheduled_run() {
    let (store, (tell, seen)) = (MemoryStore::new(), channel());
    let out = move |sum| Ok(tell.send(sum)?);
    let windows = Stream::from_source(IterSource::new(0..105), time())
        .key_by(|n| n % 7)
        .window(Tumbling::of(ms(10)));
    let task = windows
        .aggregate("sums", sum(|n| *n))
        .map(|it| it.value as i64)
        .for_each("out", out.clone());
    task.checkpoints(Checkpoints::in_store(store.clone()))
        .suspend_at_end()
        .build()
        .unwrap()
        .run()
        .unwrap();
    for (threads, end) in [(3, 255), (2, RECORDS)] {
        let out = out.clone();
        let mut job = Job::parallel("sums", threads, move |worker| {
            let numbers = worker.read(IterSource::new(0..end), time()).boxed();
            Ok(sums_by(numbers, "sums", 7, 10).for_each("out", out.clone()))
        });
        job.checkpoints(Checkpoints::in_store(store.clone()));
        if end < RECORDS {
            job.suspend_at_end();
        }
        job.run().unwrap();
    }
    let mut found = Vec::from_iter(seen.try_iter());
    let mut expected = Vec::from_iter(batch_sums(&all_numbers(), 7, 10).into_iter().map(|it| it.1));
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected);
}

#[test]
fn a_chain_that_cannot_run_in_parallel_is_refused() {
    type Chain = Box<dyn Fn(&Worker) -> Result<ParallelStream<i64>, BoxError> + Send + Sync>;
    let job = |threads, chain: Chain| {
        Job::parallel("job", threads, move |it| Ok(chain(it)?.for_each("out", |_| Ok(()))))
    };
    let refusal = |chain| job(3, chain).run().unwrap_err();

    let loose = |worker: &Worker| {
        drop(sums_by(numbers(worker).named("other"), "sums", 7, 10));
        Ok(numbers(worker))
    };
    assert_says(&refusal(Box::new(loose)), "leads to no sink");
    let built = AtomicUsize::new(0);
    let unlike = move |it: &Worker| {
        Ok(if built.fetch_add(1, Relaxed) == 1 {
            numbers(it)
        } else {
            sums_by(numbers(it), "sums", 7, 10)
        })
    };
    assert_says(&refusal(Box::new(unlike)), "built different chains");
    let built = AtomicUsize::new(0);
    let failing = move |it: &Worker| {
        if built.fetch_add(1, Relaxed) == 1 {
            Err("no luck".into())
        } else {
            Ok(sums_by(numbers(it), "sums", 7, 10))
        }
    };
    assert_says(&refusal(Box::new(failing)), "no luck");
    assert_says(&refusal(Box::new(|it| Ok(sums_by(numbers(it), "sums", 7, 0)))), "a window's size");
    assert_says(
        &refusal(Box::new(|it| Ok(sums_by(sums_by(numbers(it), "a", 7, 1), "a", 7, 1)))),
        "the name `a`",
    );
    assert_says(&job(0, Box::new(|it| Ok(numbers(it)))).run().unwrap_err(), "has 0 tasks");

    let apart =
        || Stream::from_source(IterSource::new(0..RECORDS), time()).for_each("out", |_| Ok(()));
    assert_says(
        &Job::parallel("job", 2, move |_| Ok(apart())).run().unwrap_err(),
        "`Worker::read`",
    );
    let limited = |it: &Worker| Ok(numbers(it).for_each("out", |_| Ok(())).state_memory(1 << 20));
    assert_says(&Job::parallel("job", 2, limited).run().unwrap_err(), "to its `Job`");
    let mut mixed = job(2, Box::new(|it| Ok(numbers(it))));
    mixed.tasks("more", 1, move |_| Ok(apart()));
    assert_says(&mixed.run().unwrap_err(), "takes no other tasks");
}

#[test]
fn a_function_s_steps_get_the_records_and_watermarks_that_are_pushed() {
    fn sums(numbers: Stream<i64>) -> Stream<i64> {
        let windows = numbers.key_by(|n| n % 2).window(Tumbling::of(ms(10)));
        windows.aggregate("sums", sum(|n| *n)).map(|sum| sum.value as i64).boxed()
    }
    let mut harness = Harness::new(|numbers| numbers.map(|n: i64| n * 2).apply(sums)).unwrap();
    harness.record_at(1, at(1)).unwrap().record_at(2, at(2)).unwrap();
    assert_eq!(harness.watermark(at(9)).unwrap().take_records(), [6]);

    let merged = |numbers: Stream<i64>| {
        numbers.union(Stream::from_source(IterSource::new(0..RECORDS), time())).boxed()
    };
    assert_says(&Harness::new(move |it| it.apply(merged)).unwrap_err(), "cannot be merged");
}
