//! The builder's steps between choosing a key and adding the operator that uses it.

use std::convert::Infallible;
use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;

use super::Stream;
use crate::operator::{
    BroadcastOperator, Chain, Either, Keyed, KeyedCore, KeyedOperator, RecordsOnly, StagePlan,
    WithBroadcast,
};
use crate::state::{ByRef, ByValue, Key, KeySelector};

/// A stream whose next operator keeps state for each key.
#[must_use = "a stream does nothing until it ends in a sink and is built"]
pub struct KeyedStream<T, C, S> {
    pub(super) stream: Stream<T, C>,
    pub(super) selector: S,
}

impl<T: 'static, C: Chain<T>> Stream<T, C> {
    /// Keys the stream by a value computed from each record. `key` may be called twice for one.
    pub fn key_by<K: Key>(
        self,
        key: impl Fn(&T) -> K + 'static,
    ) -> KeyedStream<T, C, impl KeySelector<T, Key = K>> {
        KeyedStream { stream: self, selector: ByValue(key) }
    }

    /// Keys the stream by a part of each record, which is copied only when the key is new.
    pub fn key_by_ref<Q>(
        self,
        key: impl Fn(&T) -> &Q + 'static,
    ) -> KeyedStream<T, C, impl KeySelector<T, Key = Q::Owned>>
    where
        Q: ?Sized + Eq + Hash + ToOwned<Owned: Key> + 'static,
    {
        KeyedStream { stream: self, selector: ByRef(key, PhantomData) }
    }
}

impl<T: 'static, C: Chain<T>, S: KeySelector<T>> KeyedStream<T, C, S> {
    /// Adds a keyed operator.
    pub fn process<O: KeyedOperator<In = T, Key = S::Key>>(
        self,
        name: &str,
        operator: O,
    ) -> Stream<O::Out, impl Chain<O::Out, In = C::In> + use<T, C, S, O>> {
        let stage = StagePlan::stateful::<O, KeyedCore<O>>(name);
        self.stream.then(stage, Ok(()), Keyed::new(operator, self.selector, RecordsOnly))
    }

    /// Adds a keyed operator whose rules are changed by `updates`, a stream with another
    /// [name](Stream::named). See [`BroadcastOperator`].
    ///
    /// Updates that are waiting are read before records that are. They have no say in event time, so
    /// they hold back no watermark, but the task goes on until both streams have ended.
    pub fn process_with_broadcast<O, U>(
        self,
        name: &str,
        operator: O,
        updates: Stream<O::Update, U>,
    ) -> Stream<O::Out, impl Chain<O::Out, In = Infallible> + use<T, C, S, O, U>>
    where
        C: Chain<T, In = Infallible>,
        O: BroadcastOperator<In = T, Key = S::Key>,
        U: Chain<O::Update, In = Infallible>,
    {
        let both = self.stream.map(Either::Left).merge(updates.map(Either::Right), false);
        let stage = StagePlan::stateful::<O, KeyedCore<O>>(name);
        both.then(stage, Ok(()), Keyed::new(operator, self.selector, WithBroadcast))
    }
}

impl<T, C, S> fmt::Debug for KeyedStream<T, C, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KeyedStream").field(&self.stream).finish()
    }
}
