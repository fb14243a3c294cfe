//! How a reader passes records and signals into its chain.

use crate::event_time::TimeSignal;
use crate::operator::Context;
use crate::runtime::{Downstream, RecordId, Runtime};

/// Where a reader's elements go. Unlike a [`Context`], it knows the type of what follows.
pub(crate) struct Outflow<'a, D> {
    pub(crate) rt: &'a mut Runtime,
    pub(crate) stage: usize,
    pub(crate) down: &'a mut D,
}

impl<D> Outflow<'_, D> {
    /// A copy for code that is not inlined, so that this one can stay in registers.
    #[inline(always)]
    pub(crate) fn lend(&mut self) -> Outflow<'_, D> {
        Outflow { rt: self.rt, stage: self.stage, down: self.down }
    }

    #[inline(always)]
    pub(crate) fn context<T>(&mut self) -> Context<'_, T>
    where
        D: Downstream<T>,
    {
        Context::new(self.rt, self.stage, self.down, None)
    }

    #[inline]
    pub(crate) fn count_records(&mut self, records: u32) {
        let state = &mut self.rt.stages[self.stage];
        state.progress.records_read += u64::from(records);
        state.read_in_this_run += u64::from(records);
    }
}

impl<T> Context<'_, T> {
    /// Passes on a signal that starts at this head.
    #[inline(always)]
    pub(crate) fn originate(&mut self, signal: TimeSignal) {
        let state = self.task.state_mut();
        match signal {
            TimeSignal::Watermark(time) => {
                state.progress.watermark = time;
                state.progress.forward(time);
            }
            TimeSignal::Idle | TimeSignal::Active => {
                state.idle = signal == TimeSignal::Idle;
                state.forwarded_idle = state.idle;
            }
        }
        let record_id = self.task.rt.failure.set_record(RecordId::NONE);
        self.down.signal(signal, self.task.rt);
        self.task.rt.failure.set_record(record_id);
    }
}
