//! The figures of a status.

use std::time::Duration;

use postroom_mailbox::Timestamp;
use serde::Serialize;

use crate::checkpoint::{CheckpointId, CheckpointsStatus};

/// How far a task has come in its life.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Life {
    /// It is being restored and opened, or has not been run yet.
    #[default]
    Starting,
    /// It reads its input.
    Running,
    /// It is finishing or suspending, or waits for the rest of its job to.
    Stopping,
    /// It has finished, or was suspended or cancelled.
    Ended,
    /// It has failed.
    Failed,
}

/// One task's figures. They are at most 10 ms older than the start of the turn that it is in.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct TaskStatus {
    /// Its name.
    pub name: String,
    /// How far it has come.
    pub life: Life,
    /// Why it failed.
    pub failure: Option<String>,
    /// What has held it up for a second or more. In a job, that may be in another task.
    pub stall: Option<Stall>,
    /// How far its restore has come, until it runs or ends.
    pub restore: Option<RestoreStatus>,
    /// Records read in this run.
    pub records_in: u64,
    /// Records that reached a sink or an exchange in this run.
    pub records_out: u64,
    /// Records that were late, over all runs.
    pub late_records: u64,
    /// Records that could not be read or were skipped, over all runs.
    pub bad_records: u64,
    /// Records that were [too far ahead](crate::EventTime::max_ahead), over all runs.
    pub records_ahead: u64,
    /// Time spent running operators and mail.
    pub busy: Duration,
    /// Time spent waiting for input.
    pub idle: Duration,
    /// Time spent waiting for an operator or the checkpoint store to have room.
    pub backpressured: Duration,
    /// How long mail waits to be run. Each request for a status posts a probe, and this is the wait
    /// of the previous one, so far if it has not run yet.
    pub mailbox_latency: Option<Duration>,
    /// Its lanes, and its sources' splits.
    pub inputs: Vec<InputStatus>,
    /// Its sources, operators and sinks, each after those that emit to it.
    pub operators: Vec<OperatorStatus>,
    /// A barrier that it has heard of, and not yet taken its snapshot for.
    pub barrier: Option<BarrierStatus>,
    /// For how long the checkpoint store has been so far behind that it reads no input.
    pub store_behind_for: Option<Duration>,
    /// Its checkpoints, if it takes its own.
    pub checkpoints: Option<CheckpointsStatus>,
}

/// A task's restore. It moves on by a few MiB at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RestoreStatus {
    /// The checkpoint or savepoint that it starts from.
    pub checkpoint: CheckpointId,
    /// The bytes that it has read. They never exceed `size`.
    pub read: u64,
    /// The bytes of the task's part of the checkpoint.
    pub size: u64,
}

/// Whether an input has a say in the watermark.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InputState {
    /// The watermark does not pass its own.
    #[default]
    Active,
    /// It was idle, and holds nothing back until it has caught up.
    Lagging,
    /// It is active, but is not read while it is [too far ahead](crate::EventTime::max_drift).
    Paused,
    /// It has declared itself idle, or has been silent for its timeout.
    Idle,
    /// It has ended for good.
    Ended,
    /// It brings the updates of a broadcast, which never have a say.
    Untimed,
}

/// One lane, or one split of a source.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct InputStatus {
    /// Its source's name, followed by the lane's index or the split's name.
    pub name: String,
    /// Whether it has a say in the watermark.
    pub state: InputState,
    /// Its own watermark, once it has one.
    pub watermark: Option<Timestamp>,
    /// For how long its watermark has not moved.
    pub unchanged_for: Duration,
    /// How many elements wait in its lane, if it has one.
    pub queued: Option<usize>,
    /// Whether the [barrier](TaskStatus::barrier) has yet to come through it.
    pub owes_barrier: bool,
    #[serde(skip)]
    pub(crate) lane: Option<usize>,
    /// Paused inputs may be waiting for it.
    #[serde(skip)]
    pub(crate) is_aligned: bool,
}

/// One source, operator or sink.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct OperatorStatus {
    /// Its name.
    pub name: String,
    /// Records that it has taken in this run, or read if it is a source.
    pub records: u64,
    /// The last watermark that it was given.
    pub watermark: Option<Timestamp>,
    /// Its entries of keyed state: one for each key, or for each key and window.
    pub keys: usize,
    /// The event-time timers of its keys, which fire windows too.
    pub event_timers: usize,
    /// The processing-time timers of its keys.
    pub processing_timers: usize,
    /// The elements that were emitted to it while it had no room, and still wait.
    pub queued: usize,
    /// The transactions that it has prepared, and that wait for a checkpoint or a commit.
    pub uncommitted: usize,
    /// For how long it has been unable to take a record or to finish, and has emitted nothing.
    pub blocked_for: Option<Duration>,
    #[serde(skip)]
    pub(crate) is_finishing: bool,
    /// For how many milliseconds no input has been read, if it has work left.
    #[serde(skip)]
    pub(crate) backlog_millis: u32,
}

/// A barrier on its way through a task.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct BarrierStatus {
    /// Its checkpoint.
    pub id: CheckpointId,
    /// How long it has been on its way.
    pub waited: Duration,
    /// The index of the [operator](TaskStatus::operators) at which it waits, once it is past the inputs.
    pub operator: Option<usize>,
}

/// A job's figures, with those of the tasks of its latest run.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct JobStatus {
    /// Its name.
    pub name: String,
    /// The stall of one of its tasks that best explains the others'.
    pub stall: Option<Stall>,
    /// How many times it has been restarted.
    pub restarts: u32,
    /// How many restarts came before its [tasks](Self::tasks). While it restarts, they are still the old ones.
    pub run: u32,
    /// Its latest failure, which it may have recovered from.
    pub last_failure: Option<String>,
    /// Its checkpoints, if it takes any.
    pub checkpoints: Option<CheckpointsStatus>,
    /// Its tasks, group by group.
    pub tasks: Vec<TaskStatus>,
}

/// What a task waits for. Each kind may be caused by those before it, in another task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StallKind {
    /// An operator has not returned from a call.
    Call,
    /// The checkpoint store is behind.
    Store,
    /// An operator, sink or exchange has no room.
    Full,
    /// An operator has had all its input, and does not finish.
    Finish,
    /// An operator is firing timers or emitting what it has kept, and that takes long.
    Backlog,
    /// A barrier waits for an input or an operator.
    Barrier,
    /// The watermark stands still while something waits for it.
    Watermark,
}

/// Why a task gets nowhere. It prints as one sentence.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Stall {
    /// What the task waits for.
    pub kind: StallKind,
    /// The name of the task that the cause is in.
    pub task: String,
    /// The name of the operator or input to look at, if there is one and it has a name of its own.
    pub culprit: Option<String>,
    /// For how long the stall has lasted.
    pub lasted: Duration,
    /// The kind, culprit and duration as a sentence.
    pub explanation: String,
    #[serde(skip)]
    pub(super) subject: Subject,
}

/// What a stall is about, in the status of the task that found it.
#[derive(Debug, Clone, Copy)]
pub(super) enum Subject {
    Task,
    Operator(usize),
    Input(usize),
}
