//! `FileSink`, on real files, with checkpoints and time driven by hand.

mod allocation;
mod faults;
mod formats;
mod restore;
mod rolling;
mod saved_state;
mod spy;
mod support;
