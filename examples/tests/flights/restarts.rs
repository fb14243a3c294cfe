//! Runs that must be refused, and that must do no harm.

use std::fs;
use std::process::Output;

use crate::job::Job;
use crate::support::{Flink, text};

const BOTH: &str = "--out out --checkpoints checkpoints";

#[track_caller]
fn assert_refused(output: &Output, start: &str, words: &str) {
    let stderr = text(&output.stderr);
    assert!(stderr.starts_with(&format!("error: {start}")) && stderr.contains(words), "{stderr}");
    assert_eq!((output.status.code(), stderr.lines().count()), (Some(1), 1));
}

#[test]
fn a_second_process_on_either_folder_is_refused() {
    let job = Job::new(Flink::week());
    let first = job.start_slowly();
    for (args, folder) in [(BOTH, "checkpoints"), ("--out out --checkpoints other", "out")] {
        let second = job.command(&job.flink.input, args).output().unwrap();
        assert_refused(&second, folder, "in use by another process");
    }
    assert_eq!(text(&first.kill().stderr), "");
    job.assert_finished(&job.start("").wait());
}

#[test]
fn a_replaced_or_shortened_input_is_refused_and_the_right_one_still_resumes() {
    let job = Job::new(Flink::week());
    job.start_slowly().kill();
    let committed = job.committed();

    let week = fs::read_to_string(&job.flink.input).unwrap();
    for (content, words) in [
        (week.replacen("EWR", "JFK", 1).as_str(), "was replaced or edited"),
        (&week[..week.len() / 2], "but now has"),
    ] {
        fs::write(job.path("other.csv"), content).unwrap();
        let output = job.command("other.csv".as_ref(), BOTH).output().unwrap();
        assert_refused(&output, "other.csv: ", words);
        assert_eq!(job.committed(), committed);
    }
    job.assert_finished(&job.start("").wait());
}

#[test]
fn another_querys_checkpoint_is_refused() {
    let job = Job::new(Flink::week());
    job.start_slowly().kill();
    assert_refused(&job.start("--query sessions").wait(), "", "state for `delays`");
    job.assert_finished(&job.start("").wait());
}

#[test]
fn output_with_no_checkpoint_is_written_once_and_not_added_to() {
    let job = Job::new(Flink::week());
    let run = || job.command(&job.flink.input, "--out out").output().unwrap();
    let first = run();
    assert_refused(&run(), "out", "use an empty folder");
    job.assert_finished(&first);
}
