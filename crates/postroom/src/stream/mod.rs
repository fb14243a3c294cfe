//! The builder: from a source, through operators, to a sink.

mod across;
mod branches;
mod calls;
mod in_order;
mod join;
mod keyed;
mod mistakes;
mod mode;
mod parallel;
mod pipeline;
mod steps;
mod window_join;
mod window_options;
mod windowed;

use std::convert::Infallible;
use std::marker::PhantomData;

pub use keyed::KeyedStream;
pub use mode::{Local, Mode};
pub use parallel::{Parallel, ParallelStream, Worker};
pub use pipeline::Pipeline;
use postroom_mailbox::BoxError;
pub use windowed::WindowedStream;

use crate::builtin::{Filter, FilterMap, FlatMap, ForEach, Inspect, IntoSink, Map};
use crate::chain::{Applied, Boxed, Chain, Pushed, SendBoxed, Terminal, Then, inlet};
use crate::driver::DriverBuilder;
use crate::event_time::{EventTime, TimeOf};
use crate::exchange::{FindTask, Input, InputReader, Output, RecordWriter};
use crate::operator::Operator;
use crate::runtime::{Plan, Settings, StagePlan, TimersAtEnd};
use crate::source::{Head, Source, SourceReader};

/// A stream of `T` being built, with the chain of operators that makes it.
///
/// Each method adds an operator to the chain's type, so the whole chain compiles into one loop.
/// Mistakes are reported when the task is built.
///
/// An operator that can hold state takes a name, by which its state is found on restore.
///
/// | To | Call |
/// |---|---|
/// | Start | [`from_source`](Self::from_source), [`from_inputs`](Self::from_inputs), [`pushed`](Self::pushed) |
/// | Change each record | [`map`](Self::map), [`filter`](Self::filter), [`filter_map`](Self::filter_map), [`flat_map`](Self::flat_map), [`map_async`](Self::map_async), [`process`](Self::process) |
/// | Keep state for each key, window or join | [`key_by`](Self::key_by), [`key_by_ref`](Self::key_by_ref), then see [`KeyedStream`] |
/// | Merge or split | [`union`](Self::union), [`connect`](Self::connect), [`branch`](Self::branch), [`divert`](Self::divert) |
/// | End | [`sink`](Self::sink), [`for_each`](Self::for_each), [`send_to`](Self::send_to), then see [`Pipeline`] |
/// | Restore after a change | [`formerly`](Self::formerly), [`without_state_of`](Self::without_state_of) |
/// | Put steps in a function, or choose them at run time | [`apply`](Self::apply), [`boxed`](Self::boxed) |
/// | Run on several threads | [`Job::parallel`](crate::Job::parallel) |
///
/// ```
/// use std::time::Duration;
/// use postroom::{EventTime, IterSource, Stream, Timestamp, Tumbling};
///
/// let clicks = [('a', 100), ('b', 900), ('a', 950), ('a', 1200)];
/// let time = EventTime::of(|&(_, at): &(char, i64)| Timestamp::from_millis(at));
/// let (counts, seen) = std::sync::mpsc::channel();
/// Stream::from_source(IterSource::new(clicks), time)
///     .map(|(user, _)| (user, 1))
///     .key_by(|&(user, _)| user)
///     .window(Tumbling::of(Duration::from_secs(1)))
///     .reduce("clicks", |(user, a), (_, b)| (user, a + b))
///     .for_each("out", move |count| Ok(counts.send(count.value)?))
///     .build()?
///     .run()?;
/// assert_eq!(Vec::from_iter(seen), [('a', 2), ('b', 1), ('a', 1)]);
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("Stream({:?})", self.plan.names())]
#[must_use = "a stream does nothing until it ends in a sink and is built"]
pub struct Stream<T, C = Boxed<T>, M = Local> {
    chain: C,
    plan: Plan,
    mode: M,
    output: PhantomData<fn() -> T>,
}

impl<T: 'static> Stream<T> {
    /// Starts from a source that the task polls. Its [name](Self::named) is `source`.
    pub fn from_source(
        source: impl Source<Out = T>,
        mut event_time: EventTime<impl TimeOf<T>>,
    ) -> Stream<T, impl Chain<T, In = Infallible>> {
        let given = event_time.strategy.idle_after;
        event_time.strategy.idle_after = given.or(source.idle_after());
        let mut plan = Plan::reading(Vec::new(), &event_time.strategy);
        plan.stages[0].has_end = source.has_end();
        plan.stages[0].idles_by_default = given != event_time.strategy.idle_after;
        Stream::new(Head::new(SourceReader::new(source, event_time)), plan, Local)
    }

    /// Starts from [inputs](crate::input) that other threads push into. Its [name](Self::named)
    /// is `source`.
    ///
    /// Each input has its own watermark, and the stream's is the least of them. A barrier holds
    /// back its input until every other input has delivered it too.
    pub fn from_inputs(
        inputs: impl IntoIterator<Item = Input<T>>,
        event_time: EventTime<impl TimeOf<T>>,
    ) -> Stream<T, impl Chain<T, In = Infallible>>
    where
        T: Send,
    {
        let reader = InputReader::new(inputs, event_time, false);
        let mut plan = reader.plan();
        if plan.lanes.is_empty() {
            plan.refuse("it has no input; give it at least one");
        }
        Stream::new(Head::new(reader), plan, Local)
    }

    /// Starts from what other tasks of a job send.
    pub(crate) fn from_exchange(
        name: &str,
        inputs: Vec<Input<T>>,
    ) -> Stream<T, impl Chain<T, In = Infallible> + use<T>>
    where
        T: Send,
    {
        let reader = InputReader::new(inputs, EventTime::given(), true);
        let mut plan = reader.plan();
        plan.rename_tail(name);
        plan.stages[0].stateful = false;
        Stream::new(Head::new(reader), plan, Local)
    }

    /// Starts from what a host pushes into a [`Driver`](crate::host::Driver).
    pub fn pushed() -> Stream<T, Pushed<T>> {
        Stream::new(Pushed(PhantomData), Plan::new(), Local)
    }
}

impl<T: 'static, C: Chain<T>, M> Stream<T, C, M> {
    fn new(chain: C, plan: Plan, mode: M) -> Self {
        Self { chain, plan, mode, output: PhantomData }
    }

    fn then<O: Operator<In = T>>(
        mut self,
        stage: StagePlan,
        check: Result<(), &'static str>,
        operator: O,
    ) -> Stream<O::Out, Then<C, O>, M> {
        let index = self.plan.add(stage, check);
        Stream::new(Then::new(self.chain, index, operator), self.plan, self.mode)
    }

    fn stateless<O: Operator<In = T>>(
        self,
        kind: &str,
        operator: O,
    ) -> Stream<O::Out, Then<C, O>, M> {
        let name = format!("{kind} #{}", self.plan.stages.len());
        let mut stage = StagePlan::stateless(name);
        stage.converts = matches!(kind, "map" | "filter_map" | "flat_map");
        self.then(stage, Ok(()), operator)
    }

    /// Turns each record into another, with the same timestamp.
    pub fn map<U: 'static>(
        self,
        convert: impl FnMut(T) -> U + 'static,
    ) -> Stream<U, impl Chain<U, In = C::In>, M> {
        self.stateless("map", Map(convert, PhantomData))
    }

    /// Keeps the records that `keep` accepts.
    pub fn filter(
        self,
        keep: impl FnMut(&T) -> bool + 'static,
    ) -> Stream<T, impl Chain<T, In = C::In>, M> {
        self.stateless("filter", Filter(keep, PhantomData))
    }

    /// Turns each record into another with the same timestamp, or drops it.
    pub fn filter_map<U: 'static>(
        self,
        convert: impl FnMut(T) -> Option<U> + 'static,
    ) -> Stream<U, impl Chain<U, In = C::In>, M> {
        self.stateless("filter_map", FilterMap(convert, PhantomData))
    }

    /// Turns each record into any number, with its timestamp. The iterator is read only as there
    /// is room downstream, and a barrier waits for its end.
    pub fn flat_map<I: IntoIterator + 'static>(
        self,
        expand: impl FnMut(T) -> I + 'static,
    ) -> Stream<I::Item, impl Chain<I::Item, In = C::In>, M> {
        self.stateless("flat_map", FlatMap::new(expand))
    }

    /// Shows each record to `look`, and passes it on.
    pub fn inspect(
        self,
        look: impl FnMut(&T) + 'static,
    ) -> Stream<T, impl Chain<T, In = C::In>, M> {
        self.stateless("inspect", Inspect(look, PhantomData))
    }

    /// Adds an operator.
    pub fn process<O: Operator<In = T>>(
        self,
        name: &str,
        operator: O,
    ) -> Stream<O::Out, impl Chain<O::Out, In = C::In> + use<T, C, M, O>, M> {
        self.then(StagePlan::of_user::<O, O>(name), Ok(()), operator)
    }

    /// Ends the stream in a [`TwoPhaseSink`](crate::TwoPhaseSink), or in an operator that emits
    /// nothing.
    pub fn sink<Kind, S: IntoSink<T, Kind>>(
        self,
        name: &str,
        sink: S,
    ) -> Pipeline<impl Chain<Infallible, In = C::In> + use<T, C, M, Kind, S>> {
        let stage = StagePlan::of_user::<S::Operator, S::Operator>(name).of_sink();
        let Stream { chain, plan, .. } = self.then(stage, Ok(()), sink.into_operator());
        Pipeline::new(Terminal(chain), plan)
    }

    /// Ends the stream in an exchange of a [`Job`](crate::Job). While a task that it sends to has no
    /// room, this one reads no input.
    pub fn send_to(self, output: Output<T>) -> Pipeline<impl Chain<Infallible, In = C::In>>
    where
        T: Send,
    {
        self.write_to(output.name, output.writer)
    }

    fn write_to<F: FindTask<T> + ?Sized>(
        self,
        exchange: String,
        writer: RecordWriter<T, F>,
    ) -> Pipeline<impl Chain<Infallible, In = C::In> + use<T, C, M, F>>
    where
        T: Send,
    {
        let mut stage = StagePlan::stateless(exchange);
        stage.sends_to_all = writer.is_broadcast();
        stage.sends_forward = writer.is_forward();
        let Stream { chain, plan, .. } = self.then(stage, Ok(()), writer);
        Pipeline::new(Terminal(chain), plan)
    }

    /// Ends the stream in a closure, whose error fails the task.
    pub fn for_each<F: FnMut(T) -> Result<(), BoxError> + 'static>(
        self,
        name: &str,
        consume: F,
    ) -> Pipeline<impl Chain<Infallible, In = C::In> + use<T, C, M, F>> {
        self.sink(name, ForEach(consume, PhantomData))
    }

    /// Renames the last operator or source.
    pub fn named(mut self, name: &str) -> Self {
        self.plan.rename_tail(name);
        self
    }

    /// Has the source that this follows drop the records with these [numbers](crate::RecordPlace), to
    /// get past one that fails the task at every restart. Each is logged, and counted as
    /// [bad](crate::Report::bad_records).
    ///
    /// The source must replay in the same order, and the number of its tasks must stay.
    pub fn skipping(mut self, records: impl IntoIterator<Item = u64>) -> Self {
        self.plan.skip(records);
        self
    }

    /// Lets the last operator or source restore state that was saved under another name. Steps
    /// that hold no state, such as [`map`](Self::map), do not count.
    pub fn formerly(mut self, name: &str) -> Self {
        self.plan.add_former_name(name);
        self
    }

    /// Allows a restore to drop the state of an operator that has been removed.
    pub fn without_state_of(mut self, name: &str) -> Self {
        self.plan.removed.push(name.to_owned());
        self
    }

    /// How many emitted records may wait for each operator of the chain that is not ready, before
    /// the task fails. The default is 65,536, and the least is 16.
    pub fn overflow_limit(mut self, records: usize) -> Self {
        // A source gives a few signals with a record, and cannot pause between them.
        self.plan.overflow_limit = records.max(16);
        self
    }

    /// Says, for every operator of the chain, what becomes of the processing-time timers and windows
    /// that are not due when the input ends. By default they [fire](TimersAtEnd::FireAll).
    pub fn timers_at_end(mut self, choice: TimersAtEnd) -> Self {
        self.plan.timers_at_end = choice;
        self
    }

    /// Adds the steps of a function, whose signature need not name a chain. Each record makes a virtual call on
    /// its way in and out. For a [parallel](crate::Job::parallel) chain, it takes and returns a [`ParallelStream`].
    ///
    /// ```
    /// use postroom::Stream;
    /// use postroom::testing::Harness;
    ///
    /// fn lengths(words: Stream<&'static str>) -> Stream<usize> {
    ///     words.map(str::len).boxed()
    /// }
    ///
    /// let mut harness = Harness::new(|words| words.apply(lengths))?;
    /// assert_eq!(harness.record("four")?.take_records(), [4]);
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    pub fn apply<U: 'static>(
        self,
        steps: impl FnOnce(Stream<T, Boxed<T>, M>) -> Stream<U, Boxed<U>, M>,
    ) -> Stream<U, Applied<U, C::In>, M> {
        let (chain, outlet) = inlet(self.chain);
        let Stream { chain, plan, mode, .. } = steps(Stream::new(chain, self.plan, self.mode));
        Stream::new(outlet.of(chain), plan, mode)
    }

    /// Hides the chain's type, so that it can be assembled at run time. Each record then makes one
    /// virtual call here, and a driver of the chain is not `Send`.
    pub fn boxed(self) -> Stream<T, Boxed<T, C::In>, M> {
        Stream::new(Boxed::new(self.chain), self.plan, self.mode)
    }

    /// Like [`boxed`](Self::boxed), for a [`Driver`](crate::host::Driver) that moves between threads.
    ///
    /// ```
    /// use postroom::{Element, Stream};
    ///
    /// let mut stream = Stream::<u32>::pushed().boxed_send();
    /// for factor in [2, 3, 7] {
    ///     stream = stream.map(move |n| n * factor).boxed_send();
    /// }
    /// let mut driver = stream.driver().open()?;
    /// driver.push(Element::Record(1, None))?;
    /// let output = std::thread::spawn(move || driver.next_output()).join().unwrap()?;
    /// assert_eq!(output, Some(Element::Record(42, None)));
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    pub fn boxed_send(self) -> Stream<T, SendBoxed<T, C::In>, M>
    where
        C: Send,
    {
        Stream::new(SendBoxed::new(self.chain), self.plan, self.mode)
    }
}

impl<T: 'static, C: Chain<T>> Stream<T, C> {
    /// Sets up a [`Driver`](crate::host::Driver) whose outputs are this stream, which must have started
    /// from sources or as [`pushed`](Stream::pushed).
    pub fn driver(self) -> DriverBuilder<T, C> {
        DriverBuilder::new(self.chain, self.plan, Settings::default(), true)
    }
}
