//! A cluster and a job take their checkpoints by one protocol, so each case runs on both.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use postroom::host::Committer;
use postroom::{
    BoxError, CheckpointId, CheckpointStore, Checkpoints, EventTime, Job, MemoryStore, Next,
    Source, SourceContext, StoreWriter, Stream,
};
use postroom_timely::{Cluster, Dataflow};

type Make = Arc<dyn Fn() -> Checkpoints + Send + Sync>;
type IsOver = Arc<dyn Fn() -> bool + Send + Sync>;
type Run = fn(Make, IsOver) -> Result<(), String>;

/// Gives no record, and ends when it is told to.
struct Until(IsOver);

impl Source for Until {
    type Out = u64;

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<u64>, BoxError> {
        if self.0() {
            return Ok(Next::End);
        }
        cx.wake_after(Duration::from_millis(5));
        Ok(Next::Pending)
    }
}

fn as_job(checkpoints: Make, is_over: IsOver) -> Result<(), String> {
    let mut job = Job::new("job");
    job.checkpoints(checkpoints()).tasks("all", 1, move |_| {
        let numbers = Stream::from_source(Until(Arc::clone(&is_over)), EventTime::given());
        Ok(numbers.for_each("drop", |_| Ok(())))
    });
    job.run().map(drop).map_err(|error| error.to_string())
}

fn as_cluster(checkpoints: Make, is_over: IsOver) -> Result<(), String> {
    let dataflow = Dataflow::by_key(
        move |_| Ok(Stream::from_source(Until(Arc::clone(&is_over)), EventTime::given())),
        |n| *n,
        |numbers, _| Ok(numbers.for_each("drop", |_| Ok(()))),
    );
    let dataflow = dataflow.readers(1).checkpoints(move || checkpoints());
    Cluster::alone().threads(2).run(dataflow).map(drop).map_err(|error| error.to_string())
}

const BOTH: [Run; 2] = [as_job, as_cluster];

/// Fails or hangs in one call on one file. Clones share the files.
#[derive(Clone)]
struct Faulty {
    store: MemoryStore,
    at: (&'static str, &'static str),
    /// The call hangs while the test holds this.
    hangs: Arc<Mutex<()>>,
}

impl Faulty {
    fn at(call: &'static str, file: &'static str) -> Self {
        Self { store: MemoryStore::new(), at: (call, file), hangs: Arc::default() }
    }

    fn pass(&self, call: &str, file: &str) -> io::Result<()> {
        if call != self.at.0 || !file.ends_with(self.at.1) {
            return Ok(());
        }
        drop(self.hangs.lock());
        Err(io::Error::other("it broke"))
    }

    fn checkpoints(&self, settings: fn(Checkpoints) -> Checkpoints) -> Make {
        let store = self.clone();
        Arc::new(move || settings(Checkpoints::in_store(store.clone()).every(Duration::ZERO)))
    }

    fn has(&self, part_of_name: &str) -> bool {
        self.store.clone().list().unwrap().iter().any(|file| file.contains(part_of_name))
    }

    fn until_published(&self) -> IsOver {
        let store = self.clone();
        Arc::new(move || store.has(".manifest"))
    }
}

impl CheckpointStore for Faulty {
    fn location(&self) -> String {
        self.store.location()
    }

    fn lock(&mut self) -> io::Result<()> {
        self.store.lock()
    }

    fn list(&mut self) -> io::Result<Vec<String>> {
        self.store.list()
    }

    fn read(&mut self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        self.store.read(name, offset, length)
    }

    fn create(&mut self, name: &str) -> io::Result<Box<dyn StoreWriter>> {
        self.pass("create", name)?;
        Ok(Box::new(Writer(self.store.create(name)?, name.to_owned(), self.clone())))
    }

    fn delete(&mut self, name: &str) -> io::Result<()> {
        self.store.delete(name)
    }
}

struct Writer(Box<dyn StoreWriter>, String, Faulty);

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.2.pass("write", &self.1).and_then(|()| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl StoreWriter for Writer {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.2.pass("finish", &self.1).and_then(|()| self.0.finish())
    }
}

const FIRST: &str = "checkpoint-0000000001.manifest";
const UNKNOWN: &str = "may or may not have been published";

#[test]
fn a_manifest_that_cannot_be_written_aborts_the_checkpoint_and_its_data_is_deleted() {
    for run in BOTH {
        let store = Faulty::at("write", FIRST);
        let error = run(store.checkpoints(|it| it), store.until_published()).unwrap_err();
        assert!(error.contains("it broke") && !error.contains(UNKNOWN), "{error}");
        assert!(!store.has("checkpoint-"));
    }
}

#[test]
fn a_failure_before_the_commit_is_tolerated() {
    for run in BOTH {
        for store in [Faulty::at("create", "reserved-0000000001"), Faulty::at("write", FIRST)] {
            run(store.checkpoints(|it| it.tolerate_failures(1)), store.until_published()).unwrap();
        }
    }
}

#[test]
fn a_commit_that_fails_is_never_tolerated_and_deletes_nothing() {
    for run in BOTH {
        let store = Faulty::at("finish", FIRST);
        let checkpoints = store.checkpoints(|it| it.tolerate_failures(9));
        let error = run(checkpoints, store.until_published()).unwrap_err();
        assert!(error.contains(UNKNOWN), "{error}");
        assert!(store.has("checkpoint-0000000001.data"));
    }
}

#[test]
fn a_store_that_hangs_ends_the_run_at_the_timeout() {
    let hang = |run: Run, call, is_unknown| {
        let store = Faulty::at(call, FIRST);
        let hang = store.hangs.lock();
        let checkpoints = store.checkpoints(|it| it.timeout(Duration::from_secs(1)));
        let error = run(checkpoints, store.until_published()).unwrap_err();
        drop(hang);
        assert!(error.contains("within 1s; check the store"), "{error}");
        assert_eq!(error.contains(UNKNOWN), is_unknown, "{error}");
    };
    // A cluster has no manual clock, so the cases wait side by side.
    std::thread::scope(|scope| {
        for run in BOTH {
            scope.spawn(move || hang(run, "write", false));
            scope.spawn(move || hang(run, "finish", true));
        }
    });
}

/// Keeps the ids that it has committed.
#[derive(Clone, Default)]
struct Commits(Arc<Mutex<Vec<CheckpointId>>>);

impl Commits {
    fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    fn checkpoints(&self) -> Make {
        let (commits, store) = (self.clone(), MemoryStore::new());
        Arc::new(move || Checkpoints::in_store(store.clone()).committer(commits.clone()))
    }
}

impl Committer for Commits {
    fn commit(&mut self, id: CheckpointId) -> Result<(), BoxError> {
        self.0.lock().unwrap().push(id);
        Ok(())
    }

    fn committed(&mut self) -> Result<Option<CheckpointId>, BoxError> {
        Ok(self.0.lock().unwrap().last().copied())
    }
}

#[test]
fn a_quiet_cluster_goes_on_so_that_a_stuck_worker_is_noticed() {
    let commits = Commits::default();
    let seen = commits.clone();
    as_cluster(commits.checkpoints(), Arc::new(move || seen.count() >= 2)).unwrap();
    assert!(commits.count() >= 3, "two while it was quiet, and the last");
}
