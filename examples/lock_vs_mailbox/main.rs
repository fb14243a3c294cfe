//! The same operators under the mailbox and under a checkpoint lock, measured and drawn.
//!
//! Start with `designs.rs`, which is all that differs between the two.

mod designs;
mod picture;
mod report;
mod scenario;
mod sink;
mod trace;
mod work;

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use designs::Design;
use postroom::BoxError;
use scenario::{SCENARIOS, Scenario};
use trace::Trace;

/// Runs the same operators under the mailbox and under a checkpoint lock.
#[derive(Parser)]
#[command(name = "lock_vs_mailbox")]
struct Args {
    /// How long each design runs in each scenario
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u64).range(20..=600_000))]
    millis: u64,
    /// Draws the measured run to this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

/// One scenario under every design, the mailbox first.
struct Comparison {
    scenario: Scenario,
    runs: Vec<(Design, Trace)>,
}

fn main() -> Result<(), BoxError> {
    let args = Args::parse();
    let length = Duration::from_millis(args.millis);
    report::introduce(length);
    let mut comparisons = Vec::new();
    for scenario in SCENARIOS {
        let runs = Design::ALL.into_iter().map(|it| Ok((it, it.run(scenario, length)?)));
        let comparison = Comparison { scenario, runs: runs.collect::<Result<_, BoxError>>()? };
        report::compare(&comparison);
        comparisons.push(comparison);
    }
    report::conclude();
    if let Some(file) = args.svg {
        picture::draw(&file, &comparisons)
            .map_err(|error| format!("cannot draw {}: {error}", file.display()))?;
    }
    Ok(())
}
