//! A sink whose transactions hold its output, and which so needs a checkpoint whenever it is full.

use std::task::Poll;
use std::time::Duration;

use postroom::{
    BoxError, Checkpoints, Commit, EventTime, IterSource, Job, MemoryStore, Prepare, Route, Stream,
    TaskContext, Timestamp, TwoPhaseSink,
};
use postroom_tests::*;

use crate::support::join;

const FULL: usize = 100;

/// Logs how many records each committed transaction has.
#[derive(Clone, Default)]
struct Holder {
    held: usize,
    sizes: Log<usize>,
}

impl TwoPhaseSink for Holder {
    type In = u32;
    type Transaction = usize;

    fn write(&mut self, _: u32, _: Option<Timestamp>, _: &mut TaskContext) -> Result<(), BoxError> {
        self.held += 1;
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.held >= FULL
    }

    fn prepare(
        &mut self,
        out: &mut Prepare<usize>,
        _: &mut TaskContext,
    ) -> Poll<Result<(), BoxError>> {
        out.add(std::mem::take(&mut self.held));
        Poll::Ready(Ok(()))
    }

    fn commit(&mut self, size: &usize, _: &mut TaskContext) -> Result<Commit, BoxError> {
        self.sizes.push(*size);
        Ok(Commit::Done)
    }
}

fn only_on_request() -> Checkpoints {
    Checkpoints::in_store(MemoryStore::new()).every(Duration::MAX)
}

/// Each of `records` becomes `copies`.
fn numbers(records: u32, copies: usize) -> Stream<u32> {
    let numbers = Stream::from_source(IterSource::new(0..records), EventTime::given());
    numbers.flat_map(move |n| std::iter::repeat_n(n, copies)).boxed()
}

fn sizes_in_a_task(records: u32, copies: usize, checkpoints: Option<Checkpoints>) -> Vec<usize> {
    let sink = Holder::default();
    let kept = sink.sizes.clone();
    let build = move || {
        let pipeline = numbers(records, copies).sink("holder", sink);
        checkpoints.into_iter().fold(pipeline, |it, all| it.checkpoints(all)).build()
    };
    postroom::spawn("task", build).unwrap().exit().wait_timeout(PATIENCE).unwrap().unwrap();
    kept.take().into_iter().filter(|size| *size > 0).collect()
}

#[test]
fn a_task_takes_a_checkpoint_each_time_that_its_sink_is_full() {
    assert_eq!(sizes_in_a_task(350, 1, Some(only_on_request())), [100, 100, 100, 50]);
}

#[test]
fn it_takes_more_when_no_barrier_could_come_otherwise() {
    // A barrier waits for the end of a `flat_map`.
    assert_eq!(sizes_in_a_task(2, 250, Some(only_on_request())), [250, 250]);
    assert_eq!(sizes_in_a_task(350, 1, None), [350]);
}

#[test]
fn in_a_job_it_reads_on_to_the_barrier_that_it_has_asked_for() {
    for suspends in [false, true] {
        let (mut job, sink) = (Job::new("job"), Holder::default());
        let (sizes, lanes) =
            (sink.sizes.clone(), job.exchange("read", "hold", Route::by_key(|n| *n).capacity(16)));
        job.tasks("read", 1, move |task| Ok(numbers(20_000, 1).send_to(task.output(lanes))));
        job.tasks("hold", 2, move |task| Ok(task.input(lanes).sink("holder", sink.clone())));
        job.checkpoints(only_on_request());
        if suspends {
            job.suspend_at_end();
        }
        join(&job.spawn().unwrap()).unwrap();
        let sizes = sizes.take();
        assert_eq!(sizes.iter().sum::<usize>(), 20_000);
        assert!(sizes.len() > 4, "{sizes:?}");
    }
}
