//! What the engines share of `timer-lateness`: the timers' schedule, the load and the figures.

use std::convert::Infallible;
use std::mem;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use postroom::{BoxError, Context, Firing, Operator, Schedule};

use crate::checksum::Checksum;
use crate::events::Row;
use crate::run::Run;
use crate::workload::TIMER_SPACING;

/// The names of the figures, in the order of the report.
pub(crate) const FIGURES: [&str; 4] = ["p50_us", "p99_us", "loaded_p50_us", "loaded_p99_us"];

const RECORD_COST: Duration = Duration::from_micros(1);

/// What a task does between its timers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Load {
    Idle,
    /// It [handles records](handle_record) without a pause.
    Busy,
}

/// Runs `n` timers in an idle pass, and again in a busy one.
pub(crate) fn run(n: u64, pass: fn(u64, Load) -> Result<Samples>) -> Result<Run> {
    let (mut idle, mut busy) = (pass(n, Load::Idle)?, pass(n, Load::Busy)?);
    ensure!(idle.checksum == busy.checksum, "the passes' checksums differ");
    let figures = [idle.micros(50), idle.micros(99), busy.micros(50), busy.micros(99)];
    let extras = FIGURES.map(str::to_owned).into_iter().zip(figures).collect();
    Ok(Run { ns_per_event: f64::NAN, checksum: idle.checksum, extras })
}

/// Spins on the clock, so that a record costs the same on any machine.
pub(crate) fn handle_record() {
    let start = Instant::now();
    while start.elapsed() < RECORD_COST {}
}

/// How late each timer of a pass ran.
#[derive(Clone, Default)]
pub(crate) struct Samples {
    lateness: Vec<Duration>,
    checksum: Checksum,
}

impl Samples {
    /// Notes that the timer which was `due` is running now.
    pub(crate) fn record(&mut self, due: Instant) {
        self.lateness.push(due.elapsed());
        self.checksum.add(Row { key: self.checksum.outputs, time: 0, value: 0 });
    }

    /// A percentile by nearest rank, as in Flink's peer.
    fn micros(&mut self, percent: usize) -> f64 {
        let rank = (self.lateness.len() * percent).div_ceil(100);
        self.lateness.select_nth_unstable(rank - 1).1.as_nanos() as f64 / 1e3
    }
}

/// When each timer is due, to be asked as it is set.
pub(crate) struct DueTimes {
    last: Option<Instant>,
    left: u64,
    load: Load,
}

impl DueTimes {
    pub(crate) fn new(n: u64, load: Load) -> Self {
        Self { last: None, left: n, load }
    }
}

impl Iterator for DueTimes {
    type Item = Instant;

    fn next(&mut self) -> Option<Instant> {
        self.left = self.left.checked_sub(1)?;
        let now = Instant::now();
        let due = self.last.insert(self.last.unwrap_or(now) + TIMER_SPACING);
        // Idle, as in Flink's `wake_*`, a timer is not late for the time before it was set. Under
        // load that would hide all but one of the timers that a stall delays.
        Some(if self.load == Load::Idle { now.max(*due) } else { *due })
    }
}

/// Filled when a [`Probe`]'s last timer has run.
pub(crate) type Finished = Arc<OnceLock<Samples>>;

/// A sink that sets each timer when the one before has run.
pub(crate) struct Probe {
    times: DueTimes,
    due: Option<Instant>,
    samples: Samples,
    finished: Finished,
}

impl Probe {
    pub(crate) fn new(n: u64, load: Load) -> (Self, Finished) {
        let (times, finished) = (DueTimes::new(n, load), Finished::default());
        (
            Self { times, due: None, samples: Samples::default(), finished: finished.clone() },
            finished,
        )
    }

    fn set_next(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.due = self.times.next();
        if let Some(due) = self.due {
            // `Schedule::at` would wait out the due millisecond, as Flink does.
            cx.set_timer(Schedule::after(due.saturating_duration_since(Instant::now())), 0)?;
        } else {
            self.finished.get_or_init(|| mem::take(&mut self.samples));
            // An idle source must be polled again to end.
            cx.waker().wake_by_ref();
        }
        Ok(())
    }
}

impl Operator for Probe {
    type In = ();
    type Out = Infallible;

    fn open(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.set_next(cx)
    }

    fn on_record(&mut self, (): (), _: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        handle_record();
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: &Firing<u64>,
        cx: &mut Context<'_, Infallible>,
    ) -> Result<(), BoxError> {
        self.samples.record(self.due.ok_or("a timer fired after the last")?);
        self.set_next(cx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pass_gives_its_own_percentiles() {
        let pass = |n, load| {
            let scale = if load == Load::Idle { 1 } else { 10 };
            let lateness = (1..=n).rev().map(|it| Duration::from_micros(it * scale)).collect();
            Ok(Samples { lateness, checksum: Checksum::default() })
        };
        let extras = run(150, pass).unwrap().extras;
        assert_eq!(FIGURES.map(|name| extras[name]), [75.0, 149.0, 750.0, 1490.0]);
    }
}
