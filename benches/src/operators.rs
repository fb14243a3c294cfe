//! The workloads as a user of postroom would write them.

use std::convert::Infallible;
use std::hint::black_box;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::mpsc;
use std::task::Poll;
use std::time::Duration;

use postroom::{
    Aggregate, BoxError, Chain, Context, Firing, KeyState, KeyedOperator, Next, Operator, Schedule,
    Sliding, Source, SourceContext, Stream, Timer, Timestamp, Tumbling, Windows,
};

use crate::checksum::Checksum;
use crate::events::{EVENTS_PER_MS, Row, event};
use crate::workload::{SLIDING_MS, TIMEOUT_MS, WINDOW_MS, key_names};

/// The event stream, with its own timestamps and watermarks.
pub(crate) struct Events<const KEYS: u64> {
    next: u64,
    /// The index that the next watermark, or the end, comes before.
    until: u64,
    n: u64,
}

impl<const KEYS: u64> Events<KEYS> {
    pub(crate) fn new(n: u64) -> Self {
        Self { next: 0, until: 0, n }
    }

    /// Only the events at these indices.
    pub(crate) fn within(indices: Range<u64>) -> Self {
        Self { next: indices.start, until: indices.start, n: indices.end }
    }

    #[inline]
    pub(crate) fn next_element(&mut self) -> Next<Row> {
        if self.next < self.until {
            let row = event::<KEYS>(self.next);
            self.next += 1;
            Next::RecordAt(row, Timestamp::from_millis(row.time))
        } else if self.next < self.n {
            self.until = self.n.min(self.next + EVENTS_PER_MS);
            Next::Watermark(Timestamp::from_millis((self.next / EVENTS_PER_MS) as i64 - 1))
        } else {
            Next::End
        }
    }
}

impl<const KEYS: u64> Source for Events<KEYS> {
    type Out = Row;

    #[inline]
    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<Row>, BoxError> {
        Ok(self.next_element())
    }
}

/// A workload's operators, between any head and any sink.
pub(crate) trait Job {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>>;
}

/// `J` with the chain boxed before it and after it.
pub(crate) struct Boxing<J>(PhantomData<J>);

impl<J: Job> Job for Boxing<J> {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>> {
        // The compiler must not see into the boxes, as it cannot in a chain assembled at run time.
        black_box(J::apply(black_box(events.boxed())).boxed())
    }
}

pub(crate) struct RunningSum;

impl Job for RunningSum {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>> {
        events.key_by(|row| row.key).process("sum", Self)
    }
}

impl KeyedOperator for RunningSum {
    type Key = u64;
    type In = Row;
    type Out = Row;
    type State = u64;

    #[inline]
    fn on_record(
        &mut self,
        row: Row,
        sum: &mut KeyState<'_, u64, u64>,
        cx: &mut Context<'_, Row>,
    ) -> Result<(), BoxError> {
        let sum = sum.or_default();
        *sum += row.value;
        cx.emit(Row { key: row.key, time: 0, value: *sum });
        Ok(())
    }
}

pub(crate) struct SumByName;

impl Job for SumByName {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>> {
        let names = key_names();
        let named = events.map(move |row| (names[row.key as usize].as_str(), row));
        named.key_by_ref(|(name, _)| *name).process("sum", Self)
    }
}

impl KeyedOperator for SumByName {
    type Key = String;
    type In = (&'static str, Row);
    type Out = Row;
    type State = u64;

    #[inline]
    fn on_record(
        &mut self,
        (_, row): Self::In,
        sum: &mut KeyState<'_, String, u64>,
        cx: &mut Context<'_, Row>,
    ) -> Result<(), BoxError> {
        let sum = sum.or_default();
        *sum += row.value;
        cx.emit(Row { key: row.key, time: 0, value: *sum });
        Ok(())
    }
}

pub(crate) fn sum_by_key<C: Chain<Row>>(
    events: Stream<Row, C>,
    windows: Windows,
) -> Stream<Row, impl Chain<Row, In = C::In>> {
    events.key_by(|row| row.key).window(windows).aggregate("sum", WindowSum).map(|sum| Row {
        key: sum.key,
        time: sum.window.end.as_millis(),
        value: sum.value,
    })
}

pub(crate) struct SlidingSum;

impl Job for SlidingSum {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>> {
        let [size, slide] = [SLIDING_MS, WINDOW_MS].map(|ms| Duration::from_millis(ms as u64));
        sum_by_key(events, Sliding::of(size).every(slide).into())
    }
}

pub(crate) struct WindowSum;

impl Job for WindowSum {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>> {
        sum_by_key(events, Tumbling::of(Duration::from_millis(WINDOW_MS as u64)).into())
    }
}

impl Aggregate for WindowSum {
    type In = Row;
    type Accumulator = u64;
    type Out = u64;

    fn create(&self) -> u64 {
        0
    }

    fn add(&self, sum: &mut u64, row: Row) {
        *sum += row.value;
    }

    fn merge(&self, sum: &mut u64, other: &u64) {
        *sum += other;
    }

    fn result(&self, sum: &u64) -> u64 {
        *sum
    }
}

pub(crate) struct Inactivity;

impl Job for Inactivity {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>> {
        events.key_by(|row| row.key).process("inactivity", Self)
    }
}

impl KeyedOperator for Inactivity {
    type Key = u64;
    type In = Row;
    type Out = Row;
    type State = Timestamp;

    #[inline]
    fn on_record(
        &mut self,
        row: Row,
        due: &mut KeyState<'_, u64, Timestamp>,
        _: &mut Context<'_, Row>,
    ) -> Result<(), BoxError> {
        let next = Timestamp::from_millis(row.time + TIMEOUT_MS);
        if let Some(pending) = due.set(next) {
            due.cancel_timer(Timer::event(pending));
        }
        due.set_timer(Timer::event(next));
        Ok(())
    }

    #[inline]
    fn on_timer(
        &mut self,
        timer: Timer,
        due: &mut KeyState<'_, u64, Timestamp>,
        cx: &mut Context<'_, Row>,
    ) -> Result<(), BoxError> {
        cx.emit(Row { key: *due.key(), time: timer.time().as_millis(), value: 0 });
        due.clear();
        Ok(())
    }
}

/// The period of the sink's timer, which gives the lock and the mailbox something to keep apart.
pub(crate) const TICK: Duration = Duration::from_millis(1);

/// A variable that stops time, for counting instructions. A slower machine would have more ticks, and
/// might find records too slow for runs.
const UNTIMED: &str = "PEERS_UNTIMED";

pub(crate) fn clock() -> postroom::Clock {
    std::env::var_os(UNTIMED)
        .map_or_else(postroom::Clock::system, |_| postroom::ManualClock::new().clock())
}

/// Folds outputs into a checksum and counts [`TICK`]s, and sends both when the input has ended.
pub(crate) struct Digest {
    checksum: Checksum,
    ticking: bool,
    ticks: u64,
    result: mpsc::Sender<(Checksum, u64)>,
}

impl Digest {
    pub(crate) fn new() -> (Self, mpsc::Receiver<(Checksum, u64)>) {
        let (result, receiver) = mpsc::channel();
        (
            Self {
                checksum: Checksum::default(),
                ticking: std::env::var_os(UNTIMED).is_none(),
                ticks: 0,
                result,
            },
            receiver,
        )
    }

    pub(crate) fn without_timer() -> (Self, mpsc::Receiver<(Checksum, u64)>) {
        let (digest, receiver) = Self::new();
        (Self { ticking: false, ..digest }, receiver)
    }
}

impl Operator for Digest {
    type In = Row;
    type Out = Infallible;

    fn open(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        if self.ticking {
            cx.set_timer(Schedule::fixed_rate(TICK, TICK), 0)?;
        }
        Ok(())
    }

    #[inline]
    fn on_record(&mut self, row: Row, _: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.checksum.add(row);
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: &Firing<u64>,
        _: &mut Context<'_, Infallible>,
    ) -> Result<(), BoxError> {
        self.ticks += 1;
        Ok(())
    }

    fn finish(&mut self, _: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(self.result.send((self.checksum, self.ticks))?))
    }
}
