//! A restore's progress in the status, and cancelling it.

use std::io;
use std::num::NonZeroU16;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Waker;
use std::time::Instant;

use postroom::inspect::{Inspector, SavepointBuilder};
use postroom::status::{Life, StallKind, TaskStatus};
use postroom::{
    BoxError, CheckpointName, CheckpointStore, Checkpoints, Context, EventTime, Handle,
    InputSender, Job, JobHandle, KeyState, KeyedOperator, ManualClock, MemoryStore, Outcome,
    RestoreFrom, Route, StoreWriter, Stream,
};
use postroom_tests::*;

/// Keeps a text for each key.
struct Notes;

impl KeyedOperator for Notes {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = String;

    fn on_record(
        &mut self,
        _: i64,
        _: &mut KeyState<i64, String>,
        _: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        Ok(())
    }
}

/// A store whose every read of data waits to be let through, until its [`Turnstile`] is dropped.
struct Slow(MemoryStore, Sender<()>, Receiver<()>);

struct Turnstile {
    store: MemoryStore,
    arrivals: Receiver<()>,
    passes: Sender<()>,
}

impl CheckpointStore for Slow {
    fn location(&self) -> String {
        self.0.location()
    }

    fn lock(&mut self) -> io::Result<()> {
        self.0.lock()
    }

    fn list(&mut self) -> io::Result<Vec<String>> {
        self.0.list()
    }

    fn read(&mut self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        self.0.read(name, offset, length)
    }

    fn read_ranges(&mut self, name: &str, ranges: &[(u64, u64)]) -> io::Result<Vec<Vec<u8>>> {
        _ = (self.1.send(()), self.2.recv());
        self.0.read_ranges(name, ranges)
    }

    fn create(&mut self, name: &str) -> io::Result<Box<dyn StoreWriter>> {
        self.0.create(name)
    }

    fn delete(&mut self, name: &str) -> io::Result<()> {
        self.0.delete(name)
    }
}

impl Turnstile {
    fn await_read(&self) {
        self.arrivals.recv_timeout(PATIENCE).unwrap();
    }

    fn pass(&self) {
        self.passes.send(()).unwrap();
    }

    /// Lets every read through from now on.
    fn open(self) -> (MemoryStore, Receiver<()>) {
        (self.store, self.arrivals)
    }
}

/// A savepoint of 20 MiB, which takes several reads, and its size.
fn large_savepoint() -> (Checkpoints, Turnstile, u64) {
    let (store, notes) = (MemoryStore::new(), (0..40_i64).map(|key| (key, "x".repeat(512 << 10))));
    let dump = SavepointBuilder::new().clock(ManualClock::new().clock()).keyed("notes", notes);
    let saved = dump.save_in_store(store.clone(), "large").unwrap();
    let ((arrive, arrivals), (passes, wait)) = (channel(), channel());
    let checkpoints = Checkpoints::in_store(Slow(store.clone(), arrive, wait));
    let from = RestoreFrom::Named(saved.name().clone());
    (checkpoints.restore(from), Turnstile { store, arrivals, passes }, saved.size())
}

fn spawn_task(
    checkpoints: Checkpoints,
    clock: &ManualClock,
    log: &Log,
) -> (Handle, InputSender<i64>) {
    let ((sender, input), clock, log) = (postroom::input(4), clock.clock(), log.clone());
    let build = move || {
        let notes = Stream::from_inputs([input], EventTime::given()).key_by(|n| *n);
        let probed = notes.process("notes", Notes).process("probe", Probe::new("probe", &log));
        probed.for_each("out", |_| Ok(())).checkpoints(checkpoints).clock(clock).build()
    };
    (postroom::spawn("notes", build).unwrap(), sender)
}

fn start_job(checkpoints: Checkpoints) -> JobHandle {
    let mut job = Job::new("notes");
    let keys = job.exchange("read", "keep", Route::by_key(|n: &i64| *n));
    job.tasks("read", 1, move |task| {
        let source = postroom::IterSource::new(0..10);
        Ok(Stream::from_source(source, EventTime::given()).send_to(task.output(keys)))
    });
    job.tasks("keep", 2, move |task| {
        Ok(task.input(keys).key_by(|n| *n).process("notes", Notes).for_each("out", |_| Ok(())))
    });
    job.checkpoints(checkpoints);
    job.start().unwrap()
}

fn progress(status: &TaskStatus) -> Option<(u64, u64)> {
    status.restore.map(|restore| (restore.read, restore.size))
}

/// Unlike a join, it does not wait for the store to be unlocked.
fn await_end(tasks: impl Fn() -> Vec<TaskStatus>) {
    let start = Instant::now();
    while tasks().iter().any(|task| task.life != Life::Ended) {
        assert!(start.elapsed() < PATIENCE, "a task still waits for its store");
        std::thread::yield_now();
    }
}

#[track_caller]
fn assert_untouched(mut store: MemoryStore) {
    let savepoint = CheckpointName::Savepoint("large".to_owned());
    assert_eq!(Inspector::in_store(store.clone()).list().unwrap(), [savepoint]);
    assert!(!store.list().unwrap().iter().any(|file| file.starts_with("checkpoint-")));
    store.lock().unwrap();
}

#[test]
fn the_status_counts_the_bytes_until_the_task_runs() {
    let (checkpoints, turnstile, size) = large_savepoint();
    let (task, _input) = spawn_task(checkpoints, &ManualClock::new(), &Log::default());
    turnstile.await_read();
    let status = task.status();
    assert_eq!((status.life, progress(&status)), (Life::Starting, Some((0, size))));
    assert_says(&status, &format!("restoring checkpoint 1: 0 of {size} bytes, 0%"));

    let mut before = 0;
    for _ in 0..2 {
        turnstile.pass();
        turnstile.await_read();
        let (read, _) = progress(&task.status()).unwrap();
        assert!((before + 1..size).contains(&read), "{read} of {size}");
        before = read;
    }

    turnstile.open();
    answer(task.checkpoint());
    assert_eq!(progress(&task.status()), None);
    task.cancel();
    task.join().unwrap();
    let status = task.status();
    let last = status.checkpoints.as_ref().unwrap().last.unwrap();
    assert_says(&status, &format!("{} bytes, {} written;", last.size, last.written));
}

#[test]
fn a_restore_is_a_stall_only_while_it_reads_nothing() {
    let ((checkpoints, turnstile, _), clock) = (large_savepoint(), ManualClock::new());
    let (task, _input) = spawn_task(checkpoints, &clock, &Log::default());
    turnstile.await_read();
    clock.advance(ms(5000));
    assert_eq!(task.status().stall.unwrap().kind, StallKind::Call);
    turnstile.pass();
    turnstile.await_read();
    assert!(task.status().stall.is_none());
    task.cancel();
    turnstile.open();
    task.join().unwrap();
}

#[test]
fn a_cancel_ends_a_restore_though_its_store_does_not_answer() {
    let ((checkpoints, turnstile, _), log) = (large_savepoint(), Log::default());
    let (task, _input) = spawn_task(checkpoints, &ManualClock::new(), &log);
    turnstile.await_read();
    task.cancel();
    await_end(|| vec![task.status()]);
    let (store, later_reads) = turnstile.open();

    assert_eq!(task.join().unwrap().outcome(), Outcome::Cancelled);
    assert_eq!(later_reads.try_iter().count(), 0);
    assert_eq!(log.take(), ["probe.open", "probe.close"]);
    let status = task.status();
    assert_eq!((status.life, status.failure, status.restore), (Life::Ended, None, None));
    assert_untouched(store);
}

#[test]
fn a_task_that_is_cancelled_before_its_first_step_takes_nothing_over() {
    // With no state there is no read to refuse.
    let store = MemoryStore::new();
    let empty = SavepointBuilder::new().save_in_store(store.clone(), "large").unwrap();
    let from = RestoreFrom::Named(empty.name().clone());
    let (_sender, input) = postroom::input::<i64>(4);
    let pipeline = Stream::from_inputs([input], EventTime::given()).for_each("out", |_| Ok(()));
    let mut task =
        pipeline.checkpoints(Checkpoints::in_store(store.clone()).restore(from)).build().unwrap();
    task.handle().cancel();
    assert_eq!(task.step(Waker::noop()).unwrap().report().unwrap().outcome(), Outcome::Cancelled);
    assert_untouched(store);
}

#[test]
fn a_cancel_hides_no_failure_that_came_first() {
    let store = MemoryStore::new();
    let dump = SavepointBuilder::new().key_groups(NonZeroU16::MIN);
    let from = RestoreFrom::Named(dump.save_in_store(store.clone(), "a").unwrap().name().clone());
    let checkpoints = Checkpoints::in_store(store).restore(from);
    let (task, _input) = spawn_task(checkpoints, &ManualClock::new(), &Log::default());
    task.cancel();
    assert_says(&task.join().unwrap_err(), "the snapshot has 1 key groups");
}

#[test]
fn each_task_of_a_job_shows_its_own_part_and_a_cancel_ends_them_all() {
    let (checkpoints, turnstile, size) = large_savepoint();
    let job = start_job(checkpoints);
    turnstile.await_read();
    let parts = Vec::from_iter(job.status().tasks.iter().map(|task| progress(task).unwrap().1));
    assert_eq!((parts[0], parts[1] + parts[2]), (0, size));
    assert_says(&job.checkpoint().wait().unwrap_err(), "the job is starting");

    job.cancel();
    await_end(|| job.status().tasks);
    let (store, later_reads) = turnstile.open();
    assert_eq!(job.join().unwrap().outcome(), Outcome::Cancelled);
    assert!(later_reads.try_iter().count() <= 1);
    assert_eq!(job.status().last_failure, None);
    assert_untouched(store);
}

#[test]
fn a_job_that_was_not_waited_for_reports_a_failed_restore_when_it_is_joined() {
    let missing = Checkpoints::in_store(MemoryStore::new()).restore(RestoreFrom::Latest);
    assert_says(&start_job(missing).join().unwrap_err(), "has no checkpoint");
}
