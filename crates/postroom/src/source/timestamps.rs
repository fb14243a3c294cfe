//! Stamps a reader's records, and follows them with watermarks.

use postroom_mailbox::{BoxError, Firing, Schedule, TimerId, Timestamp};

use super::{Drift, Outflow, Urgent};
use crate::chain::Read;
use crate::event_time::{InputId, Saved, Splits, Status, TimeOf, TimeSignal, Watermarks};
use crate::operator::{Context, TaskContext};
use crate::runtime::{Downstream, Milestone, RUNTIME_TAG};
use crate::state::{RestoreContext, SnapshotContext};
use crate::status::InputState;

const WATERMARKS: &str = "postroom.watermarks";

pub(crate) struct TimestampAssigner {
    pub(crate) watermarks: Watermarks,
    probe: Option<TimerId>,
    /// A record of the current input below this time moves no watermark, so most cost one comparison.
    fast_below: Timestamp,
    /// Timestamps up to this are not too far ahead. The clock is read only when one exceeds it.
    clock_horizon: Timestamp,
    /// The lesser of that and the limit of the drift, so that one comparison serves both.
    horizon: Timestamp,
    drift: Option<Box<Drift>>,
}

impl TimestampAssigner {
    pub(crate) fn new(watermarks: Watermarks) -> Self {
        let horizon = watermarks.strategy().max_ahead.map_or(Timestamp::MAX, |_| Timestamp::MIN);
        Self {
            watermarks,
            probe: None,
            fast_below: Timestamp::MIN,
            clock_horizon: horizon,
            horizon,
            drift: None,
        }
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
        let ahead = timestamp.is_some_and(|time| {
            time > self.horizon
                && self.is_ahead(
                    input,
                    (time, self.watermarks.behind(time)),
                    &mut out.context().task,
                )
        });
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

    /// Takes a time beyond the horizon, and the watermark that it would make. Returns whether it is too
    /// far ahead of the clock to make any.
    #[cold]
    #[inline(never)]
    fn is_ahead(
        &mut self,
        input: InputId,
        (time, watermark): (Timestamp, Timestamp),
        cx: &mut TaskContext<'_>,
    ) -> bool {
        if time > self.clock_horizon
            && let Some(limit) = self.watermarks.strategy().max_ahead
        {
            self.clock_horizon = cx.now() + limit;
            self.horizon = self.clock_horizon.min(self.watermarks.limit);
        }
        let is_ahead = time > self.clock_horizon;
        if let Some(drift) = &mut self.drift
            && watermark > self.watermarks.limit
            && !is_ahead
        {
            drift.note_past_limit(input, &mut cx.rt.flow);
        }
        is_ahead
    }

    /// For an aligned reader. Returns whether to read it. [`end_read`](Self::end_read) must follow if so.
    #[inline(never)]
    pub(super) fn begin_read(&mut self, stopping: bool, mut cx: TaskContext<'_>) -> bool {
        let Self { drift: Some(drift), watermarks, .. } = self else { return true };
        let may_read = drift.begin_read(watermarks, stopping, &mut cx);
        self.horizon = self.clock_horizon.min(watermarks.limit);
        may_read
    }

    #[inline(never)]
    pub(super) fn end_read(&mut self, read: &mut Read, mut cx: TaskContext<'_>) {
        if let Some(drift) = &mut self.drift {
            drift.end_read(&mut self.watermarks, read, &mut cx);
        }
    }

    /// Notes that a barrier or a call has been taken from a lane.
    pub(crate) fn note_urgent_taken(&self, input: InputId) {
        self.drift.iter().for_each(|drift| drift.note_urgent_taken(input));
    }

    /// Answers a source that asks whether a split is paused.
    pub(super) fn tell_if_paused(&self, input: InputId) -> bool {
        let drift = self.drift.as_ref().filter(|_| self.watermarks.is_paused(input));
        drift.inspect(|drift| drift.tell_source()).is_some()
    }

    /// Whether the source may be leaving a split unread because it is paused.
    fn is_left_unread(&self, input: InputId) -> bool {
        self.drift.as_ref().is_some_and(|it| it.has_told_source())
            && self.watermarks.is_paused(input)
    }

    /// Whether all that a source has may be paused. Then its fetching is a wait for the laggard, which
    /// must be free to be read or to go idle.
    pub(super) fn has_only_paused(&self, splits: &Splits) -> bool {
        let mut inputs = self.watermarks.inputs();
        let is_due = |input| {
            splits.has_backlog(input)
                && !self.watermarks.is_gone(input)
                && !self.watermarks.is_paused(input)
        };
        self.drift.is_some()
            && inputs.any(|it| self.is_left_unread(it))
            && !self.watermarks.inputs().any(is_due)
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
            TimeSignal::Watermark(time)
                if time > self.horizon && self.is_ahead(input, (time, time), &mut cx.task) =>
            {
                return;
            }
            TimeSignal::Idle => self.begin_run(),
            _ => {}
        }
        self.watermarks.signal(input, signal, |signal| cx.originate(signal));
    }

    /// Makes every input idle until its next record or watermark, but for those left unread.
    pub(super) fn go_idle<T>(&mut self, cx: &mut Context<'_, T>) {
        for input in self.watermarks.inputs() {
            if !self.is_left_unread(input) {
                self.watermarks.time_out(input, |signal| cx.originate(signal));
            }
        }
    }

    pub(crate) fn figures(&self, input: InputId) -> (InputState, Timestamp) {
        match self.watermarks.state_of(input) {
            _ if self.watermarks.is_gone(input) => (InputState::Ended, Timestamp::MAX),
            (watermark, _) if self.watermarks.is_paused(input) => (InputState::Paused, watermark),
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

    pub(crate) fn open(
        &mut self,
        lanes: Vec<Urgent>,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        if cx.has_input_ended() {
            return Ok(());
        }
        if cx.rt.plan.resets_watermarks {
            self.watermarks.reset();
        }
        if cx.state().role.is_in_step {
            self.watermarks.keep_in_step();
        }
        self.drift = Drift::join(&self.watermarks, lanes, cx);
        if let Some(interval) = self.watermarks.strategy().probe_interval() {
            self.probe =
                Some(cx.set_timer(Schedule::fixed_delay(interval, interval), RUNTIME_TAG)?);
        }
        Ok(())
    }

    /// What was silent at the checkpoint may have gained records since, which others must not overtake.
    pub(crate) fn end_saved_silence<T>(&mut self, cx: &mut Context<'_, T>) {
        let has_restarted = !cx.task.rt.player().is_some_and(|player| player.is_mid_run);
        if has_restarted && self.watermarks.has_timed_out() {
            self.watermarks.resume(|signal| cx.originate(signal));
        }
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
            let now = cx.task.rt.flow.idleness_clock();
            if cx.task.rt.tape.is_some() {
                let silence = cx.task.rt.note_silence(self.watermarks.silence(now, held));
                self.watermarks.probe_by(&silence, |signal| cx.originate(signal));
            } else {
                self.watermarks.probe(now, held, |signal| cx.originate(signal));
            }
            self.after_probe(&cx.task);
        }
        own
    }

    /// The laggard may have gone idle, or have been moved on.
    fn after_probe(&mut self, cx: &TaskContext<'_>) {
        if self.drift.as_ref().is_some_and(|drift| drift.report(&mut self.watermarks, cx)) {
            cx.waker().wake_by_ref();
        }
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
