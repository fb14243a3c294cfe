//! Takes a task's own checkpoints: joins the coordinator, the chain and the store's thread.
//!
//! Invariant: operators hear that a checkpoint is complete only after its manifest is published,
//! and hear that it is aborted only if publishing it was never asked for.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use postroom_mailbox::{ReplyError, Responder};

use super::TaskExecutor;
use super::store_thread::{Answer, StoreThread};
use crate::checkpoint::format::SnapshotReader;
use crate::checkpoint::{
    CheckpointError, CheckpointId, CheckpointName, Checkpoints, Coordinator, Policy, Storage,
};
use crate::operator::Restore;

/// Data goes to the store's thread in pieces of at least this size.
const PIECE: usize = 256 << 10;
/// With this much queued for the store, the sweep waits.
const SWEEP_LIMIT: usize = 4 << 20;
/// With this much, so do input and timers, whose accesses encode entries too.
const INPUT_LIMIT: usize = 16 << 20;
/// How long a task that ends cleanly waits for its older checkpoints to be deleted.
const CLEAN_UP: Duration = Duration::from_secs(30);
const MOST_WAITING_REQUESTS: usize = 1024;

pub(super) type Requester = Responder<CheckpointId>;

/// What the current checkpoint waits for.
enum Step {
    Reserve(Answer<()>),
    Capture,
    Seal(Answer<()>),
    Publish(Answer<()>),
}

pub(crate) struct Checkpointer {
    coordinator: Coordinator<Requester>,
    step: Option<Step>,
    thread: StoreThread,
    policy: Policy,
    /// A checkpoint other than the newest that is being restored, and the id for its copy.
    branch: Option<(CheckpointName, CheckpointId)>,
}

impl Checkpointer {
    /// Locks the store, and finds the checkpoint to start from.
    pub(crate) fn open(
        config: Checkpoints,
        now: Duration,
    ) -> Result<(Self, Option<Restore>), CheckpointError> {
        let Checkpoints { store, restore, policy } = config;
        let mut thread = StoreThread::spawn(Storage::new(store))?;
        let opened = thread.jobs.read(None, policy.timeout, |storage| storage.open(restore));
        thread.stuck = matches!(opened, Err(CheckpointError::StoreTimedOut { .. }));
        let opened = opened?;
        let restored = opened.restore.as_ref().map(|(name, _)| name.clone());
        let branch =
            restored.filter(|name| Some(name) != opened.newest.map(CheckpointName::Id).as_ref());
        let branch = branch.map(|name| (name, CheckpointId::after(opened.latest)));
        let latest = branch.as_ref().map(|(_, id)| *id).or(opened.latest);
        let restore = opened.restore.map(|(name, manifest)| {
            tracing::info!(store = thread.jobs.location.of(None), "restoring {name}");
            let (jobs, file) = (thread.jobs.clone(), name.data_file());
            let reader =
                SnapshotReader::new(jobs.location.of(Some(&file)), move |offset, length| {
                    let name = file.clone();
                    Ok(jobs.read(Some(&file), policy.timeout, move |it| {
                        it.read(&name, offset, length)
                    })?)
                });
            Restore::new(manifest, reader)
        });
        let coordinator = Coordinator::new(policy, latest, now);
        Ok((Self { coordinator, step: None, thread, policy, branch }, restore))
    }

    /// Comes when every operator has taken its state, and before any sink acts on it.
    pub(super) fn start(&mut self, executor: &mut TaskExecutor) {
        if executor.was_restored_finished() {
            self.coordinator.stop_periodic();
        }
        // Sinks are about to discard what only newer checkpoints hold, so a restart must not pick those.
        if let Some((name, id)) = self.branch.take() {
            let copied =
                self.thread.jobs.read(Some(&name.data_file()), self.policy.timeout, move |it| {
                    it.copy(&name, id)
                });
            copied.unwrap_or_else(|error| executor.fail(error.into()));
        }
    }

    pub(super) fn request(&mut self, savepoint: Option<String>, requester: Requester) {
        if self.coordinator.waiting() < MOST_WAITING_REQUESTS {
            return self.coordinator.request(savepoint, requester);
        }
        let reason = "too many checkpoints have been asked for; wait for their replies first";
        requester.fail(ReplyError::Refused(reason.to_owned()));
    }

    pub(super) fn request_last(&mut self) {
        self.coordinator.request_last();
    }

    pub(super) fn is_idle(&self) -> bool {
        self.coordinator.is_idle()
    }

    /// Whether a sweep must wait for the store.
    pub(super) fn is_backed_up(&self) -> bool {
        self.thread.queued_bytes() >= SWEEP_LIMIT
    }

    /// Does all that can be done now, with at most one slice of a sweep.
    pub(super) fn advance(&mut self, executor: &mut TaskExecutor) {
        let now = executor.monotonic();
        loop {
            match self.advance_step(executor, now) {
                Poll::Ready(Ok(())) => {}
                Poll::Ready(Err(error)) => self.fail(executor, error),
                Poll::Pending if self.coordinator.has_expired(now) => {
                    let error = self.timed_out(executor);
                    self.fail(executor, error);
                }
                Poll::Pending => break,
            }
            // Input gets its turn between two checkpoints, however short the interval.
            if self.step.is_none() || executor.has_failed() {
                executor.waker().wake_by_ref();
                break;
            }
        }
        executor.set_held(executor.is_sweeping() && self.thread.queued_bytes() >= INPUT_LIMIT);
        if let Some(deadline) = self.coordinator.deadline() {
            executor.wake_at(deadline);
        }
    }

    /// Ready when the checkpoint has moved on by a step.
    fn advance_step(
        &mut self,
        executor: &mut TaskExecutor,
        now: Duration,
    ) -> Poll<Result<(), CheckpointError>> {
        let jobs = &self.thread.jobs;
        if let Some(Step::Reserve(answer) | Step::Seal(answer) | Step::Publish(answer)) =
            &mut self.step
        {
            let answer = std::task::ready!(
                Pin::new(answer).poll(&mut Context::from_waker(executor.waker()))
            );
            self.thread.stuck = false;
            answer.map_err(|error| jobs.lost(error))??;
        }
        self.step = match (&self.step, self.coordinator.current()) {
            (Some(Step::Reserve(_)), Some(attempt)) => {
                executor.barrier(attempt.barrier);
                executor.advance_barrier();
                Some(Step::Capture)
            }
            (Some(Step::Capture), _) => Some(Step::Seal(std::task::ready!(self.capture(executor)))),
            (Some(Step::Seal(_)), _) => {
                // A timeout from here on is fatal, so it must not come of earlier slowness.
                self.coordinator.renew(now);
                Some(Step::Publish(jobs.ask(Storage::publish)))
            }
            (Some(Step::Publish(_)), _) => {
                self.succeed(executor, now);
                None
            }
            _ => {
                let Some(attempt) = self.coordinator.start(now) else { return Poll::Pending };
                let (id, name) = (attempt.barrier.id(), attempt.name.clone());
                Some(Step::Reserve(jobs.ask(move |storage| storage.begin(id, name))))
            }
        };
        Poll::Ready(Ok(()))
    }

    fn capture(&self, executor: &mut TaskExecutor) -> Poll<Answer<()>> {
        let mut whole = executor.sweep(!self.is_backed_up());
        let data = match &mut whole {
            Some(writer) => writer.take_data(0),
            None => executor.snapshot_writer().and_then(|writer| writer.take_data(PIECE)),
        };
        if let Some(data) = data {
            self.thread.write(data, executor.waker().clone());
        }
        let Some(writer) = whole else { return Poll::Pending };
        Poll::Ready(self.thread.jobs.ask(move |storage| storage.seal(&writer.manifest)))
    }

    fn succeed(&mut self, executor: &mut TaskExecutor, now: Duration) {
        let Some(attempt) = self.coordinator.succeed(now) else { return };
        let (id, retained) = (attempt.barrier.id(), self.policy.retained);
        tracing::debug!("{} is complete", attempt.name);
        // A savepoint is not used for recovery, so nothing may be committed on the strength of it.
        if let CheckpointName::Id(_) = attempt.name {
            self.thread.jobs.post(move |storage| storage.prune(retained));
            executor.complete(id);
        }
        if attempt.barrier.is_last() {
            self.thread.grace = self.thread.grace.max(self.policy.timeout.min(CLEAN_UP));
        }
        attempt.requesters.into_iter().for_each(|requester| requester.send(id));
    }

    fn timed_out(&mut self, executor: &TaskExecutor) -> CheckpointError {
        let attempt = self.coordinator.current().expect("only a checkpoint under way expires");
        let (checkpoint, timeout) = (attempt.name.clone(), self.policy.timeout);
        if let Some(operator) = executor.barrier_waits_at() {
            return CheckpointError::BarrierTimedOut {
                checkpoint,
                operator: operator.to_owned(),
                timeout,
            };
        }
        self.thread.stuck = true;
        let (action, file) = match self.step {
            Some(Step::Publish(_)) => ("published", checkpoint.manifest_file()),
            _ => ("written", checkpoint.data_file()),
        };
        CheckpointError::StoreTimedOut {
            action,
            file: self.thread.jobs.location.of(Some(&file)),
            timeout,
        }
    }

    fn fail(&mut self, executor: &mut TaskExecutor, mut error: CheckpointError) {
        let Some((attempt, mut fatal)) = self.coordinator.fail() else { return };
        if let Some(Step::Publish(_)) = self.step.take() {
            // Nothing is committed or recovered by a savepoint, so the task need not know its fate.
            fatal |= matches!(attempt.name, CheckpointName::Id(_));
            let (checkpoint, cause) = (attempt.name, Box::new(error));
            error = CheckpointError::OutcomeUnknown { checkpoint, cause };
        } else {
            tracing::warn!(%error, "{} failed", attempt.name);
            self.thread.discard();
            executor.abort(attempt.barrier.id());
        }
        let refusal = ReplyError::Refused(error.to_string());
        attempt.requesters.into_iter().for_each(|requester| requester.fail(refusal.clone()));
        if fatal {
            executor.fail(error.into());
        }
    }
}
