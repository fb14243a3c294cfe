//! Windows and the interval join. The conformance scenarios compare both with Flink.

mod aggregates;
mod duplicates;
mod ending;
mod join;
mod join_model;
mod late;
mod long;
mod play;
mod settings;
mod state;
mod tumbling;
mod wild_times;
mod window_model;
