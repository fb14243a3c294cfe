//! The periodic probe: which inputs have gone idle, and how far time advances while all are silent.

use std::time::Duration;

use postroom_mailbox::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Activity, Watermarks};
use crate::event_time::leap::Leap;
use crate::event_time::signal::{InputId, TimeSignal};

/// All that a [probe](Watermarks::probe) goes by and no snapshot holds, for a recording.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Silence {
    now: Duration,
    of_all: Option<(Duration, Timestamp)>,
    /// Each input's activity, and whether it is held.
    inputs: Box<[(Activity, bool)]>,
}

impl Silence {
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.inputs)
    }
}

impl Watermarks {
    /// Makes periodic watermarks and checks for silence. `now` is the idleness clock. `held` says
    /// that the task is keeping an input waiting, so that its silence means nothing.
    pub(crate) fn probe(
        &mut self,
        now: Duration,
        held: impl Fn(InputId) -> bool,
        mut emit: impl FnMut(TimeSignal),
    ) {
        let mut all_silent = !self.is_wholly_paused();
        for input in self.inputs() {
            self.generate(input, &mut emit);
            let is_over = |start| self.strategy.idle_after.is_some_and(|it| now - start > it);
            let is_paused = self.is_paused(input);
            let activity = &mut self.generators[input.index()].activity;
            match *activity {
                // It must not go idle, nor keep time from advancing for the silent input that pauses it.
                _ if is_paused => {
                    all_silent &= std::mem::replace(activity, Activity::Quiet) != Activity::Busy
                }
                Activity::Gone => {}
                Activity::Idle => all_silent &= !held(input),
                _ if *activity == Activity::Busy || held(input) => {
                    (*activity, all_silent) = (Activity::Quiet, false);
                }
                Activity::SilentSince(start) if is_over(start.min(now)) => {
                    self.time_out(input, &mut emit);
                }
                Activity::SilentSince(_) => {}
                Activity::Quiet | Activity::Busy => *activity = Activity::SilentSince(now),
            }
        }
        if all_silent
            && self.strategy.advance_after.is_some()
            && self.valve.output() == Timestamp::MIN
        {
            self.accept_first_leap(&mut emit);
        }
        self.silence = all_silent.then(|| self.silence.unwrap_or((now, self.valve.output())));
        self.advance_in_silence(now, emit);
    }

    /// What a [probe](Self::probe) with these arguments would go by.
    pub(crate) fn silence(&self, now: Duration, held: impl Fn(InputId) -> bool) -> Silence {
        let inputs = self.inputs().map(|it| (self.generators[it.index()].activity, held(it)));
        Silence { now, of_all: self.silence, inputs: inputs.collect() }
    }

    /// A [probe](Self::probe) that goes by `silence`, which may be of another run.
    pub(crate) fn probe_by(&mut self, silence: &Silence, emit: impl FnMut(TimeSignal)) {
        // The valve must agree on which inputs are idle or gone.
        let is_live = |activity| !matches!(activity, Activity::Idle | Activity::Gone);
        for (own, &(activity, _)) in self.generators.iter_mut().zip(&silence.inputs) {
            if is_live(own.activity) && is_live(activity) {
                own.activity = activity;
            }
        }
        self.silence = silence.of_all;
        self.probe(silence.now, |it| silence.inputs.get(it.index()).is_some_and(|it| it.1), emit);
    }

    /// Gives a stream that is quiet after its very first record a time to advance from.
    fn accept_first_leap(&mut self, emit: impl FnMut(TimeSignal)) {
        let leaps = self.generators.iter().map(|it| &it.leap).chain([&self.orphaned_leap]);
        if let Some(time) = leaps.filter_map(Leap::best_guess).min() {
            self.silence = None;
            self.valve.force(self.behind(time)).for_each(emit);
        }
    }

    fn advance_in_silence(&mut self, now: Duration, emit: impl FnMut(TimeSignal)) {
        let Some(((start, output), least)) = self.silence.zip(self.strategy.advance_after) else {
            return;
        };
        let passed = now.saturating_sub(start);
        if passed >= least && output > Timestamp::MIN {
            let paused = self.least_paused();
            self.valve.force(paused.unwrap_or(Timestamp::MAX).min(output + passed)).for_each(emit);
            // A paused input may have records, so it gets a whole silence in which to give them.
            if paused.is_some() {
                self.silence = Some((now, self.valve.output()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event_time::strategy::WatermarkStrategy;

    #[test]
    fn silence_is_counted_from_the_first_probe_that_saw_no_record() {
        let strategy = WatermarkStrategy {
            idle_after: Some(Duration::from_millis(10)),
            ..WatermarkStrategy::default()
        };
        let mut watermarks = Watermarks::of_lanes(strategy, 1);
        watermarks.before_record(InputId::new(0), drop);
        let mut signals = Vec::new();
        for now in (0..40).step_by(5) {
            watermarks.probe(Duration::from_millis(now), |_| false, |it| signals.push((now, it)));
        }
        assert_eq!(signals, [(20, TimeSignal::Idle)]);
    }
}
