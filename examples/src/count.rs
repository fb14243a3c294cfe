//! Counts records, and keeps the count in checkpoints.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use postroom::{BoxError, Context, Operator, RestoreContext, SnapshotContext};

const COUNT: &str = "count";

/// Passes records on. Other threads can read how many all tasks have, in earlier runs too.
pub(crate) struct Count<T> {
    own: u64,
    total: Arc<AtomicU64>,
    record: PhantomData<T>,
}

impl<T> Count<T> {
    pub(crate) fn new(total: Arc<AtomicU64>) -> Self {
        Self { own: 0, total, record: PhantomData }
    }

    fn add(&mut self, records: u64) {
        self.own += records;
        self.total.fetch_add(records, Relaxed);
    }
}

impl<T: 'static> Operator for Count<T> {
    type In = T;
    type Out = T;

    fn on_record(&mut self, record: T, cx: &mut Context<'_, T>) -> Result<(), BoxError> {
        self.add(1);
        cx.emit(record);
        Ok(())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save(COUNT, &self.own)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.add(cx.load_dealt::<u64>(COUNT)?.into_iter().sum());
        Ok(())
    }
}
