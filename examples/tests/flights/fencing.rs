//! A process is frozen with SIGSTOP, another takes over, and the first is woken.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::job::{Job, wait_until};
use crate::support::{Flink, text};

/// Makes a folder look as it would from a machine that its lock does not reach: the same path and
/// files, and no lock.
fn shed_lock(dir: &Path) {
    let locked = dir.with_extension("locked");
    if fs::rename(dir, &locked).is_ok() {
        fs::create_dir(dir).unwrap();
        for file in fs::read_dir(&locked).unwrap().map(Result::unwrap) {
            fs::rename(file.path(), dir.join(file.file_name())).unwrap();
        }
    }
}

fn assert_is_fenced(job: &Job, tasks: u32) {
    // With so short an interval, it is nearly always in the middle of a checkpoint.
    let mut first = job.start(&format!("--checkpoint-every 1ms --rate 100 --parallelism {tasks}"));
    wait_until("a commit", || !job.committed().is_empty());
    let pid = Pid::from_child(first.child());
    kill_process(pid, Signal::STOP).unwrap();
    assert!(waitpid(Some(pid), WaitOptions::UNTRACED).unwrap().unwrap().1.stopped());
    ["out", "checkpoints"].iter().for_each(|dir| shed_lock(&job.path(dir)));

    job.assert_finished(&job.start("--parallelism 2").wait());
    let finished = job.committed();
    kill_process(pid, Signal::CONT).unwrap();
    let output = first.wait();
    let stderr = text(&output.stderr);
    assert!(stderr.contains("was taken over by another process"), "{stderr}");
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(job.committed(), finished);

    job.assert_finished(&job.start("").wait());
    assert_eq!(job.committed(), finished, "the successor's checkpoint is still the one restored");
}

#[test]
fn a_process_that_wakes_after_its_folder_was_taken_over_stops() {
    [1, 3].into_iter().for_each(|tasks| assert_is_fenced(&Job::new(Flink::week()), tasks));
}

#[test]
#[ignore = "needs an S3 server"]
fn a_process_that_wakes_after_its_location_in_s3_was_taken_over_stops() {
    [1, 3].into_iter().for_each(|tasks| assert_is_fenced(&Job::in_s3(Flink::week()), tasks));
}
