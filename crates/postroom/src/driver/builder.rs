//! Sets up a driver.

use std::marker::PhantomData;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::task::Waker;

use postroom_mailbox::{Clock, MailFlag};

use super::{Driver, Outlet};
use crate::chain::Chain;
use crate::checkpoint::{RestorePoint, Share};
use crate::executor::Executor;
use crate::runtime::{Directory, Host, Plan, Settings, StagePlan, Survey, TaskError};
use crate::state::{Budget, StateMemory};

/// Sets up a [`Driver`]. Made by [`Stream::driver`](crate::Stream::driver).
#[derive(derive_more::Debug)]
#[debug("DriverBuilder({:?})", self.plan.task)]
#[must_use]
pub struct DriverBuilder<T, C> {
    chain: C,
    plan: Plan,
    has_outputs: bool,
    settings: Settings,
    waker: Waker,
    snapshot: Option<Vec<u8>>,
    /// The stages of the driver that it feeds.
    next: Vec<StagePlan>,
    output: PhantomData<fn() -> T>,
}

impl<T, C: Chain<T>> DriverBuilder<T, C> {
    pub(crate) fn new(chain: C, plan: Plan, settings: Settings, has_outputs: bool) -> Self {
        let (waker, snapshot, next) = (Waker::noop().clone(), None, Vec::new());
        Self { chain, plan, has_outputs, settings, waker, snapshot, next, output: PhantomData }
    }

    /// The name that errors carry.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.plan.task = name.into();
        self
    }

    /// The source of processing time. The default is the system's clock.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.settings.clock = clock;
        self
    }

    /// See [`Pipeline::key_groups`](crate::Pipeline::key_groups).
    pub fn key_groups(mut self, groups: NonZeroU16) -> Self {
        self.settings.key_groups = groups.get();
        self
    }

    /// See [`Pipeline::state_memory`](crate::Pipeline::state_memory). A snapshot's bytes do not count.
    pub fn state_memory(mut self, memory: impl Into<StateMemory>) -> Self {
        self.settings.budget = Some(Budget::new(memory.into()));
        self
    }

    /// Woken when the host should call [`Driver::poll`]: an operator can go on, a call has come,
    /// or a timer was set. It may be woken from inside any of the driver's methods.
    pub fn waker(self, waker: Waker) -> Self {
        Self { waker, ..self }
    }

    /// Says that the host pushes its outputs into `other`, or drivers like it, in one run of one job. The two
    /// then have one [`run_id`](crate::TaskContext::run_id) and [align](crate::EventTime::max_drift) with
    /// each other, and a table join there knows which of the sources here is its table.
    pub fn feeding<U>(mut self, other: &Driver<U, impl Chain<U>>) -> Self {
        self.next.clone_from(&other.executor.plan().stages);
        self.settings.floor = Arc::clone(&other.executor.rt.settings.floor);
        self
    }

    /// Says that the host keeps snapshots, and takes a last one after the input ends. Two-phase
    /// sinks then commit only on [`Driver::checkpoint_complete`], and not when the input ends.
    pub fn checkpointed(mut self) -> Self {
        self.settings.checkpointed = true;
        self
    }

    /// For one of several drivers that keep no snapshots: its two-phase sinks commit only on
    /// [`Driver::commit`], so that none does unless all have finished.
    pub fn committed_by_host(mut self) -> Self {
        self.settings.commits_alone = false;
        self
    }

    /// Starts from the bytes of a [`Snapshot`](crate::Snapshot), which implies
    /// [`checkpointed`](Self::checkpointed).
    pub fn restore(self, snapshot: Vec<u8>) -> Self {
        Self { snapshot: Some(snapshot), ..self.checkpointed() }
    }

    /// Makes it one of several drivers that run the same operators, each for its own
    /// [keys](crate::host::KeyRouter).
    pub fn share(mut self, share: Share) -> Self {
        self.settings.share = share;
        self
    }

    /// Like [`restore`](Self::restore), from a checkpoint of several drivers. The host must send the
    /// watermark, idleness and end of its input again, as its own first outputs do, and
    /// [check](RestorePoint::check_restored) that no state is left over.
    pub fn restore_part_of(mut self, point: &RestorePoint) -> Self {
        (self.settings.restore, self.settings.alone) = (Some(point.clone()), false);
        Self { snapshot: None, ..self.checkpointed() }
    }

    /// See [`Pipeline::reset_watermarks`](crate::Pipeline::reset_watermarks).
    pub fn reset_watermarks(mut self) -> Self {
        self.plan.resets_watermarks = true;
        self
    }

    /// Restores and opens every operator.
    ///
    /// # Errors
    /// If the chain was built wrongly, the snapshot does not fit it, or an operator fails.
    pub fn open(self) -> Result<Driver<T, C>, TaskError> {
        let mut driver = self.open_held()?;
        driver.release()?;
        Ok(driver)
    }

    /// Like [`open`](Self::open), but sinks commit and discard nothing until [`Driver::release`]. Open
    /// all the drivers of a checkpoint first, so that nothing has changed if one of them refuses it.
    ///
    /// # Errors
    /// As [`open`](Self::open).
    pub fn open_held(self) -> Result<Driver<T, C>, TaskError> {
        let Self { chain, plan, has_outputs, mut settings, waker, snapshot, next, .. } = self;
        plan.check()?;
        if !plan.lanes.is_empty() {
            let mistake = "a driver reads no inputs; start from a source or `Stream::pushed`, or build a task";
            return Err(plan.invalid(mistake));
        }
        if plan.suspends_at_end {
            return Err(
                plan.invalid("a driver has no `suspend_at_end`; leave that out, or build a task")
            );
        }
        if settings.share.count() > settings.key_groups.into() {
            return Err(plan.invalid("there are more tasks than key groups; raise `key_groups`"));
        }
        if let Some(bytes) = snapshot {
            let point = RestorePoint::from_snapshot(bytes).map_err(|it| plan.error(None, it))?;
            (settings.restore, settings.alone) = (Some(point), true);
        }
        let survey = Survey::of_feeder(&plan, settings.share.count(), next)
            .map_err(|it| plan.error(None, it))?;
        let (post, calls) = crossbeam_channel::unbounded();
        let route = {
            let waker = waker.clone();
            move |call| post.send(call).map_or((), |()| waker.wake_by_ref())
        };
        let directory = Arc::new(Directory::new(&plan, Arc::new(route), None));
        let host = Host { waker, timer_waker: None, mail: MailFlag::default(), directory };
        let outlet = Outlet::new(has_outputs);
        let mut driver = Driver {
            executor: Executor::new(chain, outlet, plan, settings, host),
            calls: Some(calls),
            until_turn: 1,
        };
        driver.executor.open(Arc::new(survey));
        driver.settle()?;
        Ok(driver)
    }
}
