//! Ctrl-C and SIGTERM.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::job::{Job, Process, rows, wait_until};
use crate::support::{Flink, text};

fn send(process: &mut Process, signal: Signal) {
    kill_process(Pid::from_child(process.child()), signal).unwrap();
}

#[test]
fn a_signal_suspends_and_the_same_command_continues() {
    let job = Job::new(Flink::week());
    for signal in [Signal::TERM, Signal::INT] {
        let mut process = job.start_slowly();
        send(&mut process, signal);
        let output = process.wait();

        let (stderr, windows) = (text(&output.stderr), rows(&job.committed(), &job.flink).count());
        assert!(output.status.success(), "{stderr}");
        assert!(stderr.contains(&format!(" records, {windows} windows, ")), "{stderr}");
        assert!(stderr.contains("suspended") && stderr.contains("same command"), "{stderr}");
        assert_eq!(job.unfinished(), [""; 0]);
    }
    job.assert_finished(&job.start("").wait());
}

#[test]
fn with_no_checkpoints_a_signal_is_a_failure_that_commits_nothing() {
    let job = Job::new(Flink::week());
    let mut process = Process::spawn(&mut job.command(&job.flink.input, "--out out --rate 100"));
    wait_until("a file", || !job.unfinished().is_empty());
    send(&mut process, Signal::TERM);
    let output = process.wait();

    assert_eq!((output.status.code(), job.committed().len()), (Some(1), 0));
    assert!(text(&output.stderr).contains("only with --checkpoints"));
    job.assert_finished(&job.start("").wait());
}

#[test]
fn a_second_signal_ends_a_run_that_cannot_suspend() {
    // Its output is full from the start, so printing the header blocks.
    let (mut stdout, _unread) = UnixStream::pair().unwrap();
    stdout.set_nonblocking(true).unwrap();
    while stdout.write(&[0; 1024]).is_ok() {}
    stdout.set_nonblocking(false).unwrap();

    let job = Job::new(Flink::week());
    let mut command = job.command(&job.flink.input, "--checkpoints checkpoints");
    let mut process = Process::spawn(command.stdout(OwnedFd::from(stdout)));
    // Signals are caught by the time that this is said.
    let mut note = String::new();
    BufReader::new(process.child().stderr.take().unwrap()).read_line(&mut note).unwrap();
    assert!(note.contains("printed rows can repeat after a crash"), "{note}");

    wait_until("the exit", || {
        send(&mut process, Signal::TERM);
        process.child().try_wait().unwrap().is_some()
    });
    assert_eq!(process.wait().status.signal(), Some(Signal::TERM.as_raw()));
}
