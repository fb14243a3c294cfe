//! Jobs: tasks on threads, with one coordinator.

mod exchanges;
mod failures;
mod files;
mod rescaling;
mod support;
mod wiring;
