//! What an engine reports.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::checksum::Checksum;

/// The figure that says how often a run's 1 kHz timer really fired.
pub(crate) const TIMER_HZ: &str = "timer_hz";

/// The figures of one run of a workload, or the medians of several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Wall-clock time divided by the number of events. NaN where that is not what is measured.
    pub ns_per_event: f64,
    /// The digest of the outputs.
    pub checksum: Checksum,
    /// Further figures, which go into the JSON line under these names.
    pub extras: BTreeMap<String, f64>,
}

impl Run {
    /// One in which `n` events took `elapsed`.
    pub(crate) fn new(elapsed: Duration, n: u64, checksum: Checksum) -> Self {
        Self {
            ns_per_event: elapsed.as_nanos() as f64 / n as f64,
            checksum,
            extras: BTreeMap::new(),
        }
    }

    /// Adds those of `figures` that are known.
    pub(crate) fn with<const N: usize>(mut self, figures: [(&str, Option<f64>); N]) -> Self {
        self.extras
            .extend(figures.into_iter().filter_map(|(name, it)| Some((name.to_owned(), it?))));
        self
    }

    /// Times `job`, which processes `n` events.
    ///
    /// # Errors
    ///
    /// Those of `job`.
    pub fn timed(n: u64, job: impl FnOnce() -> Result<Checksum>) -> Result<Self> {
        let start = Instant::now();
        let checksum = job()?;
        let ns_per_event = start.elapsed().as_nanos() as f64 / n as f64;
        Ok(Self { ns_per_event, checksum, extras: BTreeMap::new() })
    }

    /// Like [`timed`](Self::timed), for a job that also counts the firings of its 1 kHz timer.
    pub(crate) fn ticking(n: u64, job: impl FnOnce() -> Result<(Checksum, u64)>) -> Result<Self> {
        let start = Instant::now();
        let (checksum, ticks) = job()?;
        let nanos = start.elapsed().as_nanos().max(1) as f64;
        let extras = [(TIMER_HZ.to_owned(), ticks as f64 * 1e9 / nanos)].into();
        Ok(Self { ns_per_event: nanos / n as f64, checksum, extras })
    }

    /// The median of each figure on its own, over at least one run with one checksum.
    pub(crate) fn median(runs: &[Self]) -> Self {
        let extra = |name| median(runs.iter().filter_map(|run| run.extras.get(name).copied()));
        Self {
            ns_per_event: median(runs.iter().map(|run| run.ns_per_event)),
            checksum: runs[0].checksum,
            extras: runs[0].extras.keys().map(|name| (name.clone(), extra(name))).collect(),
        }
    }
}

/// There must be at least one sample.
pub(crate) fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.collect();
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) / 2]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_figure_has_its_own_median() {
        let run = |ns_per_event, gap| Run {
            ns_per_event,
            checksum: Checksum::default(),
            extras: [("gap".to_owned(), gap)].into(),
        };
        assert_eq!(Run::median(&[run(9.0, 5.0), run(1.0, 4.0), run(2.0, 8.0)]), run(2.0, 5.0));
    }
}
