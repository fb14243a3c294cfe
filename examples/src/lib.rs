//! What the examples need to be programs, kept apart so that each shows only its pipeline.

#![forbid(unsafe_code)]

mod args;
mod count;
mod paced;
mod place;
mod print;
mod program;
mod progress;
mod queries;
mod reading;
mod signals;

pub use args::{Args, QueryName};
pub use program::Program;
pub use queries::{Hourly, Query, Sessions};

#[cfg(doctest)]
#[doc = include_str!("../../docs/cluster.md")]
struct ClusterPage;
