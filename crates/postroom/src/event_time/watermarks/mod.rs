//! Makes a watermark for each input from its timestamps, and combines them in a valve.
//!
//! An input is one of a task's lanes, which are fixed, or one of a source's splits, which come and
//! go. One that has ended counts as idle, not as at the end of time: otherwise the first pause of
//! the others would make all their later records late.

mod saved;
mod silence;

use std::time::Duration;

use postroom_mailbox::Timestamp;
pub(crate) use saved::Saved;
use serde::{Deserialize, Serialize};
pub(crate) use silence::Silence;

use super::leap::Leap;
use super::signal::{InputId, TimeSignal};
use super::strategy::WatermarkStrategy;
use super::valve::{Status, Valve};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Activity {
    /// A record came since the last probe.
    Busy,
    Quiet,
    /// Nothing has come since this time on the idleness clock.
    SilentSince(Duration),
    Idle,
    Gone,
}

#[derive(Debug, Clone, Copy)]
struct Generator {
    greatest: Timestamp,
    /// No timestamp up to this is a leap. To save work, it is raised only when one exceeds it.
    trusted: Timestamp,
    leap: Leap,
    activity: Activity,
}

impl Generator {
    fn new(activity: Activity) -> Self {
        Self { greatest: Timestamp::MIN, trusted: Timestamp::MIN, leap: Leap::default(), activity }
    }
}

/// The event time of one source or set of inputs. Each method passes what follows to `emit`.
#[derive(Debug)]
pub(crate) struct Watermarks {
    strategy: WatermarkStrategy,
    generators: Vec<Generator>,
    valve: Valve,
    /// Whether an input that resumes behind the output holds it back. Splits and the lanes of an exchange
    /// do, so that it is the same with any number of tasks. Pushed inputs do not.
    waits_for_laggards: bool,
    has_splits: bool,
    /// Which inputs last said that they are idle, if they are [in step](Self::keep_in_step).
    said_idle: Option<Vec<bool>>,
    /// When every input fell silent on the idleness clock, and the output then.
    silence: Option<(Duration, Timestamp)>,
    /// The pending leap of an input that has left. The next input to join inherits it, because
    /// inputs that bring one record each could otherwise never confirm a leap.
    orphaned_leap: Leap,
    /// An active input whose watermark is above this is paused.
    pub(crate) limit: Timestamp,
}

impl Watermarks {
    pub(crate) fn of_lanes(strategy: WatermarkStrategy, lanes: usize) -> Self {
        Self {
            strategy,
            generators: vec![Generator::new(Activity::Quiet); lanes],
            valve: Valve::new(lanes),
            waits_for_laggards: false,
            has_splits: false,
            said_idle: None,
            silence: None,
            orphaned_leap: Leap::default(),
            limit: Timestamp::MAX,
        }
    }

    /// The watermarks of a source, which starts with one split.
    pub(crate) fn of_splits(strategy: WatermarkStrategy) -> Self {
        Self { has_splits: true, ..Self::of_exchange(strategy, 1) }
    }

    pub(crate) fn of_exchange(strategy: WatermarkStrategy, lanes: usize) -> Self {
        Self { waits_for_laggards: true, ..Self::of_lanes(strategy, lanes) }
    }

    /// For lanes from tasks that are all fed by the same sources. When one of them wakes, the others may have records
    /// on their way too. So they are idle only together, and once they have all come equally far.
    pub(crate) fn keep_in_step(&mut self) {
        self.said_idle = Some(vec![false; self.generators.len()]);
    }

    fn change_in_step(&mut self, input: InputId, is_idle: bool, mut emit: impl FnMut(TimeSignal)) {
        let said_idle = self.said_idle.get_or_insert_default();
        said_idle[input.index()] = is_idle;
        let are_idle = !said_idle.contains(&false);
        let is_level = |it| !self.is_gone(it) && self.watermark_of(it) == self.watermark_of(input);
        if are_idle && self.inputs().all(is_level) {
            self.inputs().for_each(|it| self.valve.idle(it).for_each(&mut emit));
        } else if !is_idle {
            for input in self.inputs() {
                if !self.is_gone(input) {
                    self.activate(input, &mut emit);
                }
            }
        }
    }

    pub(crate) fn strategy(&self) -> &WatermarkStrategy {
        &self.strategy
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = InputId> + use<> {
        (0..self.generators.len()).map(InputId::new)
    }

    pub(crate) fn is_gone(&self, input: InputId) -> bool {
        self.generators[input.index()].activity == Activity::Gone
    }

    /// What the input's watermark is, or would be if it were made after every record.
    pub(crate) fn watermark_of(&self, input: InputId) -> Timestamp {
        self.valve.watermark_of(input).max(self.generated(input))
    }

    /// The input's watermark and status, as the valve has them.
    pub(crate) fn state_of(&self, input: InputId) -> (Timestamp, Status) {
        (self.valve.watermark_of(input), self.valve.status_of(input))
    }

    fn is_active(&self, input: InputId) -> bool {
        !self.is_gone(input) && self.valve.status_of(input) != Status::Idle
    }

    fn active(&self) -> impl Iterator<Item = InputId> {
        self.inputs().filter(|input| self.is_active(*input))
    }

    /// Whether an input is idle, and silence would make it so again.
    pub(crate) fn has_timed_out(&self) -> bool {
        self.strategy.times_out() && self.generators.iter().any(|it| it.activity == Activity::Idle)
    }

    /// An idle input is never paused: nothing would keep the records that it has got from turning late.
    pub(crate) fn is_paused(&self, input: InputId) -> bool {
        self.watermark_of(input) > self.limit && self.is_active(input)
    }

    pub(crate) fn is_wholly_paused(&self) -> bool {
        self.active().map(|input| self.watermark_of(input)).min() > Some(self.limit)
    }

    /// The least watermark of the paused inputs.
    pub(crate) fn least_paused(&self) -> Option<Timestamp> {
        self.active().map(|input| self.watermark_of(input)).filter(|it| *it > self.limit).min()
    }

    /// How far the active inputs that `count` have come, or `MAX` if there is none. One that is behind the
    /// output holds no more state back than the output does.
    pub(crate) fn reached(&self, count: impl Fn(InputId) -> bool) -> Timestamp {
        let least = self.active().filter(|it| count(*it)).map(|it| self.watermark_of(it)).min();
        least.unwrap_or(Timestamp::MAX).max(self.valve.output())
    }

    /// Makes an idle input active before its record goes on, since the record could otherwise be late.
    #[inline]
    pub(crate) fn before_record(&mut self, input: InputId, emit: impl FnMut(TimeSignal)) {
        match &mut self.generators[input.index()].activity {
            Activity::Idle => self.activate(input, emit),
            Activity::Gone => {}
            activity => *activity = Activity::Busy,
        }
    }

    /// Makes every input hold the watermark until it has been silent anew.
    pub(crate) fn resume(&mut self, mut emit: impl FnMut(TimeSignal)) {
        // Those furthest behind first, or the watermark would rise to the first one's.
        let mut inputs = Vec::from_iter(self.inputs().filter(|input| !self.is_gone(*input)));
        inputs.sort_by_key(|input| self.watermark_of(*input));
        for input in inputs {
            self.generators[input.index()].activity = Activity::Busy;
            self.valve.hold(input).for_each(&mut emit);
        }
    }

    fn activate(&mut self, input: InputId, emit: impl FnMut(TimeSignal)) {
        self.generators[input.index()].activity = Activity::Busy;
        if self.waits_for_laggards {
            self.valve.hold(input).for_each(emit);
        } else {
            self.valve.active(input).for_each(emit);
        }
    }

    /// Takes a record's timestamp. Returns how many records have turned out to be wild.
    #[inline]
    pub(crate) fn observe(&mut self, input: InputId, time: Timestamp) -> u64 {
        let generator = &mut self.generators[input.index()];
        if time > generator.trusted {
            return self.check_leap(input, time);
        }
        generator.greatest = generator.greatest.max(time);
        0
    }

    #[cold]
    #[inline(never)]
    fn check_leap(&mut self, input: InputId, time: Timestamp) -> u64 {
        let Generator { greatest, trusted, leap, .. } = &mut self.generators[input.index()];
        let max_leap = self.strategy.max_leap();
        let wild = leap.observe(time, greatest, self.valve.output(), max_leap);
        *trusted = if leap.is_pending() { Timestamp::MIN } else { *greatest + max_leap };
        wild
    }

    /// Makes the input's watermark, unless that is periodic. Until the next probe, its records below
    /// the returned time need neither this call nor [`before_record`](Self::before_record).
    #[inline]
    pub(crate) fn after_record(
        &mut self,
        input: InputId,
        emit: impl FnMut(TimeSignal),
    ) -> Timestamp {
        if self.strategy.disorder.is_none() {
            return Timestamp::MAX;
        }
        let Generator { greatest, trusted, .. } = self.generators[input.index()];
        if self.strategy.period.is_none() {
            self.generate(input, emit);
        }
        trusted.min(greatest + Duration::from_millis(1))
    }

    #[inline]
    fn generated(&self, input: InputId) -> Timestamp {
        self.behind(self.generators[input.index()].greatest)
    }

    #[inline]
    pub(crate) fn behind(&self, greatest: Timestamp) -> Timestamp {
        // The extra millisecond keeps a record that is exactly `disorder` behind on time.
        let behind = |disorder| greatest - disorder - Duration::from_millis(1);
        self.strategy.disorder.map_or(Timestamp::MIN, behind)
    }

    #[inline]
    fn generate(&mut self, input: InputId, emit: impl FnMut(TimeSignal)) {
        self.valve.watermark(input, self.generated(input)).for_each(emit);
    }

    /// Takes a signal that the input itself gave.
    pub(crate) fn signal(
        &mut self,
        input: InputId,
        signal: TimeSignal,
        mut emit: impl FnMut(TimeSignal),
    ) {
        match signal {
            _ if self.is_gone(input) => {}
            TimeSignal::Watermark(Timestamp::MAX) => self.end(input, emit),
            TimeSignal::Watermark(time) => {
                self.before_record(input, &mut emit);
                self.valve.watermark(input, time).for_each(&mut emit);
                // An operator may lift its hold on the watermark after it has gone idle.
                if self.said_idle.as_ref().is_some_and(|it| it[input.index()]) {
                    self.change_in_step(input, true, emit);
                }
            }
            _ if self.said_idle.is_some() => {
                self.change_in_step(input, signal == TimeSignal::Idle, emit)
            }
            // Only an input whose watermarks are made here is made active by its records.
            TimeSignal::Idle if self.strategy.disorder.is_some() => self.time_out(input, emit),
            TimeSignal::Idle => self.valve.idle(input).for_each(emit),
            TimeSignal::Active => self.activate(input, emit),
        }
    }

    /// Makes the input idle until its next record or watermark.
    pub(crate) fn time_out(&mut self, input: InputId, mut emit: impl FnMut(TimeSignal)) {
        if !self.is_gone(input) {
            self.generate(input, &mut emit);
            self.generators[input.index()].activity = Activity::Idle;
            self.valve.idle(input).for_each(emit);
        }
    }

    /// Adds an input, which holds the output from now on.
    pub(crate) fn join(&mut self, emit: impl FnMut(TimeSignal)) -> InputId {
        let input = self.inputs().find(|input| self.is_gone(*input)).unwrap_or_else(|| {
            self.valve.grow();
            self.generators.push(Generator::new(Activity::Gone));
            InputId::new(self.generators.len() - 1)
        });
        let leap = std::mem::take(&mut self.orphaned_leap);
        self.generators[input.index()] = Generator { leap, ..Generator::new(Activity::Gone) };
        self.activate(input, emit);
        self.generators[input.index()].activity = Activity::Quiet;
        input
    }

    /// Removes an input, though others may yet join.
    pub(crate) fn leave(&mut self, input: InputId, mut emit: impl FnMut(TimeSignal)) {
        self.generate(input, &mut emit);
        let left =
            std::mem::replace(&mut self.generators[input.index()], Generator::new(Activity::Gone));
        if left.activity == Activity::Busy {
            self.silence = None;
        }
        if left.leap.is_pending() {
            self.orphaned_leap = left.leap;
        }
        self.valve.leave(input).for_each(emit);
    }

    /// Forgets how far an input had come, so that it raises no watermark when it leaves.
    pub(crate) fn forget(&mut self, input: InputId) {
        self.generators[input.index()].greatest = Timestamp::MIN;
        self.valve.forget(input);
    }

    /// Ends an input for good. The last to end gives the final watermark.
    pub(crate) fn end(&mut self, input: InputId, emit: impl FnMut(TimeSignal)) {
        if self.inputs().any(|other| other != input && !self.is_gone(other)) {
            self.leave(input, emit);
        } else {
            self.end_all(emit);
        }
    }

    pub(crate) fn end_all(&mut self, mut emit: impl FnMut(TimeSignal)) {
        // The time reached goes first, because a stream that this one is merged with may go on.
        let reached = self.inputs().map(|input| self.watermark_of(input)).max();
        for time in [reached.max(self.valve.left()), Some(Timestamp::MAX)].into_iter().flatten() {
            self.valve.force(time).for_each(&mut emit);
        }
        self.generators.fill(Generator::new(Activity::Gone));
    }

    /// Forgets how far event time had come.
    pub(crate) fn reset(&mut self) {
        self.valve.reset();
        self.generators.iter_mut().for_each(|it| *it = Generator::new(it.activity));
        self.orphaned_leap = Leap::default();
    }

    /// Starts afresh behind a watermark that has been given already.
    pub(crate) fn resume_at(&mut self, watermark: Timestamp) {
        self.valve.force(watermark).for_each(drop);
    }
}
