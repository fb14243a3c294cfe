//! Runs postroom chains inside a [timely] cluster: a chain that reads, an exchange by key, and a
//! chain that ends in a sink. Checkpoints are consistent across the processes, and are those of a
//! [`Job`](postroom::Job). If a process dies or freezes, the others wait for it to come back, and all
//! carry on from the last checkpoint.
//!
//! Every process runs the same program. This one has two workers and no other process:
//!
//! ```
//! use std::time::Duration;
//! use postroom::{EventTime, IterSource, Stream, Timestamp, Tumbling};
//! use postroom_timely::{Cluster, Dataflow};
//!
//! let sums = Dataflow::by_key(
//!     |share| {
//!         let numbers = (0..2000).filter(move |n| share.is_dealt(*n as usize));
//!         let time = EventTime::of(|n: &i64| Timestamp::from_millis(*n));
//!         Ok(Stream::from_source(IterSource::new(numbers), time))
//!     },
//!     |n| n % 10,
//!     |numbers, _| {
//!         let windows = numbers.key_by(|n| n % 10).window(Tumbling::of(Duration::from_secs(1)));
//!         Ok(windows.reduce("sums", |a, b| a + b).for_each("print", |sum| Ok(println!("{sum:?}"))))
//!     },
//! );
//! assert_eq!(Cluster::alone().threads(2).run(sums)?.records(), 2000);
//! # Ok::<(), postroom_timely::ClusterError>(())
//! ```

#![forbid(unsafe_code)]

mod attempt;
mod batch;
mod cluster;
mod dataflow;
mod error;
mod execute;
mod hosted;
mod inbound;
mod leader;
mod lease;
mod member;
mod message;
mod net;
mod operator;
mod outbound;
mod plan;
mod requests;
mod savepoints;
mod stopper;
mod tally;
mod watchdog;

pub use cluster::Cluster;
pub use dataflow::Dataflow;
pub use error::ClusterError;
pub use savepoints::Savepoints;
pub use stopper::Stopper;
pub use timely;
