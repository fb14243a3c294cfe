//! Starts a job's threads: its supervisor's, and through that its tasks'.

use std::convert::Infallible;
use std::{io, thread};

use postroom_mailbox::{Mailbox, Responder, reply};

use super::{Job, JobHandle, Launch, Supervisor};
use crate::runtime::TaskError;
use crate::task::{Report, Step, Task};

impl Job {
    /// Starts the job, and returns once all its tasks are built, restored and open.
    ///
    /// # Errors
    /// If it is wired wrongly (see [`JobError`](crate::JobError)), or a task cannot be built, restored or opened.
    pub fn spawn(self) -> Result<JobHandle, TaskError> {
        let (on_running, running) = reply();
        let handle = self.launch(on_running)?;
        if running.wait().is_err() {
            handle.join()?;
        }
        Ok(handle)
    }

    /// Starts the job and returns at once, so that a long restore can be
    /// [watched](crate::status::TaskStatus::restore) or [cancelled](JobHandle::cancel).
    ///
    /// Until its tasks [run](crate::status::Life::Running), the job has no addresses and refuses
    /// requests for checkpoints. A failure to build, restore or open them comes from [`JobHandle::join`].
    ///
    /// # Errors
    /// If its groups and exchanges do not fit together, or its thread cannot be started.
    pub fn start(self) -> Result<JobHandle, TaskError> {
        self.launch(reply().0)
    }

    fn launch(self, on_running: Responder<()>) -> Result<JobHandle, TaskError> {
        let (name, (made, handle)) = (self.name.clone(), reply());
        let supervise = move || supervise(self, made, on_running);
        start_thread(&name, supervise).map_err(|error| TaskError::new(&name, None, error))?;
        handle.wait().map_err(|error| TaskError::new(&name, None, error))?
    }

    /// Runs the job until it ends.
    ///
    /// # Errors
    /// As [`spawn`](Self::spawn) and [`JobHandle::join`].
    pub fn run(self) -> Result<Report, TaskError> {
        self.spawn()?.join()
    }
}

/// The supervisor's thread.
fn supervise(job: Job, made: Responder<Result<JobHandle, TaskError>>, on_running: Responder<()>) {
    let launcher =
        |name: &str, launch: Launch| start_thread(name, || run_in_turn(launch.build_tasks()));
    let (mut supervisor, handle, on_exit) =
        match Supervisor::new(job, Box::new(launcher), true, on_running) {
            Ok(parts) => parts,
            Err(error) => return made.send(Err(error)),
        };
    made.send(Ok(handle));
    let exit = loop {
        match supervisor.turn() {
            Some(exit) => break exit,
            None => supervisor.mailbox.wait(),
        }
    };
    // Whoever joins must find the store unlocked.
    drop(supervisor);
    on_exit.send(exit);
}

/// Runs the tasks of one thread. They report their outcomes to the supervisor themselves.
fn run_in_turn(tasks: Vec<Task>) {
    let mut tasks = match <[Task; 1]>::try_from(tasks) {
        Ok([only]) => return drop(only.run()),
        Err(tasks) => tasks,
    };
    let mut bell = Mailbox::<Infallible>::new();
    let waker = bell.waker();
    while !tasks.is_empty() {
        bell.begin_turn();
        let mut are_idle = true;
        tasks.retain_mut(|task| {
            let step = task.step(&waker);
            are_idle &= step.as_ref().is_ok_and(Step::is_idle);
            step.is_ok_and(|step| step.report().is_none())
        });
        if are_idle {
            bell.wait();
        }
    }
}

fn start_thread(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.replace('\0', "")).spawn(run).map(drop)
}
