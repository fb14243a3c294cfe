//! Tasks, drivers and the operators that they run.

mod backpressure;
mod barriers;
mod building;
mod calls;
mod driver;
mod event_time;
mod failures;
mod forward;
mod large_state;
mod lifecycle;
mod restore;
mod running;
mod stopping;
mod timers;
