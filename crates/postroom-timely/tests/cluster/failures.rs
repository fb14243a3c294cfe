//! Mistakes and faults, each of which ends every worker with an error that says what to do.

use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;
use std::time::Duration;

use postroom::host::Publisher;
use postroom::{
    BoxError, CheckpointError, CheckpointStore, Checkpoints, Commit, Context, EventTime,
    IterSource, MemoryStore, Operator, Prepare, Stream, TaskContext, TaskError, Timestamp,
    Tumbling, TwoPhaseSink,
};
use postroom_timely::{Cluster, ClusterError, Dataflow};

use crate::support::{Sums, constantly};

fn error_of(dataflow: Dataflow<u64>) -> ClusterError {
    Cluster::alone().threads(3).run(dataflow).unwrap_err()
}

#[track_caller]
fn assert_says(error: ClusterError, text: &str) {
    assert!(error.to_string().contains(text), "{error}");
}

/// Only the last of the three workers gets a faulty sink.
struct Faulty(bool, fn() -> Poll<Result<(), BoxError>>);

impl Operator for Faulty {
    type In = u64;
    type Out = Infallible;

    fn on_record(&mut self, _: u64, _: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        Ok(())
    }

    fn poll_ready(&mut self, _: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        if self.0 { self.1() } else { Poll::Ready(Ok(())) }
    }
}

fn ending_in(name: &'static str, fault: fn() -> Poll<Result<(), BoxError>>) -> Dataflow<u64> {
    Dataflow::by_key(
        |_| Ok(Stream::from_source(IterSource::new(0..100), EventTime::given())),
        |n| *n,
        move |numbers, share| Ok(numbers.sink(name, Faulty(share.index() == 2, fault))),
    )
    .readers(1)
}

#[test]
fn the_error_is_that_of_the_operator_that_failed() {
    let error = error_of(ending_in("sink", || Poll::Ready(Err("it broke".into()))));
    let ClusterError::Failed { worker: 2, cause, .. } = error else { panic!("{error}") };
    assert_eq!(cause.downcast_ref::<TaskError>().unwrap().operator(), Some("sink"));
}

#[test]
fn a_checkpoint_that_a_stuck_sink_holds_up_times_out() {
    let checkpoints = constantly(&MemoryStore::new());
    let impatient = move || checkpoints().timeout(Duration::from_millis(50));
    assert_says(
        error_of(ending_in("sink", || Poll::Pending).checkpoints(impatient)),
        "`Checkpoints::timeout`",
    );
}

#[test]
fn a_name_that_both_chains_use_is_never_published() {
    let mut store = MemoryStore::new();
    let dataflow = ending_in("source", || Poll::Ready(Ok(()))).checkpoints(constantly(&store));
    assert_says(error_of(dataflow), "`source` was not saved once");
    assert!(!store.list().unwrap().iter().any(|file| file.ends_with(".manifest")));
}

#[test]
fn workers_that_do_not_share_their_store_publish_nothing() {
    let dataflow =
        Sums::default().dataflow(drop).checkpoints(|| Checkpoints::in_store(MemoryStore::new()));
    assert_says(error_of(dataflow), "give every process the same store");
}

#[test]
fn a_store_that_another_run_holds_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().to_owned();
    let _other = Publisher::open(Checkpoints::in_dir(&path)).unwrap();
    let error =
        error_of(Sums::default().dataflow(drop).checkpoints(move || Checkpoints::in_dir(&path)));
    let ClusterError::Failed { cause, .. } = error else { panic!("{error}") };
    assert!(matches!(cause.downcast_ref(), Some(CheckpointError::Locked { .. })), "{cause}");
}

#[test]
fn state_that_no_chain_takes_is_not_dropped() {
    let store = MemoryStore::new();
    let with_state = Dataflow::by_key(
        |_| Ok(Stream::from_source(IterSource::new(0..1), EventTime::given()).named("old")),
        |n: &u64| *n,
        |numbers, _| Ok(numbers.for_each("sink", |_| Ok(()))),
    );
    Cluster::alone().run(with_state.checkpoints(constantly(&store))).unwrap();
    let renamed = ending_in("sink", || Poll::Ready(Ok(()))).checkpoints(constantly(&store));
    assert_says(error_of(renamed), "has state for `old`");
}

#[test]
fn a_record_that_does_not_come_back_as_it_was_sent_is_an_error() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Lossy {
        #[serde(skip_serializing)]
        key: u64,
    }
    let dataflow = Dataflow::by_key(
        |_| {
            Ok(Stream::from_source(IterSource::new(0..1), EventTime::given())
                .map(|key| Lossy { key }))
        },
        |it| it.key,
        |records, _| Ok(records.for_each("drop", |_| Ok(()))),
    );
    assert_says(Cluster::alone().run(dataflow).unwrap_err(), "missing field `key`");
}

#[test]
fn a_source_that_every_worker_would_read_whole_is_refused() {
    let dataflow = Dataflow::by_key(
        |_| Ok(Stream::from_source(IterSource::new(0..100), EventTime::given())),
        |n| *n,
        |numbers, _| Ok(numbers.for_each("drop", |_| Ok(()))),
    );
    assert_says(error_of(dataflow), "all its 3 readers began with the same record");
}

#[test]
fn a_late_record_fails_the_run_unless_its_reader_expects_disorder() {
    let time = || EventTime::of(|n: &u64| Timestamp::from_millis(*n as i64));
    let dataflow = Dataflow::by_key(
        move |_| Ok(Stream::from_source(IterSource::new([1000, 6000, 2500]), time())),
        |_| (),
        |numbers, _| {
            let windows = numbers.key_by(|_| ()).window(Tumbling::of(Duration::from_secs(1)));
            Ok(windows.reduce("sums", |a, b| a + b).for_each("drop", |_| Ok(())))
        },
    );
    assert_says(error_of(dataflow.readers(1)), "came 3.5s late");
}

/// Counts its commits. The last of three fails to prepare, once the others have.
struct Staged {
    is_last: bool,
    prepared: Arc<AtomicU64>,
    committed: Arc<AtomicU64>,
}

impl TwoPhaseSink for Staged {
    type In = u64;
    type Transaction = ();

    fn write(
        &mut self,
        _: u64,
        _: Option<Timestamp>,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    fn prepare(
        &mut self,
        out: &mut Prepare<'_, ()>,
        cx: &mut TaskContext<'_>,
    ) -> Poll<Result<(), BoxError>> {
        if !self.is_last {
            self.prepared.fetch_add(1, SeqCst);
            out.add(());
            Poll::Ready(Ok(()))
        } else if self.prepared.load(SeqCst) < 2 {
            cx.waker().wake_by_ref();
            Poll::Pending
        } else {
            Poll::Ready(Err("it broke".into()))
        }
    }

    fn commit(&mut self, (): &(), _: &mut TaskContext<'_>) -> Result<Commit, BoxError> {
        self.committed.fetch_add(1, SeqCst);
        Ok(Commit::Done)
    }
}

#[test]
fn with_no_checkpoints_nothing_is_committed_unless_every_worker_finishes() {
    for (workers, commits) in [(2, 2), (3, 0)] {
        let (prepared, committed) = (Arc::<AtomicU64>::default(), Arc::<AtomicU64>::default());
        let counter = Arc::clone(&committed);
        let dataflow = Dataflow::by_key(
            |_| Ok(Stream::from_source(IterSource::new(0..100), EventTime::given())),
            |n| *n,
            move |numbers, share| {
                let (prepared, committed) = (Arc::clone(&prepared), Arc::clone(&counter));
                Ok(numbers
                    .sink("sink", Staged { is_last: share.index() == 2, prepared, committed }))
            },
        );
        let ended = Cluster::alone().threads(workers).run(dataflow.readers(1));
        assert_eq!((ended.is_ok(), committed.load(SeqCst)), (workers == 2, commits));
    }
}

#[test]
fn a_cluster_that_cannot_form_says_why() {
    let error_of = |cluster: Cluster| cluster.run(Sums::default().dataflow(drop)).unwrap_err();
    // The first process only listens, and the others are to call it.
    let first = |own: String| Cluster::new([own, "127.0.0.1:0".to_owned()], 0);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();

    assert_says(error_of(Cluster::alone().threads(0)), "cannot run 0 threads");
    assert_says(error_of(Cluster::new(["127.0.0.1:0"], 1)), "no process 1 among 1");
    assert_says(error_of(first(taken.local_addr().unwrap().to_string())), "is free");
    assert_says(error_of(Cluster::alone().peer_timeout(Duration::ZERO)), "at least 100ms");
    let lonely = first("127.0.0.1:0".to_owned()).connect_timeout(Duration::from_millis(10));
    assert_says(error_of(lonely), "start each of them");
}
