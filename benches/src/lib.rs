//! postroom measured beside its peers.
//!
//! ```text
//! cargo bench -p postroom-benches --bench peers -- [WORKLOAD] [--engines a,b] [--json]
//! ```
//!
//! Every [engine](engines) runs the same [workloads](workload) over the same [events], and its
//! time counts only if its outputs have the expected [checksum]. Generating events and folding the
//! checksum are on the clock. `flink/README.md` defines in full those that Flink runs.

pub mod checksum;
pub mod child;
pub mod engines;
pub mod events;
pub mod measure;
pub mod report;
pub mod run;
pub mod workload;

mod accounts;
mod actors;
mod fan_in;
mod handoff;
mod handwritten;
mod lateness;
mod memory;
#[cfg(test)]
mod model;
mod nexmark;
mod operators;
mod scale;
mod shapes;
