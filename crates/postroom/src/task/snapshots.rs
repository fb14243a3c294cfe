//! Who starts a task's snapshots and where they go: nobody, the host, or the task itself.

use postroom_mailbox::{BoxError, Panicked, ReplyError};

use super::TaskExecutor;
use super::checkpointer::{Checkpointer, Requester};
use crate::checkpoint::{Barrier, CheckpointId, Snapshot};

pub(crate) type OnSnapshot = Box<dyn FnMut(Snapshot) -> Result<(), BoxError>>;

pub(crate) enum Snapshots {
    /// Barriers may pass through, and what they capture is dropped.
    Nowhere,
    ToHost(OnSnapshot),
    Own(Box<Checkpointer>),
}

impl Snapshots {
    /// Whether a later run can carry on from this one.
    pub(crate) fn are_kept(&self) -> bool {
        !matches!(self, Self::Nowhere)
    }

    pub(super) fn start(&mut self, executor: &mut TaskExecutor) {
        if let (Self::Own(checkpointer), false) = (self, executor.has_failed()) {
            checkpointer.start(executor);
        }
    }

    /// Returns whether barriers and notices may come from outside. If not, the task fails.
    pub(super) fn check_host_may_lead(&self, executor: &mut TaskExecutor) -> bool {
        let leads_itself = matches!(self, Self::Own(_));
        if leads_itself {
            let mistake = "it takes its own checkpoints, but was given a barrier or notice; \
                           use `Handle::checkpoint`, or `on_snapshot` instead of `checkpoints`";
            executor.fail(mistake.into());
        }
        !leads_itself
    }

    /// The barrier passes at once if it can, so that it keeps its place among the mail.
    pub(super) fn begin(&mut self, barrier: Barrier, executor: &mut TaskExecutor) {
        if executor.barrier(barrier) {
            executor.advance_barrier();
            self.advance(executor);
        }
    }

    pub(super) fn request(&mut self, savepoint: Option<String>, requester: Requester) {
        let reason = "the task takes no checkpoints of its own; build it with `checkpoints`";
        match self {
            Self::Own(checkpointer) => checkpointer.request(savepoint, requester),
            _ => requester.fail(ReplyError::Refused(reason.to_owned())),
        }
    }

    pub(super) fn begin_last(&mut self, executor: &mut TaskExecutor) {
        match self {
            Self::Nowhere => {}
            Self::ToHost(_) => {
                let id = CheckpointId::after(executor.latest_checkpoint());
                self.begin(Barrier::new(id).last(), executor);
            }
            Self::Own(_) if executor.was_restored_finished() => {}
            Self::Own(checkpointer) => checkpointer.request_last(),
        }
    }

    /// Does one turn's share of the snapshot under way.
    pub(super) fn advance(&mut self, executor: &mut TaskExecutor) {
        match self {
            Self::Nowhere => drop(executor.sweep(true)),
            Self::ToHost(deliver) => {
                let Some(writer) = executor.sweep(true) else { return };
                let delivered = Panicked::catch(|| deliver(writer.into_snapshot()));
                if let Err(cause) = delivered.unwrap_or_else(|panic| Err(panic.into())) {
                    executor.fail(cause);
                }
            }
            Self::Own(checkpointer) => checkpointer.advance(executor),
        }
    }

    /// Whether [`advance`](Self::advance) has more to do at once.
    pub(super) fn is_runnable(&self, executor: &TaskExecutor) -> bool {
        executor.is_sweeping() && !matches!(self, Self::Own(it) if it.is_backed_up())
    }

    pub(super) fn is_idle(&self, executor: &TaskExecutor) -> bool {
        !executor.is_sweeping() && !matches!(self, Self::Own(it) if !it.is_idle())
    }
}
