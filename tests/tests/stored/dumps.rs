//! Savepoints made from keys and values.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::num::NonZeroU16;
use std::path::PathBuf;

use postroom::inspect::{InspectError, Inspector, SavedCheckpoint, SavepointBuilder};
use postroom::{
    CheckpointName, CheckpointStore, Checkpoints, EventTime, IterSource, Job, ManualClock,
    MemoryStore, RestoreFrom, Route, State, StoreWriter, Stream,
};
use postroom_tests::*;
use tempfile::TempDir;

fn named(name: &str) -> RestoreFrom {
    RestoreFrom::Named(CheckpointName::Savepoint(name.to_owned()))
}

fn sums(
    entries: impl IntoIterator<Item = (i64, i64), IntoIter: 'static>,
) -> SavepointBuilder<'static> {
    SavepointBuilder::new().keyed("sum", entries)
}

/// Adds 1 and 2 to the sums of their own keys, and returns the results.
fn add_in_task(checkpoints: Checkpoints) -> Vec<i64> {
    let (log, (sender, input)) = (Log::default(), postroom::input(4));
    let out = log.clone();
    let task = Stream::from_inputs([input], EventTime::given())
        .key_by(|n| *n)
        .process("sum", Sum)
        .for_each("out", move |sum| {
            out.push(sum);
            Ok(())
        })
        .checkpoints(checkpoints)
        .build()
        .unwrap();
    sender.send_all([1, 2]).unwrap();
    task.handle().suspend();
    task.run().unwrap();
    log.take()
}

fn values<V: State>(checkpoint: &SavedCheckpoint, operator: &str) -> BTreeMap<i64, Option<V>> {
    let entries = checkpoint.operator(operator).unwrap().keyed_state().unwrap().entries().unwrap();
    entries.map(|entry| entry.unwrap().into_key_and_value()).collect()
}

#[test]
fn a_task_starts_from_a_dump_in_a_new_folder() {
    let root = TempDir::new().unwrap();
    let dir = root.path().join("new/state");
    sums([(1, 100), (3, 300)]).save_in_dir(&dir, "seed").unwrap().verify().unwrap();
    let files = fs::read_dir(&dir).unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(files.count(), 2);
    assert_eq!(add_in_task(Checkpoints::in_dir(&dir).restore(named("seed"))), [101, 2]);
    assert_eq!(add_in_task(Checkpoints::in_dir(&dir).restore(named("seed"))), [102, 4]);
}

#[test]
fn a_job_of_any_size_starts_from_the_dumps_of_several_operators() {
    const KEYS: i64 = 500;
    let groups = NonZeroU16::new(7).unwrap();
    for tasks in [1, 3, 7] {
        let store = MemoryStore::new();
        sums((0..KEYS).map(|key| (key, 1000)))
            .keyed("total", (1000..1000 + KEYS).map(|key: i64| (key, -key)))
            .key_groups(groups)
            .save_in_store(store.clone(), "seed")
            .unwrap();

        let mut job = Job::new("sums");
        let [first, second] = [["read", "sum"], ["sum", "total"]]
            .map(|[from, to]| job.exchange(from, to, Route::by_key(|n: &i64| *n)));
        job.tasks("read", 1, move |task| {
            let keys = Stream::from_source(IterSource::new(0..KEYS), EventTime::given());
            Ok(keys.send_to(task.output(first)))
        });
        job.tasks("sum", tasks, move |task| {
            Ok(task.input(first).key_by(|n| *n).process("sum", Sum).send_to(task.output(second)))
        });
        job.tasks("total", 2, move |task| {
            Ok(task.input(second).key_by(|n| *n).process("total", Sum).for_each("out", |_| Ok(())))
        });
        job.key_groups(groups)
            .checkpoints(Checkpoints::in_store(store.clone()).restore(named("seed")));
        job.run().unwrap();

        let last = Inspector::in_store(store).latest().unwrap().unwrap();
        assert!(values(&last, "sum").into_iter().eq((0..KEYS).map(|key| (key, Some(1000 + key)))));
        assert!(
            values(&last, "total").into_iter().eq((1000..1000 + KEYS).map(|it| (it, Some(0_i64))))
        );
    }
}

#[test]
fn a_dump_of_many_blocks_comes_back_whole_in_its_schema() {
    let (schema, note) = (|| String::schema().version(4), |key: i64| format!("{key:01000}"));
    let saved = SavepointBuilder::new()
        .key_groups(NonZeroU16::new(2).unwrap())
        .keyed_with("notes", schema(), (0..3000).map(|key| (key, note(key))))
        .save_in_store(MemoryStore::new(), "notes")
        .unwrap();
    saved.verify().unwrap();
    let notes = saved.operator("notes").unwrap().keyed_state().unwrap();
    assert_eq!((notes.version(), notes.keys()), (4, 3000));
    let read = notes.entries_with(&schema()).unwrap().map(|it| it.unwrap().into_key_and_value());
    assert!(BTreeMap::from_iter(read).into_iter().eq((0..3000).map(|key| (key, Some(note(key))))));
}

#[test]
fn an_empty_dump_is_an_empty_start() {
    let store = MemoryStore::new();
    sums([]).save_in_store(store.clone(), "none").unwrap().verify().unwrap();
    assert_eq!(add_in_task(Checkpoints::in_store(store).restore(named("none"))), [1, 2]);
}

#[test]
fn a_bad_dump_is_refused_and_leaves_nothing() {
    let new = SavepointBuilder::new;
    let paths = ["a/b", "c", "a//b"].map(|path| (PathBuf::from(path), 0));
    for (dump, name, problem) in [
        (sums((0..5000).chain([17]).map(|key| (key, 0))), "a", "key 17 is given twice for `sum`"),
        (new().keyed("sizes", paths), "a", "is given twice for `sizes`"),
        (sums([(1, 1)]).keyed("sum", [(2, 2)]), "a", "`sum` is named twice"),
        (sums([(1, 1)]).try_keyed("b", [Ok((1, 1)), Err("line 2 is cut")]), "a", "line 2 is cut"),
        (new().keyed("b", [(1, Some(None::<u8>))]), "a", "in `b`, state `postroom.keyed` cannot"),
        (new().keyed("b", [(BTreeMap::from([(1, 1)]), 1)]), "a", "cannot be saved"),
        (sums([(1, 1)]), "../a", "cannot name a savepoint"),
    ] {
        let root = TempDir::new().unwrap();
        assert_says(&dump.save_in_dir(root.path().join("new/state"), name).unwrap_err(), problem);
        assert_eq!(fs::read_dir(&root).unwrap().count(), 0, "{problem}");
    }
}

#[test]
fn a_savepoint_is_not_replaced_even_if_it_appears_meanwhile() {
    let store = MemoryStore::new();
    let rival = std::iter::once_with(|| {
        sums([(1, 100)]).save_in_store(store.clone(), "seed").unwrap();
        (1_i64, 200_i64)
    });
    let slow = SavepointBuilder::new().keyed("sum", rival).save_in_store(store.clone(), "seed");
    assert_says(&slow.unwrap_err(), "exists already");
    assert_says(&sums([]).save_in_store(store.clone(), "seed").unwrap_err(), "exists already");
    assert_eq!(add_in_task(Checkpoints::in_store(store).restore(named("seed"))), [101, 2]);
}

#[test]
fn a_savepoint_that_is_made_again_under_its_name_begins_a_run_again() {
    let (mut store, clock) = (MemoryStore::new(), ManualClock::new());
    for sum in [100, 200] {
        sums([(1, sum)]).clock(clock.clock()).save_in_store(store.clone(), "seed").unwrap();
        let checkpoints = Checkpoints::in_store(store.clone()).restore(named("seed"));
        assert_eq!(add_in_task(checkpoints), [sum + 1, 2]);
        store.delete("savepoint-seed.manifest").unwrap();
    }
}

#[test]
fn so_does_one_that_is_made_elsewhere_and_copied_in() {
    let (dir, clock) = (TempDir::new().unwrap(), ManualClock::new());
    for sum in [100, 200] {
        let elsewhere = TempDir::new().unwrap();
        clock.advance(ms(1));
        sums([(1, sum)]).clock(clock.clock()).save_in_dir(&elsewhere, "seed").unwrap();
        for file in ["savepoint-seed.data", "savepoint-seed.manifest"] {
            fs::copy(elsewhere.path().join(file), dir.path().join(file)).unwrap();
        }
        let checkpoints = Checkpoints::in_dir(dir.path()).restore(named("seed"));
        assert_eq!(add_in_task(checkpoints), [sum + 1, 2]);
    }
}

/// Finishes the file whose name has this ending, and then says that it has not.
struct LosesReply(MemoryStore, &'static str);

struct Unconfirmed(Box<dyn StoreWriter>);

impl CheckpointStore for LosesReply {
    fn location(&self) -> String {
        self.0.location()
    }

    fn lock(&mut self) -> io::Result<()> {
        panic!("a savepoint is made with no lock")
    }

    fn list(&mut self) -> io::Result<Vec<String>> {
        self.0.list()
    }

    fn read(&mut self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        self.0.read(name, offset, length)
    }

    fn create(&mut self, name: &str) -> io::Result<Box<dyn StoreWriter>> {
        let file = self.0.create(name)?;
        Ok(if name.ends_with(self.1) { Box::new(Unconfirmed(file)) } else { file })
    }

    fn delete(&mut self, name: &str) -> io::Result<()> {
        self.0.delete(name)
    }
}

impl Write for Unconfirmed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl StoreWriter for Unconfirmed {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.0.finish().and(Err(io::Error::other("the reply was lost")))
    }
}

#[test]
fn a_file_that_was_stored_despite_an_error_is_removed() {
    for ending in [".data", ".manifest"] {
        let mut store = MemoryStore::new();
        let error =
            sums([(1, 1)]).save_in_store(LosesReply(store.clone(), ending), "a").unwrap_err();
        assert!(matches!(error, InspectError::Unreadable(_)), "{error}");
        assert_says(&error, &format!("{ending}: the reply was lost"));
        assert_eq!(store.list().unwrap(), [""; 0]);
    }
}
