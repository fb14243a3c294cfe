//! What is emitted to an operator while it is busy.

use super::node::Link;
use crate::operator::Operator;
use crate::runtime::{Downstream, Push, Runtime, UsageError};

impl<O: Operator, D: Downstream<O::Out>> Link<'_, O, D> {
    /// Carries on with the operator's paused work, then feeds it its overflow while there is room.
    pub(crate) fn settle(&mut self, rt: &mut Runtime) {
        let outer = rt.enter(self.node.index);
        let mut ready = !rt.has_failed() && self.poll_settled(rt);
        while ready && self.down.has_room() && !self.node.overflow.is_empty() && rt.flow.take_fuel()
        {
            let Some((item, record_id)) = self.node.overflow.pop_front() else { break };
            let outer = rt.failure.set_record(record_id);
            ready = match item {
                Push::Record(record, timestamp) => self.deliver_record(record, timestamp, None, rt),
                Push::Signal(signal) => self.deliver_signal(signal, rt),
            };
            rt.failure.set_record(outer);
        }
        self.node.set_busy(!ready || !self.node.overflow.is_empty(), rt);
        rt.enter(outer);
    }

    #[cold]
    #[inline(never)]
    pub(super) fn park(mut self, item: Push<O::In>, rt: &mut Runtime) {
        let limit = rt.plan.overflow_limit;
        // Work that paused only to be fair to mail is no reason to fail: do it now.
        while self.node.overflow.len() >= limit && !rt.has_failed() {
            rt.flow.take_runnable();
            let outer = std::mem::replace(&mut rt.flow.needs_room, true);
            Downstream::catch_up(&mut self, rt);
            rt.flow.needs_room = outer;
            let has_paused = rt.flow.is_runnable();
            rt.flow.run_again();
            if !has_paused && self.node.overflow.len() >= limit {
                self.node.fail(UsageError::OverflowFull(limit).into(), rt);
            }
        }
        match item {
            _ if rt.has_failed() => {}
            item if self.node.is_busy() => {
                self.node.overflow.push_back((item, rt.failure.record().stale()))
            }
            item => item.into(&mut self, rt),
        }
    }
}
