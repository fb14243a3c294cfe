//! Reading checkpoints without their job.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use postroom::inspect::{InspectError, Inspector, SavedCheckpoint, SavepointBuilder, StateKind};
use postroom::{
    CheckpointName, Checkpoints, EventTime, Handle, InputSender, ManualClock, State, Stream, Task,
    Timer, Tumbling,
};
use postroom_tests::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::take;

const DATA: &str = "checkpoint-0000000001.data";
const MANIFEST: &str = "checkpoint-0000000001.manifest";

/// A running task, which has taken checkpoint 1 and keeps two.
struct Job {
    task: Task,
    _input: InputSender<i64>,
    inspector: Inspector,
    dir: TempDir,
}

impl Job {
    fn new() -> Self {
        let (dir, clock) = (TempDir::new().unwrap(), ManualClock::new());
        let (sender, input) = postroom::input(16);
        let mut task = Stream::from_inputs([input], EventTime::given())
            .key_by(|n| n % 3)
            .process("sum", Sum)
            .key_by(|_| "all".to_owned())
            .window(Tumbling::of(ms(10)))
            .aggregate("total", Total)
            .for_each("out", |_| Ok(()))
            .checkpoints(Checkpoints::in_dir(dir.path()).retain(2))
            .clock(clock.clock())
            .build()
            .unwrap();
        clock.set(at(500));
        for element in [record_at(1, 5), record_at(2, 6), record_at(4, 15), watermark(7)] {
            sender.send_element(element).unwrap();
        }
        take(&mut task, Handle::checkpoint);
        Self { task, _input: sender, inspector: Inspector::in_dir(dir.path()), dir }
    }

    fn first(&self) -> SavedCheckpoint {
        self.inspector.open(&numbered(1)).unwrap()
    }

    fn path(&self, file: &str) -> PathBuf {
        self.dir.path().join(file)
    }

    fn edit(&self, file: &str, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.path(file)).unwrap();
        edit(&mut bytes);
        fs::write(self.path(file), bytes).unwrap();
    }

    /// Changes the manifest, and gives it a checksum to match.
    fn edit_manifest(&self, edit: impl FnOnce(&mut Value)) {
        self.edit(MANIFEST, |bytes| {
            let mut manifest = rmp_serde::from_slice(&bytes[20..bytes.len() - 4]).unwrap();
            edit(&mut manifest);
            let body = rmp_serde::to_vec(&manifest).unwrap();
            bytes.splice(12.., (body.len() as u64).to_le_bytes().into_iter().chain(body));
            bytes.extend(crc32fast::hash(bytes).to_le_bytes());
        });
    }
}

fn numbered(number: u64) -> CheckpointName {
    CheckpointName::Id(id(number))
}

fn sums(checkpoint: &SavedCheckpoint) -> Result<BTreeMap<i64, Option<i64>>, InspectError> {
    let entries = checkpoint.operator("sum")?.keyed_state()?.entries()?;
    entries.map(|entry| Ok(entry?.into_key_and_value())).collect()
}

#[test]
fn checkpoints_are_listed_by_age_and_then_savepoints_by_name() {
    let mut job = Job::new();
    take(&mut job.task, Handle::checkpoint);
    take(&mut job.task, |handle| handle.savepoint("b"));
    take(&mut job.task, |handle| handle.savepoint("a"));

    let [a, b] = ["a", "b"].map(|name| CheckpointName::Savepoint(name.to_owned()));
    assert_eq!(job.inspector.list().unwrap(), [numbered(1), numbered(2), a.clone(), b]);
    assert_eq!(job.inspector.latest().unwrap().unwrap().name(), &numbered(2));
    assert_eq!(job.inspector.open(&a).unwrap().id(), id(4));
}

#[test]
fn a_checkpoint_gives_its_time_size_and_operators() {
    let job = Job::new();
    let first = job.first();
    assert_eq!((first.id(), first.time(), first.key_groups().get()), (id(1), at(500), 128));
    assert_eq!(first.size(), fs::metadata(job.path(DATA)).unwrap().len());
    assert_eq!(
        Vec::from_iter(first.operators().map(|it| (it.name(), it.watermark(), it.keys()))),
        [("source", at(7), 0), ("sum", at(7), 2), ("total", at(7), 2), ("out", at(7), 0)]
    );
    let states = first.operator("total").unwrap().states();
    let states = states.map(|it| (it.name(), (it.kind(), it.codec(), it.version(), it.size())));
    assert_eq!(
        BTreeMap::from_iter(states),
        BTreeMap::from([
            ("postroom.window-size", (StateKind::Plain, "msgpack", 1, 1)),
            ("postroom.windows", (StateKind::Windowed, "msgpack", 1, 34)),
        ])
    );
}

#[test]
fn only_the_final_checkpoint_says_that_the_input_ended() {
    let job = Job::new();
    assert!(!job.first().input_ended());
    job.task.handle().finish();
    job.task.run().unwrap();
    assert!(job.inspector.latest().unwrap().unwrap().input_ended());
}

#[test]
fn entries_have_their_key_window_value_and_timers() {
    let job = Job::new();
    let first = job.first();
    assert_eq!(sums(&first).unwrap(), BTreeMap::from([(1, Some(5)), (2, Some(2))]));

    let windows = first.operator("total").unwrap().keyed_state().unwrap();
    let windows = Vec::from_iter(windows.entries::<String, i64>().unwrap().map(Result::unwrap));
    let parts = windows.iter().map(|it| (it.key().as_str(), it.window(), it.value(), it.timers()));
    assert_eq!(
        Vec::from_iter(parts),
        [
            ("all", Some(at(9)), Some(&3), &[Timer::event(at(9))][..]),
            ("all", Some(at(19)), Some(&5), &[Timer::event(at(19))]),
        ]
    );
}

#[test]
fn a_schema_migrates_what_is_read() {
    let job = Job::new();
    let first = job.first();
    let total = first.operator("total").unwrap();
    let text = String::schema().version(2).migrate(i64::schema(), |n| n.to_string());
    assert_eq!(total.state("postroom.window-size").unwrap().value_with(&text).unwrap(), "10");
    let mut windows = total.keyed_state().unwrap().entries_with::<String, _>(&text).unwrap();
    assert_eq!(windows.next().unwrap().unwrap().value().unwrap(), "3");
}

#[test]
fn asking_for_what_was_not_saved_says_what_was() {
    let job = Job::new();
    let first = job.first();
    assert_says(&first.operator("sun").unwrap_err(), r#"["source", "sum", "total", "out"]"#);
    let sum = first.operator("sum").unwrap();
    assert_says(&sum.state("x").unwrap_err(), r#"no state `x`; it has ["postroom.keyed"]"#);
    assert_says(&first.operator("out").unwrap().keyed_state().unwrap_err(), "no keyed state");

    let sums = sum.keyed_state().unwrap();
    let size = first.operator("total").unwrap().state("postroom.window-size").unwrap();
    assert_says(&sums.value::<i64>().unwrap_err(), "in `sum`, state `postroom.keyed`");
    assert_says(&sums.entries::<u64, i64>().err().unwrap(), "keys of type `i64`");
    assert_says(&sums.entries::<i64, u64>().err().unwrap(), "values of type `i64`");
    assert_says(&size.entries::<i64, i64>().err().unwrap(), "the kind `Plain`");
}

#[test]
fn a_damaged_manifest_hides_no_other_checkpoint() {
    let mut job = Job::new();
    take(&mut job.task, Handle::checkpoint);
    job.edit(MANIFEST, |bytes| bytes[30] ^= 1);

    assert_eq!(job.inspector.list().unwrap(), [numbered(1), numbered(2)]);
    assert_says(&job.inspector.open(&numbered(1)).unwrap_err(), &format!("{MANIFEST} is damaged"));
    job.inspector.open(&numbered(2)).unwrap().verify().unwrap();
}

#[test]
fn verify_finds_any_changed_byte_and_any_other_length() {
    let job = Job::new();
    let (first, good) = (job.first(), fs::read(job.path(DATA)).unwrap());
    first.verify().unwrap();
    let flipped = (0..good.len()).map(|place| {
        let mut bytes = good.clone();
        bytes[place] ^= 1;
        bytes
    });
    let cut = (0..good.len()).map(|length| good[..length].to_vec());
    for bad in flipped.chain(cut).chain([[&good[..], &[0]].concat()]) {
        fs::write(job.path(DATA), bad).unwrap();
        assert_says(&first.verify().unwrap_err(), &format!("{DATA} is damaged"));
    }
}

#[test]
fn verify_finds_entries_that_disagree_with_their_manifest() {
    for (field, value, problem) in [
        ("blocks/0/entries", json!(0), "bytes follow the last entry"),
        ("blocks/0/entries", json!(u64::MAX), "an entry is malformed"),
        ("blocks/0/key_group", json!(128), "another key group"),
        ("blocks/0/length", json!(u64::MAX), "is cut short"),
        ("kind", json!("windowed"), "a window is amiss"),
    ] {
        let (job, field) = (Job::new(), format!("/operators/2/states/0/{field}"));
        job.edit_manifest(|manifest| *manifest.pointer_mut(&field).unwrap() = value);
        assert_says(&job.first().verify().unwrap_err(), problem);
    }
}

#[test]
fn a_field_added_to_the_manifest_by_a_later_release_is_ignored() {
    let job = Job::new();
    job.edit_manifest(|manifest| manifest["operators"][2]["note"] = json!({ "later": [1] }));
    assert_eq!(sums(&job.first()).unwrap().len(), 2);
}

#[test]
fn blocks_are_read_only_when_their_entries_are_asked_for() {
    // Each value is as large as what is read at once.
    let (job, values) = (Job::new(), [1, 2].map(|key| (key, "x".repeat(4 << 20))));
    let large = SavepointBuilder::new().keyed::<i64, _>("notes", values);
    let large = large.save_in_dir(job.dir.path(), "large").unwrap();
    let notes = large.operator("notes").unwrap().keyed_state().unwrap();
    let mut entries = notes.entries::<i64, String>().unwrap().map(|entry| entry.map(drop));
    entries.next().unwrap().unwrap();
    job.edit("savepoint-large.data", Vec::clear);
    assert_says(&entries.next().unwrap().unwrap_err(), "is cut short");
    assert!(entries.next().is_none());
}

#[test]
fn a_checkpoint_that_its_task_deletes_meanwhile_is_missing_and_not_damaged() {
    let mut job = Job::new();
    let first = job.first();
    for _ in 0..3 {
        take(&mut job.task, Handle::checkpoint);
    }
    let reopened = job.inspector.open(first.name());
    for error in [first.verify().unwrap_err(), sums(&first).unwrap_err(), reopened.unwrap_err()] {
        assert!(matches!(error, InspectError::Missing { .. }), "{error}");
        assert_says(&error, "checkpoint 1 is not in");
    }
}

#[test]
fn data_lost_from_under_its_manifest_is_named() {
    let job = Job::new();
    fs::remove_file(job.path(DATA)).unwrap();
    assert_says(&job.first().verify().unwrap_err(), DATA);
}

#[test]
fn inspecting_makes_no_folder_and_tidies_none() {
    let dir = TempDir::new().unwrap();
    let (absent, unfinished) = (dir.path().join("absent"), dir.path().join(".unfinished-x"));
    fs::write(&unfinished, "").unwrap();
    assert_says(&Inspector::in_dir(&absent).list().unwrap_err(), "absent");
    assert!(Inspector::in_dir(dir.path()).latest().unwrap().is_none());
    assert!(unfinished.exists() && !absent.exists());
}
