//! Windows and the interval join. The conformance scenarios compare both with Flink.

mod ending;
mod join;
mod join_model;
mod play;
mod settings;
mod state;
mod tumbling;
mod window_model;
