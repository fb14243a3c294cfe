//! One operator in a chain, and the path that records and watermarks take through it.
//!
//! A chain's type nests towards its head, as the builder wrote it. Each call walks to the head,
//! linking every operator to the one after it on the stack, so that a record runs back down
//! through direct calls.
//!
//! Invariant: an operator is given input only while it is not *busy*: its last `poll_ready` was
//! ready, and nothing waits in its overflow. While any operator is busy the task reads no input.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;

use postroom_mailbox::{BoxError, Timestamp};

use super::{Chain, Read, ReadRequest, Visit};
use crate::checkpoint::format::Phase;
use crate::event_time::TimeSignal;
use crate::operator::{AnyBackend, Context, Operator, Waiting};
use crate::runtime::{
    Downstream, Milestone, PanicGuard, Push, RecordId, Runtime, TimersAtEnd, UsageError,
};
use crate::state::Slot;
use crate::status::RecordCalls;

/// What becomes of a record that is emitted to an operator. It is one byte, so that most pay one test.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intake {
    Direct,
    /// It joins the [run](super::run).
    Runs,
    /// It joins the overflow.
    Busy,
}

pub(crate) struct Node<O: Operator> {
    pub(crate) operator: O,
    pub(crate) index: usize,
    pub(crate) calls: Arc<RecordCalls>,
    pub(super) intake: Intake,
    /// A panic unwound through this operator. The one furthest downstream is to blame.
    pub(super) unwound: bool,
    /// What was emitted to it while it was busy.
    pub(crate) overflow: VecDeque<(Push<O::In>, RecordId)>,
    pub(super) run: Vec<Waiting<O::In>>,
}

impl<O: Operator> Node<O> {
    pub(crate) fn new(index: usize, operator: O) -> Self {
        Self {
            operator,
            index,
            calls: Arc::default(),
            intake: Intake::Direct,
            unwound: false,
            overflow: VecDeque::new(),
            run: Vec::new(),
        }
    }

    /// Runs the operator's code, noting a panic.
    #[inline(always)]
    pub(crate) fn run<R>(&mut self, hook: impl FnOnce(&mut O) -> R) -> R {
        let guard = PanicGuard(&mut self.unwound);
        guard.disarm(hook(&mut self.operator))
    }

    #[inline(always)]
    pub(super) fn is_busy(&self) -> bool {
        self.intake == Intake::Busy
    }

    #[inline]
    pub(crate) fn set_busy(&mut self, busy: bool, rt: &mut Runtime) {
        if busy != self.is_busy() {
            self.intake = if busy { Intake::Busy } else { Intake::Direct };
            if busy { rt.flow.stall() } else { rt.flow.unstall() }
        }
    }

    /// Acts on the operator's keyed state, if it has any. For any other operator this compiles to nothing.
    #[inline(always)]
    pub(crate) fn with_backend<R>(
        &mut self,
        act: impl FnOnce(&mut dyn AnyBackend) -> R,
    ) -> Option<R> {
        self.run(|operator| operator.keyed_table().map(|table| act(table.0)))
    }

    /// Notes whether the final watermark fires keyed timers, and whether it must wait for others.
    #[cold]
    #[inline(never)]
    pub(super) fn meet_final_watermark(&mut self, rt: &mut Runtime) {
        let counts = self.with_backend(|it| it.counts()).unwrap_or_default();
        let state = &mut rt.stages[self.index];
        let fires_early =
            counts.processing_timers > 0 && rt.plan.timers_at_end != TimersAtEnd::Drop;
        if counts.event_timers > 0 || fires_early {
            state.ending.note_final_results();
        }
        state.holds_final_watermark = fires_early
            && !rt.lifecycle.has(Milestone::GivenFinalWatermark)
            && state.progress.phase == Phase::Running;
    }

    /// Fails an operator that says it is ready, but has left keyed timers unfired.
    #[inline(always)]
    pub(super) fn check_fired(&mut self, rt: &mut Runtime) -> bool {
        let has_due = self.with_backend(|it| it.has_due()) == Some(true);
        if has_due {
            self.fail(UsageError::TimersNotFired.into(), rt);
        }
        !has_due
    }

    /// Takes a hook's outcome, and returns whether it succeeded.
    #[inline(always)]
    pub(crate) fn check(&mut self, outcome: Result<(), BoxError>, rt: &mut Runtime) -> bool {
        outcome.map_err(|cause| self.fail(cause, rt)).is_ok()
    }

    #[cold]
    #[inline(never)]
    pub(super) fn fail(&mut self, cause: BoxError, rt: &mut Runtime) {
        rt.fail(Some(self.index), cause);
        // Staying busy keeps records away from it, so they need no check for a failure.
        self.set_busy(true, rt);
    }
}

/// A node joined to all that follows it, for the length of one call.
pub(crate) struct Link<'a, O: Operator, D> {
    pub(crate) node: &'a mut Node<O>,
    pub(crate) down: &'a mut D,
}

impl<O: Operator, D: Downstream<O::Out>> Link<'_, O, D> {
    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> Link<'_, O, D> {
        Link { node: self.node, down: self.down }
    }

    #[inline(always)]
    pub(crate) fn hook<R>(
        &mut self,
        rt: &mut Runtime,
        timestamp: Option<Timestamp>,
        hook: impl FnOnce(&mut O, &mut Context<'_, O::Out>) -> R,
    ) -> R {
        let mut cx = Context::new(rt, self.node.index, self.down, timestamp);
        let guard = PanicGuard(&mut self.node.unwound);
        guard.disarm(hook(&mut self.node.operator, &mut cx))
    }

    /// Returns whether the operator is ready. If not, it is busy.
    #[inline(always)]
    fn poll_ready(&mut self, rt: &mut Runtime) -> bool {
        match self.hook(
            rt,
            None,
            #[inline(always)]
            |operator, cx| operator.poll_ready(cx),
        ) {
            Poll::Ready(outcome) => self.check(outcome, rt),
            Poll::Pending => {
                self.node.set_busy(true, rt);
                false
            }
        }
    }

    /// Like `poll_ready`, and a ready operator's watermark is passed on.
    #[inline]
    pub(super) fn poll_settled(&mut self, rt: &mut Runtime) -> bool {
        let ready = self.poll_ready(rt) && self.node.check_fired(rt) && !rt.has_failed();
        if ready {
            let state = &mut rt.stages[self.node.index];
            state.settled = state.progress.watermark;
            Context::new(rt, self.node.index, self.down, None).forward_watermark();
        }
        ready
    }

    #[inline(always)]
    pub(super) fn deliver_record(
        &mut self,
        record: O::In,
        timestamp: Option<Timestamp>,
        guess: Option<Slot>,
        rt: &mut Runtime,
    ) -> bool {
        self.node.calls.begin();
        let outcome = self.hook(
            rt,
            timestamp,
            #[inline(always)]
            |operator, cx| operator.on_guessed_record(record, guess, cx),
        );
        let ready = self.check(outcome, rt) && self.poll_ready(rt);
        self.node.calls.end();
        ready
    }

    #[inline]
    pub(super) fn deliver_signal(&mut self, signal: TimeSignal, rt: &mut Runtime) -> bool {
        let outer = rt.enter(self.node.index);
        let state = &mut rt.stages[self.node.index];
        let idle = signal == TimeSignal::Idle;
        let outcome = match signal {
            TimeSignal::Watermark(time) if time > state.progress.watermark => {
                state.progress.watermark = time;
                let is_keyed = self.node.with_backend(|it| it.on_watermark(time)).is_some();
                if is_keyed && time == Timestamp::MAX {
                    self.node.meet_final_watermark(rt);
                }
                self.hook(rt, None, O::on_watermark)
            }
            TimeSignal::Watermark(_) => Ok(()),
            TimeSignal::Idle | TimeSignal::Active => {
                let changed = std::mem::replace(&mut state.idle, idle) != idle;
                let outcome = if changed { self.hook(rt, None, O::on_idleness) } else { Ok(()) };
                if changed && outcome.is_ok() {
                    Context::new(rt, self.node.index, self.down, None).forward_idleness();
                }
                outcome
            }
        };
        let ready = self.check(outcome, rt) && self.poll_settled(rt);
        rt.enter(outer);
        ready
    }
}

impl<O: Operator, D: Downstream<O::Out>> Downstream<O::In> for Link<'_, O, D> {
    #[inline(always)]
    fn record(&mut self, record: O::In, timestamp: Option<Timestamp>, rt: &mut Runtime) {
        // A copy stays in registers, where the original would be read again after every store.
        let mut link = self.reborrow();
        if Self::TAKES_RUNS && link.node.intake == Intake::Runs {
            link.join_run(record, timestamp, rt);
        } else if link.node.is_busy() {
            std::hint::cold_path();
            link.reborrow().park(Push::Record(record, timestamp), rt);
        } else {
            link.deliver_record(record, timestamp, None, rt);
        }
    }

    #[inline]
    fn signal(&mut self, signal: TimeSignal, rt: &mut Runtime) {
        self.end_run(rt);
        if self.node.is_busy() || rt.has_failed() {
            self.reborrow().park(Push::Signal(signal), rt);
        } else {
            self.deliver_signal(signal, rt);
        }
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        !self.node.is_busy() && self.down.has_room()
    }

    fn end_runs(&mut self, rt: &mut Runtime) {
        self.end_run(rt);
        self.down.end_runs(rt);
    }

    fn catch_up(&mut self, rt: &mut Runtime) {
        self.end_run(rt);
        self.down.catch_up(rt);
        rt.flow.refuel();
        self.settle(rt);
    }
}

/// A chain, then one more operator.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Then<C, O: Operator> {
    up: C,
    node: Node<O>,
}

impl<C, O: Operator> Then<C, O> {
    pub(crate) fn new(up: C, index: usize, operator: O) -> Self {
        Self { up, node: Node::new(index, operator) }
    }
}

impl<C: Chain<O::In>, O: Operator> Chain<O::Out> for Then<C, O> {
    type In = C::In;

    #[inline(always)]
    fn push(&mut self, item: Push<C::In>, down: &mut impl Downstream<O::Out>, rt: &mut Runtime) {
        self.up.push(item, &mut Link { node: &mut self.node, down }, rt);
    }

    #[inline(always)]
    fn read(
        &mut self,
        request: ReadRequest,
        down: &mut impl Downstream<O::Out>,
        rt: &mut Runtime,
    ) -> Read {
        self.up.read(request, &mut Link { node: &mut self.node, down }, rt)
    }

    fn with_stage(&mut self, index: usize, down: &mut impl Downstream<O::Out>, visit: Visit<'_>) {
        let mut link = Link { node: &mut self.node, down };
        if index == link.node.index {
            visit(&mut link)
        } else {
            self.up.with_stage(index, &mut link, visit)
        }
    }

    #[inline]
    fn has_room(&self) -> bool {
        !self.node.is_busy() && self.up.has_room()
    }

    fn renumber(&mut self, offset: usize) {
        self.node.index += offset;
        self.up.renumber(offset);
    }
}
