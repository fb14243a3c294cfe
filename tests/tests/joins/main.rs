//! Joins, patterns and sorting. The conformance scenarios compare the inner interval join with Flink.

mod batch;
mod cases;
mod hot_key;
mod interval;
mod interval_model;
mod kinds;
mod model;
mod parallel;
#[allow(dead_code, reason = "only windows go by the clock")]
#[path = "../windows/play.rs"]
mod play;
mod quiet_tables;
