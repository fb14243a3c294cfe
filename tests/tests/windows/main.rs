//! Windows. The conformance scenarios compare them with Flink.

mod aggregates;
mod duplicates;
mod ending;
mod late;
mod long;
mod play;
mod settings;
mod state;
mod tumbling;
mod wild_times;
mod window_model;
