//! Runs the real `flights` program, and compares what it prints with Apache Flink's results.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use flate2::read::GzDecoder;
use serde_json::Value;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const HEADER: &str = "window_start,origin,flights,total_delay_min\n";

/// Cargo neither builds examples for a single test nor tells tests where they are.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    // With `--workspace` the features match those of a full test run, whose build is then reused.
    let build = Command::new(env!("CARGO"))
        .args(["build", "--workspace", "--example=flights", "--message-format=json"])
        .arg("--target-dir")
        .arg(Path::new(SCRATCH).parent().unwrap())
        .output()
        .unwrap();
    assert!(build.status.success(), "{}", text(&build.stderr));
    text(&build.stdout)
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("cargo names the executable")
});

/// The program, started away from the repository's root.
fn flights() -> Command {
    let mut command = Command::new(&*PROGRAM);
    command.current_dir(SCRATCH);
    command
}

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("data").join(name)
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

fn assert_equals_flink(output: &Output, input: &str, expected: &str) {
    let stderr = text(&output.stderr);
    assert!(output.status.success(), "{stderr}");

    let mut rows: Vec<_> = text(&output.stdout).lines().collect();
    rows[1..].sort_unstable();
    for (row, expected) in rows.iter().zip(expected.lines()) {
        assert_eq!(*row, expected);
    }
    assert_eq!(rows.len(), expected.lines().count());

    let summary = fs::read_to_string(data("expected/summary.csv")).unwrap();
    let prefix = format!("hourly,{input},");
    let counts = summary.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap();
    let [records, windows, late] = counts.split(',').collect::<Vec<_>>().try_into().unwrap();
    let counts = format!("{records} records, {windows} windows, {late} late, ");
    assert!(stderr.starts_with(&counts), "expected {counts}but got {stderr}");
}

fn assert_quiet_success(output: &Output) {
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), ""));
}

#[test]
fn the_bundled_week_is_the_default_and_equals_flink() {
    let expected = fs::read_to_string(data("expected/hourly-week1.csv")).unwrap();
    assert_equals_flink(&flights().output().unwrap(), "week1", &expected);
}

#[test]
fn the_year_equals_flink() {
    let expected = File::open(data("expected/hourly-2013.csv.gz")).unwrap();
    let expected = io::read_to_string(GzDecoder::new(expected)).unwrap();
    let output = flights().arg(data("departures-2013.csv.gz")).output().unwrap();
    assert_equals_flink(&output, "2013", &expected);
}

#[test]
fn a_pipe_closed_from_the_start_ends_it_quietly() {
    let mut command = flights();
    let (_, writer) = io::pipe().unwrap();
    assert_quiet_success(
        &command.arg(data("departures-2013.csv.gz")).stdout(writer).output().unwrap(),
    );
}

#[test]
fn a_pipe_closed_midway_ends_it_quietly() {
    // The year's results are more than a pipe holds, so the program cannot finish first.
    let mut child = flights()
        .arg(data("departures-2013.csv.gz"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut header = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut header).unwrap();
    assert_quiet_success(&child.wait_with_output().unwrap());
    assert_eq!(header, HEADER);
}

#[test]
fn an_error_is_one_line_and_a_failure() {
    let rows = "scheduled,origin,delay_min\n2013-01-01T10:15:00Z,EWR,2\nnoon,JFK,0\n";
    fs::write(Path::new(SCRATCH).join("bad-row.csv"), rows).unwrap();
    for (file, start) in [
        ("bad-row.csv", "error: bad-row.csv, line 3, column `scheduled`, value \"noon\": "),
        ("missing.csv", "error: missing.csv: "),
    ] {
        let output = flights().arg(file).output().unwrap();
        let stderr = text(&output.stderr);
        assert!(stderr.starts_with(start), "{stderr}");
        assert_eq!((output.status.code(), stderr.lines().count()), (Some(1), 1));
    }
}
