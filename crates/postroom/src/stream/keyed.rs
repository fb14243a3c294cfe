//! The builder's steps between choosing a key and adding the operator that uses it.

use std::convert::Infallible;
use std::hash::Hash;
use std::marker::PhantomData;

use super::{Local, Mode, Stream};
use crate::chain::Chain;
use crate::keyed::{
    BroadcastOperator, Keyed, KeyedCore, KeyedOperator, RecordsOnly, WithBroadcast,
};
use crate::operator::Either;
use crate::runtime::StagePlan;
use crate::state::{ByRef, ByValue, Key, KeySelector, Schema, State};

/// A stream whose next operator keeps state for each key.
#[derive(derive_more::Debug)]
#[debug("KeyedStream({:?})", self.stream)]
#[must_use = "a stream does nothing until it ends in a sink and is built"]
pub struct KeyedStream<T, C, S, M = Local> {
    pub(super) stream: Stream<T, C, M>,
    pub(super) selector: S,
    pub(super) records: Option<Schema<T>>,
}

impl<T: 'static, C: Chain<T>, M> Stream<T, C, M> {
    /// Keys the stream by a value computed from each record. `key` may be called more than once for one.
    ///
    /// In a [parallel](crate::Job::parallel) chain, the record also goes to the thread that owns its key.
    pub fn key_by<K: Key>(
        self,
        key: impl Fn(&T) -> K + 'static,
    ) -> KeyedStream<T, M::Chain<C>, impl KeySelector<T, Key = K>, M>
    where
        M: Mode<T>,
    {
        self.keyed(ByValue(key))
    }

    /// Keys the stream by a part of each record, which is copied only when the key is new.
    pub fn key_by_ref<Q>(
        self,
        key: impl Fn(&T) -> &Q + 'static,
    ) -> KeyedStream<T, M::Chain<C>, impl KeySelector<T, Key = Q::Owned>, M>
    where
        M: Mode<T>,
        Q: ?Sized + Eq + Hash + ToOwned<Owned: Key> + 'static,
    {
        self.keyed(ByRef(key, PhantomData))
    }

    fn keyed<S: KeySelector<T>>(self, selector: S) -> KeyedStream<T, M::Chain<C>, M::Selector<S>, M>
    where
        M: Mode<T>,
    {
        let (stream, selector) = M::partition(self, selector);
        KeyedStream { stream, selector, records: None }
    }
}

impl<T: 'static, C: Chain<T>, S: KeySelector<T>, M> KeyedStream<T, C, S, M> {
    /// Gives a version and migrations to the records that the next operator keeps, which must be a
    /// window's [`reduce`](crate::WindowedStream::reduce), a join, a pattern or a sort.
    ///
    /// A join's records are [`Either`]s, so one version stands for both sides. It takes no codec.
    ///
    /// ```
    /// use std::time::Duration;
    /// use postroom::{State, Stream, Tumbling};
    ///
    /// // Version 1 counted dollars.
    /// let cents = u64::schema().version(2).migrate(u32::schema(), |dollars| u64::from(dollars) * 100);
    /// let totals = Stream::<u64>::pushed()
    ///     .key_by(|_| ())
    ///     .record_schema(cents)
    ///     .window(Tumbling::of(Duration::from_secs(60)))
    ///     .reduce("totals", |a, b| a + b);
    /// ```
    pub fn record_schema(self, schema: Schema<T>) -> Self {
        Self { records: Some(schema), ..self }
    }

    pub(super) fn take_record_schema(&mut self) -> Schema<T>
    where
        T: State,
    {
        self.records.take().unwrap_or_else(T::schema)
    }

    /// A migration that nothing used would leave the state as it was.
    pub(super) fn check_no_record_schema(&self) -> Result<(), &'static str> {
        match self.records {
            None => Ok(()),
            Some(_) => Err(
                "only `reduce`, joins, patterns and sorts take a `record_schema`; override the `schema` of \
                 this operator or aggregate instead",
            ),
        }
    }

    /// Adds a keyed operator.
    pub fn process<O: KeyedOperator<In = T, Key = S::Key>>(
        self,
        name: &str,
        operator: O,
    ) -> Stream<O::Out, impl Chain<O::Out, In = C::In> + use<T, C, M, S, O>, M> {
        let stage = StagePlan::of_user::<O, KeyedCore<O>>(name);
        let check = self.check_no_record_schema();
        self.stream.then(stage, check, Keyed::new(operator, self.selector, RecordsOnly))
    }

    /// Adds a keyed operator whose rules are changed by `updates`, a stream with another
    /// [name](Stream::named). See [`BroadcastOperator`].
    ///
    /// Updates that [have an end](crate::Source::has_end) are read to it before any record. Others are read
    /// until they have caught up, and then first whenever they are waiting. They have no say in event time, so they hold back no watermark,
    /// but the task goes on until both streams have ended.
    pub fn process_with_broadcast<O, U>(
        self,
        name: &str,
        operator: O,
        updates: Stream<O::Update, U>,
    ) -> Stream<O::Out, impl Chain<O::Out, In = Infallible> + use<T, C, M, S, O, U>, M>
    where
        C: Chain<T, In = Infallible>,
        O: BroadcastOperator<In = T, Key = S::Key>,
        U: Chain<O::Update, In = Infallible>,
    {
        let check = self.check_no_record_schema();
        let both = self.stream.map(Either::Left).merge(updates.map(Either::Right), false);
        let stage = StagePlan::of_user::<O, KeyedCore<O>>(name);
        both.then(stage, check, Keyed::new(operator, self.selector, WithBroadcast))
    }
}
