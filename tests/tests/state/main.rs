//! State that is saved by its changes, kept on a disk, or held in collections.

mod collections;
mod disk;
mod increments;
mod model;
mod scans;
mod support;
