//! Sinks whose output becomes visible only when a checkpoint covers it.

mod operator;
mod sink;

pub(super) use operator::TwoPhase;
pub use sink::{Commit, Prepare, TwoPhaseSink};
