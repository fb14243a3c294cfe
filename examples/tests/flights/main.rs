//! Runs the real `flights` program, and compares its results with Apache Flink's. Runs
//! `flights_cluster` and `weather_join` too, which read the same flights, the hosts `payments`
//! and `embed`, and `billing`.

mod billing;
mod cluster;
mod embed;
#[cfg(unix)]
mod fencing;
mod inputs;
mod job;
mod kills;
mod metrics;
#[cfg(unix)]
mod payments;
mod printing;
mod restarts;
#[cfg(unix)]
mod signals;
mod support;
mod weather_join;
