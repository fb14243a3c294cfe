//! `flights_cluster`, as real processes on loopback.

#[cfg(unix)]
#[path = "rejoining.rs"]
mod rejoining;

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::job::{Job, Process, rows, wait_until};
use crate::support::{Flink, build, text};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build("flights_cluster"));

const FOLDERS: &str = "--out out --checkpoints checkpoints";
/// A run would take a minute.
const SLOWLY: &str = "--checkpoint-every 20ms --rate 100";

/// The first of three free ports, below those that the system gives to outgoing connections.
fn base_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        10_000 + ((std::process::id() % 100 * 60 + TAKEN.fetch_add(1, Relaxed)) % 6000 * 3) as u16
    };
    let is_free = |base: &u16| (0..3).all(|it| TcpListener::bind(("127.0.0.1", base + it)).is_ok());
    std::iter::repeat_with(next).take(100).find(is_free).expect("some ports are free")
}

fn command(job: &Job, args: &str) -> Command {
    job.command_of(Command::new(&*PROGRAM), &job.flink.input, &format!("{} {args}", job.flink.args))
}

fn start_one(job: &Job, args: &str) -> Process {
    Process::spawn(&mut command(job, args))
}

fn start(job: &Job, processes: usize, args: &str) -> Vec<Process> {
    let args = format!("{args} --processes {processes} --base-port {}", base_port());
    (0..processes).map(|index| start_one(job, &format!("{args} --process {index}"))).collect()
}

/// Waits until it has committed something.
fn start_slowly(job: &Job, processes: usize) -> Vec<Process> {
    let before = job.committed().len();
    let processes = start(job, processes, &format!("{FOLDERS} {SLOWLY}"));
    wait_until("a commit", || job.committed().len() > before);
    processes
}

/// Fails if one hangs.
fn wait(processes: Vec<Process>) -> Vec<Output> {
    let wait = |mut process: Process| {
        wait_until("a process to exit", || process.child().try_wait().unwrap().is_some());
        process.wait()
    };
    processes.into_iter().map(wait).collect()
}

#[track_caller]
fn assert_finishes(job: &Job, processes: Vec<Process>) {
    assert_finished(job, wait(processes));
}

/// Checks that the folder has Flink's rows, and that the processes' counts add up to Flink's.
#[track_caller]
fn assert_finished(job: &Job, mut outputs: Vec<Output>) {
    let mut sums = [0; 3];
    for output in &outputs {
        assert!(output.status.success(), "{}", text(&output.stderr));
        let counts = text(&output.stderr).lines().last().unwrap().split_whitespace().step_by(2);
        sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count.parse::<u32>().unwrap());
    }
    let [records, windows, late] = sums;
    let stderr = format!("{records} records, {windows} windows, {late} late, ").into();
    job.assert_finished(&Output { stdout: Vec::new(), stderr, ..outputs.remove(0) });
}

#[track_caller]
fn assert_all_fail(processes: Vec<Process>, reason: &str) {
    for output in wait(processes) {
        let stderr = text(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{stderr}");
        assert!(stderr.starts_with("error: ") && stderr.contains(reason), "{stderr}");
    }
}

#[test]
fn with_no_arguments_it_is_one_process_that_prints_flinks_rows() {
    let (output, flink) = (Command::new(&*PROGRAM).output().unwrap(), Flink::week());
    flink.assert_counts(&output);
    flink.assert_rows(text(&output.stdout).strip_prefix(flink.header).unwrap().lines());
}

#[test]
fn three_processes_give_flinks_rows_for_both_queries() {
    for (query, args) in [("hourly", "--out out"), ("sessions", FOLDERS)] {
        let job = Job::new(Flink::new(query, "week1"));
        assert_finishes(&job, start(&job, 3, args));
    }
}

#[test]
fn a_hostfile_lists_the_processes_and_each_can_have_several_workers() {
    let (job, port) = (Job::new(Flink::week()), base_port());
    fs::write(job.path("hosts"), format!("127.0.0.1:{port}\r\n\n127.0.0.1:{}\n", port + 1))
        .unwrap();
    let args = |index| format!("{FOLDERS} --hostfile hosts --parallelism 2 --process {index}");
    assert_finishes(&job, vec![start_one(&job, &args(0)), start_one(&job, &args(1))]);
}

#[test]
fn two_processes_complete_what_three_began() {
    let job = Job::new(Flink::new("sessions", "week1"));
    drop(start_slowly(&job, 3));

    let before = job.committed();
    assert!(rows(&before, &job.flink).count() < job.flink.rows.len());
    assert_finishes(&job, start(&job, 2, FOLDERS));
    let after = job.committed();
    assert!(
        before.iter().all(|(name, text)| after.get(name) == Some(text)),
        "a committed file changed"
    );
}

#[test]
fn a_cluster_completes_what_a_job_began() {
    let job = Job::new(Flink::week());
    let process = job.start(&format!("{SLOWLY} --parallelism 8"));
    wait_until("a commit", || !job.committed().is_empty());
    process.kill();
    assert_finishes(&job, start(&job, 3, FOLDERS));
}

#[test]
fn a_job_completes_what_a_cluster_began() {
    let job = Job::new(Flink::new("sessions", "week1"));
    drop(start_slowly(&job, 3));
    job.assert_finished(&job.start("--parallelism 2").wait());

    let finished = job.committed();
    assert_finishes(&job, start(&job, 1, FOLDERS));
    assert_eq!(job.committed(), finished, "one more run changes nothing");
}

#[cfg(unix)]
#[test]
fn ctrl_c_in_one_process_suspends_them_all() {
    use rustix::process::{Pid, Signal, kill_process};

    let job = Job::new(Flink::week());
    let mut processes = start_slowly(&job, 3);
    kill_process(Pid::from_child(processes[2].child()), Signal::INT).unwrap();
    for output in wait(processes) {
        let stderr = text(&output.stderr);
        assert!(output.status.success() && stderr.contains("suspended"), "{stderr}");
    }
    assert_eq!(job.unfinished(), [""; 0]);
    job.assert_finished(&job.start("").wait());
}

#[test]
fn every_process_says_why_one_of_them_failed() {
    let mut job = Job::new(Flink::week());
    job.flink.input = job.path("missing.csv");
    assert_all_fail(start(&job, 2, FOLDERS), "missing.csv");
}

#[test]
fn processes_that_disagree_about_checkpoints_are_refused() {
    let job = Job::new(Flink::week());
    let peers = format!("--processes 2 --base-port {}", base_port());
    let args = [format!("{peers} {FOLDERS}"), format!("{peers} --out out --process 1")];
    assert_all_fail(args.map(|it| start_one(&job, &it)).into(), "start all processes alike");
    assert!(job.committed().is_empty());
}
