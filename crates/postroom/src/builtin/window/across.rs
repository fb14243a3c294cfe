//! Aggregates the results that all keys have for one window.
//!
//! Results arrive in an order that depends on threads. So they are held in a map until their window
//! closes, which is mostly the very next watermark, and are aggregated in order of key.

use std::task::Poll;
use std::time::Duration;

use postroom_mailbox::{BoxError, Timestamp};

use super::{Aggregate, Window, Windowed};
use crate::keyed::KeyedOperator;
use crate::operator::Context;
use crate::runtime::UsageError;
use crate::state::{Key, KeyState, State, StateMap, Timer};

pub(crate) struct AcrossKeys<K, V, A: Aggregate> {
    aggregate: A,
    closing: Option<Closing<K, V, A::Accumulator>>,
}

/// A window whose results are being aggregated. It is not saved, so a barrier waits for it.
struct Closing<K, V, Accumulator> {
    window: Window,
    rest: StateMap<K, V>,
    so_far: Accumulator,
}

impl<K, V, A: Aggregate> AcrossKeys<K, V, A> {
    pub(crate) fn new(aggregate: A) -> Self {
        Self { aggregate, closing: None }
    }
}

/// A window that was cut off at the end of time fires only there.
fn last_of(Window { end, .. }: Window) -> Timestamp {
    if end == Timestamp::MAX { end } else { end - Duration::from_millis(1) }
}

impl<K: Key + Ord, V: State, A: Aggregate<In = Windowed<K, V>>> KeyedOperator
    for AcrossKeys<K, V, A>
{
    type Key = Window;
    type In = Windowed<K, V>;
    type Out = Windowed<(), A::Out>;
    type State = StateMap<K, V>;

    fn on_record(
        &mut self,
        Windowed { key, window, value }: Windowed<K, V>,
        results: &mut KeyState<'_, Window, StateMap<K, V>>,
        cx: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        if last_of(window) <= cx.watermark() {
            return Err(UsageError::WindowResultLate.into());
        }
        if results.get().is_none() {
            results.set_timer(Timer::event(last_of(window)));
        }
        match results.or_default().insert(key, value) {
            None => Ok(()),
            Some(_) => Err(UsageError::WindowResultTwice.into()),
        }
    }

    fn on_timer(
        &mut self,
        _: Timer,
        results: &mut KeyState<'_, Window, StateMap<K, V>>,
        _: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        let window = *results.key();
        self.closing =
            results.clear().map(|rest| Closing { window, rest, so_far: self.aggregate.create() });
        Ok(())
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        let Some(Closing { window, rest, so_far }) = &mut self.closing else {
            return Poll::Ready(Ok(()));
        };
        while let Some((key, _)) = rest.first() {
            if !cx.has_room() {
                return Poll::Pending;
            }
            let key = key.clone();
            let value = rest.remove(&key).expect("it is the first");
            self.aggregate.add(so_far, Windowed::new(key, *window, value));
        }
        cx.emit_at(Windowed::new((), *window, self.aggregate.result(so_far)), last_of(*window));
        self.closing = None;
        Poll::Ready(Ok(()))
    }
}
