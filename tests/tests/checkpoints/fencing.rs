//! A process freezes at each of its calls to the store in turn, another takes over, and it wakes.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use postroom::host::Committer;
use postroom::inspect::Inspector;
use postroom::{
    BoxError, CheckpointError, CheckpointId, CheckpointName, CheckpointStore, Checkpoints,
    EventTime, FolderStore, MemoryStore, Next, Restarts, RestoreFrom, Source, SourceContext,
    StoreWriter, Stream, TaskError,
};
use postroom_tests::*;

use crate::job::{DIR, Job, seen};

#[derive(Default)]
struct Calls {
    /// The call to freeze at: a part of its description, and how many such pass first.
    trap: Option<(&'static str, usize)>,
    is_frozen: bool,
    has_ended: bool,
}

/// Holds up one call of a process.
#[derive(Clone, Default)]
struct Freezer(Arc<(Mutex<Calls>, Condvar)>);

impl Freezer {
    fn change(&self, change: impl FnOnce(&mut Calls)) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    /// Returns whether the process is frozen.
    fn wait_until(&self, is_done: impl Fn(&Calls) -> bool) -> bool {
        let waited =
            self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), PATIENCE, |it| !is_done(it));
        let (calls, timeout) = waited.unwrap();
        assert!(!timeout.timed_out());
        calls.is_frozen
    }

    fn pass(&self, call: &str) {
        self.change(|calls| match &mut calls.trap {
            Some((part, 0)) if call.contains(*part) => (calls.trap, calls.is_frozen) = (None, true),
            Some((part, skip)) if call.contains(*part) => *skip -= 1,
            _ => {}
        });
        self.wait_until(|calls| !calls.is_frozen);
    }

    /// A process may freeze before a call takes effect, or before it learns the result.
    fn around<T>(&self, call: &str, work: impl FnOnce() -> T) -> T {
        self.pass(&format!("before {call}"));
        let result = work();
        self.pass(&format!("after {call}"));
        result
    }
}

/// A store as it is seen from a machine that its lock does not reach.
struct Remote<S>(S, Freezer);

impl<S: CheckpointStore> CheckpointStore for Remote<S> {
    fn location(&self) -> String {
        self.0.location()
    }

    fn lock(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn list(&mut self) -> io::Result<Vec<String>> {
        self.1.around("list", || self.0.list())
    }

    fn read(&mut self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        self.0.read(name, offset, length)
    }

    fn create(&mut self, name: &str) -> io::Result<Box<dyn StoreWriter>> {
        Ok(Box::new(Writer(self.0.create(name)?, format!("finish {name}"), self.1.clone())))
    }

    fn delete(&mut self, name: &str) -> io::Result<()> {
        self.1.pass(&format!("before delete {name}"));
        self.0.delete(name)
    }
}

struct Writer(Box<dyn StoreWriter>, String, Freezer);

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl StoreWriter for Writer {
    fn finish(self: Box<Self>) -> io::Result<()> {
        let Self(file, call, freezer) = *self;
        freezer.around(&call, || file.finish())
    }
}

/// The files that the processes of one test share.
#[derive(Clone)]
enum Place {
    Memory(MemoryStore),
    Folder(ModelDisk),
}

impl Place {
    fn memory() -> Self {
        Self::Memory(MemoryStore::new())
    }

    fn folder() -> Self {
        let disk = ModelDisk::default();
        FolderStore::new(DIR).on(disk.clone()).lock().unwrap();
        Self::Folder(disk)
    }

    fn checkpoints(&self, freezer: Freezer) -> Checkpoints {
        match self.clone() {
            Self::Memory(store) => Checkpoints::in_store(Remote(store, freezer)),
            Self::Folder(disk) => {
                Checkpoints::in_store(Remote(FolderStore::new(DIR).on(disk), freezer))
            }
        }
    }

    fn inspector(&self) -> Inspector {
        match self.clone() {
            Self::Memory(store) => Inspector::in_store(store),
            Self::Folder(disk) => Inspector::in_store(FolderStore::new(DIR).on(disk)),
        }
    }

    fn files(&self) -> BTreeSet<String> {
        match self.clone() {
            Self::Memory(mut store) => store.list().unwrap().into_iter().collect(),
            Self::Folder(disk) => disk.files(DIR).into_keys().collect(),
        }
    }

    #[track_caller]
    fn start(&self, settings: impl FnOnce(Checkpoints) -> Checkpoints) -> Rig {
        Job::default().try_start(settings(self.checkpoints(Freezer::default()))).unwrap()
    }

    #[track_caller]
    fn restored(&self) -> Vec<i64> {
        seen(&mut self.start(|it| it))
    }

    /// Runs a process until it freezes at `trap`, or ends.
    fn spawn<T: Send + 'static>(
        &self,
        trap: (&'static str, usize),
        run: impl FnOnce(Checkpoints) -> T + Send + 'static,
    ) -> Process<T> {
        self.spawn_with(trap, |checkpoints, _| run(checkpoints))
    }

    fn spawn_with<T: Send + 'static>(
        &self,
        trap: (&'static str, usize),
        run: impl FnOnce(Checkpoints, Freezer) -> T + Send + 'static,
    ) -> Process<T> {
        let freezer = Freezer::default();
        freezer.change(|calls| calls.trap = Some(trap));
        let (checkpoints, own) = (self.checkpoints(freezer.clone()), freezer.clone());
        let thread = thread::spawn(move || {
            let result = run(checkpoints, own.clone());
            own.change(|calls| calls.has_ended = true);
            result
        });
        let is_frozen = freezer.wait_until(|calls| calls.is_frozen || calls.has_ended);
        Process { freezer, thread, is_frozen }
    }
}

struct Process<T> {
    freezer: Freezer,
    thread: JoinHandle<T>,
    is_frozen: bool,
}

impl<T> Process<T> {
    fn wake(self) -> T {
        self.freezer.change(|calls| calls.is_frozen = false);
        self.thread.join().unwrap()
    }
}

#[track_caller]
fn assert_fenced(error: &TaskError) {
    assert!(
        matches!(error.cause().downcast_ref(), Some(CheckpointError::Fenced { .. })),
        "{error}"
    );
}

/// Takes a checkpoint after each record. Returns the records of those that were complete.
fn add(checkpoints: Checkpoints, records: &[i64]) -> Vec<i64> {
    let started = Job::default().try_start(checkpoints.tolerate_failures(9));
    // In a restore, it is the cause of an operator's error.
    let started = started.inspect_err(|error| assert_says(error, "was taken over"));
    let Ok(mut rig) = started else { return Vec::new() };
    let complete = records.iter().take_while(|it| rig.send(0, [record(**it)]).checkpoint().is_ok());
    let complete = Vec::from_iter(complete.copied());
    if complete != records {
        assert_fenced(&rig.error());
    }
    complete
}

/// Leaves a store whose checkpoint 1 holds the record 0.
fn seed(place: &Place) {
    assert_eq!(add(place.checkpoints(Freezer::default()), &[0]), [0]);
}

#[test]
fn a_process_that_is_replaced_before_it_has_opened_never_runs() {
    let place = Place::memory();
    let mut first =
        Setup::default().checkpoints(place.checkpoints(Freezer::default())).build(|it| it);
    let _second = place.start(|it| it);
    assert_says(&first.send(0, [record(1)]).error(), "was taken over");
    assert_eq!(first.outputs(), []);
}

#[test]
fn wherever_a_process_freezes_the_next_restore_is_of_its_successors_state() {
    for (new_place, is_seeded) in [(Place::memory as fn() -> _, false), (Place::folder, true)] {
        for (checkpoints, retained) in [(0, 1), (1, 3), (2, 1)] {
            let mut frozen = 0;
            for skip in (0..).step_by(effort(5, 1)) {
                let place = new_place();
                is_seeded.then(|| seed(&place));
                let first = place.spawn(("", skip), |it| add(it, &[1, 2]));
                if !first.is_frozen {
                    break;
                }
                let has_taken_over = place.files().iter().any(|file| {
                    file.starts_with(&format!("owner-{:010}", 1 + u8::from(is_seeded)))
                });
                if !has_taken_over {
                    // Either could be the successor.
                    first.wake();
                    continue;
                }
                let mut second = place.start(|it| it.retain(retained));
                for number in 0..checkpoints {
                    second.send(0, [record(10 + number)]).checkpoint().unwrap();
                }
                let state = seen(&mut second);
                let complete = first.wake();
                assert!(complete.iter().all(|it| state.contains(it)), "{skip}: {complete:?}");
                // It ends without a last checkpoint, as in a crash.
                drop(second);
                place.inspector().latest().unwrap().iter().for_each(|it| it.verify().unwrap());
                assert_eq!(place.restored(), state, "{skip}");
                frozen += 1;
            }
            assert!(frozen > effort(5, 30), "{frozen}");
        }
    }
}

#[test]
fn of_two_that_start_at_once_exactly_one_goes_on() {
    for skip in 0..4 {
        let place = Place::memory();
        let first = place.spawn(("", skip), |it| add(it, &[1]));
        let mut second = place.start(|it| it);
        let has_first_won = first.wake() == [1];
        assert_eq!(second.send(0, [record(2)]).checkpoint().is_err(), has_first_won);
        assert_eq!(place.restored(), [if has_first_won { 1 } else { 2 }]);
    }
}

const PUBLISH: (&str, usize) = ("before finish checkpoint-0000000002.manifest", 0);

#[test]
fn a_late_manifest_is_void_even_if_the_successor_freezes_too() {
    for skip in 4.. {
        let place = Place::memory();
        seed(&place);
        let first = place.spawn(PUBLISH, |it| add(it, &[1]));
        let second = place.spawn(("", skip), |it| add(it, &[2]));
        assert_eq!(first.wake(), [0; 0]);
        let state = place.restored();
        let was_frozen = second.is_frozen;
        assert!(second.wake().iter().all(|it| state.contains(it)), "{skip}");
        assert_eq!(place.restored(), state, "{skip}");
        if !was_frozen {
            return assert_eq!(state, [0, 2]);
        }
    }
}

#[test]
fn a_late_manifest_is_never_retained_and_is_cleared_away() {
    for (retained, kept) in [(1, &[6][..]), (3, &[4, 5, 6]), (9, &[1, 3, 4, 5, 6])] {
        let place = Place::memory();
        seed(&place);
        let first = place.spawn(PUBLISH, |it| add(it, &[1]));
        assert_eq!(place.start(|it| it.retain(retained)).checkpoint(), Ok(3));
        let mut third = place.start(|it| it.retain(retained));
        assert_eq!((third.checkpoint(), third.checkpoint()), (Ok(4), Ok(5)));
        assert_eq!(first.wake(), [0; 0]);
        third.handle.suspend();
        third.end().unwrap();
        drop(third);

        let files = place.files();
        let manifests = files.iter().filter(|file| file.ends_with(".manifest")).cloned();
        let kept = kept.iter().map(|id| format!("checkpoint-{id:010}.manifest"));
        assert_eq!(Vec::from_iter(manifests), Vec::from_iter(kept));
        assert!(!files.contains("checkpoint-0000000002.data"));
    }
}

#[test]
fn a_process_that_wakes_between_checkpoints_changes_nothing() {
    let place = Place::folder();
    let mut first = place.start(|it| it.tolerate_failures(9));
    let _second = place.start(|it| it);
    let before = place.files();
    let savepoint = first.handle.savepoint("late");
    assert_says(&first.wait(savepoint).unwrap_err(), "/store was taken over by another process");
    assert_fenced(&first.error());
    drop(first);
    assert_eq!(place.files(), before);
}

#[test]
fn restarts_leave_no_pile_of_files() {
    let place = Place::memory();
    seed(&place);
    (0..5).for_each(|_| assert_eq!(place.restored(), [0]));
    assert_eq!(place.files().len(), 5, "{:?}", place.files());
}

#[test]
fn a_savepoint_that_the_successor_took_is_never_replaced() {
    let save = |rig: &mut Rig, number| {
        let reply = rig.send(0, [record(number)]).run().handle.savepoint("same");
        rig.wait(reply)
    };
    let mut refusals = 0;
    for skip in 4.. {
        let place = Place::memory();
        let first = place.spawn(("", skip), move |checkpoints| {
            Job::default().try_start(checkpoints).is_ok_and(|mut rig| save(&mut rig, 1).is_ok())
        });
        if !first.is_frozen {
            break;
        }
        let second = save(&mut place.start(|it| it), 2);
        refusals += usize::from(second.as_ref().is_err_and(|it| it.to_string().contains("began")));
        let (has_first, has_second) = (first.wake(), second.is_ok());
        assert!(!(has_first && has_second), "{skip}");
        if has_first || has_second {
            let name = CheckpointName::Savepoint("same".to_owned());
            let state = seen(&mut place.start(|it| it.restore(RestoreFrom::Named(name))));
            assert_eq!(state, [if has_first { 1 } else { 2 }], "{skip}");
        }
    }
    assert!(refusals > 0);
}

/// Gives nothing, and fails when it is told to.
struct Silent(Arc<AtomicBool>);

impl Source for Silent {
    type Out = i64;

    fn poll_next(&mut self, cx: &mut SourceContext) -> Result<Next<i64>, BoxError> {
        cx.wake_after(ms(1));
        if self.0.swap(false, SeqCst) { Err("it broke".into()) } else { Ok(Next::Pending) }
    }
}

#[test]
fn a_job_does_not_restart_to_take_the_store_back() {
    for fails_by_itself in [false, true] {
        let (place, fails) = (Place::memory(), Arc::new(AtomicBool::new(false)));
        let (mut job, flag) = (postroom::Job::new("first"), Arc::clone(&fails));
        job.tasks("read", 1, move |_| {
            let source = Stream::from_source(Silent(Arc::clone(&flag)), EventTime::given());
            Ok(source.for_each("out", |_| Ok(())))
        });
        job.checkpoints(place.checkpoints(Freezer::default()).every(Duration::MAX));
        job.restarts(Restarts::up_to(u32::MAX).back_off(ms(0), ms(0)));
        let job = job.spawn().unwrap();
        let mut second = place.start(|it| it);
        if fails_by_itself {
            fails.store(true, SeqCst);
        } else {
            drop(job.checkpoint());
        }
        assert_fenced(&job.exit().wait_timeout(PATIENCE).unwrap().unwrap_err());
        assert_eq!(job.status().restarts, u32::from(fails_by_itself));
        second.checkpoint().unwrap();
    }
}

/// Another system, whose commit takes a while and is not fenced.
#[derive(Clone)]
struct Slow(Arc<Mutex<Option<CheckpointId>>>, Freezer);

impl Committer for Slow {
    fn commit(&mut self, id: CheckpointId) -> Result<(), BoxError> {
        self.1.pass("commit");
        *self.0.lock().unwrap() = Some(id);
        Ok(())
    }

    fn committed(&mut self) -> Result<Option<CheckpointId>, BoxError> {
        Ok(*self.0.lock().unwrap())
    }
}

#[test]
fn a_fenced_process_calls_no_committer_and_tells_no_sink_of_a_call_under_way() {
    for (trap, committed) in [(PUBLISH, 1), (("commit", 1), 2)] {
        let (place, last) = (Place::memory(), Arc::new(Mutex::new(None)));
        let own = Arc::clone(&last);
        let first =
            place.spawn_with(trap, |it, freezer| add(it.committer(Slow(own, freezer)), &[1, 2]));
        let committer = Slow(Arc::clone(&last), Freezer::default());
        assert_eq!(seen(&mut place.start(|it| it.committer(committer))), [1]);
        assert_eq!((first.wake(), *last.lock().unwrap()), (vec![1], Some(id(committed))));
    }
}
