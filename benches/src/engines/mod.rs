//! The contestants. To add one, write a module with an `ENGINE` and list it in [`ALL`].

mod actix;
mod actix_actors;
mod bare;
mod crossbeam;
mod disruptor;
mod flink;
mod kameo;
mod lock;
mod postroom;
mod ractor;
mod timely;
mod timely_exchange;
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
    ractor::ENGINE,
    kameo::ENGINE,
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
    use clap::ValueEnum;

    use super::*;
    use crate::checksum::Checksum;
    use crate::model::model;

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
    #[ignore = "every engine on every workload is slow; CI runs it"]
    fn in_process_engines_agree() {
        for &workload in Workload::value_variants() {
            engines_match_the_model(workload, 1);
            let n = match workload {
                Workload::TimerLateness | Workload::Startup => 4,
                Workload::ManyKeys | Workload::ManyTimers => 30,
                Workload::Ask | Workload::Ring | Workload::Spawn => 1_050,
                Workload::HandoffLatency => 400,
                Workload::Handoff | Workload::FanIn => 20_000,
                Workload::SlidingDay | Workload::LargeState => 1_050,
                // This laps the timer wheel.
                Workload::Sessions | Workload::IntervalJoin => 300_500,
                // This laps the timer wheel. All end between two watermarks.
                Workload::Timers | Workload::Checkpoint => 300_500,
                _ if workload.nexmark_query().is_some() => 10_500,
                _ => 30_500,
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
    #[ignore = "a million events are slow; CI runs it"]
    fn the_model_gives_the_answers_for_accounts() {
        use Workload::{FewChanges, LargeState, Restore};
        for workload in [LargeState, FewChanges, Restore] {
            for size in workload.sizes() {
                assert_eq!(model(workload, size.n), size.expected, "{workload}");
            }
        }
    }

    #[test]
    fn the_first_output_is_flinks() {
        assert_eq!(model(Workload::KeyedSum, 1).sum, 0xe34a_799b_477a_f587);
    }
}
