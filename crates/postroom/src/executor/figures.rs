//! What a chain says of itself, for reports and statuses.

use std::time::Duration;

use postroom_mailbox::Timestamp;

use super::{Executor, Tail};
use crate::chain::{Chain, Stage};
use crate::runtime::{InputPhase, RecordPlace, TaskError};
use crate::status::{Inputs, OperatorStatus, TaskStatus, Whereabouts};

/// Counts over the whole chain, carried across restores.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    pub(crate) records_read: u64,
    pub(crate) late_records: u64,
    pub(crate) bad_records: u64,
    pub(crate) records_ahead: u64,
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.records_read += other.records_read;
        self.late_records += other.late_records;
        self.bad_records += other.bad_records;
        self.records_ahead += other.records_ahead;
    }
}

impl<T, C: Chain<T>, D: Tail<T>> Executor<T, C, D> {
    pub(crate) fn totals(&self) -> Totals {
        // What an exchange reads was counted where it came in.
        let own = || self.stages().filter(|index| !self.plan().stages[*index].is_exchange());
        let progress = || own().map(|index| &self.rt.stages[index].progress);
        Totals {
            records_read: progress().map(|progress| progress.records_read).sum(),
            late_records: progress().map(|progress| progress.late_records).sum(),
            bad_records: progress().map(|progress| progress.bad_records).sum(),
            records_ahead: progress().map(|progress| progress.records_ahead).sum(),
        }
    }

    /// A status with nothing but names, and where the running stage can be seen.
    pub(crate) fn outline(&self) -> (TaskStatus, Whereabouts) {
        let named =
            |name: &str| OperatorStatus { name: name.to_owned(), ..OperatorStatus::default() };
        let operators = self.plan().names().into_iter().map(named).collect();
        (
            TaskStatus { name: self.plan().task.clone(), operators, ..TaskStatus::default() },
            Whereabouts { entered: self.rt.entered(), records: self.calls.clone() },
        )
    }

    /// Renews the chain's part of a posted status. It runs none of the user's code.
    pub(crate) fn describe(
        &mut self,
        status: &mut TaskStatus,
        scratch: &mut String,
        now: Duration,
    ) {
        let totals = self.totals();
        (status.late_records, status.bad_records) = (totals.late_records, totals.bad_records);
        (status.records_ahead, status.records_in, status.records_out) =
            (totals.records_ahead, 0, 0);
        status.store_behind_for = self.held.then(|| status.store_behind_for.unwrap_or(now));
        let stall_millis = match self.held || self.barriers.pending.is_some() {
            true => 0,
            false => self.rt.flow.stall_age(now).as_millis().try_into().unwrap_or(u32::MAX),
        };

        let (operators, mut inputs) =
            (&mut status.operators, Inputs::new(&mut status.inputs, scratch, now));
        for index in self.stages() {
            let (figures, is_ending) = (&mut operators[index], self.is_ending(index));
            let Self { chain, tail, rt, calls, .. } = self;
            let feeders = &rt.plan.stages[index].inputs;
            inputs.is_timed = feeders.is_empty() && rt.plan.is_timed(index);
            inputs.is_aligned = rt.stages[index].is_aligned;
            let counts = |it: &OperatorStatus| (it.records, it.event_timers, it.processing_timers);
            let (before, mut is_busy) = (counts(figures), false);
            figures.records = calls[index].count() + rt.stages[index].read_in_this_run;
            figures.watermark =
                Some(rt.stages[index].progress.watermark).filter(|it| *it > Timestamp::MIN);
            chain.with_stage(index, tail, &mut |it: &mut dyn Stage| {
                let counts = it.table().map(|table| table.0.counts()).unwrap_or_default();
                (figures.keys, figures.queued) = (counts.entries, it.overflow());
                (figures.event_timers, figures.processing_timers) =
                    (counts.event_timers, counts.processing_timers);
                if let Some(operator) = it.introspect() {
                    figures.uncommitted = operator.uncommitted();
                    operator.list_inputs(&rt.plan.stages[index], &mut inputs);
                }
                is_busy = it.is_busy();
            });
            if feeders.is_empty() {
                status.records_in += figures.records;
            } else if rt.plan.is_sink(index) {
                status.records_out += figures.records;
            }

            // An operator that fires timers or emits takes no record either, but is not blocked.
            let since = figures.blocked_for.filter(|_| counts(figures) == before).unwrap_or(now);
            figures.blocked_for = (is_busy || is_ending).then_some(since);
            figures.is_finishing = is_ending && !is_busy;
            figures.backlog_millis = if is_busy { stall_millis } else { 0 };
            if figures.records != before.0 {
                for feeder in feeders {
                    operators[*feeder].blocked_for.iter_mut().for_each(|since| *since = now);
                }
            }
        }
    }

    /// Says where the record came from that the chain failed on, if it was one of its own sources'.
    pub(super) fn place_failure(&mut self) {
        let Some(record_id) = self.rt.failure.error().and_then(TaskError::unplaced) else {
            return;
        };
        let Some((_, stage, number)) =
            record_id.parts().filter(|it| it.0 == self.rt.settings.position)
        else {
            return;
        };
        let position = self.with_stage(stage, |it, _| {
            it.introspect().filter(|_| !record_id.is_stale())?.source_position()
        });
        let (task, source) = (self.plan().task.clone(), self.plan().stages[stage].name.clone());
        let place = RecordPlace { task, source, number, position: position.flatten() };
        self.rt.failure.place(place);
    }

    /// Whether its own sources and inputs, unlike its exchanges, have no more in this run.
    pub(crate) fn is_dry(&self) -> bool {
        let mut inputs = self.stages().filter(|index| self.plan().is_input(*index));
        inputs
            .all(|index| matches!(self.rt.stages[index].input, InputPhase::Dry | InputPhase::Ended))
    }

    pub(crate) fn records_read(&self) -> u64 {
        self.rt.stages.iter().map(|stage| stage.read_in_this_run).sum()
    }

    /// Whether [`advance`](Self::advance) has anything to look at.
    pub(crate) fn has_paused_work(&self) -> bool {
        !self.is_settled()
            || self.is_runnable()
            || self.rt.stages.iter().any(|it| it.timers.may_be_due())
    }
}
