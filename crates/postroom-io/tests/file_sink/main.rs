//! `FileSink`, on real files, with checkpoints and time driven by hand.

mod allocation;
#[path = "../counting/mod.rs"]
mod counting;
mod faults;
mod formats;
mod replaced;
mod restore;
mod rolling;
mod saved_state;
mod spy;
mod support;
