//! Makes a watermark for each input from its timestamps, and combines them in a valve.

use std::time::Duration;

use postroom_mailbox::Timestamp;
use serde::{Deserialize, Serialize};

use super::strategy::Rules;
use super::{InputId, TimeSignal, Valve};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Activity {
    /// A record came since the last probe.
    Busy,
    Quiet,
    /// Nothing has come since this time on the idleness clock.
    SilentSince(Duration),
    Idle,
}

#[derive(Debug, Clone, Copy)]
struct Generator {
    greatest: Timestamp,
    activity: Activity,
}

/// The part of [`Watermarks`] that a snapshot holds.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// For each input, its greatest timestamp and whether its next record makes it active.
    generators: Vec<(Timestamp, bool)>,
    valve: Valve,
}

#[derive(Debug, thiserror::Error)]
#[error("the snapshot has {saved} inputs but this task has {found}; build it with {saved} inputs")]
pub(crate) struct InputCountChanged {
    saved: usize,
    found: usize,
}

/// The event time of one source or set of inputs. Each method passes what follows to `emit`.
#[derive(Debug)]
pub(crate) struct Watermarks {
    rules: Rules,
    generators: Vec<Generator>,
    valve: Valve,
}

impl Watermarks {
    pub(crate) fn new(rules: Rules, inputs: usize) -> Self {
        let generator = Generator { greatest: Timestamp::MIN, activity: Activity::Quiet };
        Self { rules, generators: vec![generator; inputs], valve: Valve::new(inputs) }
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    /// An input that timed out becomes active ahead of its record, which could else turn late.
    #[inline]
    pub(crate) fn before_record(&mut self, input: InputId, emit: impl FnMut(TimeSignal)) {
        let activity = &mut self.generators[input.index()].activity;
        if std::mem::replace(activity, Activity::Busy) == Activity::Idle {
            self.valve.active(input).for_each(emit);
        }
    }

    /// Returns the time below which, until the next probe, this input's records need neither this
    /// nor [`before_record`](Self::before_record).
    #[inline]
    pub(crate) fn after_record(
        &mut self,
        input: InputId,
        time: Option<Timestamp>,
        emit: impl FnMut(TimeSignal),
    ) -> Timestamp {
        if self.rules.disorder.is_none() {
            return Timestamp::MAX;
        }
        let generator = &mut self.generators[input.index()];
        let greatest = generator.greatest.max(time.unwrap_or(Timestamp::MIN));
        generator.greatest = greatest;
        if self.rules.period.is_none() {
            self.generate(input, emit);
        }
        greatest + Duration::from_millis(1)
    }

    #[inline]
    fn generate(&mut self, input: InputId, emit: impl FnMut(TimeSignal)) {
        if let Some(disorder) = self.rules.disorder {
            // The extra millisecond keeps a record that is exactly `disorder` behind on time.
            let time =
                self.generators[input.index()].greatest - disorder - Duration::from_millis(1);
            self.valve.watermark(input, time).for_each(emit);
        }
    }

    /// Takes a signal that the input itself gave.
    pub(crate) fn signal(
        &mut self,
        input: InputId,
        signal: TimeSignal,
        mut emit: impl FnMut(TimeSignal),
    ) {
        match signal {
            TimeSignal::Watermark(time) => {
                self.before_record(input, &mut emit);
                self.valve.watermark(input, time).for_each(emit);
            }
            // Only an input whose watermarks are made here is made active by its records.
            TimeSignal::Idle if self.rules.disorder.is_some() => self.time_out(input, emit),
            TimeSignal::Idle => self.valve.idle(input).for_each(emit),
            TimeSignal::Active => {
                self.generators[input.index()].activity = Activity::Busy;
                self.valve.active(input).for_each(emit);
            }
        }
    }

    /// Makes the input idle until its next record or watermark.
    pub(crate) fn time_out(&mut self, input: InputId, mut emit: impl FnMut(TimeSignal)) {
        self.generate(input, &mut emit);
        self.generators[input.index()].activity = Activity::Idle;
        self.valve.idle(input).for_each(emit);
    }

    /// The periodic visit. `now` is the idleness clock, and `held` says that the task is keeping
    /// an input waiting, so that its silence means nothing.
    pub(crate) fn probe(
        &mut self,
        now: Duration,
        held: impl Fn(InputId) -> bool,
        mut emit: impl FnMut(TimeSignal),
    ) {
        for input in (0..self.generators.len()).map(InputId::new) {
            self.generate(input, &mut emit);
            let Some(timeout) = self.rules.idle_after else { continue };
            let ended = self.valve.watermark_of(input) == Timestamp::MAX;
            let activity = &mut self.generators[input.index()].activity;
            match *activity {
                Activity::Idle => {}
                _ if ended || held(input) => *activity = Activity::Quiet,
                Activity::Busy => *activity = Activity::Quiet,
                Activity::Quiet => *activity = Activity::SilentSince(now),
                Activity::SilentSince(start) if now.saturating_sub(start) > timeout => {
                    self.time_out(input, &mut emit);
                }
                Activity::SilentSince(_) => {}
            }
        }
    }

    /// Ends an input for good. It becomes active first, or its last watermark would be ignored.
    pub(crate) fn end(&mut self, input: InputId, mut emit: impl FnMut(TimeSignal)) {
        self.signal(input, TimeSignal::Active, &mut emit);
        self.generate(input, &mut emit);
        self.valve.watermark(input, Timestamp::MAX).for_each(emit);
    }

    pub(crate) fn end_all(&mut self, mut emit: impl FnMut(TimeSignal)) {
        (0..self.generators.len()).for_each(|input| self.end(InputId::new(input), &mut emit));
    }

    pub(crate) fn save(&self) -> Saved {
        let save = |it: &Generator| (it.greatest, it.activity == Activity::Idle);
        Saved { generators: self.generators.iter().map(save).collect(), valve: self.valve.clone() }
    }

    pub(crate) fn restore(&mut self, saved: Saved) -> Result<(), InputCountChanged> {
        let found = self.generators.len();
        if saved.valve.inputs() != found {
            return Err(InputCountChanged { saved: saved.valve.inputs(), found });
        }
        self.valve = saved.valve;
        for (generator, (greatest, idle)) in self.generators.iter_mut().zip(saved.generators) {
            let activity = if idle { Activity::Idle } else { Activity::Quiet };
            *generator = Generator { greatest, activity };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_is_counted_from_the_first_probe_that_saw_no_record() {
        let rules = Rules { idle_after: Some(Duration::from_millis(10)), ..Rules::default() };
        let mut watermarks = Watermarks::new(rules, 1);
        watermarks.before_record(InputId::new(0), drop);
        let mut signals = Vec::new();
        for now in (0..40).step_by(5) {
            watermarks.probe(Duration::from_millis(now), |_| false, |it| signals.push((now, it)));
        }
        assert_eq!(signals, [(20, TimeSignal::Idle)]);
    }
}
