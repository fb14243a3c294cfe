//! The one seam between the runtime and keyed state.
//!
//! Keyed operators, windows, joins and [`KeyedTable`](crate::KeyedTable)s all lend their state through
//! [`Operator::keyed_table`](super::Operator::keyed_table). The runtime then saves it, restores it and
//! tells it the time, so no operator forwards a hook, and none knows where its entries live.

use std::task::Poll;

use postroom_mailbox::{BoxError, Firing, Timestamp};

use super::TaskContext;
use crate::checkpoint::CheckpointId;
use crate::state::{Counts, Footprint, RestoreContext, SnapshotContext, StateError};

/// A [`KeyedTable`](crate::KeyedTable) as the runtime borrows it, whatever its types.
#[derive(derive_more::Debug)]
#[debug("LentTable")]
pub struct LentTable<'a>(pub(crate) &'a mut dyn AnyBackend);

/// An operator's keyed state and timers, with their types erased.
pub(crate) trait AnyBackend {
    /// Gives it the task's settings. Every table hears this before any is restored.
    fn attach(&mut self, cx: &TaskContext<'_>);

    /// Comes before the operator's own `restore`.
    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError>;

    /// Comes before the operator's own `open`.
    fn open(&mut self, cx: &TaskContext<'_>) -> Result<(), BoxError>;

    fn on_watermark(&mut self, watermark: Timestamp);

    /// Returns whether the timer was the backend's, and not the operator's.
    fn on_timer(&mut self, timer: &Firing<u64>) -> bool;

    /// Makes due the processing-time timers that fire although the input has ended. It is pending
    /// while it waits for their time.
    fn end_input(&mut self, cx: &mut TaskContext<'_>) -> Poll<()>;

    /// Whether timers are due that the operator has not fired.
    fn has_due(&self) -> bool;

    /// Fixes the content of a snapshot, at a cost that does not depend on the size of the state.
    fn begin_snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError>;

    /// Writes what accesses have encoded, and up to `entries` more. Ready when all is written.
    fn sweep(&mut self, entries: u32, cx: &mut SnapshotContext<'_>) -> Poll<Result<(), BoxError>>;

    fn abort_snapshot(&mut self);

    fn complete_snapshot(&mut self, id: CheckpointId);

    /// Does a bounded part of evicting and shrinking. The operator has had this many `records`.
    fn take_turn(&mut self, records: u64, cx: &mut TaskContext<'_>) -> Result<(), BoxError>;

    /// The cause, if a read from the disk has just unwound.
    fn take_failure(&mut self) -> Option<StateError>;

    fn counts(&self) -> Counts;

    fn footprint(&self) -> Footprint;
}
