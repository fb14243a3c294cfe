//! What an operator is given while it cannot take it at once.
//!
//! Its overflow holds what is emitted to it while it is busy. It also holds a batch for prefetching:
//! an operator whose state is too large for the cache *gathers* a few records while the task reads,
//! fetches all their state at once, and then handles them in order. No batch outlasts the read.

use super::node::{Link, Node};
use crate::operator::{Operator, Private};
use crate::runtime::{Downstream, PanicGuard, Push, Runtime, UsageError};

impl<O: Operator, D: Downstream<O::Out>> Link<'_, O, D> {
    /// Carries on with the operator's paused work, then feeds it its overflow while there is room.
    pub(crate) fn settle(&mut self, rt: &mut Runtime) {
        self.settle_while(rt, |rt| rt.flow.take_fuel());
    }

    #[inline]
    fn settle_while(&mut self, rt: &mut Runtime, mut go_on: impl FnMut(&mut Runtime) -> bool) {
        let outer = rt.enter(self.node.index);
        let mut ready = !rt.has_failed() && self.poll_settled(rt);
        while ready && self.down.has_room() && !self.node.overflow.is_empty() && go_on(rt) {
            let Some((item, record_id)) = self.node.overflow.pop_front() else { break };
            let outer = rt.failure.set_record(record_id);
            ready = match item {
                Push::Record(record, timestamp) => self.deliver_record(record, timestamp, rt),
                Push::Signal(signal) => self.deliver_signal(signal, rt),
            };
            rt.failure.set_record(outer);
        }
        self.node.set_busy(!ready || !self.node.overflow.is_empty(), rt);
        rt.enter(outer);
    }

    /// Handles the records that were gathered.
    pub(super) fn flush_batch(&mut self, rt: &mut Runtime) {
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
    pub(super) fn queue(self, item: Push<O::In>, rt: &mut Runtime) {
        let Node { busy, batch, overflow, .. } = self.node;
        // A signal ends the batch, so that it waits for nothing that comes after it.
        if !*busy && overflow.len() + 1 < usize::from(*batch) && matches!(item, Push::Record(..)) {
            overflow.push_back((item, rt.failure.record().stale()));
        } else {
            self.end_batch(item, rt);
        }
    }

    #[inline(never)]
    fn end_batch(mut self, item: Push<O::In>, rt: &mut Runtime) {
        if self.node.busy || rt.has_failed() {
            return self.park(item, rt);
        }
        self.node.overflow.push_back((item, rt.failure.record().stale()));
        self.flush_batch(rt);
    }

    #[cold]
    #[inline(never)]
    fn park(mut self, item: Push<O::In>, rt: &mut Runtime) {
        let limit = rt.plan.overflow_limit;
        // Work that paused only to be fair to mail is no reason to fail: do it now.
        while self.node.overflow.len() >= limit && !rt.has_failed() {
            rt.flow.take_runnable();
            Downstream::catch_up(&mut self, rt);
            let has_paused = rt.flow.is_runnable();
            rt.flow.run_again();
            if !has_paused && self.node.overflow.len() >= limit {
                self.node.fail(UsageError::OverflowFull(limit).into(), rt);
            }
        }
        match item {
            _ if rt.has_failed() => {}
            item if self.node.busy => {
                self.node.overflow.push_back((item, rt.failure.record().stale()))
            }
            item => item.into(&mut self, rt),
        }
    }
}
