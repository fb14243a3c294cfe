//! What every rule has around it: the time of a record, lateness, timers and early results.

use std::sync::Arc;
use std::time::Duration;

use postroom_mailbox::{BoxError, Timestamp};

use super::outline::{Arrival, Early, Firing, MILLISECOND, Outline, Rule, Status, Values};
use crate::builtin::check_may_drop;
use crate::builtin::window::identity::Identity;
use crate::operator::TaskContext;
use crate::runtime::UsageError;
use crate::state::{TimeDomain, Timer};

/// The tag of the timer for early results.
const EARLY: u64 = 1;

pub(in crate::builtin::window) struct Planner {
    pub(super) rule: Arc<dyn Rule>,
    pub(super) identity: Identity,
    pub(super) domain: TimeDomain,
    pub(super) allows_lateness: bool,
    pub(super) early_interval: Option<Duration>,
}

impl Planner {
    pub(in crate::builtin::window) fn merges(&self) -> bool {
        self.rule.merges()
    }

    /// The timers that a key with this outline has. One that has none is done with.
    pub(super) fn timers(&self, outline: &Outline) -> [Option<Timer>; 2] {
        let timer = outline.timer.map(|time| match self.domain {
            TimeDomain::Event => Timer::event(time),
            TimeDomain::Processing => Timer::processing(time),
        });
        [timer, timer.and(outline.early).map(|early| Timer::processing(early.at).tagged(EARLY))]
    }

    pub(super) fn arrival(
        &self,
        timestamp: Option<Timestamp>,
        gap: Duration,
        cx: &TaskContext<'_>,
    ) -> Result<Arrival, UsageError> {
        let (time, watermark) = match self.domain {
            TimeDomain::Event => {
                (timestamp.ok_or(UsageError::NoTimestamp)?, cx.state().progress.watermark)
            }
            TimeDomain::Processing => (cx.now(), Timestamp::MIN),
        };
        Ok(Arrival { time, gap, watermark })
    }

    /// Fails for a record that may miss a window of its own, if that was not allowed for.
    pub(super) fn check_order(
        &self,
        outline: &Outline,
        arrival: Arrival,
        cx: &TaskContext<'_>,
    ) -> Result<(), BoxError> {
        let Arrival { time, watermark, .. } = arrival;
        if time > watermark || self.allows_lateness && !cx.has_time_ended(watermark) {
            return Ok(());
        }
        match check_may_drop(time, watermark, cx) {
            Err(late) if self.rule.may_have_missed(outline, arrival) => Err(late),
            _ => Ok(()),
        }
    }

    /// Takes a record. Returns `false` if it is late.
    pub(super) fn add(
        &self,
        outline: &mut Outline,
        values: &mut dyn Values,
        arrival: Arrival,
        cx: &TaskContext<'_>,
    ) -> bool {
        let is_taken = self.rule.add(outline, values, arrival);
        if let Some(interval) = self.early_interval.filter(|_| is_taken) {
            // A timer fires once the clock has passed it.
            let at =
                outline.early.map_or_else(|| cx.now() + interval - MILLISECOND, |early| early.at);
            // A round that a restore has interrupted starts again, so that it misses no change.
            outline.early = Some(Early { at, from: Timestamp::MIN });
        }
        is_taken
    }

    /// The result that a timer gives, if any. It must be followed by [`tidy`](Self::tidy).
    pub(super) fn fire(
        &self,
        outline: &mut Outline,
        values: &mut dyn Values,
        timer: Timer,
        cx: &TaskContext<'_>,
    ) -> Option<Firing> {
        if timer.tag() == EARLY {
            return self.fire_early(outline);
        }
        let reached = match self.domain {
            TimeDomain::Processing => cx.now(),
            TimeDomain::Event => match cx.state().progress.watermark {
                Timestamp::MAX => cx.state().reached() + MILLISECOND,
                watermark => watermark,
            },
        };
        self.rule.fire(outline, values, timer.time(), reached)
    }

    fn fire_early(&self, outline: &mut Outline) -> Option<Firing> {
        let Early { at, from } = outline.early?;
        let (firing, rest) = self.rule.next_changed(outline, from).unzip();
        outline.early = rest.flatten().map(|from| Early { at, from });
        if outline.early.is_none() {
            let changed = outline.parts.iter_mut().filter(|part| part.status == Status::Changed);
            changed.for_each(|part| part.status = Status::Shown);
        }
        firing
    }

    pub(super) fn tidy(&self, outline: &mut Outline, values: &mut dyn Values, timer: Timer) {
        if timer.tag() != EARLY {
            self.rule.tidy(outline, values, timer.time());
        }
    }
}
