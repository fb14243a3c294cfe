//! Two chains that read their own input, and emit into one stage.
//!
//! Sources can be read at will, so the one that lags in event time is read first. That keeps small
//! the state that waits for it, and makes the order of their records independent of timing. Lanes
//! are pushed into, and are read in turn.

use std::convert::Infallible;
use std::ops::Range;

use postroom_mailbox::Timestamp;

use super::{Chain, Read, ReadRequest, Visit};
use crate::event_time::{InputId, TimeSignal};
use crate::runtime::{Downstream, InputPhase, Push, Runtime};

/// A side with precedence that gives this many records, and no watermark, lets the other have a turn.
const PATIENCE: u64 = 1 << 16;

/// Which side is read first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precedence {
    InTurn,
    Laggard,
    Right,
}

pub(crate) struct Merge<L, R> {
    left: L,
    right: R,
    /// The stages of each side. The stage that they emit to follows the right's.
    stages: [Range<usize>; 2],
    /// How many lanes the left side reads, which the right's are numbered after.
    left_lanes: usize,
    precedence: Precedence,
    /// The side whose turn it is, when event time does not decide.
    turn: usize,
    /// The lesser watermark, and how many records had been read when it last rose.
    last_rise: (Timestamp, u64),
    /// How many records the right side has given without a pause.
    streak: u64,
}

impl<L, R> Merge<L, R> {
    pub(crate) fn new(
        (left, right): (L, R),
        stages: [Range<usize>; 2],
        left_lanes: usize,
        precedence: Precedence,
    ) -> Self {
        let last_rise = (Timestamp::MIN, 0);
        Self { left, right, stages, left_lanes, precedence, turn: 0, last_rise, streak: 0 }
    }

    fn records_read(&self, rt: &Runtime) -> u64 {
        let stages = &rt.stages[self.stages[0].start..self.stages[1].end];
        stages.iter().map(|stage| stage.progress.records_read).sum()
    }

    /// The side to read first, and whether that is because it lags.
    fn choose(&mut self, rt: &Runtime) -> (usize, bool) {
        let (watermarks, read) = (watermarks(self.stages[1].end, rt), self.records_read(rt));
        let lagging = laggard(watermarks);
        match self.precedence {
            Precedence::Right if self.streak < PATIENCE => return (1, false),
            Precedence::Right => return (0, false),
            Precedence::Laggard if watermarks != [Timestamp::MIN; 2] => {}
            precedence => {
                self.turn ^= 1;
                return (self.turn ^ 1, precedence == Precedence::Laggard);
            }
        }
        let has_risen = watermarks[lagging] > self.last_rise.0 || self.last_rise.1 == 0;
        let is_stuck = !has_risen && read - self.last_rise.1 >= PATIENCE;
        if has_risen || is_stuck {
            self.last_rise = (watermarks[lagging], read);
        }
        (lagging ^ usize::from(is_stuck), !is_stuck)
    }

    /// With `until_ahead`, it stops as soon as the other side lags.
    fn read_side<T>(
        &mut self,
        (side, until_ahead): (usize, bool),
        request: ReadRequest,
        down: &mut impl Downstream<T>,
        rt: &mut Runtime,
    ) -> Read
    where
        L: Chain<T>,
        R: Chain<T>,
    {
        let watched = until_ahead.then_some(side);
        let mut inlet = Inlet { stage: self.stages[1].end, watched, overtook: false, down };
        let shift = |input: InputId| InputId::new(input.index() + self.left_lanes);
        let read = match side {
            0 => self.left.read(request, &mut inlet, rt),
            _ => match self.right.read(request, &mut inlet, rt) {
                Read::Barrier(input, barrier) => Read::Barrier(shift(input), barrier),
                Read::Closed { input, cut_short } => {
                    Read::Closed { input: shift(input), cut_short }
                }
                Read::LastBarrier(input) => Read::LastBarrier(shift(input)),
                read => read,
            },
        };
        if inlet.overtook {
            rt.flow.end_switch();
        }
        // The next turn starts to end the side, which gives its final watermark.
        let stages = &mut rt.stages[self.stages[side].clone()];
        if matches!(read, Read::Ended) && stages.iter().any(|stage| !stage.has_input_ended()) {
            stages.iter_mut().for_each(|stage| stage.input = InputPhase::Ended);
            rt.flow.run_again();
            return Read::More;
        }
        read
    }
}

fn watermarks(merge: usize, rt: &Runtime) -> [Timestamp; 2] {
    [0, 1].map(|side| rt.stages[rt.plan.stages[merge].inputs[side]].progress.forwarded)
}

fn laggard([left, right]: [Timestamp; 2]) -> usize {
    usize::from(right < left)
}

impl<T, L, R> Chain<T> for Merge<L, R>
where
    L: Chain<T, In = Infallible>,
    R: Chain<T, In = Infallible>,
{
    type In = Infallible;

    fn push(&mut self, _: Push<Infallible>, _: &mut impl Downstream<T>, _: &mut Runtime) {}

    fn read(
        &mut self,
        mut request: ReadRequest,
        down: &mut impl Downstream<T>,
        rt: &mut Runtime,
    ) -> Read {
        let (side, first) = loop {
            let (choice, before) = (self.choose(rt), self.records_read(rt));
            let read = self.read_side(choice, request, down, rt);
            let used = u32::try_from(self.records_read(rt) - before).unwrap_or(u32::MAX);
            request.budget = request.budget.saturating_sub(used);
            let goes_on = choice.0 == 1 && matches!(read, Read::More);
            self.streak = if goes_on { self.streak + u64::from(used) } else { 0 };
            match read {
                Read::More
                    if used > 0
                        && request.budget > 0
                        && !rt.flow.must_stop_reading()
                        && !rt.flow.is_runnable() => {}
                Read::Fetching
                    if choice.1 || (self.precedence, choice.0) == (Precedence::Right, 1) =>
                {
                    return read;
                }
                Read::CaughtUp | Read::Fetching | Read::Ended | Read::Interrupted => {
                    break (choice.0, read);
                }
                _ => return read,
            }
        };
        if rt.flow.is_stalled() {
            return Read::More;
        }
        request.budget = request.budget.max(1);
        match (first, self.read_side((side ^ 1, false), request, down, rt)) {
            (Read::Ended, second) => second,
            (first, Read::Ended | Read::Interrupted) => first,
            (Read::Fetching, Read::CaughtUp) => Read::Fetching,
            (_, second) => second,
        }
    }

    fn with_stage(&mut self, index: usize, down: &mut impl Downstream<T>, visit: Visit<'_>) {
        let inlet = &mut Inlet { stage: self.stages[1].end, watched: None, overtook: false, down };
        if self.stages[0].contains(&index) {
            self.left.with_stage(index, inlet, visit);
        } else {
            self.right.with_stage(index, inlet, visit);
        }
    }

    fn has_room(&self) -> bool {
        self.left.has_room() && self.right.has_room()
    }

    fn renumber(&mut self, offset: usize) {
        self.left.renumber(offset);
        self.right.renumber(offset);
        self.stages = self.stages.clone().map(|side| side.start + offset..side.end + offset);
    }
}

/// What both sides emit to. It works out their combined time from what each last passed on, and
/// so has no state to save.
struct Inlet<'a, D> {
    stage: usize,
    /// The side that is being read only for as long as it lags.
    watched: Option<usize>,
    overtook: bool,
    down: &'a mut D,
}

impl<T, D: Downstream<T>> Downstream<T> for Inlet<'_, D> {
    #[inline(always)]
    fn record(&mut self, record: T, timestamp: Option<Timestamp>, rt: &mut Runtime) {
        self.down.record(record, timestamp, rt);
    }

    fn signal(&mut self, signal: TimeSignal, rt: &mut Runtime) {
        let (watermark, idle) = rt.time_into(self.stage);
        let status_may_change =
            !matches!(signal, TimeSignal::Watermark(time) if time < Timestamp::MAX);
        if status_may_change && !idle {
            self.down.signal(TimeSignal::Active, rt);
        }
        if watermark > rt.stages[self.stage].progress.watermark {
            self.down.signal(TimeSignal::Watermark(watermark), rt);
        }
        if status_may_change && idle {
            self.down.signal(TimeSignal::Idle, rt);
        }
        if self.watched.take_if(|side| *side != laggard(watermarks(self.stage, rt))).is_some() {
            self.overtook = true;
            rt.flow.begin_switch();
        }
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.down.has_room()
    }

    fn end_runs(&mut self, rt: &mut Runtime) {
        self.down.end_runs(rt);
    }

    fn catch_up(&mut self, rt: &mut Runtime) {
        self.down.catch_up(rt);
    }
}
