//! The builder's steps between choosing a key and adding the operator that uses it.

use std::fmt;

use super::Stream;
use crate::operator::{Chain, Keyed, KeyedCore, KeyedOperator, StagePlan};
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
}

impl<T, C, S> fmt::Debug for KeyedStream<T, C, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KeyedStream").field(&self.stream).finish()
    }
}
