//! Results on standard output, and errors on standard error.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Output, Stdio};

use postroom_tests::effort;

use crate::support::{Flink, HEADER, SCRATCH, data, flights, text};

fn assert_equals_flink(output: &Output, flink: &Flink) {
    flink.assert_counts(output);
    flink.assert_rows(text(&output.stdout).strip_prefix(flink.header).unwrap().lines());
}

fn assert_quiet_success(output: &Output) {
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), ""));
}

#[test]
fn the_bundled_week_is_the_default_and_equals_flink() {
    assert_equals_flink(&flights().output().unwrap(), &Flink::week());
}

#[test]
fn both_queries_equal_flinks_on_a_file_that_is_named() {
    for period in effort(&["week1"][..], &["week1", "2013"]) {
        for flink in ["hourly", "sessions"].map(|query| Flink::new(query, period)) {
            let args = flink.args.split_whitespace();
            assert_equals_flink(&flights().arg(&flink.input).args(args).output().unwrap(), &flink);
        }
    }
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

#[test]
fn bad_options_are_usage_errors() {
    for (args, words) in [
        ("--checkpoint-every 50ms", "--checkpoints <DIR>"),
        ("--checkpoints unused --checkpoint-every 50", "such as 50ms"),
        ("--checkpoints unused --checkpoint-every 0s", "above zero"),
        ("--rate 0", "above zero"),
        ("--query daily", "hourly, sessions"),
    ] {
        let output = flights().args(args.split(' ')).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{args}");
        assert!(text(&output.stderr).contains(words), "{}", text(&output.stderr));
    }
}

#[test]
fn a_trace_has_a_track_for_each_task_and_every_record_that_they_read() {
    let job = crate::job::Job::new(Flink::week());
    let output =
        job.command(&job.flink.input, "--parallelism 2 --trace trace.json").output().unwrap();
    job.flink.assert_counts(&output);
    let trace = std::fs::read(job.path("trace.json")).unwrap();
    let events: Vec<serde_json::Value> = serde_json::from_slice(&trace).unwrap();
    let mut tracks = Vec::from_iter(events.iter().filter_map(|it| it["args"]["name"].as_str()));
    tracks.sort_unstable();
    assert_eq!(tracks, ["delays[0]", "delays[1]", "source"]);
    let records: u64 = events.iter().filter_map(|it| it["args"]["records"].as_u64()).sum();
    assert_eq!(records, 2 * u64::from(job.flink.records));
}
