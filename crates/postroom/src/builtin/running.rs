//! An aggregate of all of a key's records so far.

use std::marker::PhantomData;

use postroom_mailbox::BoxError;

use super::window::{Aggregate, Members};
use crate::keyed::KeyedOperator;
use crate::operator::Context;
use crate::state::{Key, KeyState, RestoreContext, Schema, SnapshotContext};

pub(crate) struct Running<K, A>(pub(crate) A, pub(crate) PhantomData<fn(K)>);

impl<K: Key, A: Aggregate> KeyedOperator for Running<K, A> {
    type Key = K;
    type In = A::In;
    type Out = (K, A::Out);
    type State = A::Accumulator;

    #[inline]
    fn on_record(
        &mut self,
        record: A::In,
        state: &mut KeyState<'_, K, A::Accumulator>,
        cx: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        let accumulator = state.or_insert_with(|| self.0.create());
        self.0.add(accumulator, record);
        let result = self.0.result(accumulator);
        cx.emit((state.key().clone(), result));
        Ok(())
    }

    fn schema(&self) -> Schema<A::Accumulator> {
        self.0.schema()
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Members::of(&self.0).snapshot(cx)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        Members::of(&self.0).restore(cx)
    }
}
