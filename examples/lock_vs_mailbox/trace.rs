//! What a run measures.
//!
//! Ticks and checkpoints are due on a schedule fixed before the run, and every one is measured from
//! its place in it. So a stall counts against all that it delays, not only the first.

use std::ops::Range;
use std::time::Duration;

use hdrhistogram::Histogram;

/// One piece of work, in time since the run began.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) due: Duration,
    pub(crate) start: Duration,
    pub(crate) end: Duration,
}

#[derive(Default)]
pub(crate) struct Trace {
    pub(crate) records: u64,
    /// How long the input lasted.
    pub(crate) length: Duration,
    /// The stretch that the timeline shows. It is chosen before the run.
    pub(crate) window: Range<Duration>,
    /// The costly records in the window. One is due when the one before it ends.
    pub(crate) work: Vec<Span>,
    pub(crate) ticks: Vec<Span>,
    /// A checkpoint starts when it captures state.
    pub(crate) checkpoints: Vec<Span>,
}

impl Trace {
    pub(crate) fn records_per_second(&self) -> f64 {
        self.records as f64 / self.length.as_secs_f64()
    }
}

/// How long spans waited to start.
pub(crate) struct Waits(Histogram<u64>);

impl Waits {
    pub(crate) fn of(spans: &[Span]) -> Self {
        let mut nanos = Histogram::new(3).expect("three digits are in range");
        for span in spans {
            nanos += span.start.saturating_sub(span.due).as_nanos() as u64;
        }
        Self(nanos)
    }

    pub(crate) fn micros_at(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1e3
    }
}
