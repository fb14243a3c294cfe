//! How one run of a simulation ended.

use std::fmt;

/// What happened with one seed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run<T> {
    /// What was committed, in that order.
    pub outputs: Vec<T>,
    /// Each start, fault and end, with its step.
    pub story: Vec<String>,
}

/// What a [`Simulation`](super::Simulation) found. Its message tells the story of the run, and how to replay it.
#[derive(derive_more::Debug, Clone)]
#[debug("{self}")]
pub struct SimulationError {
    seed: Option<u64>,
    problem: String,
    story: Vec<String>,
}

impl SimulationError {
    pub(super) fn new(seed: Option<u64>, problem: impl Into<String>, story: Vec<String>) -> Self {
        Self { seed, problem: problem.into(), story }
    }

    /// The seed, unless it went wrong with no fault at all.
    pub fn seed(&self) -> Option<u64> {
        self.seed
    }
}

impl fmt::Display for SimulationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.seed {
            Some(seed) => write!(f, "with seed {seed}, {}", self.problem)?,
            None => write!(f, "before any fault, {}", self.problem)?,
        }
        self.story.iter().try_for_each(|line| write!(f, "\n  {line}"))?;
        self.seed
            .iter()
            .try_for_each(|seed| write!(f, "\nto replay it, run again with POSTROOM_SEED={seed}"))
    }
}

/// Prints the message, because `unwrap` shows this form.
impl std::error::Error for SimulationError {}
