//! The tasks of one run of a job, as its supervisor knows them.

use std::collections::BTreeMap;
use std::sync::Arc;

use postroom_mailbox::BoxError;

use super::JobError;
use super::wiring::Seat;
use crate::checkpoint::Directive;
use crate::runtime::{RecordPlace, StagePlan, Survey, TaskError};
use crate::status::{End, Layout, StageLayout};
use crate::task::{Handle, Mail, Outcome, Report, TaskCommand, TaskEvent};

/// What one task has reported so far. See [`TaskEvent`].
#[derive(Default)]
struct TaskExecution {
    group: usize,
    name: String,
    depth: usize,
    built: Option<(Handle, Vec<StagePlan>)>,
    opened: bool,
    dry: bool,
    drained: Option<Outcome>,
    prepared: bool,
    ended: bool,
    report: Option<Report>,
}

impl TaskExecution {
    fn handle(&self) -> Option<&Handle> {
        self.built.as_ref().map(|(handle, _)| handle)
    }

    fn stages(&self) -> &[StagePlan] {
        self.built.as_ref().map_or(&[], |(_, stages)| stages)
    }

    fn layout(&self) -> Layout {
        let stages = self.stages().iter().enumerate().map(|(index, stage)| {
            // Of the stages that end a chain, only an exchange's sender saves nothing.
            let is_last = self.stages().iter().all(|it| !it.inputs.contains(&index));
            let sends = (is_last && !stage.stateful).then_some(End::Sending);
            let end = stage.is_exchange().then_some(End::Receiving).or(sends);
            StageLayout { inputs: stage.inputs.clone(), end }
        });
        Layout { depth: self.depth, stages: stages.collect() }
    }

    fn states(&self) -> Vec<&String> {
        self.stages().iter().flat_map(StagePlan::state_names).collect()
    }
}

#[derive(Default)]
pub(super) struct Execution {
    job: String,
    /// By position. One that its thread has not announced counts as ended.
    tasks: Vec<TaskExecution>,
    /// The threads that have yet to say which tasks they have.
    pub(super) building: usize,
    /// Whether the latest barrier is the last of the run.
    is_last: bool,
    /// In a simulation, a task that does not hear of the next checkpoint to complete.
    pub(super) loses_notice: Option<usize>,
    /// The first failure, which cancels every task.
    pub(super) failure: Option<TaskError>,
    pub(super) cancelled: bool,
}

impl Execution {
    pub(super) fn new(job: &str) -> Self {
        Self { job: job.to_owned(), ..Self::default() }
    }

    /// Takes what a thread has made of its chain.
    pub(super) fn seat(&mut self, seats: Result<Vec<Seat>, TaskError>) {
        self.building -= 1;
        for Seat { name, group, position, depth, .. } in
            seats.map_err(|it| self.fail_with(it)).unwrap_or_default()
        {
            let vacant = || TaskExecution { ended: true, ..Default::default() };
            self.tasks.resize_with(self.tasks.len().max(position + 1), vacant);
            self.tasks[position] = TaskExecution { group, name, depth, ..Default::default() };
        }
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
            // The supervisor gives these to the publisher.
            TaskEvent::Captured(_) | TaskEvent::Changed | TaskEvent::Full => {}
            TaskEvent::Ended(Ok(report))
                if report.outcome() == Outcome::Cancelled && !self.cancelled =>
            {
                let error = TaskError::new(&task.name, None, JobError::ThreadPanicked);
                self.on_event(position, TaskEvent::Ended(Err(error)));
            }
            TaskEvent::Ended(Ok(report)) => (task.ended, task.report) = (true, Some(report)),
            TaskEvent::Ended(Err(mut error)) => {
                task.ended = true;
                self.place(&mut error);
                self.fail_with(error);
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
    pub(super) fn fail_with(&mut self, error: TaskError) {
        self.failure.get_or_insert(error);
        self.cancel();
    }

    /// Fails the run for a cause that is no single task's.
    pub(super) fn fail(&mut self, cause: impl Into<BoxError>) {
        self.fail_with(TaskError::new(&self.job, None, cause));
    }

    pub(super) fn cancel(&mut self) {
        if !std::mem::replace(&mut self.cancelled, true) {
            self.handles().for_each(Handle::cancel);
        }
    }

    fn handles(&self) -> impl Iterator<Item = &Handle> {
        self.tasks.iter().filter_map(TaskExecution::handle)
    }

    pub(super) fn task_name(&self, position: usize) -> Option<String> {
        Some(self.tasks.get(position)?.name.clone())
    }

    pub(super) fn tasks(&self) -> Vec<Handle> {
        self.handles().cloned().collect()
    }

    /// Those of all its [tasks](Self::tasks), once it is built.
    pub(super) fn layouts(&self) -> Arc<[Layout]> {
        self.tasks.iter().map(TaskExecution::layout).collect()
    }

    pub(super) fn groups(&self) -> Vec<Vec<Handle>> {
        let groups = self.tasks.chunk_by(|a, b| a.group == b.group);
        groups.map(|it| it.iter().filter_map(TaskExecution::handle).cloned().collect()).collect()
    }

    pub(super) fn post(&self, mail: impl Fn() -> Mail) {
        self.handles().for_each(|handle| handle.post(mail()));
    }

    pub(super) fn is_built(&self) -> bool {
        self.building == 0 && self.tasks.iter().all(|task| task.built.is_some())
    }

    /// State is matched by name alone, so that an operator can move from one group to another.
    fn check_names(&self) -> Result<(), JobError> {
        let mut owners = BTreeMap::new();
        for group in self.tasks.chunk_by(|a, b| a.group == b.group) {
            let first = &group[0].name;
            if let Some(TaskExecution { name, .. }) =
                group.iter().find(|it| it.states() != group[0].states())
            {
                return Err(JobError::UnlikeTasks(first.clone(), name.clone()));
            }
            for state in group[0].states() {
                if let Some(other) = owners.insert(state, first) {
                    let [state, other, first] = [state, other, first].map(String::clone);
                    return Err(JobError::DuplicateOperator(state, other, first));
                }
            }
        }
        Ok(())
    }

    pub(super) fn survey(&self) -> Result<Survey, BoxError> {
        self.check_names()?;
        Ok(Survey::of(&Vec::from_iter(self.tasks.iter().map(TaskExecution::stages)))?)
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
        self.building == 0 && self.tasks.iter().all(|task| task.ended)
    }

    pub(super) fn reports(&self) -> impl Iterator<Item = Report> {
        self.tasks.iter().filter_map(|task| task.report.clone())
    }

    /// Passes a directive of the checkpoint protocol to every task.
    pub(super) fn tell(&mut self, directive: Directive) {
        match directive {
            Directive::Capture(barrier) => {
                self.is_last = barrier.is_last();
                self.post(|| Mail::Command(TaskCommand::Expect(barrier)));
            }
            Directive::Complete(id) => {
                let skipped = self.loses_notice.take().filter(|_| !self.is_last);
                let told = self.handles().enumerate().filter(|(task, _)| Some(*task) != skipped);
                told.for_each(|(_, handle)| handle.post(Mail::Complete(id)));
            }
            Directive::Abort(id, _) => self.post(|| Mail::Abort(id)),
        }
    }
}
