//! Stamps a reader's records, and follows them with watermarks.

use postroom_mailbox::{BoxError, Firing, Schedule, TimerId, Timestamp};

use super::Outflow;
use crate::event_time::{InputId, Saved, Status, TimeOf, TimeSignal, Watermarks};
use crate::operator::{Context, TaskContext};
use crate::runtime::{Downstream, Milestone};
use crate::state::{RestoreContext, SnapshotContext};
use crate::status::InputState;

const WATERMARKS: &str = "postroom.watermarks";

pub(crate) struct TimestampAssigner {
    pub(crate) watermarks: Watermarks,
    probe: Option<TimerId>,
    /// A record of the current input below this time moves no watermark, so most cost one comparison.
    fast_below: Timestamp,
    /// Timestamps up to this are not too far ahead. The clock is read only when one exceeds it.
    horizon: Timestamp,
}

impl TimestampAssigner {
    pub(crate) fn new(watermarks: Watermarks) -> Self {
        let horizon = watermarks.strategy().max_ahead.map_or(Timestamp::MAX, |_| Timestamp::MIN);
        Self { watermarks, probe: None, fast_below: Timestamp::MIN, horizon }
    }

    /// Passes on a record that says nothing new about time, or else hands it back with its time.
    #[inline(always)]
    pub(crate) fn try_pass_record<T>(
        &self,
        record: T,
        time_of: &impl TimeOf<T>,
        given: Option<Timestamp>,
        out: &mut Outflow<'_, impl Downstream<T>>,
    ) -> Option<(T, Option<Timestamp>)> {
        let timestamp = out.rt.failure.guard_timestamp(|| time_of.time_of(&record)).or(given);
        if timestamp.unwrap_or(Timestamp::MIN) >= self.fast_below {
            return Some((record, timestamp));
        }
        out.down.record(record, timestamp, out.rt);
        None
    }

    #[inline(never)]
    pub(crate) fn pass_record<T>(
        &mut self,
        input: InputId,
        (record, timestamp): (T, Option<Timestamp>),
        out: &mut Outflow<'_, impl Downstream<T>>,
    ) {
        let ahead = timestamp.is_some_and(|time| self.is_ahead(time, &out.context().task));
        let believed = timestamp.filter(|_| !ahead);
        if ahead || believed.is_none() && self.watermarks.strategy().disorder.is_some() {
            // It cannot move its input's watermark, so it must not keep that input from going idle.
            out.rt.stages[out.stage].progress.records_ahead += u64::from(ahead);
            return out.down.record(record, timestamp, out.rt);
        }
        if let Some(time) = believed.filter(|_| self.watermarks.strategy().disorder.is_some()) {
            let wild = self.watermarks.observe(input, time);
            if wild > 0 {
                out.rt.stages[out.stage].progress.records_ahead += wild;
            }
        }
        self.watermarks.before_record(input, |signal| out.context().originate(signal));
        out.down.record(record, timestamp, out.rt);
        let fast_below = self.watermarks.after_record(input, |it| out.context().originate(it));
        self.fast_below = fast_below.min(self.horizon);
    }

    #[inline]
    fn is_ahead(&mut self, time: Timestamp, cx: &TaskContext<'_>) -> bool {
        if time > self.horizon
            && let Some(limit) = self.watermarks.strategy().max_ahead
        {
            self.horizon = cx.now() + limit;
        }
        time > self.horizon
    }

    /// Takes a signal that the input itself gave.
    pub(crate) fn signal<T>(
        &mut self,
        input: InputId,
        signal: TimeSignal,
        cx: &mut Context<'_, T>,
    ) {
        match signal {
            TimeSignal::Watermark(Timestamp::MAX) => {
                let TaskContext { rt, stage } = &mut cx.task;
                if !rt.plan.stages[*stage].is_exchange() {
                    rt.lifecycle.reach(Milestone::GivenFinalWatermark);
                }
            }
            TimeSignal::Watermark(time) if self.is_ahead(time, &cx.task) => return,
            TimeSignal::Idle => self.begin_run(),
            _ => {}
        }
        self.watermarks.signal(input, signal, |signal| cx.originate(signal));
    }

    /// Makes every input idle until its next record or watermark.
    pub(super) fn go_idle<T>(&mut self, cx: &mut Context<'_, T>) {
        for input in self.watermarks.inputs() {
            self.watermarks.time_out(input, |signal| cx.originate(signal));
        }
    }

    pub(crate) fn figures(&self, input: InputId) -> (InputState, Timestamp) {
        match self.watermarks.state_of(input) {
            _ if self.watermarks.is_gone(input) => (InputState::Ended, Timestamp::MAX),
            (watermark, Status::Idle) => (InputState::Idle, watermark),
            (watermark, Status::Lagging) => (InputState::Lagging, watermark),
            (watermark, Status::Aligned) => (InputState::Active, watermark),
        }
    }

    /// Must come before each run of records from one input.
    #[inline]
    pub(crate) fn begin_run(&mut self) {
        self.fast_below = Timestamp::MIN;
    }

    pub(crate) fn open<T>(&mut self, cx: &mut Context<'_, T>) -> Result<(), BoxError> {
        if cx.has_input_ended() {
            return Ok(());
        }
        if cx.task.rt.plan.resets_watermarks {
            self.watermarks.reset();
        }
        if let Some(interval) = self.watermarks.strategy().probe_interval() {
            self.probe = Some(cx.set_timer(Schedule::fixed_delay(interval, interval), 0)?);
        }
        Ok(())
    }

    /// Returns whether the timer was the probe. `held` is as for [`Watermarks::probe`].
    pub(crate) fn on_timer<T>(
        &mut self,
        timer: &Firing<u64>,
        held: impl Fn(InputId) -> bool,
        cx: &mut Context<'_, T>,
    ) -> bool {
        let own = self.probe == Some(timer.id());
        if own {
            self.watermarks
                .probe(cx.task.rt.flow.idleness_clock(), held, |signal| cx.originate(signal));
        }
        own
    }

    pub(crate) fn end_input<T>(&mut self, cx: &mut Context<'_, T>) {
        self.watermarks.end_all(|signal| cx.originate(signal));
    }

    pub(crate) fn snapshot(&self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save_reserved(WATERMARKS, &self.watermarks.save())?)
    }

    pub(crate) fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        if cx.is_rescaled() {
            // It reads other splits now. The operators after it still have their watermarks.
            cx.claim(WATERMARKS);
        }
        match cx.load::<Saved>(WATERMARKS)? {
            // Its input has been reopened.
            Some(saved) if saved.has_ended() && cx.watermark < Timestamp::MAX => {
                self.watermarks.resume_at(cx.watermark);
            }
            Some(saved) => self.watermarks.restore(saved)?,
            None => {}
        }
        Ok(())
    }
}
