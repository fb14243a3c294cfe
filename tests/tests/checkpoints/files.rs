//! Files that are added to between runs, with default settings.

use std::fs;
use std::path::{Path, PathBuf};

use postroom::{Checkpoints, Element, EventTime, Job, Outcome, Route, Stream, TaskError, Tumbling};
use postroom_io::{CsvSource, FileSink};
use postroom_tests::*;
use tempfile::TempDir;

/// A folder with a file of numbers for each day.
struct Week(TempDir, Vec<PathBuf>);

impl Week {
    fn new() -> Self {
        Self(TempDir::new().unwrap(), Vec::new())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn add(&mut self, day: &str, numbers: std::ops::Range<i64>) -> &mut Self {
        let path = self.path(&format!("{day}.csv"));
        fs::write(
            &path,
            String::from_iter(["n\n".into()].into_iter().chain(numbers.map(|n| format!("{n}\n")))),
        )
        .unwrap();
        self.1.push(path);
        self
    }

    fn checkpoints(&self) -> Checkpoints {
        Checkpoints::in_dir(self.path("checkpoints"))
    }

    fn run(&self, then: fn(Stream<i64>) -> Stream<i64>) -> Result<Vec<i64>, TaskError> {
        let pipeline =
            then(numbers(CsvSource::open_all(&self.1).unwrap())).sink("out", sink(self.0.path()));
        pipeline.checkpoints(self.checkpoints()).build()?.run()?;
        Ok(self.committed())
    }

    fn committed(&self) -> Vec<i64> {
        let parts = fs::read_dir(self.path("out")).unwrap().map(|it| it.unwrap().path());
        let parts =
            parts.filter(|it| it.file_name().unwrap().to_str().unwrap().starts_with("part-"));
        let text = String::from_iter(parts.map(|part| fs::read_to_string(part).unwrap()));
        let mut all = Vec::from_iter(text.lines().map(|line| line.parse::<i64>().unwrap()));
        all.sort_unstable();
        all
    }
}

fn numbers(files: CsvSource<(i64,)>) -> Stream<i64> {
    Stream::from_source(files, EventTime::of(|row: &(i64,)| at(row.0))).map(|row| row.0).boxed()
}

fn sink(dir: &Path) -> FileSink<i64> {
    FileSink::json_lines(dir.join("out"))
}

fn sums_of_ten(numbers: Stream<i64>) -> Stream<i64> {
    numbers
        .key_by(|_| ())
        .window(Tumbling::of(ms(10)))
        .aggregate("sums", Total)
        .map(|it| it.value)
        .boxed()
}

#[test]
fn a_copy_that_had_finished_reads_a_file_that_is_added() {
    let mut week = Week::new();
    assert_eq!(week.add("monday", 0..2).run(|it| it).unwrap(), [0, 1]);
    assert_eq!(week.add("tuesday", 2..4).run(|it| it).unwrap(), [0, 1, 2, 3]);
    assert_eq!(week.run(|it| it).unwrap(), [0, 1, 2, 3]);
}

#[test]
fn windows_that_had_finished_refuse_it_by_name() {
    let mut week = Week::new();
    assert_eq!(week.add("monday", 0..15).run(sums_of_ten).unwrap(), [45, 60]);
    assert_eq!(week.run(sums_of_ten).unwrap(), [45, 60]);
    assert_says(&week.add("tuesday", 15..30).run(sums_of_ten).unwrap_err(), "tuesday.csv, line 2");
    assert_eq!(week.committed(), [45, 60]);
}

#[test]
fn scheduled_runs_commit_each_window_once_although_some_tasks_have_no_file() {
    let mut week = Week::new();
    let mut run = |day, rows| {
        let (paths, dir) = (week.add(day, rows).1.clone(), week.0.path().to_owned());
        let mut job = Job::new("week");
        let rows = job.exchange("read", "sum", Route::by_key(|_: &i64| ()));
        job.tasks("read", 3, move |task| {
            Ok(numbers(CsvSource::open_all(&paths)?).send_to(task.output(rows)))
        });
        job.tasks("sum", 1, move |task| {
            Ok(sums_of_ten(task.input(rows).boxed()).sink("out", sink(&dir)))
        });
        job.checkpoints(week.checkpoints()).suspend_at_end();
        assert_eq!(job.run().unwrap().outcome(), Outcome::Suspended);
        week.committed()
    };
    assert_eq!(run("monday", 0..15), [45]);
    assert_eq!(run("tuesday", 15..35), [45, 145, 245]);
}

#[test]
fn scheduled_runs_wait_for_a_source_of_which_no_task_has_anything_new() {
    for threads in 1..=3 {
        let mut week = Week::new();
        week.add("left-1", 0..11).add("left-2", 11..12).add("right-1", 0..12);
        let run = |week: &Week, is_last: bool| {
            let (paths, dir) = (week.1.clone(), week.0.path().to_owned());
            let mut job = Job::parallel("week", threads, move |worker| {
                let [left, right] = ["left", "right"].map(|name| {
                    let is_own = |it: &&PathBuf| {
                        it.file_name().unwrap().as_encoded_bytes().starts_with(name.as_bytes())
                    };
                    let files = CsvSource::open_all(paths.iter().filter(is_own)).unwrap();
                    worker.read(files, EventTime::of(|row: &(i64,)| at(row.0))).named(name)
                });
                let windows =
                    left.union(right).map(|row| row.0).key_by(|_| ()).window(Tumbling::of(ms(10)));
                Ok(windows.aggregate("sums", Total).map(|it| it.value).sink("out", sink(&dir)))
            });
            job.checkpoints(week.checkpoints());
            if !is_last {
                job.suspend_at_end();
            }
            job.run().unwrap();
            week.committed()
        };
        assert_eq!(run(&week, false), [90]);
        assert_eq!(run(week.add("right-2", 12..35), false), [90], "{threads}");
        run(week.add("left-3", 12..25), false);
        assert_eq!(run(&week, true), [90, 160, 290, 355], "{threads}");
    }
}

#[test]
fn a_service_follows_on_from_a_finished_load_and_commits_by_itself() {
    let mut week = Week::new();
    week.add("log", 0..2).run(|it| it).unwrap();
    week.add("log", 0..4).1.pop();
    let followed = numbers(CsvSource::open_all(&week.1).unwrap().follow());
    let setup = Setup::default().checkpoints(week.checkpoints());
    let mut rig = setup.pipeline::<i64>(followed.sink("out", sink(week.0.path())));
    // The first checkpoint is due after a second, and the sink's part after a minute.
    for committed in [2, 4] {
        let before = rig.run().handle.status().checkpoints.unwrap().completed;
        rig.clock.advance(ms(if committed == 2 { 1000 } else { 61_000 }));
        rig.until(|it| it.handle.status().checkpoints.unwrap().completed > before).run();
        assert_eq!(week.committed(), Vec::from_iter(0..committed));
    }
}

#[test]
fn a_rotation_with_no_row_is_worth_a_checkpoint_and_a_quiet_log_is_not() {
    let mut week = Week::new();
    let followed = numbers(CsvSource::open_all(&week.add("log", 0..1).1).unwrap().follow());
    let mut rig = Setup::default().checkpoints(week.checkpoints()).collect(followed);
    let barriers =
        |rig: &Rig| rig.outputs().iter().filter(|it| matches!(it, Element::Barrier(_))).count();
    assert_eq!((rig.checkpoint(), rig.checkpoint(), barriers(&rig)), (Ok(1), Ok(2), 2));
    rig.pass(2000);
    assert_eq!((rig.checkpoint(), barriers(&rig)), (Ok(3), 1));

    fs::rename(week.path("log.csv"), week.path("log.csv.1")).unwrap();
    week.add("log", 0..0);
    rig.pass(1000).until(|it| it.handle.status().checkpoints.unwrap().completed == 4);
}

#[test]
fn a_finished_file_is_known_as_a_copy_only_if_that_is_certain() {
    let after = |monday: std::ops::Range<i64>, tuesday| {
        let mut week = Week::new();
        week.add("monday", monday).run(|it| it).unwrap();
        fs::remove_file(week.add("tuesday", tuesday).1.remove(0)).unwrap();
        // Or it would pass for the same file under another name.
        let tuesday = fs::File::options().write(true).open(&week.1[0]).unwrap();
        tuesday.set_modified(std::time::UNIX_EPOCH).unwrap();
        week.run(|it| it)
    };
    assert_eq!(after(0..1000, 0..1000).unwrap(), Vec::from_iter(0..1000));
    assert_eq!(after(0..1000, 0..1001).unwrap(), Vec::from_iter(0..1001));
    assert_eq!(after(0..2, 0..1).unwrap(), [0, 0, 1]);
    assert_says(&after(0..2, 0..3).unwrap_err(), "may be a copy of it or a new file");
}

#[test]
fn a_scheduled_run_on_a_followed_file_leaves_half_a_line_to_the_next() {
    let week = Week::new();
    for (text, committed) in [("n\n1\n12", vec![1]), ("n\n1\n1234\n", vec![1, 1234])] {
        fs::write(week.path("log.csv"), text).unwrap();
        let followed = numbers(CsvSource::open(week.path("log.csv")).unwrap().follow());
        let pipeline = followed.sink("out", sink(week.0.path())).suspend_at_end();
        let mut rig = Setup::default().checkpoints(week.checkpoints()).pipeline::<i64>(pipeline);
        assert_eq!(
            (rig.end().unwrap().outcome(), week.committed()),
            (Outcome::Suspended, committed)
        );
    }
}
