//! Dataflows on several workers of one process. The tests of `flights_cluster` use several processes.

mod backpressure;
mod checkpoints;
mod event_time;
mod failures;
mod protocol;
mod records;
mod support;
