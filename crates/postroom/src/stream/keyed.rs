//! The builder's steps between choosing a key and adding the operator that uses it.

use std::fmt;

use super::Stream;
use crate::operator::{Chain, Keyed, KeyedCore, KeyedOperator, StagePlan};
use crate::operators::{Aggregate, WindowOperator, Windowed, Windows};
use crate::state::KeySelector;

/// A stream whose next operator keeps state for each key.
#[must_use = "a stream does nothing until it ends in a sink and is built"]
pub struct KeyedStream<T, C, S> {
    pub(super) stream: Stream<T, C>,
    pub(super) selector: S,
}

impl<T: 'static, C: Chain<T>, S: KeySelector<T>> KeyedStream<T, C, S> {
    /// Adds a keyed operator.
    pub fn process<O: KeyedOperator<In = T, Key = S::Key>>(
        self,
        name: &str,
        operator: O,
    ) -> Stream<O::Out, impl Chain<O::Out, In = C::In> + use<T, C, S, O>> {
        let stage = StagePlan::stateful::<O, KeyedCore<O>>(name);
        self.stream.then(stage, Ok(()), Keyed::new(operator, self.selector))
    }

    /// Groups each key's records into windows of event time.
    pub fn window(self, windows: impl Into<Windows>) -> WindowedStream<T, C, S> {
        WindowedStream { keyed: self, windows: windows.into() }
    }
}

/// A keyed stream that is grouped into windows.
#[must_use = "a stream does nothing until it ends in a sink and is built"]
pub struct WindowedStream<T, C, S> {
    keyed: KeyedStream<T, C, S>,
    windows: Windows,
}

impl<T: 'static, C: Chain<T>, S: KeySelector<T>> WindowedStream<T, C, S> {
    /// Folds each window's records as they come, and emits its result when the watermark reaches
    /// its last millisecond, which is the result's timestamp.
    ///
    /// Windows that end together are emitted in the order in which they got their first record. A
    /// record whose window has been emitted is dropped, and [counted](crate::Report::late_records).
    #[allow(clippy::type_complexity)]
    pub fn aggregate<A: Aggregate<In = T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> Stream<
        Windowed<S::Key, A::Out>,
        impl Chain<Windowed<S::Key, A::Out>, In = C::In> + use<T, C, S, A>,
    > {
        let Self { keyed: KeyedStream { stream, selector }, windows } = self;
        let operator = WindowOperator::new(selector, windows, aggregate);
        stream.then(StagePlan::built_in(name, true), windows.check(), operator)
    }
}

impl<T, C, S> fmt::Debug for KeyedStream<T, C, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KeyedStream").field(&self.stream).finish()
    }
}

impl<T, C, S> fmt::Debug for WindowedStream<T, C, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WindowedStream").field(&self.keyed.stream).field(&self.windows).finish()
    }
}
