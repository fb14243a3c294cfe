//! The tasks of one run of a job, as its supervisor knows them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use postroom_mailbox::{BoxError, Panicked};

use super::blueprint::{Build, Post};
use crate::checkpoint::format::Manifest;
use crate::checkpoint::{Barrier, CheckpointError, CheckpointId};
use crate::runtime::{RecordPlace, Settings, StagePlan, Survey, TaskError};
use crate::task::{
    Handle, Mail, Member, News, Order, Outcome, Participants, Report, Reporter, Task, Upload,
};

/// Builds a task on the thread that will run it, and tells the job how that went.
pub(crate) type Launch = Box<dyn FnOnce() -> Option<Task> + Send>;

struct Hand {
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

impl Hand {
    fn stages(&self) -> &[StagePlan] {
        self.built.as_ref().map_or(&[], |(_, stages)| stages)
    }

    fn states(&self) -> Vec<&String> {
        self.stages().iter().flat_map(StagePlan::state_names).collect()
    }
}

pub(super) struct Crew {
    job: String,
    waker: Waker,
    hands: Vec<Hand>,
    checkpoint: Option<CheckpointId>,
    is_last: bool,
    /// In a simulation, a task that does not hear of the next checkpoint to complete.
    pub(super) deaf: Option<usize>,
    /// The first, which cancels every task.
    pub(super) failure: Option<TaskError>,
    pub(super) cancelled: bool,
}

impl Crew {
    pub(super) fn new(job: &str, waker: Waker) -> Self {
        let job = job.to_owned();
        Self {
            job,
            waker,
            hands: Vec::new(),
            checkpoint: None,
            is_last: false,
            deaf: None,
            failure: None,
            cancelled: false,
        }
    }

    /// Adds a task, whose position in [`hear`](Self::hear) is the number of those before it.
    pub(super) fn hire(
        &mut self,
        Post { group, name, depth, mut wiring, suspends_at_end }: Post,
        build: Build,
        mut settings: Settings,
        (report, upload): (Reporter, Option<Upload>),
    ) -> Launch {
        self.hands.push(Hand {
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
                    report(News::Built(task.handle(), stages));
                    Some(task)
                }
                Err(error) => {
                    report(News::Ended(Err(error)));
                    None
                }
            }
        })
    }

    pub(super) fn hear(&mut self, position: usize, news: News) {
        let hand = &mut self.hands[position];
        match news {
            News::Built(handle, _) if self.cancelled => handle.cancel(),
            News::Built(handle, stages) => hand.built = Some((handle, stages)),
            News::Opened => hand.opened = true,
            News::Loaded(gate) => self.post(|| Mail::Order(Order::OpenGate(gate))),
            News::Dry => hand.dry = true,
            News::Drained(outcome) => hand.drained = Some(outcome),
            News::Prepared => hand.prepared = true,
            News::Captured(manifest) if Some(manifest.id) == self.checkpoint => {
                hand.captured = Some(manifest)
            }
            News::Captured(_) | News::Changed => {}
            News::Ended(Ok(report))
                if report.outcome() == Outcome::Cancelled && !self.cancelled =>
            {
                let error =
                    TaskError::new(&hand.name, None, "its thread panicked outside any operator");
                self.hear(position, News::Ended(Err(error)));
            }
            News::Ended(Ok(report)) => (hand.ended, hand.report) = (true, Some(report)),
            News::Ended(Err(mut error)) => {
                hand.ended = true;
                self.place(&mut error);
                self.give_up(error);
            }
        }
    }

    /// Names the source of a record that another task has failed on.
    fn place(&self, error: &mut TaskError) -> Option<()> {
        let (task, stage, number) = error.unplaced()?.parts()?;
        let Hand { name, built, .. } = self.hands.get(task)?;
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
        self.hands.iter().filter_map(|hand| Some(&hand.built.as_ref()?.0))
    }

    /// Each task, with its depth.
    pub(super) fn tasks(&self) -> Vec<(usize, Handle)> {
        self.hands.iter().filter_map(|it| Some((it.depth, it.built.as_ref()?.0.clone()))).collect()
    }

    pub(super) fn groups(&self) -> Vec<Vec<Handle>> {
        let handles = |group: &[Hand]| {
            group.iter().filter_map(|it| Some(it.built.as_ref()?.0.clone())).collect()
        };
        self.hands.chunk_by(|a, b| a.group == b.group).map(handles).collect()
    }

    pub(super) fn post(&self, mail: impl Fn() -> Mail) {
        self.handles().for_each(|handle| handle.post(mail()));
    }

    pub(super) fn is_built(&self) -> bool {
        self.hands.iter().all(|hand| hand.built.is_some())
    }

    /// State is matched by name alone, so that an operator can move from one group to another.
    pub(super) fn check_names(&self) -> Result<(), String> {
        let mut owners = BTreeMap::new();
        for group in self.hands.chunk_by(|a, b| a.group == b.group) {
            let first = &group[0].name;
            if let Some(Hand { name, .. }) =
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
        Survey::of(&Vec::from_iter(self.hands.iter().map(Hand::stages)))
    }

    pub(super) fn is_open(&self) -> bool {
        self.hands.iter().all(|hand| hand.opened)
    }

    pub(super) fn is_drained(&self) -> bool {
        self.hands.iter().all(|hand| hand.drained.is_some())
    }

    /// Whether no more input will come, though not all of it has ended for good.
    pub(super) fn is_starved(&self) -> bool {
        self.hands.iter().all(|hand| hand.dry)
            && self.hands.iter().any(|hand| hand.drained == Some(Outcome::Suspended))
    }

    /// Lets prepared tasks go on, once no other can fail any more.
    pub(super) fn conclude(&mut self) {
        if self.hands.iter().all(|hand| hand.prepared || hand.ended) {
            let has_finished = self.hands.iter().all(|it| it.drained == Some(Outcome::Finished));
            let outcome = if has_finished { Outcome::Finished } else { Outcome::Suspended };
            self.post(|| Mail::Order(Order::Conclude(outcome)));
            self.hands.iter_mut().for_each(|hand| hand.prepared = false);
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.hands.iter().all(|hand| hand.ended)
    }

    pub(super) fn reports(&self) -> impl Iterator<Item = Report> {
        self.hands.iter().filter_map(|hand| hand.report.clone())
    }
}

impl Participants for Crew {
    fn waker(&self) -> &Waker {
        &self.waker
    }

    fn begin(&mut self, barrier: Barrier) {
        (self.checkpoint, self.is_last) = (Some(barrier.id()), barrier.is_last());
        self.post(|| Mail::Order(Order::Expect(barrier)));
    }

    fn poll_captured(&mut self) -> Option<Manifest> {
        if self.hands.iter().any(|hand| hand.captured.is_none()) {
            return None;
        }
        self.checkpoint = None;
        Manifest::join(self.hands.iter_mut().filter_map(|hand| hand.captured.take()))
    }

    fn barrier_waits_at(&self) -> Option<String> {
        let waiting = self.hands.iter().find(|hand| hand.captured.is_none());
        self.checkpoint.and(waiting).map(|hand| hand.name.clone())
    }

    fn complete(&mut self, id: CheckpointId) {
        let deaf = self.deaf.take().filter(|_| !self.is_last);
        let told = self.handles().enumerate().filter(|(position, _)| Some(*position) != deaf);
        told.for_each(|(_, handle)| handle.post(Mail::Complete(id)));
    }

    fn abort(&mut self, id: CheckpointId) {
        self.checkpoint = None;
        self.hands.iter_mut().for_each(|hand| hand.captured = None);
        self.post(|| Mail::Abort(id));
    }

    fn fail(&mut self, error: CheckpointError) {
        self.refuse(error);
    }

    fn has_failed(&self) -> bool {
        self.failure.is_some()
    }
}
