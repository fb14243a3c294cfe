//! Savepoints made from checkpoints, with some values changed.

use std::fs;
use std::time::Duration;

use postroom::inspect::{InspectError, Inspector, SavedCheckpoint, SavedEntry, SavepointEditor};
use postroom::testing::run_until_idle;
use postroom::{
    BoxError, CheckpointStore, Checkpoints, Context, EventTime, Handle, InputSender, IterSource,
    Job, KeyState, KeyedOperator, ManualClock, MemoryStore, RestoreFrom, Route, Session, Sliding,
    State, StateMap, Stream, Task, Timer, Tumbling, Windows,
};
use postroom_tests::*;
use tempfile::TempDir;

use crate::support::take;

type Entry = SavedEntry<i64, i64>;

/// Counts each key's records for a second, and sets a timer at each one's time.
struct Count;

impl KeyedOperator for Count {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = i64;

    fn time_to_live(&self) -> Option<Duration> {
        Some(ms(1000))
    }

    fn on_record(
        &mut self,
        _: i64,
        count: &mut KeyState<i64, i64>,
        cx: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        *count.or_default() += 1;
        cx.timestamp().into_iter().for_each(|time| count.set_timer(Timer::event(time)));
        Ok(())
    }
}

/// A running task that keeps a sum and a count for each number.
struct Running {
    task: Task,
    input: InputSender<i64>,
    clock: ManualClock,
    dir: TempDir,
}

impl Running {
    fn new() -> Self {
        let (dir, clock) = (TempDir::new().unwrap(), ManualClock::new());
        let (input, numbers) = postroom::input(1024);
        let task = Stream::from_inputs([numbers], EventTime::given())
            .key_by(|n| *n)
            .process("sum", Sum)
            .key_by(|n| *n)
            .process("count", Count)
            .for_each("out", |_| Ok(()))
            .checkpoints(Checkpoints::in_dir(dir.path()).retain(1))
            .clock(clock.clock())
            .build()
            .unwrap();
        Self { task, input, clock, dir }
    }

    fn checkpoint(&mut self) -> SavedCheckpoint {
        take(&mut self.task, Handle::checkpoint);
        Inspector::in_dir(self.dir.path()).latest().unwrap().unwrap()
    }

    fn files(&self) -> usize {
        fs::read_dir(&self.dir).unwrap().count()
    }
}

fn entries(checkpoint: &SavedCheckpoint, operator: &str) -> Vec<Entry> {
    let state = checkpoint.operator(operator).unwrap().keyed_state().unwrap();
    let mut entries = Vec::from_iter(state.entries().unwrap().map(Result::unwrap));
    entries.sort_by_key(|entry: &Entry| (*entry.key(), entry.window()));
    entries
}

fn start_from(store: &MemoryStore, savepoint: &SavedCheckpoint) -> Checkpoints {
    Checkpoints::in_store(store.clone()).restore(RestoreFrom::Named(savepoint.name().clone()))
}

#[test]
fn values_change_or_go_beside_a_running_task_and_their_timers_stay() {
    let mut job = Running::new();
    for element in [record_at(1, 10), record_at(2, 20), record(3), record(4), watermark(5)] {
        job.input.send_element(element).unwrap();
    }
    let original = job.checkpoint();
    let change = |entry: &mut Entry| {
        match entry.key() {
            1 => entry.set_value(50),
            2 | 3 => _ = entry.clear_value(),
            _ => {}
        }
        Ok(())
    };
    let editor = SavepointEditor::new(&original).clock(job.clock.clock());
    let edited = editor.change("count", change).save_in_dir(&job.dir, "edited").unwrap();

    let counts = entries(&edited, "count");
    let expiry = entries(&original, "count")[0].expiry();
    assert!(expiry.is_some());
    assert_eq!(
        Vec::from_iter(counts.iter().map(|it| (*it.key(), it.value(), it.timers(), it.expiry()))),
        [
            (1, Some(&50), &[Timer::event(at(10))][..], expiry),
            (2, None, &[Timer::event(at(20))], None),
            (4, Some(&1), &[], expiry),
        ]
    );
    assert_eq!(entries(&edited, "sum"), entries(&original, "sum"));
    let count = edited.operator("count").unwrap();
    assert_eq!((count.keys(), count.watermark(), edited.time()), (3, at(5), original.time()));
    assert!(edited.id() > original.id());
    let before = entries(&original, "count");
    assert_eq!(entries(&job.checkpoint(), "count"), before);
    edited.verify().unwrap();
}

#[test]
fn the_copy_of_a_checkpoint_that_builds_on_others_stands_alone() {
    let mut job = Running::new();
    job.input.send_all(1..1000).unwrap();
    job.checkpoint();
    job.input.send_all([7, 2000]).unwrap();
    let original = job.checkpoint();
    assert!(job.dir.path().join("checkpoint-0000000001.data").exists());
    let before = ["sum", "count"].map(|operator| entries(&original, operator));
    let editor = SavepointEditor::new(&original).change("count", |_: &mut Entry| Ok(()));
    let copy = editor.save_in_store(MemoryStore::new(), "copy").unwrap();
    drop(job);
    copy.verify().unwrap();
    assert_eq!(["sum", "count"].map(|operator| entries(&copy, operator)), before);
}

#[test]
fn values_that_are_migrated_are_saved_in_their_new_version() {
    let mut job = Running::new();
    job.input.send(7).unwrap();
    let text = || String::schema().version(2);
    let migrating = text().migrate(i64::schema(), |n| n.to_string());
    let edited = SavepointEditor::new(&job.checkpoint())
        .change_with("sum", migrating, |entry: &mut SavedEntry<i64, String>| {
            entry.value_mut().ok_or("no value")?.push('!');
            Ok(())
        })
        .save_in_store(MemoryStore::new(), "edited")
        .unwrap();
    let sums = edited.operator("sum").unwrap().keyed_state().unwrap();
    let only = sums.entries_with::<i64, _>(&text()).unwrap().next().unwrap().unwrap();
    assert_eq!(only.value().unwrap(), "7!");
}

#[test]
fn a_bad_edit_is_refused_and_leaves_nothing() {
    let mut job = Running::new();
    job.input.send_all([1, 2]).unwrap();
    let (original, files) = (job.checkpoint(), job.files());
    let (new, keep) = (|| SavepointEditor::new(&original), |_: &mut Entry| Ok(()));
    for (editor, problem) in [
        (new().change("sun", keep), "has no operator `sun`"),
        (new().change("out", keep), "`out` has no keyed state"),
        (new().change("sum", keep).change("sum", keep), "`sum` is named twice"),
        (new().change("sum", |_: &mut SavedEntry<i64, u8>| Ok(())), "values of type `i64`"),
        (new().change("sum", |_: &mut SavedEntry<u8, i64>| Ok(())), "keys of type `i64`"),
        (new().change("sum", |_: &mut Entry| Err("no such rate".into())), "no such rate"),
    ] {
        assert_says(&editor.save_in_dir(&job.dir, "edited").unwrap_err(), problem);
        assert_eq!(job.files(), files, "{problem}");
    }
}

#[test]
fn damage_is_not_copied_and_a_deleted_original_is_missing() {
    let mut job = Running::new();
    job.input.send(1).unwrap();
    let (original, mut store) = (job.checkpoint(), MemoryStore::new());
    let copy = || SavepointEditor::new(&original).save_in_store(store.clone(), "copy").unwrap_err();
    let data = job.dir.path().join("checkpoint-0000000001.data");
    let good = fs::read(&data).unwrap();
    fs::write(&data, vec![0; good.len()]).unwrap();
    assert_says(&copy(), "fails its checksum");
    fs::remove_file(data.with_extension("manifest")).unwrap();
    assert!(matches!(copy(), InspectError::Missing { .. }));
    assert_eq!(store.list().unwrap(), [""; 0]);
}

/// Sums 1 at time 1, 2 at 12 and 4 at 34 in windows. An edit then drops the second and multiplies the
/// others by ten. Returns each result with the end of its window.
fn results_after_edit(windows: impl Into<Windows> + Copy) -> Vec<(i64, i64)> {
    let (store, log) = (MemoryStore::new(), Log::default());
    let build = |checkpoints| {
        let ((sender, input), log) = (postroom::input(4), log.clone());
        let task = Stream::from_inputs([input], EventTime::given())
            .key_by(|_| 0_i64)
            .window(windows)
            .aggregate("total", Total)
            .for_each("out", move |it| {
                log.push((it.window.end.as_millis(), it.value));
                Ok(())
            })
            .checkpoints(checkpoints);
        (task.build().unwrap(), sender)
    };
    let (mut task, sender) = build(Checkpoints::in_store(store.clone()));
    for (amount, time) in [(1, 1), (2, 12), (4, 34)] {
        sender.send_element(record_at(amount, time)).unwrap();
    }
    take(&mut task, Handle::checkpoint);
    drop(task);

    let change = |entry: &mut Entry| {
        let total = entry.clear_value().filter(|total| *total != 2);
        total.into_iter().for_each(|total| entry.set_value(10 * total));
        Ok(())
    };
    let original = Inspector::in_store(store.clone()).latest().unwrap().unwrap();
    let editor = SavepointEditor::new(&original).change("total", change);
    let (task, sender) =
        build(start_from(&store, &editor.save_in_store(store.clone(), "a").unwrap()));
    sender.end();
    task.run().unwrap();
    log.take()
}

#[test]
fn windows_and_sessions_fire_with_what_an_edit_has_left() {
    assert_eq!(results_after_edit(Tumbling::of(ms(10))), [(10, 10), (40, 40)]);
    assert_eq!(
        results_after_edit(Sliding::of(ms(20)).every(ms(10))),
        [(10, 10), (20, 10), (40, 40), (50, 40)]
    );
    assert_eq!(results_after_edit(Session::with_gap(ms(5))), [(6, 10), (39, 40)]);
}

/// Sums the numbers below `end` by their last digit, and suspends.
fn run_sums(end: i64, tasks: usize, checkpoints: Checkpoints) -> u64 {
    let mut job = Job::new("sums");
    let numbers = job.exchange("read", "sum", Route::by_key(|n: &i64| n % 10));
    job.tasks("read", 1, move |task| {
        let source = Stream::from_source(IterSource::new(0..end), EventTime::given());
        Ok(source.send_to(task.output(numbers)))
    });
    job.tasks("sum", tasks, move |task| {
        Ok(task.input(numbers).key_by(|n| n % 10).process("sum", Sum).for_each("out", |_| Ok(())))
    });
    job.checkpoints(checkpoints).suspend_at_end();
    job.run().unwrap().records()
}

#[test]
fn a_job_goes_on_from_an_edit_of_what_several_tasks_saved() {
    for tasks in [3, 2] {
        let store = MemoryStore::new();
        let latest = || Inspector::in_store(store.clone()).latest().unwrap().unwrap();
        run_sums(10, 3, Checkpoints::in_store(store.clone()));
        let edited = SavepointEditor::new(&latest())
            .change("sum", |entry: &mut Entry| {
                *entry.value_mut().ok_or("no sum")? *= 100;
                Ok(())
            })
            .save_in_store(store.clone(), "edited")
            .unwrap();
        assert_eq!(edited.operator("sum").unwrap().tasks(), 3);

        assert_eq!(run_sums(20, tasks, start_from(&store, &edited)), 20);
        let sums = entries(&latest(), "sum").into_iter().map(Entry::into_key_and_value);
        assert!(sums.eq((0..10).map(|key| (key, Some(100 * key + 10 + key)))));
    }
}

/// Remembers each number for a second.
struct Seen;

impl KeyedOperator for Seen {
    type Key = ();
    type In = i64;
    type Out = i64;
    type State = StateMap<i64, i64>;

    fn time_to_live(&self) -> Option<Duration> {
        Some(ms(1000))
    }

    fn on_record(
        &mut self,
        number: i64,
        seen: &mut KeyState<(), Self::State>,
        _: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        seen.or_default().insert(number, 1);
        Ok(())
    }
}

#[test]
fn the_elements_of_a_large_map_keep_their_expiries_and_new_ones_get_one() {
    let (store, clock) = (MemoryStore::new(), ManualClock::new());
    let build = |checkpoints: Checkpoints| {
        let (sender, input) = postroom::input(512);
        let seen = Stream::from_inputs([input], EventTime::given()).key_by(|_| ());
        let pipeline = seen.process("seen", Seen).for_each("out", |_| Ok(())).clock(clock.clock());
        (pipeline.checkpoints(checkpoints.every(Duration::MAX)).build().unwrap(), sender)
    };
    let (mut task, sender) = build(Checkpoints::in_store(store.clone()));
    for (time, numbers) in [(0, 0..300), (200, 300..310)] {
        clock.set(at(time));
        sender.send_all(numbers).unwrap();
        take(&mut task, Handle::checkpoint);
    }
    drop(task);

    clock.set(at(400));
    let original = Inspector::in_store(store.clone()).latest().unwrap().unwrap();
    let change = |entry: &mut SavedEntry<(), StateMap<i64, i64>>| {
        let seen = entry.value_mut().ok_or("no map")?;
        seen.remove(&0);
        seen.insert(-1, 1);
        Ok(())
    };
    let editor = SavepointEditor::new(&original).clock(clock.clock()).change("seen", change);
    let (mut task, _sender) =
        build(start_from(&store, &editor.save_in_store(store.clone(), "a").unwrap()));
    let seen = task.handle().keyed::<Seen>("seen").unwrap();
    for (time, left) in [(900, 310), (1100, 11), (1300, 1), (1500, 0)] {
        clock.set(at(time));
        run_until_idle(&mut task).unwrap();
        let length = seen.query((), |seen| seen.map_or(0, StateMap::len));
        run_until_idle(&mut task).unwrap();
        assert_eq!(answer(length), left, "at {time}");
    }
}
