//! What a task or job is doing, and why it is doing nothing.
//!
//! Start at [`Handle::status`](crate::Handle::status) or
//! [`JobHandle::status`](crate::JobHandle::status). Both can be printed as a table, or serialised.
//!
//! ```
//! use postroom::{EventTime, IterSource, Stream};
//!
//! let numbers = Stream::from_source(IterSource::new(0..10), EventTime::given());
//! let task = numbers.filter(|n| n % 2 == 0).for_each("out", |_| Ok(())).build()?;
//! let handle = task.handle();
//! task.run()?;
//!
//! let status = handle.status();
//! assert_eq!((status.records_in, status.records_out), (10, 5));
//! println!("{status}");
//! # Ok::<(), postroom::TaskError>(())
//! ```

mod calls;
mod figures;
mod layout;
#[cfg(feature = "metrics")]
mod metrics;
mod names;
mod root;
mod shared;
mod stall;
mod table;
mod timeline;

pub(crate) use calls::{RecordCalls, Whereabouts};
use figures::Subject;
pub use figures::{
    BarrierStatus, InputState, InputStatus, JobStatus, Life, OperatorStatus, RestoreStatus, Stall,
    StallKind, TaskStatus,
};
pub(crate) use layout::{End, Layout, StageLayout};
pub(crate) use shared::{Inputs, SharedStatus, Wait};
pub(crate) use table::date;
pub use timeline::Timeline;
pub(crate) use timeline::Track;

pub use crate::checkpoint::{CheckpointStatus, CheckpointsStatus};
