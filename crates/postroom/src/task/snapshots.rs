//! Who starts a task's snapshots and where they go: nobody, the host, the task, or its job.

use postroom_mailbox::{BoxError, Panicked, ReplyError, reply};

use super::{Member, Outcome, TaskEvent, TaskExecutor, Upload};
use crate::checkpoint::{
    Barrier, CheckpointId, CheckpointsStatus, Directive, Publisher, Requester, Snapshot,
};
use crate::runtime::UsageError;

pub(crate) type OnSnapshot = Box<dyn FnMut(Snapshot) -> Result<(), BoxError>>;

pub(crate) enum Snapshots {
    /// Barriers may pass through, and what they capture is dropped.
    Nowhere,
    ToHost(OnSnapshot),
    Own(Box<Publisher>, Upload),
    InJob(Member),
}

impl Snapshots {
    /// Whether a later run can carry on from this one.
    pub(crate) fn are_kept(&self) -> bool {
        matches!(self, Self::ToHost(_)) || self.upload().is_some()
    }

    pub(super) fn upload(&self) -> Option<&Upload> {
        match self {
            Self::Own(_, upload) => Some(upload),
            Self::InJob(member) => member.upload.as_ref(),
            Self::Nowhere | Self::ToHost(_) => None,
        }
    }

    pub(super) fn status(&self) -> Option<&CheckpointsStatus> {
        if let Self::Own(publisher, _) = self { Some(&publisher.status) } else { None }
    }

    pub(super) fn member(&mut self) -> Option<&mut Member> {
        if let Self::InJob(member) = self { Some(member) } else { None }
    }

    pub(super) fn start(&mut self, executor: &mut TaskExecutor) {
        if let (Self::Own(publisher, _), false) = (self, executor.has_failed()) {
            publisher.accept(1).unwrap_or_else(|error| executor.fail(error));
        }
    }

    /// Returns whether barriers and notices may come from outside. If not, the task fails.
    pub(super) fn check_host_may_lead(&self, executor: &mut TaskExecutor) -> bool {
        let mistake = match self {
            Self::Nowhere | Self::ToHost(_) => return true,
            Self::Own(..) => UsageError::BarrierWithOwnCheckpoints,
            Self::InJob(_) => UsageError::BarrierInJob,
        };
        executor.fail(mistake);
        false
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
            Self::Own(publisher, _) => publisher.request(savepoint, requester),
            _ => requester.fail(ReplyError::Refused(reason.to_owned())),
        }
    }

    pub(super) fn begin_last(&mut self, outcome: Outcome, executor: &mut TaskExecutor) {
        match self {
            Self::Nowhere => {}
            Self::ToHost(_) => {
                let id = CheckpointId::after(executor.latest_checkpoint());
                self.begin(Barrier::new(id).last(), executor);
            }
            Self::Own(publisher, _) => publisher.request_last(),
            Self::InJob(member) => member.drain(outcome, executor),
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
            Self::Own(publisher, upload) => drive(publisher, upload, executor),
            Self::InJob(member) => member.advance(executor),
        }
    }

    /// Tells whoever starts checkpoints of a change, or of a full sink. Returns whether there was one.
    pub(super) fn report_change(&mut self, executor: &mut TaskExecutor) -> bool {
        if executor.rt.flow.take_wish_for_barrier() {
            match self {
                Self::InJob(member) => (member.report)(TaskEvent::Full),
                _ => self.request(None, reply().0),
            }
            return true;
        }
        let has_changed = self.upload().is_some() && executor.take_change();
        match self {
            Self::Own(publisher, _) if has_changed => publisher.note_change(),
            Self::InJob(member) if has_changed => (member.report)(TaskEvent::Changed),
            _ => {}
        }
        has_changed
    }

    /// Whether [`advance`](Self::advance) has more to do at once.
    pub(super) fn is_runnable(&self, executor: &TaskExecutor) -> bool {
        executor.is_sweeping() && !self.upload().is_some_and(Upload::is_backed_up)
    }

    pub(super) fn is_idle(&self, executor: &TaskExecutor) -> bool {
        !executor.is_sweeping()
            && match self {
                Self::Own(publisher, _) => publisher.is_idle(),
                Self::InJob(member) => member.is_done(),
                Self::Nowhere | Self::ToHost(_) => true,
            }
    }
}

/// Drives the checkpoint protocol for a task that runs alone, whose chain is the only part.
fn drive(publisher: &mut Publisher, upload: &Upload, executor: &mut TaskExecutor) {
    loop {
        let waits_at = |_| executor.barrier_waits_at().map(str::to_owned);
        match publisher.poll(executor.waker(), waits_at) {
            Ok(Some(Directive::Capture(barrier))) => {
                executor.barrier(barrier);
                executor.advance_barrier();
            }
            Ok(Some(Directive::Complete(id))) => executor.complete(id),
            Ok(Some(Directive::Abort(id, _))) => executor.abort(id),
            Ok(None) if executor.has_failed() => break,
            Ok(None) => match upload.advance(executor) {
                Some(manifest) if !executor.has_failed() => publisher.captured(0, manifest),
                _ => break,
            },
            Err(error) => break executor.fail(error),
        }
    }
    publisher.deadline().into_iter().for_each(|deadline| executor.wake_at(deadline));
    upload.push_back(executor);
}
