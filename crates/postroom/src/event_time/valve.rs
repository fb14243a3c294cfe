//! Combines the watermarks of many inputs into one.
//!
//! Invariant: the output never falls, and never passes an input that is *aligned*: active, and
//! not behind the output when it last resumed.

use postroom_mailbox::Timestamp;
use serde::{Deserialize, Serialize};

use super::signal::{InputId, TimeSignal};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Aligned,
    /// Active again after being idle, and still behind the output.
    Lagging,
    Idle,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Input {
    watermark: Timestamp,
    status: Status,
}

/// The watermark of many inputs: the least among those that are not idle.
///
/// A task has one built in. It is public for hosts that merge inputs ahead of a
/// [`Driver`](crate::host::Driver), who should save it with their snapshots.
///
/// Each method returns the signals to pass on, and panics if the input is out of range.
///
/// ```
/// use postroom::host::{InputId, TimeSignal, Valve};
/// use postroom::Timestamp;
///
/// let (mut valve, ten) = (Valve::new(2), Timestamp::from_millis(10));
/// assert_eq!(valve.watermark(InputId::new(0), ten).next(), None);
/// assert_eq!(valve.idle(InputId::new(1)).next(), Some(TimeSignal::Watermark(ten)));
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Valve {
    inputs: Vec<Input>,
    output: Timestamp,
    /// The greatest watermark of the inputs that have left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    left: Option<Timestamp>,
}

impl Valve {
    /// A valve whose inputs are all active, with no watermark yet.
    pub fn new(inputs: usize) -> Self {
        let input = Input { watermark: Timestamp::MIN, status: Status::Aligned };
        Self { inputs: vec![input; inputs], output: Timestamp::MIN, left: None }
    }

    /// Takes a watermark. One that does not rise, or comes from an idle input, is ignored.
    #[inline]
    pub fn watermark(
        &mut self,
        input: InputId,
        time: Timestamp,
    ) -> impl Iterator<Item = TimeSignal> + use<> {
        let input = &mut self.inputs[input.index()];
        if input.status == Status::Idle || time <= input.watermark {
            return None.into_iter();
        }
        let was_ahead = input.watermark > self.output;
        input.watermark = time;
        if time >= self.output {
            input.status = Status::Aligned;
        }
        if was_ahead { None } else { self.rise_to_least() }.into_iter()
    }

    /// Takes the news that an input is idle. When the last one is, the output rises to the
    /// greatest of their watermarks, whatever the order in which they went idle.
    pub fn idle(&mut self, input: InputId) -> impl Iterator<Item = TimeSignal> + use<> {
        let was = std::mem::replace(&mut self.inputs[input.index()].status, Status::Idle);
        let signals = match was {
            Status::Idle => [None, None],
            _ if self.is_idle() => {
                let greatest = self.inputs.iter().map(|input| input.watermark).max();
                [self.rise_to(greatest.max(self.left)), Some(TimeSignal::Idle)]
            }
            _ => [self.rise_to_least(), None],
        };
        signals.into_iter().flatten()
    }

    /// Takes the news that an input is active again. If it is behind the output, it holds nothing
    /// back until it has caught up.
    pub fn active(&mut self, input: InputId) -> impl Iterator<Item = TimeSignal> + use<> {
        let resumed = self.is_idle().then_some(TimeSignal::Active);
        let input = &mut self.inputs[input.index()];
        if input.status == Status::Idle {
            let caught_up = input.watermark >= self.output;
            input.status = if caught_up { Status::Aligned } else { Status::Lagging };
        }
        [resumed, self.rise_to_least()].into_iter().flatten()
    }

    /// Like [`active`](Self::active), but an input that is behind holds the output where it is.
    pub fn hold(&mut self, input: InputId) -> impl Iterator<Item = TimeSignal> + use<> {
        let resumed = self.is_idle().then_some(TimeSignal::Active);
        self.inputs[input.index()].status = Status::Aligned;
        [resumed, self.rise_to_least()].into_iter().flatten()
    }

    /// Makes room for one more input, which is idle.
    pub(super) fn grow(&mut self) {
        self.inputs.push(Input { watermark: Timestamp::MIN, status: Status::Idle });
    }

    /// Makes an input idle, and frees its index for another.
    pub(super) fn leave(&mut self, input: InputId) -> impl Iterator<Item = TimeSignal> + use<> {
        let watermark = &mut self.inputs[input.index()].watermark;
        self.left = self.left.max(Some(std::mem::replace(watermark, Timestamp::MIN)));
        self.idle(input)
    }

    /// Forgets the watermark of this input, and those of the inputs that have left.
    pub(super) fn forget(&mut self, input: InputId) {
        (self.inputs[input.index()].watermark, self.left) = (Timestamp::MIN, None);
    }

    /// Raises the output whatever the inputs say. An idle stream is active for just that long,
    /// since its watermark would otherwise be ignored.
    pub(super) fn force(&mut self, time: Timestamp) -> impl Iterator<Item = TimeSignal> + use<> {
        let risen = self.rise_to(Some(time));
        let idle = risen.is_some() && self.is_idle();
        let (wake, rest) = (idle, idle && time < Timestamp::MAX);
        [wake.then_some(TimeSignal::Active), risen, rest.then_some(TimeSignal::Idle)]
            .into_iter()
            .flatten()
    }

    /// Forgets every watermark, but not which inputs are idle.
    pub(super) fn reset(&mut self) {
        (self.output, self.left) = (Timestamp::MIN, None);
        for input in &mut self.inputs {
            input.watermark = Timestamp::MIN;
            if input.status == Status::Lagging {
                input.status = Status::Aligned;
            }
        }
    }

    pub(super) fn inputs(&self) -> usize {
        self.inputs.len()
    }

    pub(super) fn left(&self) -> Option<Timestamp> {
        self.left
    }

    pub(super) fn output(&self) -> Timestamp {
        self.output
    }

    pub(super) fn status_of(&self, input: InputId) -> Status {
        self.inputs[input.index()].status
    }

    fn is_idle(&self) -> bool {
        self.inputs.iter().all(|input| input.status == Status::Idle)
    }

    pub(super) fn watermark_of(&self, input: InputId) -> Timestamp {
        self.inputs[input.index()].watermark
    }

    #[inline]
    fn rise_to_least(&mut self) -> Option<TimeSignal> {
        let aligned = self.inputs.iter().filter(|input| input.status == Status::Aligned);
        self.rise_to(aligned.map(|input| input.watermark).min())
    }

    #[inline]
    fn rise_to(&mut self, time: Option<Timestamp>) -> Option<TimeSignal> {
        self.output = time.filter(|time| *time > self.output)?;
        Some(TimeSignal::Watermark(self.output))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INPUTS: [InputId; 3] = [InputId::new(0), InputId::new(1), InputId::new(2)];

    fn at(millis: i64) -> TimeSignal {
        TimeSignal::Watermark(Timestamp::from_millis(millis))
    }

    /// Input 0 is active but lagging at 3, and the output is 5.
    fn with_a_lagging_input() -> Valve {
        let mut valve = Valve::new(3);
        for (input, millis) in INPUTS.into_iter().zip([3, 5, 10]) {
            valve.watermark(input, Timestamp::from_millis(millis)).count();
        }
        assert_eq!(valve.idle(INPUTS[0]).collect::<Vec<_>>(), [at(5)]);
        valve.active(INPUTS[0]).count();
        valve.idle(INPUTS[2]).count();
        valve.idle(INPUTS[1]).count();
        valve
    }

    #[test]
    fn the_last_input_to_idle_flushes_even_if_it_lags() {
        let signals: Vec<_> = with_a_lagging_input().idle(INPUTS[0]).collect();
        assert_eq!(signals, [at(10), TimeSignal::Idle]);
    }

    #[test]
    fn an_input_that_resumes_ahead_raises_the_output_at_once() {
        assert_eq!(with_a_lagging_input().active(INPUTS[2]).collect::<Vec<_>>(), [at(10)]);
    }

    #[test]
    fn forcing_wakes_an_idle_stream_for_just_the_watermark() {
        use TimeSignal::{Active, Idle};
        let force =
            |valve: &mut Valve, time| Vec::from_iter(valve.force(Timestamp::from_millis(time)));
        let mut valve = Valve::new(1);
        assert_eq!(force(&mut valve, 1), [at(1)]);
        valve.idle(INPUTS[0]).count();
        assert_eq!(force(&mut valve, 1), []);
        assert_eq!(force(&mut valve, 2), [Active, at(2), Idle]);
        assert_eq!(force(&mut valve, i64::MAX), [Active, at(i64::MAX)]);
    }

    #[test]
    fn after_a_reset_an_input_that_lagged_counts_again_and_idle_ones_do_not() {
        let mut valve = with_a_lagging_input();
        valve.reset();
        assert_eq!(Vec::from_iter(valve.watermark(INPUTS[0], Timestamp::from_millis(1))), [at(1)]);
    }

    #[test]
    fn the_watermark_of_an_input_that_left_is_kept_until_it_is_forgotten() {
        let (mut valve, time) = (Valve::new(1), Timestamp::from_millis(7));
        valve.grow();
        valve.watermark(INPUTS[0], time).count();
        valve.leave(INPUTS[0]).count();
        assert_eq!((valve.inputs(), valve.left()), (2, Some(time)));
        valve.forget(INPUTS[0]);
        assert_eq!(valve.left(), None);
    }
}
