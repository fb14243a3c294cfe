//! A whole chain, and the settings of the task that will run it.

use std::convert::Infallible;
use std::num::NonZeroU16;
use std::sync::Arc;

use postroom_mailbox::{BoxError, Clock};

use crate::chain::{Boxed, Chain};
use crate::checkpoint::{Checkpoints, Publisher, RestorePoint, Snapshot};
use crate::driver::DriverBuilder;
use crate::runtime::{Plan, Settings, StagePlan, TaskError};
use crate::state::{Budget, StateMemory};
use crate::status::Timeline;
use crate::task::{Member, OnSnapshot, ReplayError, Replayed, Snapshots, Task, Upload, replay};

/// A stream that has ended in a sink, ready to be built into a [`Task`].
#[derive(derive_more::Debug)]
#[debug("Pipeline({:?})", self.plan.names())]
#[must_use = "a pipeline does nothing until it is built and run"]
pub struct Pipeline<C = Boxed<Infallible>> {
    chain: C,
    pub(crate) plan: Plan,
    settings: Settings,
    snapshot: Option<Vec<u8>>,
    on_snapshot: Option<OnSnapshot>,
    checkpoints: Option<Checkpoints>,
}

impl<C: Chain<Infallible>> Pipeline<C> {
    pub(super) fn new(chain: C, plan: Plan) -> Self {
        Self {
            chain,
            plan,
            settings: Settings::default(),
            snapshot: None,
            on_snapshot: None,
            checkpoints: None,
        }
    }

    /// Whether it has been given any of the settings that a job has for all its tasks.
    pub(super) fn has_settings(&self) -> bool {
        let Settings { clock, key_groups, budget, timeline, key_guard, .. } = &self.settings;
        !clock.is_system()
            || *key_groups != Settings::default().key_groups
            || budget.is_some()
            || timeline.is_some()
            || key_guard.is_some()
    }

    pub(super) fn into_parts(self) -> (C, Plan) {
        (self.chain, self.plan)
    }

    /// Lets the sink restore state that was saved under another name.
    pub fn formerly(mut self, name: &str) -> Self {
        self.plan.add_former_name(name);
        self
    }

    /// Hides the chain's type, so that one of several pipelines can be chosen at run time. It costs
    /// nothing for each record.
    pub fn boxed(self) -> Pipeline<Boxed<Infallible, C::In>> {
        self.map_chain(Boxed::new)
    }

    pub(super) fn map_chain<D>(self, change: impl FnOnce(C) -> D) -> Pipeline<D> {
        let Self { chain, plan, settings, snapshot, on_snapshot, checkpoints } = self;
        Pipeline { chain: change(chain), plan, settings, snapshot, on_snapshot, checkpoints }
    }

    /// Sets up a [`Driver`](crate::host::Driver) for a chain that started from sources or as
    /// [`Stream::pushed`](crate::Stream::pushed). It has no outputs.
    ///
    /// It keeps the name, clock, key groups, state memory and snapshot that were set here. It refuses to open with
    /// `checkpoints`, `on_snapshot`, `timeline` or `record`, which need a task.
    pub fn driver(self) -> DriverBuilder<Infallible, C> {
        let Self { chain, mut plan, settings, snapshot, on_snapshot, checkpoints } = self;
        if checkpoints.is_some() || on_snapshot.is_some() || settings.timeline.is_some() {
            plan.refuse(
                "a driver has no `checkpoints`, `on_snapshot` or `timeline`; leave that out, or build a task",
            );
        }
        if settings.recording_limit.is_some() {
            plan.refuse("a driver cannot `record`; leave that out, or build a task");
        }
        let driver = DriverBuilder::new(chain, plan, settings, false);
        snapshot.into_iter().fold(driver, DriverBuilder::restore)
    }
}

impl<C: Chain<Infallible, In = Infallible>> Pipeline<C> {
    /// The task's name, which its errors carry.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.plan.task = name.into();
        self
    }

    /// The source of processing time. The default is the system's clock.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.settings.clock = clock;
        self
    }

    /// How many groups keyed state is saved in, which is the most tasks that could ever share it.
    /// The default is 128, and a restore must use the number that its snapshot has.
    pub fn key_groups(mut self, groups: NonZeroU16) -> Self {
        self.settings.key_groups = groups.get();
        self
    }

    /// Limits the memory that keyed state, timers, windows and joins take, in bytes. What does not fit
    /// goes to a scratch file, and the results stay the same. By default there is no limit.
    pub fn state_memory(mut self, memory: impl Into<StateMemory>) -> Self {
        self.settings.budget = Some(Budget::new(memory.into()));
        self
    }

    /// For a task that has only some of a stream's keys: shows `check` each key that gains state, and
    /// fails the task with its error. The key comes as the [MessagePack](crate::host::KeyRouter::last_key)
    /// that a checkpoint holds. Operators on a broadcast side have all keys, and are not checked.
    pub fn check_keys(
        mut self,
        check: impl Fn(&[u8]) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.settings.key_guard = Some(Arc::new(check));
        self
    }

    /// Has the task draw what it runs on a timeline. That costs a few readings of the clock in each turn.
    pub fn timeline(mut self, timeline: &Timeline) -> Self {
        self.settings.timeline = Some(timeline.clone());
        self
    }

    /// Has the task record what timing has decided since its last complete checkpoint, in about
    /// `max_bytes` of memory. [`Handle::recording`](crate::Handle::recording) gives that, to [`replay`](Self::replay).
    ///
    /// Processing time then stands still within each turn, which reads for up to 5 ms, and mail waits for up
    /// to 2,048 timer firings of each operator. The task must read only sources, and be in no job. It
    /// is refused with async calls, a broadcast, `max_drift` or `state_memory`.
    pub fn record(mut self, max_bytes: usize) -> Self {
        self.settings.recording_limit = Some(max_bytes);
        self
    }

    /// Runs the chain on this thread as a task did that was [recorded](Self::record): with the same
    /// clock readings, reads, timer firings, barriers and notices, and so to the same output or failure.
    ///
    /// It starts from a checkpoint in [`restore`](Self::restore) or in [`checkpoints`](Self::checkpoints),
    /// whose store it only reads. Sources must give the same records again. Sinks do write, so replace them.
    ///
    /// ```
    /// use postroom::{EventTime, IterSource, Stream};
    ///
    /// let pipeline = || {
    ///     Stream::from_source(IterSource::new(1..=9), EventTime::given())
    ///         .for_each("check", |n| if n == 7 { Err("unlucky".into()) } else { Ok(()) })
    /// };
    /// let task = pipeline().record(1 << 20).build()?;
    /// let (handle, error) = (task.handle(), task.run().unwrap_err());
    /// let recording = handle.recording().expect("the task records");
    ///
    /// let again = pipeline().replay(&recording)?.failure.expect("it fails again");
    /// assert_eq!(again.to_string(), error.to_string());
    /// # Ok::<(), postroom::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If it cannot start, or as soon as an operator has had another number of records or has another
    /// watermark than in the recorded run. The records' values are not compared.
    pub fn replay(self, recording: &[u8]) -> Result<Replayed, ReplayError> {
        let Self { chain, plan, settings, snapshot, checkpoints, .. } = self;
        let is_sound = plan.check().and_then(|()| plan.check_repeatable(settings.budget.is_some()));
        is_sound.map_err(ReplayError::Failed)?;
        replay(Boxed::new(chain), plan, settings, recording, |ids| match (snapshot, checkpoints) {
            (Some(snapshot), _) => RestorePoint::from_snapshot(snapshot).map(Some),
            (None, Some(checkpoints)) => checkpoints.oldest_of(ids),
            (None, None) => Ok(None),
        })
    }

    /// Has the task take durable checkpoints, and start from one.
    pub fn checkpoints(self, checkpoints: Checkpoints) -> Self {
        Self { checkpoints: Some(checkpoints), ..self }
    }

    /// For a host with its own coordinator, instead of [`checkpoints`](Self::checkpoints): hands
    /// each finished snapshot to `store`, on the task thread. Its error fails the task.
    ///
    /// The host starts snapshots, with [`Handle::barrier`](crate::Handle::barrier) or through the
    /// inputs, and says when they are [durable](crate::Handle::checkpoint_complete). A task that
    /// finishes or suspends takes one more, with the next id, and does not wait to hear of it.
    pub fn on_snapshot(
        self,
        store: impl FnMut(Snapshot) -> Result<(), BoxError> + 'static,
    ) -> Self {
        Self { on_snapshot: Some(Box::new(store)), ..self }
    }

    /// Restores state and timers but not watermarks, to recover from one that ran too far ahead.
    ///
    /// Use it for one run only: records that were late are then on time, so a window that has fired
    /// may fire again with them.
    pub fn reset_watermarks(mut self) -> Self {
        self.plan.resets_watermarks = true;
        self
    }

    /// For scheduled runs: when the input has no more, the task [suspends](crate::Handle::suspend)
    /// instead of finishing. Async calls are waited for, windows stay open and timers set, and the
    /// next run reads what has been added. A run without this ends the input for good. It needs checkpoints.
    pub fn suspend_at_end(mut self) -> Self {
        self.plan.suspends_at_end = true;
        self
    }

    /// Starts from the bytes of a [`Snapshot`].
    pub fn restore(self, snapshot: Vec<u8>) -> Self {
        Self { snapshot: Some(snapshot), ..self }
    }

    /// Makes the task, and locks its checkpoint store. Its operators are restored and opened when
    /// it first runs; reading a checkpoint blocks that first step.
    ///
    /// # Errors
    /// If a name is used twice, a setting is out of range, or the store or snapshot cannot be read.
    pub fn build(self) -> Result<Task, TaskError> {
        let Self { chain, plan, mut settings, snapshot, on_snapshot, checkpoints } = self;
        plan.check()?;
        if settings.recording_limit.is_some() {
            plan.check_repeatable(settings.budget.is_some())?;
        }
        let snapshots;
        (snapshots, settings.restore) = match (checkpoints, on_snapshot, snapshot) {
            (Some(checkpoints), None, None) => {
                let failed = |error| plan.error(None, error);
                let mut publisher = Box::new(
                    Publisher::new(checkpoints, settings.clock.clone(), true).map_err(failed)?,
                );
                let restore = publisher.begin_run().map_err(failed)?;
                let upload = Upload::new(publisher.client().clone(), 0);
                (Snapshots::Own(publisher, upload), restore)
            }
            (Some(_), ..) => {
                let mistake =
                    "`checkpoints` cannot go with `on_snapshot` or `restore`; leave one out";
                return Err(plan.invalid(mistake));
            }
            (None, on_snapshot, snapshot) => (
                on_snapshot.map_or(Snapshots::Nowhere, Snapshots::ToHost),
                snapshot
                    .map(RestorePoint::from_snapshot)
                    .transpose()
                    .map_err(|error| plan.error(None, error))?,
            ),
        };
        settings.checkpointed = snapshots.are_kept();
        check_suspends(&plan, &settings)?;
        Ok(Task::new(Boxed::new(chain), plan, settings, snapshots))
    }

    /// Makes a task of a job, and returns its stages too.
    pub(crate) fn join_job(
        mut self,
        name: &str,
        settings: Settings,
        member: Member,
        suspends_at_end: bool,
    ) -> Result<(Task, Vec<StagePlan>), TaskError> {
        name.clone_into(&mut self.plan.task);
        self.plan.check()?;
        if self.checkpoints.is_some() || self.on_snapshot.is_some() || self.snapshot.is_some() {
            let mistake = "a task of a job has no checkpoints of its own; use `Job::checkpoints`";
            return Err(self.plan.invalid(mistake));
        }
        if self.settings.recording_limit.is_some() {
            return Err(self
                .plan
                .invalid("a task of a job cannot `record`; run the chain as one task"));
        }
        if std::mem::replace(&mut self.plan.suspends_at_end, suspends_at_end) {
            let mistake = "the tasks of a job stop together; use `Job::suspend_at_end`";
            return Err(self.plan.invalid(mistake));
        }
        check_suspends(&self.plan, &settings)?;
        let stages = self.plan.stages.clone();
        Ok((
            Task::new(Boxed::new(self.chain), self.plan, settings, Snapshots::InJob(member)),
            stages,
        ))
    }
}

fn check_suspends(plan: &Plan, settings: &Settings) -> Result<(), TaskError> {
    if plan.suspends_at_end && !settings.checkpointed {
        let mistake = "`suspend_at_end` would lose what is still open; give it `checkpoints` too";
        return Err(plan.invalid(mistake));
    }
    Ok(())
}
