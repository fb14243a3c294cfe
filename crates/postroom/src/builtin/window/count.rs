//! Windows of a number of records.
//!
//! A key's records are cut into parts wherever a window starts or ends, as time is cut into panes.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::time::Duration;

use postroom_mailbox::{BoxError, Timestamp};
use serde::{Deserialize, Serialize};

use super::Aggregate;
use super::identity::Identity;
use super::members::Members;
use super::parts::{Outlines, Parts, result_of};
use crate::builtin::Lateness;
use crate::keyed::KeyedOperator;
use crate::operator::Context;
use crate::state::{Key, KeyState, RestoreContext, Schema, SnapshotContext, Timer};

const END_OF_INPUT: Timer = Timer::event(Timestamp::MAX);

/// Windows of a number of a key's records, in the order in which they come. They need no timestamps.
///
/// A result is a [`Counted`], with the timestamp of its last record. When the input ends, a key with records that
/// are in no result yet gives its incomplete window, stamped later if it would otherwise be late.
///
/// ```
/// use postroom::ByCount;
/// use postroom::aggregates::mean;
/// use postroom::testing::Harness;
///
/// // After each price, the mean of the last two.
/// let mut harness = Harness::<u32, _>::new(|prices| {
///     let last_two = prices.window_all(ByCount::of(2).every(1));
///     last_two.aggregate("means", mean(|price| *price)).map(|it| it.value)
/// })?;
/// harness.record(10)?.record(20)?.record(40)?;
/// assert_eq!(harness.take_records(), [10.0, 15.0, 30.0]);
/// # Ok::<(), postroom::TaskError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ByCount {
    size: u64,
    slide: u64,
}

impl ByCount {
    /// One window after another, each of `size` records.
    pub fn of(size: u64) -> Self {
        Self { size, slide: size }
    }

    /// Gives a result after every `slide` records, of the last `size` or as many as there have been. A slide above
    /// the size leaves gaps, whose records are ignored. One below it has a key's last records kept for good.
    #[must_use]
    pub fn every(self, slide: u64) -> Self {
        Self { slide, ..self }
    }

    pub(super) fn check(self, lateness: Duration) -> Result<(), &'static str> {
        if self.size == 0 || self.slide == 0 {
            Err("a window's size and slide must be at least one record")
        } else if !lateness.is_zero() {
            Err("no record is late for windows by count; leave out `allowed_lateness`")
        } else {
            Ok(())
        }
    }

    pub(super) fn merges(self) -> bool {
        self.slide < self.size
    }

    fn identity(self) -> Identity {
        Identity::Count { size: self.size, slide: self.slide }
    }
}

/// The result of one key's window [by count](ByCount).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counted<K, V> {
    /// The key.
    pub key: K,
    /// How many records it has. That is less than the size if the window is incomplete.
    pub records: u64,
    /// What they came to.
    pub value: V,
}

impl<K, V> Counted<K, V> {
    /// A result as a window would give it, to test the operators that follow one.
    pub const fn new(key: K, records: u64, value: V) -> Self {
        Self { key, records, value }
    }
}

/// Invariant: the parts are those of the key's next window.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tally {
    /// How many records each part has.
    sizes: VecDeque<u64>,
    since_result: u64,
    last_timestamp: Option<Timestamp>,
}

impl Outlines for Tally {
    const SHAPE: &str = "counts<";

    fn parts(&self) -> usize {
        self.sizes.len()
    }
}

pub(super) struct CountWindows<K, A, L> {
    pub(super) windows: ByCount,
    pub(super) aggregate: A,
    pub(super) types: PhantomData<fn(K, L)>,
}

type State<'a, K, A> = KeyState<'a, K, Parts<Tally, <A as Aggregate>::Accumulator>>;

impl<K: Key, A: Aggregate, L: Lateness<Counted<K, A::Out>, A::In>> CountWindows<K, A, L> {
    /// Emits the next window as it is, and drops the parts that are not in the one after.
    fn fire(&self, state: &mut State<'_, K, A>, cx: &mut Context<'_, L::Out>) {
        let key = state.key().clone();
        let Parts { outline: tally, values } = state.or_default();
        let mut records = tally.sizes.iter().sum();
        if let Some(value) = result_of(&self.aggregate, values, 0..values.len()) {
            cx.emit(L::result(Counted { key, records, value }));
        }
        let overlap = self.windows.size.saturating_sub(self.windows.slide);
        while let Some(size) = tally.sizes.pop_front_if(|_| records > overlap) {
            records -= size;
            values.pop_front();
        }
        tally.since_result = 0;
        if values.is_empty() {
            state.clear();
        }
    }
}

impl<K: Key, A: Aggregate, L: Lateness<Counted<K, A::Out>, A::In>> KeyedOperator
    for CountWindows<K, A, L>
{
    type Key = K;
    type In = A::In;
    type Out = L::Out;
    type State = Parts<Tally, A::Accumulator>;

    fn on_record(
        &mut self,
        record: A::In,
        state: &mut State<'_, K, A>,
        cx: &mut Context<'_, L::Out>,
    ) -> Result<(), BoxError> {
        let ByCount { size, slide } = self.windows;
        let Parts { outline: tally, values } = state.or_default();
        let to_go = slide - tally.since_result;
        tally.since_result += 1;
        if to_go > size {
            return Ok(());
        }
        let opens = to_go == slide || to_go == size % slide;
        if opens {
            tally.sizes.push_back(0);
            values.push_back(self.aggregate.create());
        }
        let last = values.len() - 1;
        tally.sizes[last] += 1;
        tally.last_timestamp = cx.timestamp();
        self.aggregate.add(&mut values[last], record);
        if to_go == 1 {
            state.cancel_timer(END_OF_INPUT);
            self.fire(state, cx);
        } else if opens {
            state.set_timer(END_OF_INPUT);
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        state: &mut State<'_, K, A>,
        cx: &mut Context<'_, L::Out>,
    ) -> Result<(), BoxError> {
        let on_time = cx.state().reached() + Duration::from_millis(1);
        let timestamp = state.or_default().outline.last_timestamp.map(|last| last.max(on_time));
        self.fire(state, &mut cx.at(timestamp));
        state.clear();
        Ok(())
    }

    fn schema(&self) -> Schema<Self::State> {
        Parts::schema_of(&self.aggregate.schema())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.windows.identity().snapshot(cx)?;
        Members::of(&self.aggregate).snapshot(cx)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.windows.identity().restore(cx)?;
        Members::of(&self.aggregate).restore(cx)
    }
}
