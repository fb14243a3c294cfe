//! The tasks of one run of a job, as its supervisor knows them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use postroom_mailbox::{BoxError, Panicked};

use super::graph::{Build, TaskSpec};
use crate::checkpoint::format::Manifest;
use crate::checkpoint::{Barrier, CheckpointError, CheckpointId};
use crate::runtime::{RecordPlace, Settings, StagePlan, Survey, TaskError};
use crate::task::{
    Handle, Mail, Member, Outcome, Participants, Report, Reporter, Task, TaskCommand, TaskEvent,
    Upload,
};

/// Builds a task on the thread that will run it, and tells the job how that went.
pub(crate) type Launch = Box<dyn FnOnce() -> Option<Task> + Send>;

struct TaskExecution {
    group: usize,
    name: String,
    depth: usize,
    built: Option<(Handle, Vec<StagePlan>)>,
    opened: bool,
    dry: bool,
    drained: Option<Outcome>,
    prepared: bool,
    captured: Option<Manifest>,
    ended: bool,
    report: Option<Report>,
}

impl TaskExecution {
    fn stages(&self) -> &[StagePlan] {
        self.built.as_ref().map_or(&[], |(_, stages)| stages)
    }

    fn states(&self) -> Vec<&String> {
        self.stages().iter().flat_map(StagePlan::state_names).collect()
    }
}

pub(super) struct Execution {
    job: String,
    waker: Waker,
    tasks: Vec<TaskExecution>,
    checkpoint: Option<CheckpointId>,
    is_last: bool,
    /// In a simulation, a task that does not hear of the next checkpoint to complete.
    pub(super) loses_notice: Option<usize>,
    /// The first, which cancels every task.
    pub(super) failure: Option<TaskError>,
    pub(super) cancelled: bool,
}

impl Execution {
    pub(super) fn new(job: &str, waker: Waker) -> Self {
        let job = job.to_owned();
        Self {
            job,
            waker,
            tasks: Vec::new(),
            checkpoint: None,
            is_last: false,
            loses_notice: None,
            failure: None,
            cancelled: false,
        }
    }

    /// Adds a task, whose position in [`on_event`](Self::on_event) is the number of those before it.
    pub(super) fn deploy(
        &mut self,
        TaskSpec { group, name, depth, mut wiring, suspends_at_end }: TaskSpec,
        build: Build,
        mut settings: Settings,
        (report, upload): (Reporter, Option<Upload>),
    ) -> Launch {
        self.tasks.push(TaskExecution {
            group,
            name: name.clone(),
            depth,
            built: None,
            opened: false,
            dry: false,
            drained: None,
            prepared: false,
            captured: None,
            ended: false,
            report: None,
        });
        Box::new(move || {
            // Not even `build` may wait for the job.
            settings.threads.add_current();
            let failed = |cause: BoxError| TaskError::new(&name, None, cause);
            let make = || {
                let pipeline = build(&mut wiring).map_err(failed)?;
                settings.checks_sharing = !wiring.knows_share.get();
                wiring.check(&pipeline.stage_names()).map_err(|it| failed(it.into()))?;
                pipeline.join_job(
                    &name,
                    settings,
                    Member::new(Arc::clone(&report), upload),
                    suspends_at_end,
                )
            };
            match Panicked::catch(make).unwrap_or_else(|panic| Err(failed(panic.into()))) {
                Ok((task, stages)) => {
                    report(TaskEvent::Built(task.handle(), stages));
                    Some(task)
                }
                Err(error) => {
                    report(TaskEvent::Ended(Err(error)));
                    None
                }
            }
        })
    }

    pub(super) fn on_event(&mut self, position: usize, event: TaskEvent) {
        let task = &mut self.tasks[position];
        match event {
            TaskEvent::Built(handle, _) if self.cancelled => handle.cancel(),
            TaskEvent::Built(handle, stages) => task.built = Some((handle, stages)),
            TaskEvent::Opened => task.opened = true,
            TaskEvent::Loaded(gate) => self.post(|| Mail::Command(TaskCommand::OpenGate(gate))),
            TaskEvent::Dry => task.dry = true,
            TaskEvent::Drained(outcome) => task.drained = Some(outcome),
            TaskEvent::Prepared => task.prepared = true,
            TaskEvent::Captured(manifest) if Some(manifest.id) == self.checkpoint => {
                task.captured = Some(manifest)
            }
            TaskEvent::Captured(_) | TaskEvent::Changed => {}
            TaskEvent::Ended(Ok(report))
                if report.outcome() == Outcome::Cancelled && !self.cancelled =>
            {
                let error =
                    TaskError::new(&task.name, None, "its thread panicked outside any operator");
                self.on_event(position, TaskEvent::Ended(Err(error)));
            }
            TaskEvent::Ended(Ok(report)) => (task.ended, task.report) = (true, Some(report)),
            TaskEvent::Ended(Err(mut error)) => {
                task.ended = true;
                self.place(&mut error);
                self.give_up(error);
            }
        }
    }

    /// Names the source of a record that another task has failed on.
    fn place(&self, error: &mut TaskError) -> Option<()> {
        let (task, stage, number) = error.unplaced()?.parts()?;
        let TaskExecution { name, built, .. } = self.tasks.get(task)?;
        let source = built.as_ref()?.0.directory.name_of(stage)?.to_owned();
        error.place(RecordPlace { task: name.clone(), source, number, position: None });
        Some(())
    }

    /// Stops every task. Only the first error counts, since the others may follow from it.
    pub(super) fn give_up(&mut self, error: TaskError) {
        self.failure.get_or_insert(error);
        self.cancel();
    }

    pub(super) fn refuse(&mut self, cause: impl Into<BoxError>) {
        self.give_up(TaskError::new(&self.job, None, cause));
    }

    pub(super) fn cancel(&mut self) {
        if !std::mem::replace(&mut self.cancelled, true) {
            self.handles().for_each(Handle::cancel);
        }
    }

    fn handles(&self) -> impl Iterator<Item = &Handle> {
        self.tasks.iter().filter_map(|task| Some(&task.built.as_ref()?.0))
    }

    /// Each task, with its depth.
    pub(super) fn tasks(&self) -> Vec<(usize, Handle)> {
        self.tasks.iter().filter_map(|it| Some((it.depth, it.built.as_ref()?.0.clone()))).collect()
    }

    pub(super) fn groups(&self) -> Vec<Vec<Handle>> {
        let handles = |group: &[TaskExecution]| {
            group.iter().filter_map(|it| Some(it.built.as_ref()?.0.clone())).collect()
        };
        self.tasks.chunk_by(|a, b| a.group == b.group).map(handles).collect()
    }

    pub(super) fn post(&self, mail: impl Fn() -> Mail) {
        self.handles().for_each(|handle| handle.post(mail()));
    }

    pub(super) fn is_built(&self) -> bool {
        self.tasks.iter().all(|task| task.built.is_some())
    }

    /// State is matched by name alone, so that an operator can move from one group to another.
    pub(super) fn check_names(&self) -> Result<(), String> {
        let mut owners = BTreeMap::new();
        for group in self.tasks.chunk_by(|a, b| a.group == b.group) {
            let first = &group[0].name;
            if let Some(TaskExecution { name, .. }) =
                group.iter().find(|it| it.states() != group[0].states())
            {
                return Err(format!(
                    "`{first}` and `{name}` have different operators; build a group's tasks alike"
                ));
            }
            for state in group[0].states() {
                if let Some(other) = owners.insert(state, first) {
                    return Err(format!(
                        "the name `{state}` is used in both `{other}` and `{first}`, but state is matched \
                         by name; give each operator its own, and a source with `named`"
                    ));
                }
            }
        }
        Ok(())
    }

    pub(super) fn survey(&self) -> Result<Survey, String> {
        Survey::of(&Vec::from_iter(self.tasks.iter().map(TaskExecution::stages)))
            .map_err(|it| it.to_string())
    }

    pub(super) fn is_open(&self) -> bool {
        self.tasks.iter().all(|task| task.opened)
    }

    pub(super) fn is_drained(&self) -> bool {
        self.tasks.iter().all(|task| task.drained.is_some())
    }

    /// Whether no more input will come, though not all of it has ended for good.
    pub(super) fn is_starved(&self) -> bool {
        self.tasks.iter().all(|task| task.dry)
            && self.tasks.iter().any(|task| task.drained == Some(Outcome::Suspended))
    }

    /// Lets prepared tasks go on, once no other can fail any more.
    pub(super) fn conclude(&mut self) {
        if self.tasks.iter().all(|task| task.prepared || task.ended) {
            let has_finished = self.tasks.iter().all(|it| it.drained == Some(Outcome::Finished));
            let outcome = if has_finished { Outcome::Finished } else { Outcome::Suspended };
            self.post(|| Mail::Command(TaskCommand::Conclude(outcome)));
            self.tasks.iter_mut().for_each(|task| task.prepared = false);
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.tasks.iter().all(|task| task.ended)
    }

    pub(super) fn reports(&self) -> impl Iterator<Item = Report> {
        self.tasks.iter().filter_map(|task| task.report.clone())
    }
}

impl Participants for Execution {
    fn waker(&self) -> &Waker {
        &self.waker
    }

    fn begin(&mut self, barrier: Barrier) {
        (self.checkpoint, self.is_last) = (Some(barrier.id()), barrier.is_last());
        self.post(|| Mail::Command(TaskCommand::Expect(barrier)));
    }

    fn poll_captured(&mut self) -> Option<Manifest> {
        if self.tasks.iter().any(|task| task.captured.is_none()) {
            return None;
        }
        self.checkpoint = None;
        Manifest::join(self.tasks.iter_mut().filter_map(|task| task.captured.take()))
    }

    fn barrier_waits_at(&self) -> Option<String> {
        let waiting = self.tasks.iter().find(|task| task.captured.is_none());
        self.checkpoint.and(waiting).map(|task| task.name.clone())
    }

    fn complete(&mut self, id: CheckpointId) {
        let loses_notice = self.loses_notice.take().filter(|_| !self.is_last);
        let told =
            self.handles().enumerate().filter(|(position, _)| Some(*position) != loses_notice);
        told.for_each(|(_, handle)| handle.post(Mail::Complete(id)));
    }

    fn abort(&mut self, id: CheckpointId) {
        self.checkpoint = None;
        self.tasks.iter_mut().for_each(|task| task.captured = None);
        self.post(|| Mail::Abort(id));
    }

    fn fail(&mut self, error: CheckpointError) {
        self.refuse(error);
    }

    fn has_failed(&self) -> bool {
        self.failure.is_some()
    }
}
