//! Runs in a process of their own, whose start and whose memory owe nothing to an earlier run.
//!
//! The child is the benchmark's own executable, started again with `--child`.

use std::env;
use std::process::{Command, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use crate::engines::{Engine, Runner};
use crate::run::Run;
use crate::workload::Workload;

/// The figure in which a child says when its first output came, in [`epoch_micros`].
pub(crate) const FIRST_RESULT: &str = "first_result_epoch_us";

/// The figures of `startup`. Only Flink has the last two.
pub(crate) const STARTUP_FIGURES: [&str; 4] =
    ["first_result_ms", "peak_rss_mib", "tuned_first_result_ms", "tuned_peak_rss_mib"];

/// The wall clock, which unlike an `Instant` can be compared between processes.
pub(crate) fn epoch_micros() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970").as_micros() as f64
}

/// The parent's side: starts a child for one run, and waits for it.
pub(crate) fn spawn(engine: &str, workload: Workload, n: u64) -> Result<Run> {
    let mut command = Command::new(env::current_exe()?);
    command.args([workload.to_string(), format!("--engines={engine}"), format!("--child={n}")]);
    let spawned = epoch_micros();
    let output = command.stderr(Stdio::inherit()).output().context("cannot start a child")?;
    ensure!(output.status.success(), "the child ended with {}", output.status);

    let mut run: Run = serde_json::from_slice(&output.stdout)?;
    if let Some(first) = run.extras.remove(FIRST_RESULT) {
        run.extras.insert("first_result_ms".to_owned(), (first - spawned) / 1e3);
        run.ns_per_event = f64::NAN;
    }
    Ok(run)
}

/// The child's side: does one run of size `n`, and prints it for the parent.
///
/// # Errors
///
/// If the run fails, or `engines` is not one engine that runs `workload` itself.
pub fn serve(engines: &[Engine], workload: Workload, n: u64) -> Result<()> {
    let runners: Vec<_> = engines.iter().map(|engine| (engine.runner)(workload)).collect();
    let [Some(Runner::Child(run) | Runner::InProcess(run))] = runners[..] else {
        bail!("--child needs one engine that runs {workload} itself");
    };
    println!("{}", serde_json::to_string(&run(n)?)?);
    Ok(())
}
