//! Flink's stream task as a library: keyed state, event time, timers and checkpoints, on one
//! thread, with no cluster and no async runtime.
//!
//! One thread drains one mailbox of records, watermarks, timer firings and checkpoint barriers.
//! Operators get `&mut self`, take no lock, and need be neither `Send` nor `Sync`.
//!
//! | To | See |
//! |---|---|
//! | Build a chain | [`Stream`] |
//! | Write an operator, source or sink | [`Operator`], [`KeyedOperator`], [`Aggregate`], [`Source`] |
//! | Say what time it is in a stream | [`EventTime`] |
//! | Group records into windows | [`WindowedStream`] |
//! | Push records from other threads, and ask about them | [`input`], [`Handle`], [`KeyedAddress`] |
//! | Read and write files | The crate `postroom-io` |
//! | Run it | [`Task`], [`spawn`], or [`host`] inside an engine of your own |
//! | Use every core | [`Job`] |
//! | Survive a crash | [`Checkpoints`], [`TwoPhaseSink`] |
//! | See why nothing comes out | [`status`] |
//! | Look inside a checkpoint | [`inspect`] |
//! | Test it | [`testing`] |
//!
//! ```
//! use postroom::{BoxError, Context, EventTime, IterSource, KeyState, KeyedOperator, Stream};
//!
//! struct Count;
//!
//! impl KeyedOperator for Count {
//!     type Key = String;
//!     type In = &'static str;
//!     type Out = String;
//!     type State = u64;
//!
//!     fn on_record(
//!         &mut self,
//!         word: &'static str,
//!         seen: &mut KeyState<'_, String, u64>,
//!         cx: &mut Context<'_, String>,
//!     ) -> Result<(), BoxError> {
//!         let seen = seen.or_default();
//!         *seen += 1;
//!         cx.emit(format!("{word}: {seen}"));
//!         Ok(())
//!     }
//! }
//!
//! Stream::from_source(IterSource::new("to be or not to be".split(' ')), EventTime::given())
//!     .key_by_ref(|word| *word)
//!     .process("count", Count)
//!     .for_each("print", |line| Ok(println!("{line}")))
//!     .build()?
//!     .run()?;
//! # Ok::<(), BoxError>(())
//! ```

#![forbid(unsafe_code)]

mod address;
mod builtin;
mod chain;
mod checkpoint;
mod driver;
mod event_time;
mod exchange;
mod executor;
pub mod fs;
pub mod host;
pub mod inspect;
mod job;
mod keyed;
mod operator;
mod runtime;
mod source;
mod state;
pub mod status;
mod stream;
mod sync;
mod task;
pub mod testing;
mod threads;

pub use address::{KeyedAddress, OperatorAddress};
pub use builtin::{
    Aggregate, AsyncCalls, Commit, Completer, CompleterDropped, Completion, FailedCall, IntoSink,
    IterSource, Offset, Prepare, Session, Sliding, Tumbling, TwoPhaseSink, Window, Windowed,
    Windows, completer,
};
pub use chain::{Boxed, Chain, Divert, Pushed};
pub use checkpoint::{
    Barrier, CheckpointError, CheckpointId, CheckpointName, CheckpointNotice, CheckpointStore,
    Checkpoints, FolderStore, FormatError, MemoryStore, RestoreFrom, Share, Snapshot, StoreWriter,
};
pub use event_time::{EventTime, Given, Split, TimeOf};
pub use exchange::{Exchange, Input, InputSender, Output, Receipt, Route, input};
pub use job::{Job, JobError, JobHandle, JobKeyedAddress, Restarts, Wiring};
pub use keyed::{BroadcastOperator, KeyedOperator, KeyedTable};
pub use operator::{Context, Either, Element, LentTable, Operator, TaskContext};
pub use postroom_mailbox::{
    BoxError, Clock, Firing, ManualClock, Panicked, Reply, ReplyError, Schedule, SendError,
    SendTimeoutError, TimerError, TimerId, Timestamp, TrySendError,
};
pub use runtime::{AddressError, RecordPlace, TaskError, TimersAtEnd, UsageError};
pub use source::{Next, Source, SourceContext};
pub use state::{
    Codec, Key, KeySelector, KeyState, RestoreContext, Schema, SnapshotContext, State, StateError,
    TimeDomain, Timer,
};
pub use stream::{KeyedStream, Pipeline, Stream, WindowedStream};
pub use task::{Handle, Outcome, Report, Step, Task, TaskFuture, spawn};
