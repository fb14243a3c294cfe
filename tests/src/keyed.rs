//! Small operators with keyed state.

use postroom::{Aggregate, BoxError, Context, KeyState, KeyedOperator, Timer, Timestamp};

/// Emits each key's running sum.
#[derive(Debug)]
pub struct Sum;

impl KeyedOperator for Sum {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = i64;

    fn on_record(
        &mut self,
        amount: i64,
        sum: &mut KeyState<i64, i64>,
        cx: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        let sum = sum.or_default();
        *sum += amount;
        cx.emit(*sum);
        Ok(())
    }
}

/// Sets a timer for each record's timestamp, and emits the key when it fires. It is made from
/// [`Timer::event`] or [`Timer::processing`].
#[derive(Debug)]
pub struct Alarms(pub fn(Timestamp) -> Timer);

impl KeyedOperator for Alarms {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = i64;

    fn on_record(
        &mut self,
        _: i64,
        state: &mut KeyState<i64, i64>,
        cx: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        state.set_timer(self.0(cx.timestamp().ok_or("no timestamp")?));
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        state: &mut KeyState<i64, i64>,
        cx: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        cx.emit(*state.key());
        Ok(())
    }
}

/// Sums a window.
#[derive(Debug)]
pub struct Total;

impl Aggregate for Total {
    type In = i64;
    type Accumulator = i64;
    type Out = i64;

    fn create(&self) -> i64 {
        0
    }

    fn add(&self, total: &mut i64, amount: i64) {
        *total += amount;
    }

    fn merge(&self, total: &mut i64, other: &i64) {
        *total += other;
    }

    fn result(&self, total: &i64) -> i64 {
        *total
    }
}
