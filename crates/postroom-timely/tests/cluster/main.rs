//! Dataflows on several workers, and on two "processes" that are threads. The tests of `flights_cluster`
//! kill and freeze real ones.

mod backpressure;
mod checkpoints;
mod ending;
mod event_time;
mod failures;
mod files;
mod pair;
mod protocol;
mod records;
mod rejoining;
mod savepoints;
mod stuck;
mod support;
mod tables;
mod wire;
