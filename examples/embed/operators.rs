//! Operators over batches: one with keyed state and timers, and an exactly-once sink.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use postroom::{
    BoxError, CheckpointId, Commit, Context, KeyedTable, LentTable, Operator, Prepare, TaskContext,
    Timer, Timestamp, TwoPhaseSink,
};

/// Sensors, each with a value.
pub(crate) type Batch = Vec<(String, u64)>;

/// Adds up each sensor's values, and emits the total once the sensor has been quiet for a while.
pub(crate) struct Totals {
    quiet: Duration,
    /// A total, and when it is due.
    sensors: KeyedTable<String, (u64, Timestamp)>,
}

impl Totals {
    pub(crate) fn new(quiet: Duration) -> Self {
        Self { quiet, sensors: KeyedTable::default() }
    }
}

impl Operator for Totals {
    type In = Batch;
    type Out = Batch;

    fn on_record(&mut self, batch: Batch, cx: &mut Context<'_, Batch>) -> Result<(), BoxError> {
        let due = cx.now() + self.quiet;
        batch.iter().try_for_each(|(sensor, value)| {
            self.sensors.with(sensor, cx, |state, _| {
                let (total, was_due) = state.get().copied().unwrap_or((0, due));
                state.set((total.saturating_add(*value), due));
                state.cancel_timer(Timer::processing(was_due));
                state.set_timer(Timer::processing(due));
            })
        })
    }

    /// The totals that are due together leave as one batch.
    fn poll_ready(&mut self, cx: &mut Context<'_, Batch>) -> Poll<Result<(), BoxError>> {
        let mut totals = Batch::new();
        let fired = self.sensors.fire_timers(cx, |_, state, _| {
            totals.extend(state.clear().map(|(total, _)| (state.key().clone(), total)));
            Ok(())
        });
        if !totals.is_empty() {
            cx.emit(totals);
        }
        fired
    }

    fn keyed_table(&mut self) -> Option<LentTable<'_>> {
        Some(self.sensors.lend())
    }
}

/// Stands for a database, which outlives a crash. Rows are filed by task and checkpoint, so a commit
/// that is repeated changes nothing.
#[derive(Clone, Default)]
pub(crate) struct Results(Rc<RefCell<BTreeMap<(usize, CheckpointId), Batch>>>);

impl Results {
    pub(crate) fn sink(&self, task: usize) -> Publish {
        Publish { task, rows: Batch::new(), results: self.clone() }
    }

    pub(crate) fn count_and_sum(&self) -> (usize, u128) {
        let results = self.0.borrow();
        let values = results.values().flatten().map(|(_, value)| u128::from(*value));
        (values.clone().count(), values.sum())
    }
}

pub(crate) struct Publish {
    task: usize,
    rows: Batch,
    results: Results,
}

impl TwoPhaseSink for Publish {
    type In = Batch;
    type Transaction = (CheckpointId, Batch);

    fn write(
        &mut self,
        batch: Batch,
        _: Option<Timestamp>,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.rows.extend(batch);
        Ok(())
    }

    fn prepare(
        &mut self,
        out: &mut Prepare<'_, Self::Transaction>,
        _: &mut TaskContext<'_>,
    ) -> Poll<Result<(), BoxError>> {
        let barrier = out.barrier().ok_or("this engine's input never ends")?;
        out.add((barrier.id(), mem::take(&mut self.rows)));
        Poll::Ready(Ok(()))
    }

    fn commit(
        &mut self,
        (id, rows): &Self::Transaction,
        _: &mut TaskContext<'_>,
    ) -> Result<Commit, BoxError> {
        self.results.0.borrow_mut().insert((self.task, *id), rows.clone());
        Ok(Commit::Done)
    }
}
