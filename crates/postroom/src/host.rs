//! For an engine that brings its own loop, queues or coordinator. A program that runs a
//! [`Task`](crate::Task) or a [`Job`](crate::Job) needs nothing from here.
//!
//! | To | See |
//! |---|---|
//! | Run a chain with no mailbox and no thread | [`Driver`] |
//! | Merge several inputs ahead of one | [`Valve`] for watermarks, [`Aligner`] for barriers |
//! | Send each key to the driver or task that owns it | [`KeyRouter`], [`KeyWatch`] |
//! | Check that a record which was sent as bytes is unchanged | [`fingerprint`] |
//! | Make one checkpoint of many drivers' snapshots | [`Publisher`], [`PartStore`] |
//! | Commit a checkpoint with another system's transaction | [`Committer`] |
//! | Start any number of drivers from it | [`RestorePoint`] |
//!
//! ```
//! use std::task::Poll;
//! use std::time::Duration;
//! use postroom::{Element, Stream, Timestamp, Tumbling};
//!
//! let sums = || {
//!     let windows = Stream::<u32>::pushed().key_by(|_| ()).window(Tumbling::of(Duration::from_secs(1)));
//!     windows.reduce("sums", |a, b| a + b).map(|sum| sum.value).driver()
//! };
//! let at = Some(Timestamp::from_millis(0));
//!
//! let mut driver = sums().open()?;
//! driver.push(Element::Record(40, at))?;
//! let Poll::Ready(snapshot) = driver.snapshot()? else { panic!("nothing keeps the barrier waiting") };
//!
//! let mut driver = sums().restore(snapshot.into_bytes()).open()?;
//! driver.push(Element::Record(2, at))?;
//! driver.end_input()?;
//! assert_eq!(driver.next_output()?.and_then(Element::into_record), Some(42));
//! # Ok::<(), postroom::TaskError>(())
//! ```

pub use crate::chain::SendBoxed;
pub use crate::checkpoint::{
    AbortReason, Aligner, Alignment, Committer, Directive, PartStore, Publisher, RestorePoint,
    StoredPart,
};
pub use crate::driver::{Driver, DriverBuilder};
pub use crate::event_time::{InputId, TimeSignal, Valve};
pub use crate::state::{KeyRouter, KeyWatch, fingerprint};
