//! Runs a chain through its whole life. [`Task`](crate::Task) and [`Driver`](crate::host::Driver) are
//! each a thin layer over this, so they cannot disagree.
//!
//! Nothing here blocks, and every call does bounded work. A failure is latched: from then on no
//! operator runs, except to close.

mod barriers;
mod changes;
mod ending;
mod figures;
mod gates;
mod pending;
mod replay;
mod restore;

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

pub(crate) use figures::Totals;
use gates::Gates;
use pending::{Barriers, PendingBarrier, Sweep};
use postroom_mailbox::{BoxError, Clock, Panicked};
use restore::lacks_position;

use crate::chain::{Chain, Notice, Read, ReadRequest, Stage};
use crate::checkpoint::RestorePoint;
use crate::operator::{Element, Introspect, TaskContext};
use crate::recording::Step;
use crate::runtime::{
    Call, Directory, Downstream, Host, Milestone, Nowhere, Plan, Push, RecordId, Runtime, Settings,
    Survey, TaskError,
};
use crate::status::{RecordCalls, Whereabouts};

const LONG_TURN: Duration = Duration::from_millis(1);
/// Records that take this long gain nothing from a run, whose first would wait a millisecond.
const SLOW_RECORD: Duration = Duration::from_micros(16);

/// What follows the last operator.
pub(crate) trait Tail<T>: Downstream<T> {
    /// Takes a barrier or its cancellation, in its place among the records.
    fn mark(&mut self, _: Element<T>) {}
}

impl<T> Tail<T> for Nowhere {}

pub(crate) struct Executor<T, C, D> {
    chain: C,
    pub(crate) tail: D,
    pub(crate) rt: Runtime,
    barriers: Barriers,
    /// By stage, the calls that must wait for a barrier that has already passed it.
    deferred: BTreeMap<usize, Vec<Call>>,
    gates: Gates,
    /// Each stage's count of records.
    calls: Vec<Arc<RecordCalls>>,
    /// The [tally](Self::tally) at the last snapshot, until a change has been taken.
    unchanged_at: Option<u64>,
    /// The store is too far behind for anything to run that would encode more.
    held: bool,
    /// How many records a turn may read during a sweep.
    sweeping_budget: u32,
    /// Some operator has had state large enough for runs of records.
    has_runs: bool,
    /// Since then a read has been timed, and the last one's records were not slow.
    is_quick: bool,
    output: PhantomData<fn() -> T>,
}

impl<T, C: Chain<T>, D: Tail<T>> Executor<T, C, D> {
    /// Runs no user code yet.
    pub(crate) fn new(chain: C, tail: D, plan: Plan, settings: Settings, host: Host) -> Self {
        let mut executor = Self {
            chain,
            tail,
            rt: Runtime::new(plan, settings, host),
            barriers: Barriers::default(),
            deferred: BTreeMap::new(),
            gates: Gates::default(),
            calls: Vec::new(),
            unchanged_at: None,
            held: false,
            sweeping_budget: 1,
            has_runs: false,
            is_quick: false,
            output: PhantomData,
        };
        let calls =
            executor.stages().filter_map(|index| executor.with_stage(index, |it, _| it.calls()));
        executor.calls = calls.collect();
        executor
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.rt.plan
    }

    pub(crate) fn rename(&mut self, name: &str) {
        name.clone_into(&mut self.rt.plan.task);
    }

    pub(crate) fn directory(&self) -> &Directory {
        &self.rt.host.directory
    }

    fn stages(&self) -> std::ops::Range<usize> {
        0..self.rt.stages.len()
    }

    /// Runs `work` on one stage, blaming a panic on the operator that it came from.
    fn with_stage<R>(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut dyn Stage, &mut Runtime) -> R,
    ) -> Option<R> {
        let (mut work, mut result) = (Some(work), None);
        let Self { chain, tail, rt, .. } = self;
        let outer = rt.enter(index);
        let mut visit = |stage: &mut dyn Stage| result = work.take().map(|work| work(stage, rt));
        if let Err(panic) = Panicked::catch(|| chain.with_stage(index, tail, &mut visit)) {
            self.blame(panic, Some(index));
        }
        self.rt.enter(outer);
        result
    }

    /// Like `with_stage`, unless the chain has failed.
    fn run_stage<R>(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut dyn Stage, &mut Runtime) -> R,
    ) -> Option<R> {
        if self.rt.has_failed() { None } else { self.with_stage(index, work) }
    }

    #[cold]
    fn blame(&mut self, panic: Panicked, mut culprit: Option<usize>) {
        let mut cause = BoxError::from(panic);
        for index in self.stages() {
            self.chain.with_stage(index, &mut self.tail, &mut |stage| {
                culprit = stage.take_unwound().then_some(index).or(culprit);
                if let Ok(Some(unread)) = Panicked::catch(|| stage.table()?.0.take_failure()) {
                    cause = unread.into();
                }
            });
        }
        self.rt.fail(culprit, cause);
    }

    /// Returns the latched failure, if there is one.
    #[inline]
    pub(crate) fn check(&self) -> Result<(), TaskError> {
        self.rt.failure.error().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.rt.has_failed()
    }

    /// Fails the chain for a cause that is no operator's.
    pub(crate) fn fail(&mut self, cause: impl Into<BoxError>) {
        self.rt.fail(None, cause);
    }

    /// Opens a chain that is in no job.
    pub(crate) fn open_alone(&mut self) {
        match Survey::of(&[&self.plan().stages]) {
            Ok(survey) => self.open(Arc::new(survey)),
            Err(mistake) => self.fail(mistake),
        }
    }

    /// Restores and opens each operator, tail to head.
    pub(crate) fn open(&mut self, survey: Arc<Survey>) {
        self.adopt(survey);
        // A single driver that a host pushes into stays finished, since it cannot look for new input.
        let may_reopen = (self.plan().reads || !self.rt.settings.alone)
            && !self.rt.player().is_some_and(|player| player.is_mid_run);
        self.note_start(self.rt.settings.restore.as_ref().map(RestorePoint::id), false);
        let restore =
            self.rt.settings.restore.take().map(|it| if may_reopen { it.reopened() } else { it });
        for stage in self.stages() {
            self.run_stage(stage, |it, rt| {
                it.table().map(|it| it.0.attach(&TaskContext { rt, stage }))
            });
        }
        restore.iter().for_each(|restore| self.begin_restore(restore));
        for index in self.stages().rev() {
            restore.iter().for_each(|restore| self.restore_stage(index, restore));
            self.run_stage(index, |stage, rt| stage.open(rt));
        }
        if restore.is_some() {
            self.repeat_idleness();
        }
    }

    /// Says that nothing can refuse the checkpoint any more, so that operators may act on it.
    pub(crate) fn release(&mut self) {
        self.rt.lifecycle.reach(Milestone::Opened);
        self.rt.flow.run_again();
        self.watch_for_changes();
    }

    /// Whether the chain can take input now.
    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        self.is_settled() && !self.has_input_ended()
    }

    /// Whether no operator has paused work, and no barrier is waiting.
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        !self.rt.flow.is_stalled()
    }

    /// Whether [`advance`](Self::advance) has more to do at once. If not, the waker will say when.
    #[inline]
    pub(crate) fn is_runnable(&self) -> bool {
        self.rt.flow.is_runnable()
    }

    /// Carries on with all that is paused: a barrier, timers, operators' own work, and the ending.
    pub(crate) fn advance(&mut self) {
        self.rt.flow.take_runnable();
        self.advance_barrier();
        match &self.barriers.sweep {
            _ if self.barriers.holds_operators() || self.held => {}
            Some(sweep) if !self.rt.flow.is_repeatable() => self.resume_beside_sweep(sweep.steps),
            _ => self.resume_all(),
        }
    }

    fn resume_all(&mut self) {
        self.rt.note(Step::Resume);
        for call in std::mem::take(&mut self.deferred).into_values().flatten() {
            self.run_call(call);
        }
        self.resume_from(0);
        self.advance_ending();
    }

    pub(crate) fn resume(&mut self) {
        self.resume_from(0);
    }

    /// Tail first, so that each operator finds the room that those after it have made.
    fn resume_from(&mut self, first: usize) {
        for index in (first..self.stages().end).rev() {
            self.has_runs |= self.run_stage(index, |stage, rt| stage.resume(rt)) == Some(true);
        }
    }

    /// The chain must be [ready](Self::is_ready).
    #[inline(always)]
    pub(crate) fn push(&mut self, item: Push<C::In>) {
        self.rt.flow.refuel();
        if let Err(panic) = Panicked::catch(|| self.chain.push(item, &mut self.tail, &mut self.rt))
        {
            self.blame(panic, None);
        }
    }

    /// The chain must be [ready](Self::is_ready).
    pub(crate) fn read(&mut self, stopping: bool) -> Read {
        if !self.is_sweeping() {
            return self.read_at_most(self.rt.flow.budget(), stopping);
        }
        // A sweep gets one slice in each turn, so costly records must not make turns long.
        let start = self.monotonic();
        let read = self.read_at_most(self.sweeping_budget, stopping);
        self.sweeping_budget = match self.monotonic().saturating_sub(start) {
            took if took > LONG_TURN => self.sweeping_budget.div_ceil(2),
            _ if matches!(read, Read::More) => self.rt.flow.budget().min(self.sweeping_budget * 2),
            _ => self.sweeping_budget,
        };
        read
    }

    fn read_at_most(&mut self, budget: u32, stopping: bool) -> Read {
        let began = self.has_runs.then(|| (self.monotonic(), self.records_read()));
        if self.is_quick {
            self.allow_runs(true);
        }
        self.rt.flow.refuel();
        let read =
            || self.chain.read(ReadRequest { budget, stopping }, &mut self.tail, &mut self.rt);
        let read = Panicked::catch(read);
        if read.is_err() {
            self.rt.flow.note_failing();
        }
        // Before a panic is latched, since what is left in a run came before it.
        if self.is_quick {
            self.allow_runs(false);
        }
        let read = read.unwrap_or_else(|panic| {
            self.blame(panic, None);
            Read::More
        });
        self.rt.enter(Whereabouts::NOWHERE);
        self.rt.failure.set_record(RecordId::NONE);
        if let Some((start, before)) = began
            && let records @ 1.. = (self.records_read() - before) as u32
        {
            self.is_quick = self.monotonic().saturating_sub(start) < SLOW_RECORD * records;
        }
        read
    }

    fn allow_runs(&mut self, allow: bool) {
        self.stages()
            .for_each(|index| _ = self.run_stage(index, |it, rt| it.allow_runs(allow, rt)));
    }

    /// Makes turns shorter, so that a simulation interleaves them finely.
    pub(crate) fn set_budget(&mut self, steps: u32) {
        self.rt.flow.set_budget(steps);
        self.sweeping_budget = self.sweeping_budget.min(steps);
    }

    pub(crate) fn set_held(&mut self, held: bool) {
        match (std::mem::replace(&mut self.held, held), held) {
            (false, true) => self.rt.flow.stall(),
            (true, false) => {
                self.rt.flow.unstall();
                self.rt.flow.run_again();
            }
            _ => {}
        }
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.rt.settings.clock
    }

    pub(crate) fn monotonic(&self) -> Duration {
        self.rt.settings.clock.monotonic()
    }

    pub(crate) fn waker(&self) -> &Waker {
        &self.rt.host.waker
    }

    pub(crate) fn wake_at(&mut self, due: Duration) {
        self.rt.wake_at(due);
    }

    /// Has the next [`advance`](Self::advance) look for timers that are due.
    pub(crate) fn check_timers(&mut self) {
        self.rt.note(Step::CheckTimers);
        self.rt.stages.iter_mut().for_each(|stage| stage.timers.check());
        self.rt.alarm.acknowledge();
    }

    pub(crate) fn until_next_timer(&self) -> Option<Duration> {
        self.rt
            .stages
            .iter()
            // Timers that are due already wait for room, and must not hide the wake-up that makes it.
            .filter(|stage| !stage.timers.may_be_due())
            .filter_map(|stage| stage.timers.until_next())
            .chain(self.rt.alarm.until_due())
            .min()
    }

    /// Says that the task will stop with work undone, which its last snapshot saves if it has one.
    pub(crate) fn begin_suspending(&mut self) {
        self.rt.note(Step::BeginSuspending);
        self.rt.lifecycle.reach(Milestone::Suspending);
        self.rt.flow.run_again();
    }

    /// From now on only the timers that are due already fire.
    pub(crate) fn quiesce_timers(&mut self) {
        self.rt.note(Step::QuiesceTimers);
        self.stages().for_each(|index| self.rt.stages[index].timers.quiesce());
    }

    pub(crate) fn call(&mut self, call: Call) {
        if !self.directory().is_addressee_of(&call) {
            call.refuse("the call was sent through an input of another task");
        } else if call.may_emit && self.rt.lifecycle.has(Milestone::ReadOnly) {
            call.refuse("the task is stopping, and takes only queries");
        } else if self.deferred.contains_key(&call.stage)
            || call.may_emit && self.barriers.has_passed(call.stage)
        {
            self.deferred.entry(call.stage).or_default().push(call);
        } else {
            self.run_call(call);
        }
    }

    /// Refuses calls from now on, whose changes would be in no snapshot. Queries still run.
    pub(crate) fn refuse_changes(&mut self) {
        self.rt.note(Step::RefuseChanges);
        self.rt.lifecycle.reach(Milestone::ReadOnly);
    }

    fn run_call(&mut self, call: Call) {
        if call.may_emit {
            self.rt.note(Step::Call(call.stage));
        }
        self.rt.stages[call.stage].changes += u64::from(call.may_emit);
        self.run_stage(call.stage, |stage, rt| stage.call(call, rt));
    }

    /// Lends `read` the value that a call to this stage would borrow.
    pub(crate) fn inspect<R>(&mut self, index: usize, read: impl FnOnce(&dyn Any) -> R) -> R {
        let (mut read, mut result) = (Some(read), None);
        self.chain.with_stage(index, &mut self.tail, &mut |stage| {
            result = read.take().map(|read| read(stage.call_target()));
        });
        result.expect("every stage is visited")
    }

    /// Tail to head. One operator's failure does not keep the rest from being told.
    fn notify_all(&mut self, hook: &Notice) {
        for index in self.stages().rev() {
            self.with_stage(index, |stage, rt| stage.notify(hook, rt));
        }
    }

    /// Closes every operator, the first time. Returns how many elements and calls never ran.
    pub(crate) fn close(&mut self, cleanly: bool) -> usize {
        if !self.rt.lifecycle.reach(Milestone::Closing) {
            return 0;
        }
        self.rt.note(Step::Close { cleanly });
        self.place_failure();
        self.rt.failure.set_record(RecordId::NONE);
        self.rt.stages.iter_mut().for_each(|stage| stage.timers.shutdown());
        self.rt.alarm.shutdown();
        if cleanly && self.is_settled() {
            self.rt.lifecycle.reach(Milestone::ClosingCleanly);
        }
        self.notify_all(&Notice::Close);
        self.note_end();
        let left = |it: &mut dyn Stage, _: &mut Runtime| {
            it.overflow() + it.introspect().map_or(0, Introspect::unsent)
        };
        let parked: usize = self.stages().filter_map(|index| self.with_stage(index, left)).sum();
        parked + std::mem::take(&mut self.deferred).into_values().flatten().count()
    }
}
