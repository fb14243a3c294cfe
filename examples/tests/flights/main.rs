//! Runs the real `flights` program, and compares its results with Apache Flink's.

mod job;
mod kills;
mod printing;
mod restarts;
#[cfg(unix)]
mod signals;
mod support;
