//! Tasks that take their own durable checkpoints, on good days and bad.

mod bad_stores;
mod committers;
mod crashes;
mod damage;
mod ending;
mod fencing;
mod files;
mod hosts;
mod job;
mod load;
mod receipts;
mod reruns;
mod restoring;
mod savepoints;
mod sinks;
mod slow_disk;
mod timing;
mod waiting;
