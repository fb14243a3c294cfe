//! Takes a job through its runs: building, opening, checkpoints, stopping and restarting.
//!
//! It is a mailbox loop like a task's, and runs no operator. Invariant: no sink acts on a checkpoint
//! until every task has accepted it, and a run begins only when every task of the last has ended.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use postroom_mailbox::{Mailbox, ReplyError, Responder, TimerService};

use super::execution::Execution;
use super::launch::{Launch, Run};
use super::{Event, Job, JobError, JobHandle};
use crate::checkpoint::{Publisher, RestorePoint, StoreClient};
use crate::runtime::{Alarm, TaskError};
use crate::task::{Exit, Mail, Outcome, Report, TaskCommand, TaskEvent};

/// Builds and runs the tasks of the thread with this name: on a new one, or in a simulation step by step.
pub(crate) type Launcher = Box<dyn FnMut(&str, Launch) -> io::Result<()>>;

enum Phase {
    /// Waiting to restart, until this time on the monotonic clock.
    Pausing(Duration),
    Building,
    Opening,
    /// Holds how the run is to end, once the tasks have been told to stop.
    Running(Option<Outcome>),
}

pub(crate) struct Supervisor {
    pub(crate) mailbox: Mailbox<Event>,
    handle: JobHandle,
    job: Job,
    launcher: Launcher,
    publisher: Option<Publisher>,
    alarm: Alarm,
    execution: Execution,
    phase: Phase,
    /// What this run starts from, until its tasks have opened.
    restore: Option<RestorePoint>,
    stop: Option<Outcome>,
    restarts: u32,
    /// The last failure that led to a restart.
    pub(crate) recovered_from: Option<TaskError>,
    failures_in_a_row: u32,
    run_began: Duration,
    /// Answered when the tasks first run. A failure before then is final, since a restart would repeat it.
    on_running: Option<Responder<()>>,
}

impl Supervisor {
    /// Also returns the job's handle, and the responder for its [`exit`](JobHandle::exit).
    pub(crate) fn new(
        mut job: Job,
        launcher: Launcher,
        store_has_thread: bool,
        on_running: Responder<()>,
    ) -> Result<(Self, JobHandle, Responder<Exit>), TaskError> {
        let Job { name, graph, checkpoints, restarts, clock, .. } = &mut job;
        let failed = |mistake: JobError| TaskError::new(name, None, mistake);
        graph.check().map_err(failed)?;
        if restarts.is_some() && checkpoints.is_none() {
            return Err(failed(JobError::NothingToRestartFrom));
        }
        let publisher = checkpoints
            .take()
            .map(|it| Publisher::new(it, clock.clone(), store_has_thread))
            .transpose();
        let mailbox = Mailbox::new();
        let (handle, on_exit) = JobHandle::new(name, mailbox.poster(), graph.router.clone());
        let supervisor = Self {
            publisher: publisher.map_err(|error| TaskError::new(name, None, error))?,
            alarm: Alarm::new(TimerService::new(clock.clone(), mailbox.waker())),
            execution: Execution::new(name),
            handle: handle.clone(),
            mailbox,
            job,
            launcher,
            phase: Phase::Pausing(Duration::ZERO),
            restore: None,
            stop: None,
            restarts: 0,
            recovered_from: None,
            failures_in_a_row: 0,
            run_began: Duration::ZERO,
            on_running: Some(on_running),
        };
        Ok((supervisor, handle, on_exit))
    }

    /// Does all that can be done now. Returns how the job ended, once it has.
    pub(crate) fn turn(&mut self) -> Option<Exit> {
        self.mailbox.begin_turn();
        while let Some(event) = self.mailbox.next_in_turn() {
            self.on_event(event);
        }
        self.alarm.acknowledge();
        let now = self.job.clock.monotonic();
        match &self.phase {
            Phase::Pausing(_) if self.stop == Some(Outcome::Cancelled) => {
                return Some(self.report());
            }
            // A stop needs a run too, so that what the last checkpoint covers is committed.
            Phase::Pausing(until) if now < *until && self.stop.is_none() => self.wake_at(*until),
            Phase::Pausing(_) => self.begin_run(now),
            _ if self.execution.cancelled => {}
            Phase::Building if self.execution.is_built() => self.open(),
            Phase::Opening if self.execution.is_open() => self.start(),
            Phase::Building | Phase::Opening => {}
            Phase::Running(told) => self.supervise(*told),
        }
        let is_over = self.execution.has_ended() && !matches!(self.phase, Phase::Pausing(_));
        if is_over { self.end_run(now) } else { None }
    }

    pub(crate) fn store_client(&self) -> Option<&StoreClient> {
        self.publisher.as_ref().map(Publisher::client)
    }

    pub(crate) fn is_checkpointing(&self) -> bool {
        self.publisher.as_ref().is_some_and(Publisher::is_under_way)
    }

    /// Keeps one task from hearing of the next checkpoint to complete, unless that is the last.
    pub(crate) fn lose_notice(&mut self, task: usize) {
        self.execution.loses_notice = Some(task);
    }

    fn on_event(&mut self, event: Event) {
        match (event, &mut self.publisher) {
            (Event::Task(_, TaskEvent::Changed), Some(publisher)) => publisher.note_change(),
            (Event::Task(_, TaskEvent::Full), Some(publisher)) => drop(publisher.checkpoint()),
            (Event::Task(position, TaskEvent::Captured(manifest)), Some(publisher)) => {
                publisher.captured(position, manifest);
            }
            (Event::Seated(seats), _) => self.execution.seat(seats),
            (Event::Task(position, event), _) => self.execution.on_event(position, event),
            (Event::Checkpoint(savepoint, requester), Some(publisher))
                if matches!(self.phase, Phase::Running(_)) =>
            {
                publisher.request(savepoint, requester);
            }
            (Event::Checkpoint(_, requester), publisher) => {
                let reason = match publisher {
                    Some(_) => "the job is starting or restarting; ask again later",
                    None => "the job takes no checkpoints; build it with `checkpoints`",
                };
                requester.fail(ReplyError::Refused(reason.to_owned()));
            }
            (Event::Stop(Outcome::Cancelled), _) => {
                self.stop = Some(Outcome::Cancelled);
                self.execution.cancel();
            }
            // A suspension cuts a finish short.
            (Event::Stop(outcome), _) => {
                self.stop = self.stop.filter(|it| *it != Outcome::Finished).or(Some(outcome));
            }
        }
    }

    fn begin_run(&mut self, now: Duration) {
        self.execution = Execution::new(&self.job.name);
        self.handle.threads.clear();
        (self.phase, self.run_began) = (Phase::Building, now);
        self.restore = match self.publisher.as_mut().map_or(Ok(None), Publisher::begin_run) {
            Ok(restore) => restore,
            Err(error) => return self.execution.fail(error),
        };
        let graph = &self.job.graph;
        let run = Run {
            supervisor: self.mailbox.poster(),
            store: self.store_client().cloned(),
            restore: self.restore.clone(),
            clock: self.job.clock.clone(),
            key_groups: graph.router.groups(),
            budget: self.job.budget.clone(),
            timeline: self.job.timeline.clone(),
            suspends_at_end: graph.suspends_at_end,
            threads: self.handle.threads.clone(),
            floor: Arc::default(),
        };
        for wiring in graph.wire() {
            let (name, build) =
                (wiring.seat.name.clone(), Arc::clone(&graph.groups[wiring.seat.group].build));
            if let Err(error) = (self.launcher)(&name, Launch { run: run.clone(), wiring, build }) {
                return self.execution.fail_with(TaskError::new(
                    &name,
                    None,
                    JobError::NoThread(error),
                ));
            }
            self.execution.building += 1;
        }
    }

    fn open(&mut self) {
        let survey = match self.execution.survey() {
            Ok(survey) => Arc::new(survey),
            Err(mistake) => return self.execution.fail(mistake),
        };
        let mut shared = self.handle.shared();
        (shared.tasks, shared.status.run) = (self.execution.tasks(), self.restarts);
        shared.layouts = self.execution.layouts();
        self.execution.post(|| Mail::Command(TaskCommand::Open(Arc::clone(&survey))));
        self.phase = Phase::Opening;
    }

    fn start(&mut self) {
        let checked = self.restore.take().map_or(Ok(()), |it| it.check_restored());
        let parts = self.execution.tasks().len();
        let start = |()| self.publisher.as_mut().map_or(Ok(()), |it| it.accept(parts));
        if let Err(error) = checked.and_then(start) {
            return self.execution.fail(error);
        }
        self.execution.post(|| Mail::Command(TaskCommand::Start));
        self.handle.shared().groups = self.execution.groups();
        tracing::info!(job = self.job.name, restarts = self.restarts, "running");
        self.on_running.take().into_iter().for_each(|running| running.send(()));
        self.phase = Phase::Running(None);
        self.mailbox.waker().wake();
    }

    fn supervise(&mut self, told: Option<Outcome>) {
        let stop = self.execution.is_starved().then_some(Outcome::Suspended).or(self.stop);
        if let Some(outcome) = stop.filter(|_| stop != told) {
            self.execution.post(|| Mail::Stop(outcome));
            self.phase = Phase::Running(stop);
        }
        self.execution.conclude();
        let Self { publisher: Some(publisher), execution, .. } = self else { return };
        if stop == Some(Outcome::Suspended) || execution.is_drained() {
            publisher.request_last();
        }
        let waker = self.mailbox.waker();
        loop {
            match publisher.poll(&waker, |position| execution.task_name(position)) {
                Ok(Some(directive)) => execution.tell(directive),
                Ok(None) => break,
                Err(error) => break execution.fail(error),
            }
        }
        self.handle.shared().status.checkpoints = Some(publisher.status.clone());
        publisher.deadline().into_iter().for_each(|due| self.wake_at(due));
    }

    fn end_run(&mut self, now: Duration) -> Option<Exit> {
        let Some(error) = self.execution.failure.take() else { return Some(self.report()) };
        self.handle.shared().status.last_failure = Some(error.to_string());
        let policy = self.job.restarts.filter(|_| self.on_running.is_none() && self.stop.is_none());
        let run = now.saturating_sub(self.run_began);
        let Some(pause) =
            policy.and_then(|it| it.after_failure(&error, &mut self.failures_in_a_row, run))
        else {
            tracing::error!(job = self.job.name, %error, "failed");
            return Some(Err(error));
        };
        tracing::warn!(job = self.job.name, %error, ?pause, "the job will restart");
        self.publisher.iter_mut().for_each(Publisher::abandon);
        (self.phase, self.restarts) =
            (Phase::Pausing(now.saturating_add(pause)), self.restarts + 1);
        self.handle.shared().status.restarts = self.restarts;
        self.recovered_from = Some(error);
        self.mailbox.waker().wake();
        None
    }

    fn report(&self) -> Exit {
        let at_best = if self.execution.cancelled { Outcome::Cancelled } else { Outcome::Finished };
        let report = Report::of_job(self.execution.reports(), at_best, self.restarts);
        tracing::info!(job = self.job.name, outcome = ?report.outcome(), "ended");
        Ok(report)
    }

    fn wake_at(&mut self, due: Duration) {
        if let Err(error) = self.alarm.set(due, &self.job.clock) {
            self.execution.fail(error);
        }
    }
}
