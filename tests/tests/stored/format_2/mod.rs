//! Checkpoints of format 2, and one of format 1 that it builds on. The files never change.

mod job;
mod steps;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use postroom::inspect::Inspector;
use postroom::{
    BoxError, Checkpoints, Context, EventTime, Input, KeyState, KeyedOperator, Pipeline, StateMap,
    Stream,
};
use postroom_tests::*;
use tempfile::TempDir;

/// The released format 1 wrote this, after the times up to 505.
const JOINED: &str = "format-1/joined";
/// The same job has gone on from there, to 530.
const CONTINUED: &str = "format-2/continued";
/// A base, a merged file and changes, with large and small maps.
const MAPS: &str = "format-2/maps";
/// Each ready-made step, after the minutes up to 645.
const STEPS: &str = "format-2/steps";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

fn copy(name: &str, to: &Path) {
    for file in fs::read_dir(fixture(name)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}

fn in_dir(dir: &Path) -> Setup {
    Setup::default().checkpoints(Checkpoints::in_dir(dir).every(Duration::MAX))
}

fn run(setup: Setup, times: Range<i64>, memory: usize) -> Vec<String> {
    run_job(|input, out| job::job(input, out).boxed(), setup, times, memory)
}

/// Gives a job some times, and suspends it. Returns what it has emitted.
fn run_job(
    job: fn(Input<i64>, &Log) -> Pipeline,
    setup: Setup,
    times: Range<i64>,
    memory: usize,
) -> Vec<String> {
    let ((sender, input), out) = (postroom::input(2000), Log::default());
    let mut rig: Rig = setup.pipeline(job(input, &out).state_memory(memory));
    sender.send_all(times).unwrap();
    rig.run().handle.suspend();
    rig.end().unwrap();
    out.take()
}

/// Sets an element of its key's map, or with a negative value removes it.
struct Maps;

impl KeyedOperator for Maps {
    type Key = String;
    type In = (String, u32, i64);
    type Out = ();
    type State = StateMap<u32, i64>;

    fn on_record(
        &mut self,
        (_, element, value): Self::In,
        map: &mut KeyState<'_, String, Self::State>,
        _: &mut Context<'_, ()>,
    ) -> Result<(), BoxError> {
        _ = if value < 0 {
            map.or_default().remove(&element)
        } else {
            map.or_default().insert(element, value)
        };
        map.get().is_some_and(StateMap::is_empty).then(|| map.clear());
        Ok(())
    }

    fn time_to_live(&self) -> Option<Duration> {
        Some(Duration::from_secs(60))
    }
}

fn maps(dir: &Path) -> (Rig, postroom::InputSender<(String, u32, i64)>) {
    let (sender, input) = postroom::input::<(String, _, _)>(2000);
    let keyed = Stream::from_inputs([input], EventTime::given()).key_by_ref(|it| it.0.as_str());
    (in_dir(dir).pipeline(keyed.process("maps", Maps).for_each("out", |()| Ok(()))), sender)
}

#[test]
#[ignore = "shows how the fixtures were written, which is done once"]
fn the_fixtures_are_written_unless_they_exist() {
    fs::create_dir(fixture("format-2")).expect("the fixtures are never written again");
    fs::create_dir(fixture(CONTINUED)).unwrap();
    copy(JOINED, &fixture(CONTINUED));
    run(in_dir(&fixture(CONTINUED)), 505..530, usize::MAX);

    let (mut rig, sender) = maps(&fixture(MAPS));
    let set = |key: &str, element, value| sender.send((key.to_owned(), element, value)).unwrap();
    (0..1000).for_each(|element| set("large", element, 0));
    ["small", "gone"].into_iter().for_each(|key| set(key, 1, 1));
    for step in 1..=30 {
        rig.checkpoint().unwrap();
        rig.clock.advance(Duration::from_secs(1));
        set("large", step, step.into());
        set("large", 100 + step, -1);
    }
    set("gone", 1, -1);
    rig.run().handle.suspend();
    rig.end().unwrap();
}

#[test]
fn the_fixtures_have_not_changed() {
    let checksum = |name| {
        let mut files =
            Vec::from_iter(fs::read_dir(fixture(name)).unwrap().map(|it| it.unwrap().path()));
        files.sort();
        // Backwards, because all files that end in their own CRC have the same CRC.
        crc32fast::hash(&Vec::from_iter(files.iter().flat_map(|it| fs::read(it).unwrap()).rev()))
    };
    assert_eq!(
        [JOINED, CONTINUED, MAPS, STEPS].map(checksum),
        [1_608_918_604, 4_025_024_739, 726_071_565, 2_215_956_171]
    );
}

#[test]
fn a_join_with_sliding_and_session_windows_goes_on_as_if_it_had_never_stopped() {
    for (name, next) in [(JOINED, 505), (CONTINUED, 530)] {
        let before = run(Setup::default(), 0..next, usize::MAX).len();
        let expected = run(Setup::default(), 0..1000, usize::MAX).split_off(before);
        assert!(expected.iter().any(|it| it.starts_with("session")));
        for memory in [usize::MAX, 0] {
            let dir = TempDir::new().unwrap();
            copy(name, dir.path());
            let found = [next..560, 560..1000].map(|times| run(in_dir(dir.path()), times, memory));
            assert_eq!(found.concat(), expected, "from {name}");
        }
    }
}

#[test]
fn a_checkpoint_of_format_2_refers_to_the_data_of_format_1() {
    let data = |name| fs::read(fixture(name).join("checkpoint-0000000001.data")).unwrap();
    assert_eq!(data(CONTINUED), data(JOINED));
    Inspector::in_dir(fixture(CONTINUED)).latest().unwrap().unwrap().verify().unwrap();
}

#[test]
fn maps_keep_their_changes_deletions_and_expiries() {
    let dir = TempDir::new().unwrap();
    copy(MAPS, dir.path());
    let (mut rig, _sender) = maps(dir.path());
    let read = |rig: &mut Rig, key: &str| {
        let all = |map: &StateMap<u32, i64>| {
            Vec::from_iter(map.iter().map(|(key, value)| (*key, *value)))
        };
        let reply =
            rig.handle.keyed::<Maps>("maps").unwrap().query(key.to_owned(), move |it| it.map(all));
        rig.wait(reply).unwrap()
    };
    let value = |element| (element, if element <= 30 { i64::from(element) } else { 0 });
    let large = Vec::from_iter((0..=100).chain(131..1000).map(value));
    assert_eq!(
        ["large", "small", "gone"].map(|key| read(&mut rig, key)),
        [Some(large), Some(vec![(1, 1)]), None]
    );

    rig.clock.set(at(85_500));
    rig.run();
    assert_eq!(
        ["large", "small"].map(|key| read(&mut rig, key)),
        [Some((26..=30).map(value).collect()), None]
    );
}

#[test]
#[ignore = "shows how the fixture was written, which is done once"]
fn the_steps_are_written_unless_they_exist() {
    fs::create_dir(fixture(STEPS)).expect("the fixtures are never written again");
    run_job(steps::job, in_dir(&fixture(STEPS)), 0..645, usize::MAX);
}

#[test]
fn each_ready_made_step_goes_on_as_if_it_had_never_stopped() {
    let saved = Inspector::in_dir(fixture(STEPS)).latest().unwrap().unwrap();
    for name in steps::NAMES {
        assert!(saved.operator(name).unwrap().keys() > 0, "{name} has no state");
    }
    let whole = |times| run_job(steps::job, Setup::default(), times, usize::MAX);
    let mut expected = whole(0..1800).split_off(whole(0..645).len());
    let dir = TempDir::new().unwrap();
    copy(STEPS, dir.path());
    let mut found = run_job(steps::job, in_dir(dir.path()), 645..1800, usize::MAX);
    assert!(found.iter().any(|it| it.contains("key: ()")));
    expected.sort();
    found.sort();
    assert_eq!(found, expected);
}
