//! Runs operators by hand.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use postroom_mailbox::{ManualClock, Timestamp};

use super::woken::Woken;
use crate::chain::{Boxed, Chain};
use crate::checkpoint::Snapshot;
use crate::driver::{Driver, DriverBuilder};
use crate::keyed::KeyedOperator;
use crate::operator::{Element, Operator};
use crate::runtime::{AddressError, TaskError};
use crate::stream::{Pipeline, Stream};

type Build<In, Out> = Box<dyn FnMut() -> DriverBuilder<Out, Boxed<Out, In>>>;

/// Feeds records, watermarks and time to some operators, and collects what they emit.
///
/// Each method runs the operators until they have nothing left to do, and returns the error of one
/// that fails. Processing time starts at the epoch, and moves only when told to.
///
/// ```
/// use postroom::testing::Harness;
/// use postroom::{Element, Timestamp};
///
/// let mut harness = Harness::<&str, _>::new(|lines| lines.flat_map(|line| line.split(' ')))?;
/// let noon = Timestamp::from_millis(43_200_000);
/// harness.record_at("to be", noon)?.watermark(noon)?;
/// assert_eq!(
///     harness.take_outputs(),
///     [Element::Record("to", Some(noon)), Element::Record("be", Some(noon)), Element::Watermark(noon)]
/// );
/// # Ok::<(), postroom::TaskError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("Harness({} outputs)", outputs.len())]
pub struct Harness<In: 'static, Out: 'static> {
    build: Build<In, Out>,
    driver: Driver<Out, Boxed<Out, In>>,
    clock: ManualClock,
    woken: Arc<Woken>,
    state_memory: Option<usize>,
    outputs: Vec<Element<Out>>,
}

#[allow(clippy::missing_errors_doc)]
impl<In: 'static, Out: 'static> Harness<In, Out> {
    /// Opens the operators that `build` adds to a stream. It is called again for each restore.
    pub fn new<C: Chain<Out, In = In>>(
        mut build: impl FnMut(Stream<In, Boxed<In, In>>) -> Stream<Out, C> + 'static,
    ) -> Result<Self, TaskError> {
        Self::start(Box::new(move || build(Stream::pushed().boxed()).boxed().driver()))
    }

    fn start(mut build: Build<In, Out>) -> Result<Self, TaskError> {
        let (clock, woken) = (ManualClock::new(), Arc::default());
        let driver = Self::open(build(), &clock, &woken, None)?;
        let mut harness =
            Self { build, driver, clock, woken, state_memory: None, outputs: Vec::new() };
        harness.run()?;
        Ok(harness)
    }

    fn open(
        driver: DriverBuilder<Out, Boxed<Out, In>>,
        clock: &ManualClock,
        woken: &Arc<Woken>,
        snapshot: Option<Vec<u8>>,
    ) -> Result<Driver<Out, Boxed<Out, In>>, TaskError> {
        let driver = driver.name("harness").clock(clock.clock()).waker(woken.waker());
        snapshot.into_iter().fold(driver, |driver, bytes| driver.restore(bytes)).open()
    }

    /// [Restarts](Self::restart) it with a [budget](crate::Pipeline::state_memory) for state. With 0,
    /// nearly every access goes to the disk, and the results must be the same.
    pub fn state_memory(&mut self, bytes: usize) -> Result<&mut Self, TaskError> {
        self.state_memory = Some(bytes);
        self.restart()
    }

    /// Runs calls, due timers and paused work. The other methods do so too, so this is needed only
    /// after another thread or an address has given the operators work.
    pub fn run(&mut self) -> Result<&mut Self, TaskError> {
        loop {
            self.driver.poll()?;
            while let Some(output) = self.driver.next_output()? {
                self.outputs.push(output);
            }
            let overdue =
                self.driver.is_ready() && self.driver.until_next_timer() == Some(Duration::ZERO);
            if !self.woken.take() && !overdue {
                return Ok(self);
            }
        }
    }

    /// Feeds any element. See [`Driver::push`].
    pub fn push(&mut self, element: Element<In>) -> Result<&mut Self, TaskError> {
        self.driver.push(element)?;
        self.run()
    }

    /// Feeds a record with no timestamp.
    pub fn record(&mut self, record: In) -> Result<&mut Self, TaskError> {
        self.push(Element::Record(record, None))
    }

    /// Feeds a record with a timestamp.
    pub fn record_at(&mut self, record: In, timestamp: Timestamp) -> Result<&mut Self, TaskError> {
        self.push(Element::Record(record, Some(timestamp)))
    }

    /// Feeds a watermark.
    pub fn watermark(&mut self, watermark: Timestamp) -> Result<&mut Self, TaskError> {
        self.push(Element::Watermark(watermark))
    }

    /// Lets processing time pass, stopping at each timer on the way to fire it.
    pub fn advance(&mut self, mut duration: Duration) -> Result<&mut Self, TaskError> {
        while !duration.is_zero() {
            let next = self.driver.until_next_timer().filter(|next| !next.is_zero());
            let step = next.map_or(duration, |next| next.min(duration));
            self.clock.advance(step);
            duration -= step;
            self.run()?;
        }
        Ok(self)
    }

    /// The current processing time.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Takes a snapshot, and tells the operators that it is durable.
    pub fn snapshot(&mut self) -> Result<Snapshot, TaskError> {
        let mut snapshot = match self.driver.snapshot()? {
            Poll::Ready(snapshot) => Some(snapshot),
            Poll::Pending => None,
        };
        self.run()?;
        while snapshot.is_none() && self.driver.is_taking_snapshot() {
            snapshot = self.driver.poll_snapshot()?;
        }
        let stuck = "an operator keeps the barrier waiting; give it what it waits for first";
        let snapshot = snapshot.ok_or_else(|| TaskError::new("harness", None, stuck))?;
        self.driver.checkpoint_complete(snapshot.id())?;
        self.run()?;
        Ok(snapshot)
    }

    /// Closes the operators, and opens new ones from the bytes of a snapshot.
    pub fn restore(&mut self, snapshot: Vec<u8>) -> Result<&mut Self, TaskError> {
        // Operators that failed have reported that already, and restoring is how one recovers.
        drop(self.driver.close());
        self.driver = Self::open(
            self.state_memory.into_iter().fold((self.build)(), DriverBuilder::state_memory),
            &self.clock,
            &self.woken,
            Some(snapshot),
        )?;
        self.run()
    }

    /// Takes a snapshot and restores it. No later output should differ because of this.
    pub fn restart(&mut self) -> Result<&mut Self, TaskError> {
        let snapshot = self.snapshot()?;
        self.restore(snapshot.into_bytes())
    }

    /// Ends the input: the final watermark, then `end_input` and `finish`.
    pub fn finish(&mut self) -> Result<&mut Self, TaskError> {
        self.driver.end_input()?;
        self.run()
    }

    /// Takes all that has been emitted: records with their timestamps, watermarks and barriers.
    pub fn take_outputs(&mut self) -> Vec<Element<Out>> {
        std::mem::take(&mut self.outputs)
    }

    /// Takes all that has been emitted, and returns the records.
    pub fn take_records(&mut self) -> Vec<Out> {
        self.outputs.drain(..).filter_map(Element::into_record).collect()
    }

    /// Reads the operator of this name.
    pub fn operator<O: Operator, R>(
        &mut self,
        name: &str,
        read: impl FnOnce(&O) -> R,
    ) -> Result<R, AddressError> {
        self.driver.inspect(name, read)
    }

    /// A copy of one key's state in the keyed operator of this name.
    pub fn state<O: KeyedOperator<State: Clone>>(
        &mut self,
        name: &str,
        key: &O::Key,
    ) -> Result<Option<O::State>, AddressError> {
        self.driver.inspect_state::<O, _>(name, key, |state| state.cloned())
    }

    /// The driver underneath, for addresses, notices and counts.
    pub fn driver(&mut self) -> &mut Driver<Out, Boxed<Out, In>> {
        &mut self.driver
    }
}

impl<In: 'static> Harness<In, Infallible> {
    /// Like [`new`](Self::new), for operators that end in a sink.
    ///
    /// A [`TwoPhaseSink`](crate::TwoPhaseSink) commits at each [`snapshot`](Self::snapshot), so take
    /// one after [`finish`](Self::finish) too. To crash between its two phases, take a snapshot from
    /// the [`driver`](Self::driver), which tells nobody, and [`restore`](Self::restore) that.
    /// [`TwoPhaseSink`](crate::TwoPhaseSink) has an example.
    ///
    /// # Errors
    /// If the chain was built wrongly, or an operator fails to open.
    pub fn with_sink<C: Chain<Infallible, In = In>>(
        mut build: impl FnMut(Stream<In, Boxed<In, In>>) -> Pipeline<C> + 'static,
    ) -> Result<Self, TaskError> {
        Self::start(Box::new(move || {
            build(Stream::pushed().boxed()).boxed().driver().checkpointed()
        }))
    }
}
