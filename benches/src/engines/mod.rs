//! The contestants. To add one, write a module with an `ENGINE` and list it in [`ALL`].

mod actix;
mod bare;
mod crossbeam;
mod disruptor;
mod flink;
mod lock;
mod postroom;
mod timely;
mod tokio;

use anyhow::Result;

use crate::run::Run;
use crate::workload::Workload;

/// Every engine, in the order of the report.
pub const ALL: &[Engine] = &[
    postroom::ENGINE,
    postroom::BOXED,
    lock::ENGINE,
    lock::UNFAIR,
    lock::STD,
    bare::ENGINE,
    timely::ENGINE,
    crossbeam::ENGINE,
    tokio::ENGINE,
    actix::ENGINE,
    disruptor::ENGINE,
    flink::ENGINE,
];

/// One way to run the workloads.
#[derive(Clone, Copy, Debug)]
pub struct Engine {
    /// The name on the command line and in the report.
    pub name: &'static str,
    /// Whether it runs without being named.
    pub by_default: bool,
    /// How it runs a workload, or `None` if it has no counterpart to it.
    pub runner: fn(Workload) -> Option<Runner>,
}

/// How an engine runs one workload. Each keeps its own clock, so it can leave set-up out.
#[derive(Clone, Copy, Debug)]
pub enum Runner {
    /// Does one run over `n` events.
    InProcess(fn(n: u64) -> Result<Run>),
    /// Does one run of size `n`, and is called in a [new process](crate::child) for each.
    Child(fn(n: u64) -> Result<Run>),
    /// Starts a program that warms up, does all `runs` over `n` events, and reports the median.
    External(fn(workload: Workload, n: u64, runs: usize) -> Result<Run>),
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use clap::ValueEnum;
    use postroom_tests::effort;

    use super::*;
    use crate::checksum::Checksum;
    use crate::events::{Row, event_among, stream};
    use crate::workload::{
        KEYED_SUM_KEYS, SLIDING_MS, TIMEOUT_MS, TIMERS_KEYS, WINDOW_KEYS, WINDOW_MS,
        checkpoint_keys, scale_events,
    };

    fn events_without_watermarks(workload: Workload, n: u64) -> impl Iterator<Item = Row> {
        let (keys, in_order, at_random) = match workload {
            Workload::Checkpoint => (checkpoint_keys(n), 0, n),
            Workload::ManyKeys | Workload::ManyTimers => (n, n, scale_events(n)),
            _ => (KEYED_SUM_KEYS, 0, n),
        };
        let first = (0..in_order).map(move |key| Row { key, ..event_among(keys, key) });
        first.chain((in_order..in_order + at_random).map(move |index| event_among(keys, index)))
    }

    /// The plainest reading of each workload. Engines share logic, so agreeing is not enough.
    fn model(workload: Workload, n: u64) -> Checksum {
        let mut checksum = Checksum::default();
        let mut emit = |key, time, value| checksum.add(Row { key, time, value });
        match workload {
            Workload::KeyedSum
            | Workload::StringKeys
            | Workload::Checkpoint
            | Workload::Handoff
            | Workload::HandoffLatency
            | Workload::Startup
            | Workload::ManyKeys => {
                let mut sums = BTreeMap::new();
                for Row { key, value, .. } in events_without_watermarks(workload, n) {
                    let sum = sums.entry(key).or_insert(0);
                    *sum += value;
                    emit(key, 0, *sum);
                }
            }
            Workload::Window | Workload::SlidingPanes => {
                let size = if workload == Workload::Window { WINDOW_MS } else { SLIDING_MS };
                let mut sums = BTreeMap::new();
                for Row { key, time, value } in stream::<WINDOW_KEYS>(n).flat_map(|(_, e)| e) {
                    for slides in time / WINDOW_MS + 1..=(time + size) / WINDOW_MS {
                        *sums.entry((key, slides * WINDOW_MS)).or_insert(0) += value;
                    }
                }
                sums.into_iter().for_each(|((key, end), sum)| emit(key, end, sum));
            }
            Workload::Timers => {
                let mut timers = BTreeMap::new();
                for (watermark, events) in stream::<TIMERS_KEYS>(n) {
                    for Row { key, time, .. } in events {
                        // A timer that the watermark had reached fired before this event came.
                        match timers.insert(key, time + TIMEOUT_MS) {
                            Some(due) if due <= watermark => emit(key, due, 0),
                            _ => {}
                        }
                    }
                }
                timers.into_iter().for_each(|(key, due)| emit(key, due, 0));
            }
            Workload::ManyTimers => {
                let mut timers = BTreeMap::new();
                for Row { key, time, .. } in events_without_watermarks(workload, n) {
                    timers.insert(key, time + TIMEOUT_MS);
                }
                timers.into_iter().for_each(|(key, due)| emit(key, due, 0));
            }
            Workload::Mailbox => emit(0, 0, n),
            Workload::TimerLateness => (0..n).for_each(|timer| emit(timer, 0, 0)),
        }
        checksum
    }

    fn engines_match_the_model(workload: Workload, n: u64) {
        let expected = model(workload, n);
        for engine in ALL {
            if let Some(Runner::InProcess(run) | Runner::Child(run)) = (engine.runner)(workload) {
                let checksum = run(n).unwrap().checksum;
                assert_eq!(checksum, expected, "{} on {n} events of {workload}", engine.name);
            }
        }
    }

    #[test]
    fn in_process_engines_agree() {
        for &workload in Workload::value_variants() {
            engines_match_the_model(workload, 1);
            let n = match workload {
                Workload::TimerLateness | Workload::Startup => 4,
                Workload::ManyKeys | Workload::ManyTimers => 30,
                Workload::HandoffLatency => 400,
                Workload::Handoff => 20_000,
                // The larger laps the timer wheel. All end between two watermarks.
                Workload::Timers | Workload::Checkpoint => effort(10_500, 300_500),
                _ => effort(10_500, 30_500),
            };
            engines_match_the_model(workload, n);
        }
    }

    #[test]
    #[ignore = "two million events are slow; CI runs it"]
    fn in_process_engines_agree_on_windows_that_close_mid_stream() {
        engines_match_the_model(Workload::Window, 1_990_000);
    }

    #[test]
    #[ignore = "two million events are slow; CI runs it"]
    fn sliding_windows_that_close_mid_stream_are_flinks() {
        let flinks = Checksum { outputs: 119_589, sum: 0x7305_2dde_90a6_b9a8 };
        for engine in ALL {
            if let Some(Runner::InProcess(run)) = (engine.runner)(Workload::SlidingPanes) {
                assert_eq!(run(2_000_000).unwrap().checksum, flinks, "{}", engine.name);
            }
        }
    }

    #[test]
    fn the_lateness_checksum_is_flinks() {
        let size = Workload::TimerLateness.sizes()[0];
        assert_eq!(model(Workload::TimerLateness, size.n), size.expected);
    }

    #[test]
    fn the_first_output_is_flinks() {
        assert_eq!(model(Workload::KeyedSum, 1).sum, 0xe34a_799b_477a_f587);
    }
}
