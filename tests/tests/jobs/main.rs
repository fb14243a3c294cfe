//! Jobs: tasks on threads, with one coordinator.

mod exchanges;
mod failures;
mod files;
mod finished;
mod rescaling;
mod support;
mod wiring;
