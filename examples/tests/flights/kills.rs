//! SIGKILL at random moments, until the program finishes.
//!
//! `KILL_SEED` picks other moments. For the year, where `KILLS` is the least number of kills:
//!
//! ```text
//! KILLS=200 cargo test --release -p postroom-examples --test flights -- --ignored --nocapture year
//! ```

use std::collections::HashSet;
use std::time::Duration;
use std::{env, thread};

use postroom_tests::effort;

use crate::job::{Files, Job, rows};
use crate::support::{Flink, text};

/// A run is killed at any time up to this, so starting and restoring are hit too.
const LONGEST_LIFE: Duration = Duration::from_millis(200);
/// With the short ones, most of a run is spent in the middle of a checkpoint or a commit.
const INTERVALS: [&str; 3] = ["1ms", "10ms", "50ms"];

/// With the least, nearly all state is on the disk, and checkpoints are increments that get merged.
const BUDGETS: [&str; 4] =
    ["", "--state-memory 1MiB", "--state-memory 4KiB", "--state-memory 4KiB"];

const SIZES: [u32; 4] = [1, 2, 3, 8];

/// At least so many. A run restores slowly from S3, so there are many more.
const S3_KILLS: u32 = 8;

fn setting(name: &str, default: u32) -> u32 {
    env::var(name).map_or(default, |value| value.parse().expect("a setting is a whole number"))
}

fn week_kills() -> u32 {
    effort(2, 20)
}

#[test]
fn the_week_survives_kills() {
    for query in effort(&["hourly"][..], &["hourly", "sessions"]) {
        assert_survives_kills(&Flink::new(query, "week1"), week_kills(), &[1]);
    }
}

#[test]
#[ignore = "takes about five minutes"]
fn the_year_survives_kills() {
    assert_survives_kills(&Flink::year(), setting("KILLS", 200), &SIZES);
}

#[test]
#[ignore = "takes about five minutes"]
fn the_years_sessions_survive_kills() {
    assert_survives_kills(&Flink::new("sessions", "2013"), setting("KILLS", 200), &SIZES);
}

#[test]
fn both_queries_survive_kills_with_another_parallelism_each_time() {
    for query in effort(&["sessions"][..], &["hourly", "sessions"]) {
        assert_survives_kills(&Flink::new(query, "week1"), week_kills(), &SIZES);
    }
}

#[test]
#[ignore = "needs an S3 server"]
fn the_week_survives_kills_and_rescaling_with_checkpoints_in_s3() {
    assert_jobs_survive_kills(Job::in_s3, &Flink::week(), S3_KILLS, &SIZES);
}

#[test]
#[ignore = "needs an S3 server"]
fn the_weeks_sessions_survive_kills_and_rescaling_with_checkpoints_in_s3() {
    assert_jobs_survive_kills(Job::in_s3, &Flink::new("sessions", "week1"), S3_KILLS, &SIZES);
}

#[test]
fn both_queries_give_flinks_rows_at_every_parallelism() {
    let cases = ["hourly", "sessions"].into_iter().flat_map(|it| SIZES.map(|n| (it, n)));
    for (query, tasks) in cases.step_by(effort(3, 1)) {
        let job = Job::new(Flink::new(query, "week1"));
        let args = format!("--parallelism {tasks} {}", job.flink.args);
        let printed = job.command(&job.flink.input, &args).output().unwrap();
        job.flink.assert_counts(&printed);
        job.flink
            .assert_rows(text(&printed.stdout).strip_prefix(job.flink.header).unwrap().lines());
    }
}

fn assert_survives_kills(flink: &Flink, least_kills: u32, sizes: &[u32]) {
    assert_jobs_survive_kills(Job::new, flink, least_kills, sizes);
}

fn assert_jobs_survive_kills(
    new: fn(Flink) -> Job,
    flink: &Flink,
    least_kills: u32,
    sizes: &[u32],
) {
    let seed = setting("KILL_SEED", 1);
    println!("KILL_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed.into());
    // Even if every run had the longest life and lost nothing, it would take this many.
    let rate = (f64::from(flink.records) / (LONGEST_LIFE * least_kills).as_secs_f64()) as u32;
    // A job finishes early if this thread oversleeps. Another then takes the remaining kills.
    let mut kills = 0;
    for _ in 0..10 {
        kills += kill_until_finished(&new(flink.clone()), rate.max(1), sizes, &mut random);
        if kills >= least_kills {
            return;
        }
    }
    panic!("ten jobs were killed only {kills} times");
}

/// Returns how many kills came before the last row was committed.
fn kill_until_finished(job: &Job, rate: u32, sizes: &[u32], random: &mut fastrand::Rng) -> u32 {
    let (mut committed, mut tally) = (Files::new(), Tally::default());
    let (mut kills, mut fruitless, mut size) = (0, 0, 0);
    let last = loop {
        let every = random.choice(INTERVALS).unwrap();
        size = (size + random.usize(1..sizes.len().max(2))) % sizes.len();
        let (tasks, budget) = (sizes[size], random.choice(BUDGETS).unwrap());
        let process = job.start(&format!(
            "--checkpoint-every {every} --rate {rate} --parallelism {tasks} {budget}"
        ));
        // A slow machine needs longer lives to get anywhere.
        thread::sleep(LONGEST_LIFE.mul_f64(random.f64()) * (1 + fruitless / 10));
        let output = process.kill();
        if output.status.success() {
            break output;
        }
        assert!(!text(&output.stderr).contains("error"), "{}", text(&output.stderr));
        assert!(fruitless < 100, "the program gets no further");

        let before = std::mem::replace(&mut committed, job.committed());
        assert_only_grew(&before, &committed, &job.flink);
        tally.add(job, &before, &committed);
        (kills, fruitless) = (kills + 1, if before == committed { fruitless + 1 } else { 0 });
    };
    println!("{kills} kills: {tally:?}");
    job.assert_finished(&last);

    let finished = job.committed();
    job.assert_finished(&job.start("").wait());
    assert_eq!(job.committed(), finished, "one more run changes nothing");
    tally.by_tenth_of_output.iter().sum()
}

/// A reader must be able to trust the folder at any moment.
fn assert_only_grew(before: &Files, after: &Files, flink: &Flink) {
    assert!(
        before.iter().all(|(name, text)| after.get(name) == Some(text)),
        "a committed file has changed"
    );
    let mut seen = HashSet::new();
    for row in rows(after, flink) {
        assert!(flink.rows.binary_search_by(|it| it.as_str().cmp(row)).is_ok(), "{row} is wrong");
        assert!(seen.insert(row), "{row} is there twice");
    }
}

/// Where the kills landed, of those that came before the last row was committed.
#[derive(Debug, Default)]
struct Tally {
    by_tenth_of_output: [u32; 10],
    after_new_commits: u32,
    leaving_unfinished_files: u32,
}

impl Tally {
    fn add(&mut self, job: &Job, before: &Files, after: &Files) {
        let tenth = rows(after, &job.flink).count() * 10 / job.flink.rows.len();
        let Some(kills) = self.by_tenth_of_output.get_mut(tenth) else { return };
        *kills += 1;
        self.after_new_commits += u32::from(after.len() > before.len());
        self.leaving_unfinished_files += u32::from(!job.unfinished().is_empty());
    }
}
