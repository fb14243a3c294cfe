//! A job that sums keys into a two-phase sink.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;
use std::time::Instant;

use postroom::status::JobStatus;
use postroom::{
    BoxError, Checkpoints, Commit, EventTime, IterSource, Job, JobHandle, MemoryStore, Prepare,
    Report, Route, Stream, TaskContext, TaskError, Timestamp, TwoPhaseSink,
};
use postroom_tests::*;

/// Commits each transaction once, by its number.
#[derive(Clone, Default)]
pub(crate) struct Ledger {
    batch: Vec<i64>,
    prepared: Arc<OnceLock<()>>,
    committed: Arc<Mutex<BTreeSet<Transaction>>>,
}

type Transaction = (u64, Vec<i64>);

impl Ledger {
    pub(crate) fn wait_until_prepared(&self) {
        self.prepared.wait();
    }

    pub(crate) fn sorted(&self) -> Vec<i64> {
        let mut all =
            Vec::from_iter(self.committed.lock().unwrap().iter().flat_map(|it| it.1.clone()));
        all.sort_unstable();
        all
    }
}

impl TwoPhaseSink for Ledger {
    type In = i64;
    type Transaction = Transaction;

    fn write(&mut self, n: i64, _: Option<Timestamp>, _: &mut TaskContext) -> Result<(), BoxError> {
        self.batch.push(n);
        Ok(())
    }

    fn prepare(
        &mut self,
        out: &mut Prepare<Transaction>,
        _: &mut TaskContext,
    ) -> Poll<Result<(), BoxError>> {
        static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        let id = NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        out.add((id, std::mem::take(&mut self.batch)));
        self.prepared.get_or_init(|| ());
        Poll::Ready(Ok(()))
    }

    fn commit(&mut self, it: &Transaction, _: &mut TaskContext) -> Result<Commit, BoxError> {
        self.committed.lock().unwrap().insert(it.clone());
        Ok(Commit::Done)
    }
}

pub(crate) const KEYS: i64 = 97;

/// What [`sums`] commits in the end.
pub(crate) fn expected_sums(records: i64) -> Vec<i64> {
    let mut sums = [0; KEYS as usize];
    let sum = |n: i64| {
        sums[(n % KEYS) as usize] += n;
        sums[(n % KEYS) as usize]
    };
    let mut all = Vec::from_iter((0..records).map(sum));
    all.sort_unstable();
    all
}

/// Running sums of `0..records` by key, with constant checkpoints. `look` sees each record there.
pub(crate) fn sums(
    (records, tasks, capacity): (i64, usize, usize),
    (store, ledger): (&MemoryStore, &Ledger),
    look: impl Fn(i64) + Clone + Send + Sync + 'static,
) -> Job {
    let (mut job, ledger) = (Job::new("sums"), ledger.clone());
    let numbers = job.exchange("read", "sum", Route::by_key(|n| n % KEYS).capacity(capacity));
    job.tasks("read", 1, move |task| {
        Ok(Stream::from_source(IterSource::new(0..records), EventTime::given())
            .send_to(task.output(numbers)))
    });
    job.tasks("sum", tasks, move |task| {
        let look = look.clone();
        let keyed = task.input(numbers).inspect(move |n| look(*n)).key_by(|n| n % KEYS);
        Ok(keyed.process("sums", Sum).sink("ledger", ledger.clone()))
    });
    job.checkpoints(Checkpoints::in_store(store.clone()).every(ms(0)));
    job
}

#[track_caller]
pub(crate) fn join(handle: &JobHandle) -> Result<Report, TaskError> {
    handle.exit().wait_timeout(PATIENCE).expect("the job hangs")
}

#[track_caller]
pub(crate) fn run(job: Job) -> Result<Report, TaskError> {
    join(&job.spawn()?)
}

#[track_caller]
pub(crate) fn wait_for(job: &JobHandle, is_reached: impl Fn(&JobStatus) -> bool) -> JobStatus {
    let start = Instant::now();
    loop {
        let status = job.status();
        if is_reached(&status) {
            return status;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened:\n{status}");
        std::thread::yield_now();
    }
}
