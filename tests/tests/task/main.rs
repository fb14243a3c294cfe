//! Tasks, drivers and the operators that they run.

mod async_calls;
mod backpressure;
mod barriers;
mod branches;
mod broadcast;
mod building;
mod calls;
mod driver;
mod event_time;
mod failures;
mod guards;
mod keyed_table;
mod large_state;
mod last_timers;
mod lifecycle;
mod logs;
mod poison;
mod restore;
mod restoring;
mod running;
mod splits;
mod status;
mod stopping;
mod timers;
