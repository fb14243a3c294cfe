//! One operator in a chain, and the path that records and watermarks take through it.
//!
//! Invariant: an operator is given input only while it is not *busy*: its last `poll_ready` was
//! ready, and nothing waits in its overflow. While any operator is busy the task reads no input.
//!
//! An operator whose state is too large for the cache would wait for memory at every record. While
//! the task reads, such an operator *gathers* a few records in its overflow, fetches all their state
//! at once, and then handles them in order. Nothing stays gathered once the read returns.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;

use postroom_mailbox::{BoxError, Timestamp};

use crate::checkpoint::format::Phase;
use crate::event_time::TimeSignal;
use crate::operator::{Context, Driven, Operator, Private};
use crate::runtime::{Downstream, Push, RecordId, Runtime, TimersAtEnd};
use crate::status::RecordCalls;

pub(crate) struct Node<O: Operator> {
    pub(crate) operator: O,
    pub(crate) index: usize,
    pub(crate) calls: Arc<RecordCalls>,
    pub(crate) busy: bool,
    /// Records go through its overflow, to be gathered or to be given their key's floor.
    pub(crate) gathering: bool,
    /// How many records it gathers at most. With floors, none waits.
    pub(crate) batch: usize,
    /// A panic unwound through this operator. The one furthest downstream is to blame.
    pub(crate) unwound: bool,
    /// What was emitted to it while it was busy.
    pub(crate) overflow: VecDeque<(Push<O::In>, RecordId)>,
}

/// Sets a flag when a panic unwinds past it, at no cost to a call that returns.
pub(crate) struct PanicGuard<'a>(pub(crate) &'a mut bool);

impl PanicGuard<'_> {
    #[inline(always)]
    pub(crate) fn disarm<R>(self, result: R) -> R {
        std::mem::forget(self);
        result
    }
}

impl Drop for PanicGuard<'_> {
    fn drop(&mut self) {
        *self.0 = true;
    }
}

impl<O: Operator> Node<O> {
    pub(crate) fn new(index: usize, operator: O) -> Self {
        Self {
            operator,
            index,
            calls: Arc::default(),
            busy: false,
            gathering: false,
            batch: 0,
            unwound: false,
            overflow: VecDeque::new(),
        }
    }

    /// Runs the operator's code, noting a panic.
    #[inline(always)]
    pub(crate) fn run<R>(&mut self, hook: impl FnOnce(&mut O) -> R) -> R {
        let guard = PanicGuard(&mut self.unwound);
        guard.disarm(hook(&mut self.operator))
    }

    #[inline]
    pub(crate) fn set_busy(&mut self, busy: bool, rt: &mut Runtime) {
        match (std::mem::replace(&mut self.busy, busy), busy) {
            (false, true) => rt.stall(),
            (true, false) => rt.unstall(),
            _ => {}
        }
    }

    /// Acts on the operator's table, if it lends one. For any other operator this compiles to nothing.
    #[inline(always)]
    pub(crate) fn with_table<R>(&mut self, act: impl FnOnce(&mut dyn Driven) -> R) -> Option<R> {
        self.run(|operator| operator.keyed_table().map(|table| act(table.0)))
    }

    /// Notes what the timers of the operator's table mean for the end of input.
    #[cold]
    #[inline(never)]
    pub(crate) fn meet_final_watermark(&mut self, rt: &mut Runtime) {
        let [_, event, processing] = self.operator.table().map_or([0; 3], |table| table.counts());
        let state = &mut rt.stages[self.index];
        let fires_early = processing > 0 && rt.plan.timers_at_end != TimersAtEnd::Drop;
        state.is_spent |= event > 0 || fires_early;
        state.holds_final_watermark =
            fires_early && !rt.was_given_final_watermark && state.progress.phase == Phase::Running;
    }

    /// Takes a hook's outcome, and returns whether it succeeded.
    #[inline(always)]
    pub(crate) fn check(&mut self, outcome: Result<(), BoxError>, rt: &mut Runtime) -> bool {
        outcome.map_err(|cause| self.fail(cause, rt)).is_ok()
    }

    #[cold]
    #[inline(never)]
    fn fail(&mut self, cause: BoxError, rt: &mut Runtime) {
        rt.fail(Some(self.index), cause);
        // Busy for good, which keeps records from it with no check of their own.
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
    pub(crate) fn reborrow(&mut self) -> Link<'_, O, D> {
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
            Poll::Ready(outcome) => self.node.check(outcome, rt),
            Poll::Pending => {
                self.node.set_busy(true, rt);
                false
            }
        }
    }

    /// Like `poll_ready`, and a ready operator's watermark is passed on.
    #[inline]
    fn poll_settled(&mut self, rt: &mut Runtime) -> bool {
        let ready = self.poll_ready(rt)
            && self
                .node
                .with_table(|table| table.check_fired())
                .is_none_or(|fired| self.node.check(fired, rt))
            && !rt.has_failed();
        if ready {
            let state = &mut rt.stages[self.node.index];
            state.settled = state.progress.watermark;
            Context::new(rt, self.node.index, self.down, None).forward_watermark();
        }
        ready
    }

    #[inline(always)]
    fn deliver_record(
        &mut self,
        record: O::In,
        timestamp: Option<Timestamp>,
        rt: &mut Runtime,
    ) -> bool {
        self.node.calls.begin();
        let outcome = self.hook(
            rt,
            timestamp,
            #[inline(always)]
            |operator, cx| operator.on_record(record, cx),
        );
        let ready = self.node.check(outcome, rt) && self.poll_ready(rt);
        self.node.calls.end();
        ready
    }

    #[cold]
    #[inline(never)]
    fn deliver_on_floor(
        &mut self,
        record: O::In,
        timestamp: Option<Timestamp>,
        rt: &mut Runtime,
    ) -> bool {
        let state = &mut rt.stages[self.node.index];
        let floors = state.floors.as_mut();
        let floor =
            floors.and_then(|floors| self.node.run(|operator| operator.floor_of(&record, floors)));
        self.node.calls.begin();
        let watermark = state.progress.watermark;
        state.progress.watermark = watermark.max(floor.unwrap_or(watermark));
        let outcome = self.hook(rt, timestamp, |operator, cx| operator.on_record(record, cx));
        rt.stages[self.node.index].progress.watermark = watermark;
        self.node.calls.end();
        self.node.check(outcome, rt) && self.poll_ready(rt)
    }

    #[inline]
    fn deliver_signal(&mut self, signal: TimeSignal, rt: &mut Runtime) -> bool {
        let outer = rt.enter(self.node.index);
        let state = &mut rt.stages[self.node.index];
        let idle = signal == TimeSignal::Idle;
        let outcome = match signal {
            TimeSignal::Watermark(time) if time > state.progress.watermark => {
                state.progress.watermark = time;
                self.node.with_table(|table| table.on_watermark(time));
                if self.node.operator.table().is_some() && time == Timestamp::MAX {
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
        let ready = self.node.check(outcome, rt) && self.poll_settled(rt);
        rt.enter(outer);
        ready
    }

    /// Carries on with the operator's paused work, then feeds it its overflow while there is room.
    pub(crate) fn settle(&mut self, rt: &mut Runtime) {
        self.settle_while(rt, Runtime::take_fuel);
    }

    #[inline]
    fn settle_while(&mut self, rt: &mut Runtime, mut go_on: impl FnMut(&mut Runtime) -> bool) {
        let outer = rt.enter(self.node.index);
        let mut ready = !rt.has_failed() && self.poll_settled(rt);
        let has_floors = rt.stages[self.node.index].floors.is_some();
        while ready && self.down.has_room() && !self.node.overflow.is_empty() && go_on(rt) {
            let Some((item, record_id)) = self.node.overflow.pop_front() else { break };
            let outer = std::mem::replace(&mut rt.record_id, record_id);
            ready = match item {
                Push::Record(record, timestamp) if has_floors => {
                    self.deliver_on_floor(record, timestamp, rt)
                }
                Push::Record(record, timestamp) => self.deliver_record(record, timestamp, rt),
                Push::Signal(signal) => self.deliver_signal(signal, rt),
            };
            rt.record_id = outer;
        }
        self.node.set_busy(!ready || !self.node.overflow.is_empty(), rt);
        rt.enter(outer);
    }

    /// Handles the records that were gathered.
    pub(crate) fn flush_batch(&mut self, rt: &mut Runtime) {
        if self.node.busy || self.node.overflow.is_empty() {
            return;
        }
        let Node { operator, overflow, unwound, .. } = &mut *self.node;
        let records = overflow.iter().filter_map(|(item, _)| match item {
            Push::Record(record, timestamp) => Some((record, *timestamp)),
            Push::Signal(_) => None,
        });
        let guard = PanicGuard(unwound);
        operator.prefetch(records, Private);
        guard.disarm(());
        // These records were read before any waiting mail came, so it must not overtake them.
        self.settle_while(rt, |rt| !rt.has_failed());
    }

    /// Takes what cannot be delivered at once.
    #[inline(never)]
    fn divert(self, item: Push<O::In>, rt: &mut Runtime) {
        let Node { busy, batch, overflow, .. } = self.node;
        // A signal ends the batch, so that it waits for nothing that comes after it.
        if !*busy && overflow.len() + 1 < *batch && matches!(item, Push::Record(..)) {
            overflow.push_back((item, rt.record_id.stale()));
        } else {
            self.end_batch(item, rt);
        }
    }

    #[inline(never)]
    fn end_batch(mut self, item: Push<O::In>, rt: &mut Runtime) {
        if self.node.busy || rt.has_failed() {
            return self.park(item, rt);
        }
        self.node.overflow.push_back((item, rt.record_id.stale()));
        self.flush_batch(rt);
    }

    #[cold]
    #[inline(never)]
    fn park(mut self, item: Push<O::In>, rt: &mut Runtime) {
        let limit = rt.plan.overflow_limit;
        // Work that paused only to be fair to mail is no reason to fail: do it now.
        while self.node.overflow.len() >= limit && !rt.has_failed() {
            rt.yielded = false;
            Downstream::catch_up(&mut self, rt);
            if !std::mem::replace(&mut rt.yielded, true) && self.node.overflow.len() >= limit {
                self.node.fail(OverflowFull { limit }.into(), rt);
            }
        }
        match item {
            _ if rt.has_failed() => {}
            item if self.node.busy => self.node.overflow.push_back((item, rt.record_id.stale())),
            item => item.into(&mut self, rt),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{limit} records were emitted to it while it could take none; have the operators before it \
     check `Context::has_room`, or raise `Stream::overflow_limit`"
)]
struct OverflowFull {
    limit: usize,
}

impl<O: Operator, D: Downstream<O::Out>> Downstream<O::In> for Link<'_, O, D> {
    #[inline(always)]
    fn record(&mut self, record: O::In, timestamp: Option<Timestamp>, rt: &mut Runtime) {
        // A copy stays in registers, where the original would be read again after every store.
        let mut link = self.reborrow();
        if link.node.busy | link.node.gathering {
            std::hint::cold_path();
            link.reborrow().divert(Push::Record(record, timestamp), rt);
        } else {
            link.deliver_record(record, timestamp, rt);
        }
    }

    #[inline]
    fn signal(&mut self, signal: TimeSignal, rt: &mut Runtime) {
        if self.node.busy || self.node.gathering || rt.has_failed() {
            self.reborrow().divert(Push::Signal(signal), rt);
        } else {
            self.deliver_signal(signal, rt);
        }
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        !self.node.busy && self.down.has_room()
    }

    fn catch_up(&mut self, rt: &mut Runtime) {
        self.down.catch_up(rt);
        rt.refuel();
        self.settle(rt);
    }
}
