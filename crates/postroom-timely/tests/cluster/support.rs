//! A dataflow that adds numbers up, and a source that follows a script.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use postroom::{
    BoxError, Checkpoints, EventTime, IterSource, MemoryStore, Next, Source, SourceContext, Stream,
    Timestamp, Tumbling,
};
use postroom_timely::Dataflow;

pub(crate) const NUMBERS: u64 = 40_000;

pub(crate) fn constantly(store: &MemoryStore) -> impl Fn() -> Checkpoints + Send + Sync + use<> {
    let store = store.clone();
    move || Checkpoints::in_store(store.clone()).every(Duration::ZERO)
}

/// Two readers share the numbers. The sums by last digit come out at the end of input.
#[derive(Clone, Default)]
pub(crate) struct Sums {
    /// How many numbers the writers have been given, in all runs.
    pub(crate) seen: Arc<AtomicU64>,
    pub(crate) results: Arc<Mutex<Vec<(u64, u64)>>>,
}

impl Sums {
    /// `watch` is told of each number how many came before it.
    pub(crate) fn dataflow(
        &self,
        watch: impl Fn(u64) + Clone + Send + Sync + 'static,
    ) -> Dataflow<u64> {
        let this = self.clone();
        Dataflow::by_key(
            |share| {
                let numbers = (0..NUMBERS).filter(move |n| share.is_dealt(*n as usize));
                let time = EventTime::of(|_: &u64| Timestamp::from_millis(0));
                Ok(Stream::from_source(IterSource::new(numbers), time))
            },
            |n| n % 10,
            move |numbers, _| {
                let (Self { seen, results }, watch) = (this.clone(), watch.clone());
                let numbers = numbers.map(move |n| {
                    watch(seen.fetch_add(1, SeqCst));
                    n
                });
                let windows =
                    numbers.key_by(|n| n % 10).window(Tumbling::of(Duration::from_secs(1)));
                Ok(windows.reduce("sums", |a, b| a + b).for_each("keep", move |sum| {
                    results.lock().unwrap().push((sum.key, sum.value));
                    Ok(())
                }))
            },
        )
        .readers(2)
    }

    #[track_caller]
    pub(crate) fn assert_right(&self) {
        let mut results = self.results.lock().unwrap().clone();
        results.sort_unstable();
        assert_eq!(
            results,
            Vec::from_iter((0..10).map(|it| (it, (it..NUMBERS).step_by(10).sum())))
        );
    }
}

pub(crate) struct Script<F>(pub(crate) F);

impl<F: FnMut() -> Next<u64> + 'static> Source for Script<F> {
    type Out = u64;

    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<u64>, BoxError> {
        Ok(self.0())
    }
}
