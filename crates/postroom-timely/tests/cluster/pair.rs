//! Two "processes" on threads, with a [`Wire`] between them, that add up as many numbers as a test lets them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use postroom::{
    BoxError, CheckpointNotice, EventTime, Next, Report, RestoreContext, SnapshotContext, Source,
    SourceContext, Stream, TaskContext, Timestamp, Tumbling,
};
use postroom_timely::{Cluster, ClusterError, Dataflow, Savepoints, Stopper};

use crate::wire::Wire;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Shared {
    /// The source gives the numbers below this.
    limit: AtomicU64,
    is_over: AtomicBool,
    /// How many numbers it has given, and how many a checkpoint covers.
    given: AtomicU64,
    saved: AtomicU64,
    /// Where the source was at each restore.
    pub(crate) restored: Mutex<Vec<u64>>,
    sums: Mutex<BTreeMap<u64, u64>>,
}

struct Numbers {
    next: u64,
    at_snapshot: u64,
    shared: Arc<Shared>,
}

impl Source for Numbers {
    type Out = u64;

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<u64>, BoxError> {
        let is_over = self.shared.is_over.load(SeqCst);
        if self.next < self.shared.limit.load(SeqCst) {
            self.next += 1;
            self.shared.given.store(self.next, SeqCst);
            return Ok(Next::Record(self.next - 1));
        }
        cx.wake_after(Duration::from_millis(5));
        Ok(if is_over { Next::End } else { Next::Pending })
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.at_snapshot = self.next;
        Ok(cx.save("next", &self.next)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.next = cx.load_dealt::<u64>("next")?.into_iter().sum();
        self.shared.restored.lock().unwrap().push(self.next);
        Ok(())
    }

    fn checkpoint_complete(
        &mut self,
        _: &CheckpointNotice,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.shared.saved.store(self.at_snapshot, SeqCst);
        Ok(())
    }
}

pub(crate) struct Pair {
    pub(crate) wire: Wire,
    pub(crate) shared: Arc<Shared>,
}

impl Pair {
    pub(crate) fn new() -> Self {
        Self { wire: Wire::to_a_free_port(), shared: Arc::default() }
    }

    pub(crate) fn cluster(&self, process: usize) -> Cluster {
        let first = if process == 0 { &self.wire.target } else { &self.wire.address };
        Cluster::new([first, "127.0.0.1:0"], process).threads(2)
    }

    pub(crate) fn dataflow(&self) -> Dataflow<u64> {
        self.dataflow_after(|| Ok(()))
    }

    /// Each worker calls `opening` as it builds its writing chain.
    pub(crate) fn dataflow_after(
        &self,
        opening: impl Fn() -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Dataflow<u64> {
        let (reading, writing) = (Arc::clone(&self.shared), Arc::clone(&self.shared));
        Dataflow::by_key(
            move |_| {
                let numbers = Numbers { next: 0, at_snapshot: 0, shared: Arc::clone(&reading) };
                Ok(Stream::from_source(numbers, EventTime::of(|_: &u64| Timestamp::from_millis(0))))
            },
            |n| n % 10,
            move |numbers, _| {
                opening()?;
                let shared = Arc::clone(&writing);
                let windows =
                    numbers.key_by(|n| n % 10).window(Tumbling::of(Duration::from_secs(1)));
                Ok(windows.reduce("sums", |a, b| a + b).for_each("keep", move |sum| {
                    shared.sums.lock().unwrap().insert(sum.key, sum.value);
                    Ok(())
                }))
            },
        )
        .readers(1)
    }

    /// Starts both processes.
    pub(crate) fn start(
        &self,
        cluster: impl Fn(Cluster) -> Cluster,
        dataflow: impl Fn(Dataflow<u64>) -> Dataflow<u64>,
    ) -> [Process; 2] {
        [0, 1].map(|it| Process::start(cluster(self.cluster(it)), dataflow(self.dataflow())))
    }

    pub(crate) fn read_up_to(&self, limit: u64) {
        self.shared.limit.store(limit, SeqCst);
        wait_until(|| self.shared.given.load(SeqCst) == limit);
    }

    pub(crate) fn save_up_to(&self, limit: u64) {
        self.read_up_to(limit);
        wait_until(|| self.shared.saved.load(SeqCst) == limit);
    }

    /// Ends the input at `limit`, and checks that each number has counted once.
    #[track_caller]
    pub(crate) fn assert_finishes(
        &self,
        limit: u64,
        processes: impl IntoIterator<Item = Process>,
    ) -> Vec<Report> {
        self.shared.limit.store(limit, SeqCst);
        self.shared.is_over.store(true, SeqCst);
        let reports = processes.into_iter().map(|it| it.join().unwrap()).collect();
        let sums = BTreeMap::from_iter((0..10).map(|it| (it, (it..limit).step_by(10).sum())));
        assert_eq!(*self.shared.sums.lock().unwrap(), sums);
        reports
    }
}

pub(crate) struct Process {
    pub(crate) stopper: Stopper,
    pub(crate) savepoints: Savepoints,
    pub(crate) losses: mpsc::Receiver<String>,
    thread: JoinHandle<Result<Report, ClusterError>>,
}

impl Process {
    pub(crate) fn start(cluster: Cluster, dataflow: Dataflow<u64>) -> Self {
        let (stopper, savepoints) = (dataflow.stopper(), dataflow.savepoints());
        let (lost, losses) = mpsc::channel();
        let dataflow = dataflow.on_rejoin(move |loss| drop(lost.send(loss.to_owned())));
        Self { stopper, savepoints, losses, thread: thread::spawn(|| cluster.run(dataflow)) }
    }

    pub(crate) fn await_loss(&self) -> String {
        self.losses.recv_timeout(PATIENCE).unwrap()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    pub(crate) fn join(self) -> Result<Report, ClusterError> {
        wait_until(|| self.has_ended());
        self.thread.join().unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_fails(self, text: &str) {
        let error = self.join().unwrap_err().to_string();
        assert!(error.contains(text), "{error}");
    }
}

#[track_caller]
pub(crate) fn wait_until(done: impl Fn() -> bool) {
    let began = Instant::now();
    while !done() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting");
        thread::sleep(Duration::from_millis(2));
    }
}
