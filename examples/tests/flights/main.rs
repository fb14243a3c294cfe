//! Runs the real `flights` program, and compares its results with Apache Flink's. Runs
//! `weather_join` too, which reads the same flights, and the hosts `payments` and `embed`.

mod embed;
mod inputs;
mod job;
mod kills;
#[cfg(unix)]
mod payments;
mod printing;
mod restarts;
#[cfg(unix)]
mod signals;
mod support;
mod weather_join;
