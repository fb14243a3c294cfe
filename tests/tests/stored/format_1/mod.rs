//! Checkpoints of format 1, which every release must restore. The files never change.

mod job;

use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};

use job::{City, Riders, Stall, job};
use postroom::Element::{Active, Idle};
use postroom::inspect::{Inspector, SavedEntry, SavepointEditor};
use postroom::testing::run_until_idle;
use postroom::{
    Chain, CheckpointName, Checkpoints, EventTime, Handle, InputSender, IterSource, ManualClock,
    Pipeline, Report, RestoreFrom, State, Stream, Task, TaskError, Timer,
};
use postroom_tests::*;
use tempfile::TempDir;

use crate::support::take;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/format-1")
}

fn build(
    pipeline: Pipeline<impl Chain<Infallible, In = Infallible>>,
    checkpoints: Checkpoints,
    clock: &ManualClock,
) -> Task {
    pipeline.checkpoints(checkpoints).clock(clock.clock()).build().unwrap()
}

/// The job of the `idle` fixture.
fn two_inputs(checkpoints: Checkpoints, out: &Collect<i64>) -> (Task, [InputSender<i64>; 2]) {
    let [(left, first), (right, second)] = [(); 2].map(|()| postroom::input(4));
    let numbers = Stream::from_inputs([first, second], EventTime::of(|n: &i64| at(*n)));
    (build(numbers.sink("out", out.clone()), checkpoints, &ManualClock::new()), [left, right])
}

/// Runs the job of the `finished` fixture.
fn count_to(last: i64, dir: &Path, log: &Log) -> Result<Report, TaskError> {
    let pipeline = Stream::from_source(IterSource::new(1..=last), EventTime::given())
        .process("probe", Probe::new("probe", log))
        .for_each("out", |_| Ok(()));
    build(pipeline, Checkpoints::in_dir(dir), &ManualClock::new()).run()
}

#[test]
#[ignore = "shows how the fixtures were written, which is done once"]
fn the_fixtures_are_written_unless_they_exist() {
    let root = fixtures();
    fs::create_dir(&root).expect("the fixtures are never written again");

    let (clock, checkpoints) = (ManualClock::new(), Checkpoints::in_dir(root.join("running")));
    clock.set(at(1_000));
    let mut task = build(job(Stall::AfterOneAlarm, &Log::default()), checkpoints, &clock);
    run_until_idle(&mut task).unwrap();
    clock.set(at(1_200));
    take(&mut task, Handle::checkpoint);

    let (mut task, inputs) =
        two_inputs(Checkpoints::in_dir(root.join("idle")), &Collect::default());
    for (input, time) in inputs.iter().zip([11, 21]) {
        input.send(time).unwrap();
        input.send_element(Idle).unwrap();
        run_until_idle(&mut task).unwrap();
    }
    take(&mut task, |handle| handle.savepoint("both-idle"));

    count_to(3, &root.join("finished"), &Log::default()).unwrap();
}

fn files_of(fixture: &str) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(fixtures().join(fixture)).unwrap().map(Result::unwrap)
}

/// A task writes to its folder, so it is given a copy.
fn copy_of(fixture: &str) -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in files_of(fixture) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

#[test]
fn the_fixtures_have_not_changed() {
    let mut found = Vec::new();
    for fixture in ["finished", "idle", "running"] {
        found.extend(files_of(fixture).map(|file| {
            let bytes = fs::read(file.path()).unwrap();
            // Backwards, because all files that end in their own CRC have the same CRC.
            let crc32 = crc32fast::hash(&Vec::from_iter(bytes.into_iter().rev()));
            format!("{fixture}/{} {crc32:08x}", file.file_name().display())
        }));
    }
    found.sort();
    assert_eq!(
        found,
        [
            "finished/checkpoint-0000000001.data 0759e031",
            "finished/checkpoint-0000000001.manifest bca2b0fb",
            "finished/reserved-0000000001 00000000",
            "idle/reserved-0000000001 00000000",
            "idle/savepoint-both-idle.data cff9c6e5",
            "idle/savepoint-both-idle.manifest 43d3b480",
            "running/checkpoint-0000000001.data 4a827c5f",
            "running/checkpoint-0000000001.manifest 09be6d0e",
            "running/reserved-0000000001 00000000"
        ]
    );
}

/// The `running` fixture, restored and run as far as it goes, with a clock at the epoch.
struct Restored {
    task: Task,
    clock: ManualClock,
    log: Log,
    _dir: TempDir,
}

impl Restored {
    fn new(stall: Stall) -> Self {
        let (dir, clock, log) = (copy_of("running"), ManualClock::new(), Log::default());
        let mut task = build(job(stall, &log), Checkpoints::in_dir(dir.path()), &clock);
        run_until_idle(&mut task).unwrap();
        Self { task, clock, log, _dir: dir }
    }

    fn run_at(&mut self, now: i64) -> &mut Self {
        self.clock.set(at(now));
        run_until_idle(&mut self.task).unwrap();
        self
    }

    fn trips_of(&mut self, rider: u64) -> Option<u32> {
        let riders = self.task.handle().keyed::<Riders>("riders").unwrap();
        let trips = riders.query(rider, |trips| trips.copied());
        run_until_idle(&mut self.task).unwrap();
        answer(trips)
    }
}

/// Runs the `running` fixture to its end, and returns the lines that start with `prefix`.
fn rest_of(prefix: &str) -> Vec<String> {
    let Restored { task, log, _dir, .. } = Restored::new(Stall::Never);
    task.run().unwrap();
    log.take().iter().filter_map(|line| Some(line.strip_prefix(prefix)?.to_owned())).collect()
}

#[test]
fn the_source_goes_on_from_its_position_with_plain_state_intact() {
    assert_eq!(rest_of("ledger ")[0], "[1, 2, 3, 4, 12, 5, 17, 6]");
}

#[test]
fn string_keys_keep_their_structs() {
    assert_eq!(
        rest_of("cities "),
        [
            r#"ams had 5 to Some("ber")"#,
            r#"ams had 6 to Some("ber")"#,
            r#"cph had 1 to Some("ber")"#
        ]
    );
}

#[test]
fn struct_keys_keep_what_their_own_codec_wrote() {
    assert_eq!(rest_of("routes "), ["ams-ber had 4", "ams-dub had 0", "cph-ber had 1"]);
}

#[test]
fn integer_keys_keep_their_values_of_a_later_version_until_the_saved_expiry() {
    let mut job = Restored::new(Stall::BeforeAnyTrip);
    assert_eq!([job.run_at(1_500).trips_of(7), job.trips_of(300)], [Some(6), Some(1)]);
    assert_eq!([job.run_at(1_501).trips_of(7), job.trips_of(300)], [None; 2]);
}

#[test]
fn processing_time_starts_at_that_of_the_checkpoint() {
    let mut job = Restored::new(Stall::BeforeAnyTrip);
    let now = job.task.handle().keyed::<Riders>("riders").unwrap().call(0, |_, _, cx| cx.now());
    run_until_idle(&mut job.task).unwrap();
    assert_eq!(answer(now), at(1_200));
}

#[test]
fn processing_timers_fire_on_time_with_their_tags() {
    let mut job = Restored::new(Stall::BeforeAnyTrip);
    assert_eq!(job.run_at(2_000).log.take_with("timer"), [""; 0]);
    assert_eq!(job.run_at(3_000).log.take_with("timer"), ["timer ams Processing 2000 #0"]);
    assert_eq!(job.run_at(3_001).log.take_with("timer"), ["timer ams Processing 3000 #9"]);
}

#[test]
fn event_timers_fire_in_the_order_set_with_their_tags() {
    assert_eq!(rest_of("timer "), ["ams Event 100 #ffffffffffffffff", "ams Event 100 #0"]);
}

#[test]
fn the_unfinished_firing_of_keys_without_values_goes_on_with_no_new_watermark() {
    let log = Restored::new(Stall::BeforeAnyTrip).log;
    assert_eq!(log.take_with("alarms"), ["alarms ams 15", "alarms dub 15"]);
}

#[test]
fn uncommitted_transactions_are_committed_before_any_record() {
    let log = Restored::new(Stall::BeforeAnyTrip).log;
    assert_eq!(log.take_with("publish"), ["publish cph@0=1", "publish ams@0=2", "publish dub@0=1"]);
}

#[test]
fn open_windows_go_on_and_fired_ones_stay_shut() {
    assert_eq!(rest_of("publish ")[3..], ["ams@10=3", "cph@20=1"]);
}

#[test]
fn the_counts_of_records_and_late_records_go_on() {
    let Restored { task, _dir, .. } = Restored::new(Stall::Never);
    let report = task.run().unwrap();
    assert_eq!((report.records(), report.late_records()), (10, 2));
}

#[test]
fn the_watermark_is_still_held() {
    // Without the hold, 16 would pass as soon as the firing is finished.
    assert_eq!(rest_of("watch "), ["17", "19", "20", "29", &i64::MAX.to_string()]);
}

#[test]
fn idle_inputs_stay_idle_and_keep_their_watermarks() {
    let (dir, out) = (copy_of("idle"), Collect::default());
    let from = RestoreFrom::Named(CheckpointName::Savepoint("both-idle".to_owned()));
    let (mut task, [left, _right]) =
        two_inputs(Checkpoints::in_dir(dir.path()).restore(from), &out);
    left.send_all([15, 50]).unwrap();
    run_until_idle(&mut task).unwrap();
    assert_eq!(out.log.take(), [Active, record_at(15, 15), record_at(50, 50), watermark(49)]);
}

#[test]
fn a_finished_job_does_not_finish_again_and_refuses_new_input() {
    let (dir, log) = (copy_of("finished"), Log::default());
    assert_eq!(count_to(3, dir.path(), &log).unwrap().records(), 3);
    assert_eq!(log.take()[..3], ["probe.restore [1, 2, 3]", "probe.open", "probe.before_barrier"]);
    assert_says(&count_to(5, dir.path(), &log).unwrap_err(), "in `source`: it has new input");
}

#[test]
fn inspection_gives_the_timers_and_expiries() {
    let checkpoint = Inspector::in_dir(fixtures().join("running")).latest().unwrap().unwrap();
    checkpoint.verify().unwrap();
    let state = |operator| checkpoint.operator(operator).unwrap().keyed_state().unwrap();

    let mut cities = state("cities").entries::<String, City>().unwrap().map(Result::unwrap);
    assert_eq!(
        cities.find(|city| city.key() == "ams").unwrap().timers(),
        [
            Timer::event(at(100)).tagged(u64::MAX),
            Timer::event(at(100)),
            Timer::processing(at(2_000)),
            Timer::processing(at(3_000)).tagged(9),
        ]
    );
    let mut riders = state("riders").entries_with::<u64, _>(&u32::schema().version(3)).unwrap();
    let rider = riders.next().unwrap().unwrap();
    assert_eq!((rider.expiry(), rider.timers()), (Some(at(1_500)), &[][..]));
    let alarm = state("alarms").entries::<String, ()>().unwrap().next().unwrap().unwrap();
    assert_eq!((alarm.value(), alarm.timers()), (None, &[Timer::event(at(15))][..]));
}

#[test]
fn an_edited_copy_goes_on_as_the_original_does_but_for_the_changed_value() {
    let original = Inspector::in_dir(fixtures().join("running")).latest().unwrap().unwrap();
    let (dir, clock, log) = (TempDir::new().unwrap(), ManualClock::new(), Log::default());
    let edited = SavepointEditor::new(&original)
        .clock(clock.clock())
        .change("cities", |_: &mut SavedEntry<String, City>| Ok(()))
        .change_with("riders", u32::schema().version(3), |rider: &mut SavedEntry<u64, u32>| {
            rider.set_value(70);
            Ok(())
        })
        .save_in_dir(dir.path(), "edited")
        .unwrap();
    edited.verify().unwrap();
    let riders = edited.operator("riders").unwrap().keyed_state().unwrap();
    let riders = riders.entries_with::<u64, _>(&u32::schema().version(3)).unwrap();
    let riders = riders.map(Result::unwrap).map(|it| (it.value().copied(), it.expiry()));
    assert_eq!(Vec::from_iter(riders), [(Some(70), Some(at(1_500))); 2]);

    let from = RestoreFrom::Named(edited.name().clone());
    let checkpoints = Checkpoints::in_dir(dir.path()).restore(from);
    let report = build(job(Stall::Never, &log), checkpoints, &clock).run().unwrap();
    assert_eq!((report.records(), report.late_records()), (10, 2));
    let lines = log.take();
    for prefix in ["ledger ", "cities ", "routes ", "timer ", "alarms ", "publish ", "watch "] {
        let edited = Vec::from_iter(lines.iter().filter_map(|line| line.strip_prefix(prefix)));
        assert_eq!(edited, rest_of(prefix));
    }
}
