//! Jobs: tasks on threads, with one coordinator.

mod alignment;
mod backpressure;
mod exchanges;
mod failures;
mod files;
mod finished;
mod full_sinks;
mod reference_data;
mod rescaling;
mod sharing;
mod stalls;
mod support;
mod wiring;
