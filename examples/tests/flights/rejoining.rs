//! Processes of `flights_cluster` are killed and frozen, and the cluster carries on by itself.

use std::fs::{self, File};

use rustix::process::{Pid, Signal, kill_process};

use super::{assert_finished, base_port, command, wait};
use crate::job::{Job, Process, wait_until};
use crate::support::Flink;

/// Three processes, of which the first reads slowly until [`finish`](Self::finish).
struct Three {
    job: Job,
    args: String,
    processes: Vec<Process>,
}

impl Three {
    fn start(job: Job) -> Self {
        let args = format!(
            "--out out --checkpoints {} --checkpoint-every 20ms --peer-timeout 2s --processes 3 \
             --base-port {}",
            job.checkpoints,
            base_port()
        );
        let mut three = Self { job, args, processes: Vec::new() };
        three.processes = (0..3).map(|index| three.spawn(index, "--rate 100")).collect();
        three.await_output();
        three
    }

    fn spawn(&self, index: usize, rate: &str) -> Process {
        let log = File::create(self.job.path(&format!("log-{index}"))).unwrap();
        let args = format!("{} --process {index} {rate}", self.args);
        Process::spawn(command(&self.job, &args).stderr(log))
    }

    fn log(&self, index: usize) -> String {
        fs::read_to_string(self.job.path(&format!("log-{index}"))).unwrap()
    }

    fn losses(&self, index: usize) -> usize {
        self.log(index).matches("waiting for every process").count()
    }

    fn signal(&mut self, index: usize, signal: Signal) {
        kill_process(Pid::from_child(self.processes[index].child()), signal).unwrap();
    }

    /// Returns once the others have noticed.
    fn lose(&mut self, victim: usize, signal: Signal) {
        let before = [0, 1, 2].map(|index| self.losses(index));
        self.signal(victim, signal);
        for index in (0..3).filter(|index| *index != victim) {
            wait_until("a process to notice the loss", || self.losses(index) > before[index]);
        }
    }

    fn restart(&mut self, index: usize, rate: &str) {
        self.processes.remove(index).kill();
        self.processes.insert(index, self.spawn(index, rate));
    }

    /// Waits for more files than one checkpoint has, since a restore may commit those.
    fn await_output(&self) {
        let before = self.job.committed().len();
        wait_until("new output", || self.job.committed().len() > before + 3);
    }

    /// Kills the first, starts it again at once and at full speed, and checks all the output.
    fn finish(mut self) {
        let before = self.job.committed();
        self.restart(0, "");
        let mut outputs = wait(std::mem::take(&mut self.processes));
        for (index, output) in outputs.iter_mut().enumerate() {
            output.stderr = self.log(index).into();
        }
        assert_finished(&self.job, outputs);
        let after = self.job.committed();
        assert!(before.iter().all(|(name, text)| after.get(name) == Some(text)));
    }
}

fn freeze_and_wake(three: &mut Three, victim: usize) {
    three.lose(victim, Signal::STOP);
    three.signal(victim, Signal::CONT);
    three.await_output();
}

#[test]
fn the_others_wait_for_a_process_that_was_killed_and_every_row_comes_once() {
    let mut three = Three::start(Job::new(Flink::new("sessions", "week1")));
    for victim in 0..3 {
        three.lose(victim, Signal::KILL);
        three.restart(victim, "--rate 100");
        three.await_output();
    }
    three.finish();
}

#[test]
fn a_process_that_was_frozen_rejoins_when_it_wakes_and_every_row_comes_once() {
    let mut three = Three::start(Job::new(Flink::week()));
    [0, 2].into_iter().for_each(|victim| freeze_and_wake(&mut three, victim));
    three.finish();
}

#[test]
#[ignore = "needs an S3 server"]
fn processes_that_were_killed_or_frozen_rejoin_from_a_checkpoint_in_s3() {
    let mut three = Three::start(Job::in_s3(Flink::week()));
    three.lose(1, Signal::KILL);
    three.restart(1, "");
    three.await_output();
    freeze_and_wake(&mut three, 0);
    three.finish();
}

#[test]
fn ctrl_c_ends_the_others_while_a_process_is_frozen() {
    let mut three = Three::start(Job::new(Flink::week()));
    three.signal(2, Signal::STOP);
    three.signal(1, Signal::INT);
    let _frozen = three.processes.pop();
    for (index, output) in wait(std::mem::take(&mut three.processes)).iter().enumerate() {
        let log = three.log(index);
        assert!(log.starts_with("error: ") && log.contains("process 2 was silent"), "{log}");
        assert_eq!(output.status.code(), Some(1));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_lost_attempt_leaves_no_thread_and_no_open_file() {
    let mut three = Three::start(Job::new(Flink::week()));
    let pid = three.processes[0].child().id();
    let count = |what| fs::read_dir(format!("/proc/{pid}/{what}")).unwrap().count();
    let mut first = None;
    for _ in 0..5 {
        three.lose(2, Signal::KILL);
        // Process 1 may not have connected again yet, and the store may hold an unfinished manifest.
        let (threads, files) = *first.get_or_insert((count("task") + 2, count("fd") + 2));
        wait_until("all to be freed", || count("task") <= threads && count("fd") <= files);
        three.restart(2, "");
        three.await_output();
    }
}
