//! What a hook can reach.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use postroom_mailbox::{Schedule, TimerError, TimerId, Timestamp};

use crate::checkpoint::Share;
use crate::checkpoint::format::Phase;
use crate::runtime::{Downstream, Hook, Milestone, RecordId, Runtime, StageState, UsageError};

/// How many more records an operator should take that holds unfinished ones, and can save them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intake {
    /// Up to its capacity.
    Normal,
    /// Up to `extra` beyond its capacity, because a snapshot is waiting and will save them.
    Save { extra: usize },
    /// None until it has finished those that it has, because the task stops without saving them.
    Drain,
}

/// Processing time, timers and wake-ups. Every hook but `snapshot` and `restore` has one: as it is
/// if the hook cannot emit, and otherwise inside its [`Context`] or
/// [`SourceContext`](crate::SourceContext).
#[derive(derive_more::Debug)]
#[debug("TaskContext({:?})", self.name())]
pub struct TaskContext<'a> {
    pub(crate) rt: &'a mut Runtime,
    pub(crate) stage: usize,
}

impl TaskContext<'_> {
    #[inline]
    pub(crate) fn state(&self) -> &StageState {
        &self.rt.stages[self.stage]
    }

    #[inline]
    pub(crate) fn state_mut(&mut self) -> &mut StageState {
        &mut self.rt.stages[self.stage]
    }

    /// The operator's name.
    #[inline]
    pub fn name(&self) -> &str {
        &self.rt.plan.stages[self.stage].name
    }

    /// The current processing time. It never falls, across a restore too.
    #[inline]
    pub fn now(&self) -> Timestamp {
        self.rt.settings.clock.now()
    }

    /// Sets a processing-time timer for the whole operator, whose `on_timer` is given `tag`.
    /// Unlike a key's timers it is not in snapshots: set it again in `open`.
    ///
    /// If it does not repeat and is still set when the input ends, it [fires then](crate::TimersAtEnd),
    /// unless the operator has an `end_input` or a `finish` of its own to see to that.
    ///
    /// # Errors
    /// For a period of zero, once the task is closing, or if no timer thread can be started.
    pub fn set_timer(&mut self, schedule: Schedule, tag: u64) -> Result<TimerId, TimerError> {
        let id = self.state_mut().timers.set(schedule, tag)?;
        self.rt.host.note_new_timer();
        Ok(id)
    }

    /// Cancels a timer, even one that is already due. Returns whether it would still have fired.
    #[inline]
    pub fn cancel_timer(&mut self, id: TimerId) -> bool {
        self.state_mut().timers.cancel(id)
    }

    /// Gives the task another turn, in which pending hooks and sources are polled again. Any
    /// thread may wake it or a clone of it.
    #[inline]
    pub fn waker(&self) -> &Waker {
        &self.rt.host.waker
    }

    /// Gives the task another turn within `delay`, perhaps sooner, so a hook should ask each time
    /// that it is pending. Unlike a timer, this works while the task is stopping too.
    #[inline]
    pub fn wake_after(&mut self, delay: Duration) {
        self.rt.wake_at(self.monotonic().saturating_add(delay));
    }

    /// The time since some fixed moment of this run. Setting the wall clock does not move it.
    #[inline]
    pub fn monotonic(&self) -> Duration {
        self.rt.settings.clock.monotonic()
    }

    /// Whether it should leave slow work to another thread. It should not under a
    /// [`ManualClock`](crate::ManualClock), where a test expects each run to take the same steps, or in a
    /// [`Driver`](crate::host::Driver), whose host owns all threads.
    pub fn runs_in_real_time(&self) -> bool {
        self.rt.settings.clock.is_system() && self.rt.host.timer_waker.is_some()
    }

    /// A number that the tasks of one run of a job share, and that no other running task has.
    pub fn run_id(&self) -> usize {
        Arc::as_ptr(&self.rt.settings.floor).addr()
    }

    /// For a sink that writes outside the process to call first as it opens. It is called for a
    /// [`TwoPhaseSink`](crate::TwoPhaseSink).
    ///
    /// # Errors
    /// If this is a [replay](crate::Pipeline::replay).
    pub fn refuse_replay(&self) -> Result<(), UsageError> {
        if self.rt.is_replay() { Err(UsageError::SinkInReplay) } else { Ok(()) }
    }

    /// Whether a hook upstream has emitted up to the [limit](crate::Stream::overflow_limit) and goes on, so that
    /// the task fails if this operator is not ready now. One that only waits for a thread of its own should block.
    pub fn needs_room(&self) -> bool {
        self.rt.flow.needs_room
    }

    /// This task's place among those that run the operator. A source must read only that share of its
    /// input, which on a [broadcast](crate::KeyedStream::process_with_broadcast) side is the whole.
    #[inline]
    pub fn share(&self) -> Share {
        self.state().asked_for_share.store(true, Relaxed);
        if self.rt.is_replicated(self.stage) { Share::WHOLE } else { self.rt.settings.share }
    }

    /// Whether snapshots are kept, so that a later run can carry on from this one.
    pub fn is_checkpointed(&self) -> bool {
        self.rt.settings.checkpointed
    }

    /// Whether all output has left the chain, which neither failed nor was cancelled.
    pub(crate) fn is_closing_cleanly(&self) -> bool {
        self.rt.lifecycle.has(Milestone::ClosingCleanly) && !self.rt.has_failed()
    }

    pub(crate) fn intake(&mut self) -> Intake {
        let rt = &mut *self.rt;
        let for_barrier = rt.flow.overfill();
        match (rt.lifecycle.has(Milestone::Suspending), rt.settings.checkpointed) {
            (false, _) if !for_barrier => Intake::Normal,
            (true, false) => Intake::Drain,
            // Saved calls would never be answered, since each run would end before their results came.
            (true, true) if rt.plan.suspends_at_end && !for_barrier => Intake::Drain,
            _ => Intake::Save { extra: rt.plan.overflow_limit },
        }
    }

    /// For an operator that only a barrier empties. Asks for one, and returns whether to take no more
    /// records: not if none would come, or if one is behind those records.
    #[cold]
    pub(crate) fn waits_for_checkpoint(&mut self) -> bool {
        self.rt.settings.has_base.is_some()
            && !self.has_finished()
            && !self.rt.flow.overfill()
            && self.rt.flow.ask_for_barrier()
    }

    #[inline]
    pub(crate) fn record_id(&self) -> RecordId {
        self.rt.failure.record()
    }

    /// Says that its state has changed with no record, watermark, call or operator's timer to show for
    /// that, so that the next periodic checkpoint is not skipped.
    pub fn note_change(&mut self) {
        self.state_mut().changes += 1;
    }

    pub(crate) fn has_timer(&self) -> bool {
        self.state().timers.until_next().is_some()
    }

    /// Called by a hook's default body, to say that the operator does not override it.
    #[inline(always)]
    pub(crate) fn leave_out(&mut self, hook: Hook) {
        self.state_mut().ending.note_default(hook);
    }

    pub(crate) fn assumes_order(&self) -> bool {
        self.state().assumes_order
    }

    /// Whether `watermark` is the final one, and came because the input ended.
    pub(crate) fn has_time_ended(&self, watermark: Timestamp) -> bool {
        watermark == Timestamp::MAX && !self.rt.lifecycle.has(Milestone::GivenFinalWatermark)
    }

    /// For a head: whether the end of its input is only the end of this run.
    pub(crate) fn ends_only_this_run(&self) -> bool {
        let plan = &self.rt.plan;
        plan.suspends_at_end
            && plan.is_input(self.stage)
            && !self.state().gates.feeds_only_broadcasts()
    }

    pub(crate) fn is_chain_open(&self) -> bool {
        self.rt.lifecycle.has(Milestone::Opened)
    }

    pub(crate) fn has_chain_succeeded(&self) -> bool {
        self.rt.lifecycle.has(Milestone::Succeeded)
    }

    pub(crate) fn has_input_ended(&self) -> bool {
        self.state().has_input_ended()
    }

    pub(crate) fn has_finished(&self) -> bool {
        self.state().progress.phase >= Phase::Finishing
    }
}

/// An operator's output and event time, and through `Deref` all that a [`TaskContext`] has.
#[derive(derive_more::Debug)]
#[debug("Context({:?}, {timestamp:?})", self.name())]
pub struct Context<'a, Out> {
    pub(crate) task: TaskContext<'a>,
    pub(crate) down: &'a mut dyn Downstream<Out>,
    pub(crate) timestamp: Option<Timestamp>,
}

// Every method on the record path is inlined, and none lets `self` escape. The compiler then sees
// what `down` is, and turns the virtual call into straight code.
impl<'a, Out> Context<'a, Out> {
    #[inline(always)]
    pub(crate) fn new(
        rt: &'a mut Runtime,
        stage: usize,
        down: &'a mut dyn Downstream<Out>,
        timestamp: Option<Timestamp>,
    ) -> Self {
        Self { task: TaskContext { rt, stage }, down, timestamp }
    }

    /// A copy, to hand to code that is not inlined.
    #[inline(always)]
    pub(crate) fn at(&mut self, timestamp: Option<Timestamp>) -> Context<'_, Out> {
        Context::new(self.task.rt, self.task.stage, self.down, timestamp)
    }

    /// Sends a record downstream, with the current [timestamp](Self::timestamp).
    ///
    /// If downstream cannot take the record, it waits in an overflow. At the
    /// [limit](crate::Stream::overflow_limit) of that the task fails, or blocks for a file sink's disk.
    /// To emit without bound, check [`has_room`](Self::has_room).
    #[inline(always)]
    pub fn emit(&mut self, record: Out) {
        self.down.record(record, self.timestamp, self.task.rt);
    }

    /// Like [`emit`](Self::emit), with another timestamp.
    #[inline(always)]
    pub fn emit_at(&mut self, record: Out, timestamp: Timestamp) {
        self.down.record(record, Some(timestamp), self.task.rt);
    }

    /// Whether to emit one more of many records now. It is `false` when downstream is full, and
    /// when the task has other things to do. The operator should then keep its place, and carry on
    /// in [`poll_ready`](super::Operator::poll_ready).
    #[inline(always)]
    pub fn has_room(&mut self) -> bool {
        self.down.has_room() && self.task.rt.flow.take_fuel()
    }

    /// The timestamp of the record or event-time timer being handled, if there is one.
    #[inline]
    pub fn timestamp(&self) -> Option<Timestamp> {
        self.timestamp
    }

    /// The operator's current watermark, which starts as [`Timestamp::MIN`].
    #[inline]
    pub fn watermark(&self) -> Timestamp {
        self.task.state().progress.watermark
    }

    /// Sets the [`watermark`](Self::watermark) that one key sees. It is never passed downstream.
    pub(crate) fn replace_watermark(&mut self, watermark: Timestamp) -> Timestamp {
        std::mem::replace(&mut self.task.state_mut().progress.watermark, watermark)
    }

    /// Whether the operator's input is idle.
    pub fn is_idle(&self) -> bool {
        self.task.state().idle
    }

    /// Keeps the watermark that downstream sees from passing `limit`, so that records emitted
    /// later are not late. Call it again to move the limit, and with [`Timestamp::MAX`] to lift it.
    pub fn hold_watermark(&mut self, limit: Timestamp) {
        self.task.state_mut().progress.hold = limit;
        self.forward_watermark();
    }

    /// Like [`hold_watermark`](Self::hold_watermark), for an operator whose watermarks wait for
    /// nothing else, and so go on while it is not ready.
    pub(crate) fn release_watermark(&mut self, limit: Timestamp) {
        self.task.state_mut().settled = self.watermark();
        self.hold_watermark(limit);
    }

    #[inline(always)]
    pub(crate) fn forward_watermark(&mut self) {
        if let Some(signal) = self.task.state_mut().next_watermark() {
            self.down.signal(signal, self.task.rt);
        }
    }

    /// Keeps downstream from hearing that the input is idle, or lets it.
    pub(crate) fn hold_idleness(&mut self, hold: bool) {
        self.task.state_mut().holds_idleness = hold;
        self.forward_idleness();
    }

    pub(crate) fn forward_idleness(&mut self) {
        if let Some(signal) = self.task.state_mut().next_idleness() {
            self.down.signal(signal, self.task.rt);
        }
    }

    /// Counts a record that was late, for [`Report`](crate::Report).
    #[inline]
    pub fn count_late_record(&mut self) {
        self.task.state_mut().progress.late_records += 1;
    }

    /// See [`TaskContext::set_timer`].
    ///
    /// # Errors
    /// As there.
    // Through `DerefMut`, the schedule could not be computed from `cx.now()` in the same call.
    #[inline]
    pub fn set_timer(&mut self, schedule: Schedule, tag: u64) -> Result<TimerId, TimerError> {
        self.at(None).task.set_timer(schedule, tag)
    }
}

impl<'a, Out> Deref for Context<'a, Out> {
    type Target = TaskContext<'a>;

    #[inline(always)]
    fn deref(&self) -> &TaskContext<'a> {
        &self.task
    }
}

impl<Out> DerefMut for Context<'_, Out> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.task
    }
}
