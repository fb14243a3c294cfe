//! The design that Flink's mailbox replaced: three threads share one chain of operators behind one
//! "checkpoint lock". It is here to be measured against, on the same operators and executor.
//!
//! | Thread | Takes the lock for | Is |
//! |---|---|---|
//! | Data | Each record, and each watermark with the event timers it fires | The [`LockedTask`]'s owner |
//! | Timer | The processing-time callbacks that are due, which it runs itself | Started by the task |
//! | Checkpoint | The barrier and capture, then each slice of the sweep | The [`Checkpointer`]'s owner |
//!
//! All three run the operators, which must therefore be `Send`.
//!
//! ```
//! use postroom::{Barrier, BoxError, CheckpointId, Stream};
//! use postroom_lock::{LockedTask, StdMutex};
//!
//! let chain = Stream::<u32>::pushed().for_each("print", |n| Ok(println!("{n}")));
//! let (mut task, mut checkpointer) = LockedTask::start(StdMutex, chain.driver())?;
//! task.record(1, None)?;
//! task.record(2, None)?;
//!
//! let barrier = Barrier::new(CheckpointId::new(1));
//! let checkpoint = std::thread::spawn(move || checkpointer.checkpoint(barrier)).join().unwrap();
//! assert_eq!(checkpoint.unwrap().position, 2);
//! task.finish()?;
//! # Ok::<(), BoxError>(())
//! ```

#![forbid(unsafe_code)]

mod bell;
mod checkpointer;
mod lock;
mod shared;
mod task;
mod timer;

pub use checkpointer::{Checkpoint, Checkpointer};
pub use lock::{FairParkingLot, Lock, ParkingLot, StdMutex};
pub use task::LockedTask;
