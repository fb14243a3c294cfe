//! Calendar windows, variable sessions, and any windows of time with early or empty results.
//!
//! A key has one value, with an accumulator for each part of its records. The rules see only an outline of
//! those parts, so they are compiled once and not for each aggregate.

mod aligned;
mod cuts;
mod operator;
mod outline;
mod planner;
mod sessions;
mod settings;

pub(super) use operator::GeneralOperator;
pub use settings::GeneralWindows;
