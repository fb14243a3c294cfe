//! Counts records, and keeps the count in checkpoints.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use postroom::{BoxError, Context, Operator, RestoreContext, SnapshotContext};

const COUNT: &str = "count";

/// Passes records on. Other threads can read how many, those of earlier runs included.
pub(crate) struct Count<T>(Arc<AtomicU64>, PhantomData<T>);

impl<T> Count<T> {
    pub(crate) fn new(count: Arc<AtomicU64>) -> Self {
        Self(count, PhantomData)
    }
}

impl<T: 'static> Operator for Count<T> {
    type In = T;
    type Out = T;

    fn on_record(&mut self, record: T, cx: &mut Context<'_, T>) -> Result<(), BoxError> {
        self.0.fetch_add(1, Relaxed);
        cx.emit(record);
        Ok(())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save(COUNT, &self.0.load(Relaxed))?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.0.store(cx.load(COUNT)?.unwrap_or(0), Relaxed);
        Ok(())
    }
}
