//! Slows a source down without blocking its task.

use std::mem;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use postroom::{
    BoxError, CheckpointNotice, Firing, Next, RestoreContext, SnapshotContext, Source,
    SourceContext, TaskContext,
};

/// A high rate is met in small batches, and not with a wake-up for each record.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);
/// The most lost time that is made up for, so that no burst follows a stall.
const CATCH_UP: Duration = Duration::from_millis(20);

/// The pace is not in checkpoints: each run starts with nothing to make up for.
pub(crate) struct Paced<S> {
    source: S,
    /// The time for each record, if there is a limit.
    interval: Option<Duration>,
    /// When the next record may go, on the monotonic clock.
    due: Option<Duration>,
    /// How many records have gone in this run, up to the last pause.
    given: Arc<AtomicU64>,
    /// Those since, because an atomic addition for each record is slow.
    given_since: u64,
}

impl<S> Paced<S> {
    pub(crate) fn new(source: S, per_second: Option<NonZeroU32>, given: Arc<AtomicU64>) -> Self {
        let interval = per_second.map(|rate| Duration::from_secs(1) / rate.get());
        Self { source, interval, due: None, given, given_since: 0 }
    }

    fn report(&mut self) {
        self.given.fetch_add(mem::take(&mut self.given_since), Relaxed);
    }
}

impl<S: Source> Source for Paced<S> {
    type Out = S::Out;

    #[inline]
    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<S::Out>, BoxError> {
        if let Some(interval) = self.interval {
            let now = cx.monotonic();
            let due = self.due.get_or_insert(now + interval);
            if now < *due {
                cx.wake_after((*due - now).max(SHORTEST_WAIT));
                self.report();
                return Ok(Next::Pending);
            }
            *due = now.saturating_sub(CATCH_UP).max(*due) + interval;
        }
        let next = self.source.poll_next(cx);
        self.given_since += u64::from(matches!(next, Ok(Next::Record(_) | Next::RecordAt(..))));
        next
    }

    fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        self.source.open(cx)
    }

    fn on_timer(&mut self, timer: &Firing<u64>, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.source.on_timer(timer, cx)
    }

    fn last_position(&self) -> Option<String> {
        self.source.last_position()
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.source.snapshot(cx)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.source.restore(cx)
    }

    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.source.checkpoint_complete(notice, cx)
    }

    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.source.checkpoint_aborted(notice, cx)
    }

    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.report();
        self.source.close(cx)
    }
}

#[cfg(test)]
mod tests {
    use postroom::testing::run_until_idle;
    use postroom::{EventTime, IterSource, ManualClock, Stream};

    use super::*;

    #[test]
    fn it_keeps_the_rate_and_bursts_neither_at_the_start_nor_after_a_stall() {
        let (clock, given) = (ManualClock::new(), Arc::default());
        let source = Paced::new(IterSource::new(0..), NonZeroU32::new(1000), Arc::clone(&given));
        let pipeline = Stream::from_source(source, EventTime::given()).for_each("drop", |_| Ok(()));
        let mut task = pipeline.clock(clock.clock()).build().unwrap();
        let mut given_in = |millis| {
            clock.advance(Duration::from_millis(millis));
            assert!(run_until_idle(&mut task).unwrap().is_idle());
            given.swap(0, Relaxed)
        };

        assert_eq!(given_in(60_000), 0);
        assert_eq!((0..100).map(|_| given_in(10)).sum::<u64>(), 1000);
        assert_eq!(given_in(60_000), 21);
    }
}
