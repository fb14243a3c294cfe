//! One operator as the executor sees it, with its types erased.
//!
//! A method that takes the runtime latches a failure there, as the record path does.

use std::any::Any;
use std::sync::Arc;

use postroom_mailbox::BoxError;

use crate::checkpoint::{Barrier, CheckpointNotice};
use crate::operator::{Introspect, LentTable};
use crate::runtime::{Call, Runtime};
use crate::state::{RestoreContext, SnapshotContext};
use crate::status::RecordCalls;

/// A hook that may have to wait.
#[derive(Debug, Clone, Copy)]
pub enum PolledHook {
    BeforeBarrier(Barrier),
    EndInput,
    Finish,
}

/// A hook that cannot emit.
#[derive(Debug, Clone)]
pub enum Notice {
    Complete(CheckpointNotice),
    Aborted(CheckpointNotice),
    Close,
}

pub trait Stage {
    fn open(&mut self, rt: &mut Runtime);

    /// Fires due timers, carries on with paused work, and empties the overflow, as room allows.
    /// Returns whether the operator would gain from [runs](Self::allow_runs).
    fn resume(&mut self, rt: &mut Runtime) -> bool;

    /// See [`Downstream::catch_up`].
    fn catch_up(&mut self, rt: &mut Runtime);

    /// Has records form runs if the operator's state is large, or ends that.
    fn allow_runs(&mut self, allow: bool, rt: &mut Runtime);

    /// Returns whether the hook is done.
    fn poll_hook(&mut self, hook: PolledHook, rt: &mut Runtime) -> bool;

    fn notify(&mut self, hook: &Notice, rt: &mut Runtime);

    fn call(&mut self, call: Call, rt: &mut Runtime);

    fn pass_barrier(&mut self, barrier: Barrier, rt: &mut Runtime);

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError>;

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError>;

    fn table(&mut self) -> Option<LentTable<'_>>;

    fn call_target(&mut self) -> &mut dyn Any;

    fn is_busy(&self) -> bool;

    fn overflow(&self) -> usize;

    fn calls(&self) -> Arc<RecordCalls>;

    fn introspect(&self) -> Option<&dyn Introspect>;

    /// Whether a panic has unwound through the operator since this was last asked.
    fn take_unwound(&mut self) -> bool;
}
