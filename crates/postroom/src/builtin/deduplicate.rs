//! Drops a record that is close in event time to one of its key that was passed on.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::time::Duration;

use postroom_mailbox::{BoxError, Timestamp};

use super::late::check_may_drop;
use crate::keyed::KeyedOperator;
use crate::operator::Context;
use crate::runtime::UsageError;
use crate::state::{Key, KeyState, Timer};

pub(crate) struct Deduplicate<K, T> {
    pub(crate) within: Duration,
    pub(crate) types: PhantomData<fn(K, T)>,
}

impl<K, T> Deduplicate<K, T> {
    /// Twice as long as it has duplicates, so that a record may be that far behind the watermark and
    /// still be known to be new.
    fn forgotten_at(&self, time: Timestamp) -> Timestamp {
        time + self.within + self.within
    }
}

impl<K: Key, T: 'static> KeyedOperator for Deduplicate<K, T> {
    type Key = K;
    type In = T;
    type Out = T;
    /// The times of the records that were passed on, in order.
    type State = VecDeque<Timestamp>;

    fn on_record(
        &mut self,
        record: T,
        state: &mut KeyState<'_, K, VecDeque<Timestamp>>,
        cx: &mut Context<'_, T>,
    ) -> Result<(), BoxError> {
        let time = cx.timestamp().ok_or(UsageError::NoTimestamp)?;
        let place =
            state.get().map_or(0, |passed| passed.partition_point(|it| *it < time - self.within));
        if state
            .get()
            .and_then(|passed| passed.get(place))
            .is_some_and(|it| *it <= time + self.within)
        {
            return Ok(());
        }
        if time + self.within <= cx.watermark() {
            cx.count_late_record();
            let late = |_| UsageError::LateForDuplicates.into();
            return check_may_drop(time, cx.watermark(), cx).map_err(late);
        }
        state.or_default().insert(place, time);
        state.set_timer(Timer::event(self.forgotten_at(time)));
        cx.emit(record);
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        state: &mut KeyState<'_, K, VecDeque<Timestamp>>,
        _: &mut Context<'_, T>,
    ) -> Result<(), BoxError> {
        let passed = state.or_default();
        passed.drain(..passed.partition_point(|it| self.forgotten_at(*it) <= timer.time()));
        match passed.front().copied() {
            // It has this timer already, unless an earlier run had a shorter `within`.
            Some(oldest) => state.set_timer(Timer::event(self.forgotten_at(oldest))),
            None => drop(state.clear()),
        }
        Ok(())
    }
}
