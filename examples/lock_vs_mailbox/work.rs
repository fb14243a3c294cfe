//! The operator that both designs run. It takes all the measurements, so they are taken alike.

use std::mem;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use postroom::{
    BoxError, Context, Firing, KeyState, KeyedOperator, Schedule, SnapshotContext, TaskContext,
    Timer, Timestamp,
};

use crate::scenario::{CHECKPOINT_PERIOD, CYCLE, Scenario, TICK};
use crate::trace::{Span, Trace};

const WINDOW: Duration = Duration::from_millis(10);

pub(crate) struct Work {
    scenario: Scenario,
    origin: Instant,
    next_tick: Duration,
    last_record: Duration,
    trace: Trace,
    /// Told when every tick that was due in the run has fired.
    ticked: Sender<()>,
    closed: Sender<Trace>,
}

impl Work {
    pub(crate) fn new(
        scenario: Scenario,
        origin: Instant,
        length: Duration,
        ticked: Sender<()>,
        closed: Sender<Trace>,
    ) -> Self {
        let trace = Trace { length, window: length / 2..length / 2 + WINDOW, ..Trace::default() };
        let (next_tick, last_record) = Default::default();
        Self { scenario, origin, next_tick, last_record, trace, ticked, closed }
    }

    /// Keeps the processor busy for `cost`.
    fn spend(&self, due: Duration, cost: Duration) -> Span {
        let start = self.origin.elapsed();
        loop {
            let end = self.origin.elapsed();
            if end - start >= cost {
                return Span { due, start, end };
            }
        }
    }

    #[inline(never)]
    fn costly_record(&mut self) {
        let span = self.spend(self.last_record, self.scenario.record_cost);
        self.last_record = span.end;
        if span.end > self.trace.window.start && span.due < self.trace.window.end {
            self.trace.work.push(span);
        }
    }
}

/// A key's sum, and whether it has a timer in the next storm.
type Account = (u64, bool);

impl KeyedOperator for Work {
    type Key = u64;
    type In = u64;
    type Out = u64;
    type State = Account;

    fn open(&mut self, cx: &mut Context<'_, u64>) -> Result<(), BoxError> {
        self.next_tick = self.origin.elapsed() + TICK;
        cx.set_timer(Schedule::fixed_rate(TICK, TICK), 0)?;
        Ok(())
    }

    #[inline]
    fn on_record(
        &mut self,
        record: u64,
        account: &mut KeyState<'_, u64, Account>,
        cx: &mut Context<'_, u64>,
    ) -> Result<(), BoxError> {
        self.trace.records += 1;
        if !self.scenario.record_cost.is_zero() {
            self.costly_record();
        }
        let (sum, has_timer) = account.or_default();
        *sum += record;
        cx.emit(*sum);
        if self.scenario.storm_cost.is_some() && !mem::replace(has_timer, true) {
            let cycle = CYCLE.as_millis() as i64;
            let storm = (cx.now().as_millis() / cycle + 1) * cycle;
            account.set_timer(Timer::processing(Timestamp::from_millis(storm)));
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        account: &mut KeyState<'_, u64, Account>,
        _: &mut Context<'_, u64>,
    ) -> Result<(), BoxError> {
        account.or_default().1 = false;
        self.spend(Duration::ZERO, self.scenario.storm_cost.unwrap_or_default());
        Ok(())
    }

    fn on_operator_timer(
        &mut self,
        tick: &Firing<u64>,
        cx: &mut Context<'_, u64>,
    ) -> Result<(), BoxError> {
        self.trace.ticks.push(self.spend(self.next_tick, Duration::ZERO));
        self.next_tick += TICK;
        if self.next_tick >= self.trace.length {
            cx.cancel_timer(tick.id());
            self.ticked.send(())?;
        }
        Ok(())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        let due = CHECKPOINT_PERIOD * u32::try_from(cx.id().get())?;
        // The mailbox takes one more as it stops, which nobody was waiting for.
        if due < self.trace.length {
            self.trace.checkpoints.push(self.spend(due, Duration::ZERO));
        }
        Ok(())
    }

    fn close(&mut self, _: &mut TaskContext<'_>) -> Result<(), BoxError> {
        // After a failure no last tick comes.
        _ = self.ticked.send(());
        Ok(self.closed.send(mem::take(&mut self.trace))?)
    }
}
