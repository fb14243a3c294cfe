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
//! | Count, sum or rank them | [`aggregates`] |
//! | Join two streams, find a pattern, or sort by time | [`KeyedStream`], [`joins`] |
//! | Push records from other threads, and ask about them | [`input`], [`Handle`], [`KeyedAddress`] |
//! | Read and write files | The crate `postroom-io` |
//! | Run it | [`Task`], [`spawn`], or [`host`] inside an engine of your own |
//! | Use every core | [`Job::parallel`], or a [`Job`] wired by hand |
//! | Survive a crash | [`Checkpoints`], [`TwoPhaseSink`] |
//! | Keep more state than fits in memory | [`StateMemory`], [`StateMap`], [`StateList`] |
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
mod recording;
mod runtime;
mod source;
mod state;
pub mod status;
mod stream;
mod sync;
mod task;
pub mod testing;
mod threads;

pub use builtin::{
    Aggregate, ByCount, Calendar, IterSource, Session, Sliding, Tumbling, Windowed, aggregates,
};
pub use checkpoint::Checkpoints;
pub use event_time::EventTime;
pub use exchange::{Input, InputSender, input};
pub use job::Job;
pub use keyed::KeyedOperator;
pub use operator::Context;
pub use postroom_mailbox::{BoxError, Timestamp};
pub use runtime::TaskError;
pub use state::{KeyState, StateList, StateMap, StateMemory, Timer};
pub use stream::{KeyedStream, Pipeline, Stream, WindowedStream};
pub use task::{Handle, Report, Task, spawn};

// The reference lists these by topic, but a program imports them all from the root.
#[doc(no_inline)]
pub use self::{
    calls::*, checkpoints::*, connectors::*, errors::*, jobs::*, joins::*, operators::*,
    schemas::*, streams::*, time::*,
};

/// Calls from an operator to other services, and from other threads to an operator.
pub mod calls {
    pub use postroom_mailbox::Reply;

    pub use crate::address::{KeyedAddress, OperatorAddress, Scan};
    pub use crate::builtin::{AsyncCalls, Completer, Completion, FailedCall, completer};
}

/// Barriers, what checkpoints are called, and where they are stored.
pub mod checkpoints {
    pub use crate::checkpoint::{
        Barrier, CheckpointId, CheckpointName, CheckpointNotice, CheckpointStore, FolderStore,
        MemoryStore, RestoreFrom, Snapshot, StoreWriter,
    };
    pub use crate::exchange::Receipt;
}

/// For writing a source, or a sink that commits with checkpoints.
pub mod connectors {
    pub use crate::builtin::{Commit, Prepare, TwoPhaseSink};
    pub use crate::checkpoint::Share;
    pub use crate::event_time::Split;
    pub use crate::source::{Next, Source, SourceContext};
}

/// The causes of a [`TaskError`], and the errors of single calls.
pub mod errors {
    pub use postroom_mailbox::{
        Panicked, ReplyError, SendError, SendTimeoutError, TimerError, TrySendError,
    };

    pub use crate::builtin::CompleterDropped;
    pub use crate::checkpoint::{CheckpointError, FormatError};
    pub use crate::job::JobError;
    pub use crate::runtime::{AddressError, RecordPlace, UsageError};
    pub use crate::state::StateError;
}

/// For wiring a [`Job`], and reaching it while it runs.
pub mod jobs {
    pub use crate::exchange::{Exchange, Output, Route};
    pub use crate::job::{JobHandle, JobKeyedAddress, Restarts, Wiring};
    pub use crate::stream::Worker;
}

/// What joins take. The joins themselves are methods of a [`KeyedStream`].
pub mod joins {
    pub use crate::builtin::{CoGroup, Updates};
}

/// For operators that a [`KeyedOperator`] cannot express.
pub mod operators {
    pub use crate::keyed::{BroadcastOperator, KeyedTable};
    pub use crate::operator::{Either, Element, LentTable, Operator, TaskContext};
}

/// How state is saved, restored and migrated.
pub mod schemas {
    pub use crate::state::{Codec, Key, RestoreContext, Schema, SnapshotContext, State};
}

/// The types in a stream's signatures, which the compiler mostly infers, and those of a task's steps.
pub mod streams {
    pub use crate::builtin::{GeneralWindows, IntoSink, IntoWindows, WindowKind};
    pub use crate::chain::{Applied, Boxed, Chain, Divert, Pushed};
    pub use crate::event_time::{Given, TimeOf};
    pub use crate::state::KeySelector;
    pub use crate::stream::{Local, Mode, Parallel, ParallelStream};
    pub use crate::task::{Outcome, Step, TaskFuture};
}

/// Clocks, timers, and the bounds and results of windows.
pub mod time {
    pub use postroom_mailbox::{Clock, Firing, ManualClock, Schedule, TimerId};

    pub use crate::builtin::{
        Counted, LocalDate, Offset, Timing, VariableSession, Weekday, Window, WindowUpdate, Windows,
    };
    pub use crate::runtime::TimersAtEnd;
    pub use crate::state::TimeDomain;
}
