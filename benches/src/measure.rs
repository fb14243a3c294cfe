//! The method: warm up, take turns, check every answer, keep the median.

use anyhow::{Context, Result, ensure};

use crate::child;
use crate::engines::{Engine, Runner};
use crate::run::{Run, TIMER_HZ};
use crate::workload::{Size, Workload};

/// One engine's result on one workload.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// The engine's name.
    pub engine: &'static str,
    /// What it ran.
    pub workload: Workload,
    /// The medians of its runs.
    pub median: Run,
}

/// Measures those of `engines` that implement `workload`, and returns them in the same order.
///
/// Engines take turns, so that a slow spell of the machine falls on all of them.
///
/// # Errors
///
/// If an engine fails, a run's outputs are not the expected ones, or its 1 kHz timer never fired.
pub fn measure(workload: Workload, size: Size, engines: &[Engine]) -> Result<Vec<Measurement>> {
    let mut entrants: Vec<_> = engines
        .iter()
        .filter_map(|engine| Some((engine.name, (engine.runner)(workload)?, Vec::new())))
        .collect();
    for round in 0..=workload.runs() {
        for (engine, runner, runs) in &mut entrants {
            let run = take_turn(engine, *runner, round, workload, size);
            runs.extend(run.with_context(|| format!("{engine} failed on {workload}"))?);
        }
    }
    Ok(entrants
        .into_iter()
        .map(|(engine, _, runs)| Measurement { engine, workload, median: Run::median(&runs) })
        .collect())
}

/// Plays one engine's part in `round`, and returns the run if it counts. Round 0 is the warm-up.
fn take_turn(
    engine: &str,
    runner: Runner,
    round: usize,
    workload: Workload,
    size: Size,
) -> Result<Option<Run>> {
    let run = match (runner, round) {
        (Runner::InProcess(run), 0) => return run(workload.warm_up(size.n)).map(|_| None),
        (Runner::InProcess(run), _) => run(size.n)?,
        (Runner::Child(_), 0) => {
            return child::spawn(engine, workload, workload.warm_up(size.n)).map(|_| None);
        }
        (Runner::Child(_), _) => child::spawn(engine, workload, size.n)?,
        // First, so that a missing tool is reported before the long wait.
        (Runner::External(run), 0) => run(workload, size.n, workload.runs())?,
        (Runner::External(_), _) => return Ok(None),
    };
    ensure!(run.checksum == size.expected, "expected {}, got {}", size.expected, run.checksum);
    ensure!(run.extras.get(TIMER_HZ) != Some(&0.0), "its 1 kHz timer never fired");
    Ok(Some(run))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checksum::Checksum;

    const ANSWER: Checksum = Checksum { outputs: 1, sum: 2 };
    const ENGINES: [Engine; 2] = [
        Engine { name: "absent", by_default: true, runner: |_| None },
        Engine {
            name: "fixed",
            by_default: true,
            runner: |_| Some(Runner::InProcess(|n| Run::timed(n, || Ok(ANSWER)))),
        },
    ];

    fn expecting(expected: Checksum) -> Result<Vec<Measurement>> {
        measure(Workload::Window, Size { n: 8, expected }, &ENGINES)
    }

    #[test]
    fn an_engine_without_the_workload_is_left_out() {
        let engines: Vec<_> = expecting(ANSWER).unwrap().iter().map(|m| m.engine).collect();
        assert_eq!(engines, ["fixed"]);
    }

    #[test]
    fn a_run_whose_timer_never_fired_fails() {
        let silent = Engine {
            name: "silent",
            by_default: true,
            runner: |_| Some(Runner::InProcess(|n| Run::ticking(n, || Ok((ANSWER, 0))))),
        };
        let error = measure(Workload::Window, Size { n: 8, expected: ANSWER }, &[silent]);
        assert_eq!(error.unwrap_err().root_cause().to_string(), "its 1 kHz timer never fired");
    }

    #[test]
    fn a_wrong_checksum_or_count_fails_and_names_the_engine() {
        for expected in [Checksum { sum: 3, ..ANSWER }, Checksum { outputs: 3, ..ANSWER }] {
            assert_eq!(
                format!("{:#}", expecting(expected).unwrap_err()),
                format!("fixed failed on window: expected {expected}, got {ANSWER}"),
            );
        }
    }
}
