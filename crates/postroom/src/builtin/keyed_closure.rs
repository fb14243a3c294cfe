//! A closure as a keyed operator.

use std::marker::PhantomData;

use postroom_mailbox::BoxError;

use crate::keyed::KeyedOperator;
use crate::operator::Context;
use crate::state::{Key, KeyState, State, Timer};

pub(crate) struct KeyedClosure<F, Types>(pub(crate) F, pub(crate) PhantomData<fn(Types)>);

impl<F, K: Key, V: State, T: 'static, U: 'static> KeyedOperator for KeyedClosure<F, (K, V, T, U)>
where
    F: FnMut(T, &mut KeyState<'_, K, V>, &mut Context<'_, U>) -> Result<(), BoxError> + 'static,
{
    type Key = K;
    type In = T;
    type Out = U;
    type State = V;

    #[inline]
    fn on_record(
        &mut self,
        record: T,
        state: &mut KeyState<'_, K, V>,
        cx: &mut Context<'_, U>,
    ) -> Result<(), BoxError> {
        self.0(record, state, cx)
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        state: &mut KeyState<'_, K, V>,
        _: &mut Context<'_, U>,
    ) -> Result<(), BoxError> {
        if !state.has_timer(timer.domain()) {
            state.clear();
        }
        Ok(())
    }
}
