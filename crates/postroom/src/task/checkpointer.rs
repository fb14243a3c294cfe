//! Takes the checkpoints of a task or a job: joins the coordinator, the chains and the store's thread.
//!
//! Invariant: operators hear that a checkpoint is complete only after its manifest is published,
//! and hear that it is aborted only if publishing it was never asked for.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use postroom_mailbox::{Clock, ReplyError, Responder};

use super::Upload;
use super::store_client::{Answer, Download, StoreClient, StoreThread};
use crate::checkpoint::format::Manifest;
use crate::checkpoint::{
    Barrier, CheckpointError, CheckpointId, CheckpointName, Checkpoints, Coordinator, Policy,
    RestoreFrom, RestorePoint, Storage,
};
use crate::status::{CheckpointStatus, CheckpointsStatus};

/// How long a task that ends cleanly waits for its older checkpoints to be deleted.
const CLEAN_UP: Duration = Duration::from_secs(30);
const MOST_WAITING_REQUESTS: usize = 1024;

pub(crate) type Requester = Responder<CheckpointId>;

/// The chains that are checkpointed together.
pub(crate) trait Participants {
    /// Has the checkpointer advanced again.
    fn waker(&self) -> &Waker;
    fn begin(&mut self, barrier: Barrier);
    /// The manifest, once all its data has been queued for the store.
    fn poll_captured(&mut self) -> Option<Manifest>;
    /// Where the barrier waits, if it does.
    fn barrier_waits_at(&self) -> Option<String>;
    fn complete(&mut self, id: CheckpointId);
    fn abort(&mut self, id: CheckpointId);
    fn fail(&mut self, error: CheckpointError);
    fn has_failed(&self) -> bool;
}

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
    clock: Clock,
    /// When each step of the current checkpoint began, and its size once it is captured.
    began: Vec<Duration>,
    size: u64,
    pub(crate) status: CheckpointsStatus,
    thread: StoreThread,
    policy: Policy,
    restore: RestoreFrom,
    /// A checkpoint other than the newest that is being restored, and the id for its copy.
    branch: Option<(CheckpointName, CheckpointId)>,
}

impl Checkpointer {
    /// Unless `is_threaded`, the store's calls wait for [`StoreClient::run_next`].
    pub(crate) fn new(
        Checkpoints { store, restore, policy }: Checkpoints,
        clock: Clock,
        is_threaded: bool,
    ) -> Result<Self, CheckpointError> {
        Ok(Self {
            coordinator: Coordinator::new(policy, None, Duration::ZERO),
            step: None,
            clock,
            began: Vec::new(),
            size: 0,
            status: CheckpointsStatus::default(),
            thread: StoreThread::new(Storage::new(store), is_threaded)?,
            policy,
            restore,
            branch: None,
        })
    }

    pub(crate) fn client(&self) -> &StoreClient {
        &self.thread.client
    }

    /// Begins a run: locks the store, and finds the checkpoint to start from.
    pub(crate) fn open(&mut self) -> Result<Option<RestorePoint>, CheckpointError> {
        let Self { thread, policy, restore, .. } = self;
        let restore = restore.clone();
        let opened = thread.client.read(None, policy.timeout, |storage| storage.open(restore));
        thread.stuck = matches!(opened, Err(CheckpointError::StoreTimedOut { .. }));
        let opened = opened?;
        let branch = opened.restore.as_ref().filter(|_| opened.is_branch);
        // An earlier run may have given up an id that it had failed to reserve.
        let latest = opened.latest.max(self.coordinator.latest());
        self.branch = branch.map(|(name, _)| (name.clone(), CheckpointId::after(latest)));
        let latest = self.branch.as_ref().map(|(_, id)| *id).or(latest);
        self.coordinator = Coordinator::new(*policy, latest, self.clock.monotonic());
        Ok(opened.restore.map(|(name, manifest)| {
            tracing::info!(store = thread.client.location.of(None), "restoring {name}");
            RestorePoint::new(
                manifest,
                Download { client: thread.client.clone(), name, timeout: policy.timeout },
            )
        }))
    }

    /// Comes when every operator has taken its state, and before any sink acts on it.
    pub(crate) fn start(&mut self) -> Result<(), CheckpointError> {
        // Sinks are about to discard what only newer checkpoints hold, so a restart must not pick those.
        if let Some((name, id)) = self.branch.take() {
            let file = name.data_file(0);
            self.thread
                .client
                .read(Some(&file), self.policy.timeout, move |it| it.copy(&name, id))?;
        }
        self.restore = RestoreFrom::LatestIfAny;
        Ok(())
    }

    /// Ends a run that has failed, with the checkpoint under way and those asked for.
    pub(crate) fn abandon(&mut self) {
        self.coordinator
            .current()
            .iter()
            .for_each(|it| self.thread.client.discard(it.barrier.id()));
        self.coordinator = Coordinator::new(self.policy, self.coordinator.latest(), Duration::ZERO);
        self.step = None;
    }

    pub(crate) fn upload(&self, part: usize) -> Upload {
        Upload::new(self.thread.client.clone(), part as u64)
    }

    /// Must be followed by an [`advance`](Self::advance).
    pub(crate) fn note_change(&mut self) {
        self.coordinator.note_change();
    }

    pub(crate) fn request(&mut self, savepoint: Option<String>, requester: Requester) {
        if self.coordinator.waiting() < MOST_WAITING_REQUESTS {
            return self.coordinator.request(savepoint, requester);
        }
        let reason = "too many checkpoints have been asked for; wait for their replies first";
        requester.fail(ReplyError::Refused(reason.to_owned()));
    }

    pub(crate) fn request_last(&mut self) {
        self.coordinator.request_last();
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.coordinator.is_idle()
    }

    pub(crate) fn is_under_way(&self) -> bool {
        self.step.is_some()
    }

    /// Does all that can be done now. Returns when to call it again, if nothing wakes it before.
    pub(crate) fn advance(&mut self, chains: &mut impl Participants) -> Option<Duration> {
        loop {
            let now = self.clock.monotonic();
            match self.advance_step(chains, now) {
                Poll::Ready(Ok(())) => {}
                Poll::Ready(Err(error)) => self.fail(chains, error),
                Poll::Pending if self.coordinator.has_expired(now) => {
                    let error = self.timed_out(chains);
                    self.fail(chains, error);
                }
                Poll::Pending => break,
            }
            // Input gets its turn between two checkpoints, however short the interval.
            if self.step.is_none() || chains.has_failed() {
                chains.waker().wake_by_ref();
                break;
            }
        }
        self.coordinator.deadline()
    }

    /// Ready when the checkpoint has moved on by a step.
    fn advance_step(
        &mut self,
        chains: &mut impl Participants,
        mut now: Duration,
    ) -> Poll<Result<(), CheckpointError>> {
        let client = &self.thread.client;
        if let Some(Step::Reserve(answer) | Step::Seal(answer) | Step::Publish(answer)) =
            &mut self.step
        {
            let answer =
                std::task::ready!(Pin::new(answer).poll(&mut Context::from_waker(chains.waker())));
            self.thread.stuck = false;
            answer.map_err(|error| client.lost(error))??;
        }
        self.step = match (&self.step, self.coordinator.current()) {
            (Some(Step::Reserve(_)), Some(attempt)) => {
                chains.begin(attempt.barrier);
                Some(Step::Capture)
            }
            (Some(Step::Capture), _) => {
                let Some(manifest) = chains.poll_captured() else { return Poll::Pending };
                // A task that is alone has just encoded its last slice.
                (self.size, now) = (manifest.size(), self.clock.monotonic());
                Some(Step::Seal(client.ask(move |storage| storage.seal(manifest))))
            }
            (Some(Step::Seal(_)), _) => {
                // A timeout from here on is fatal, so it must not come of earlier slowness.
                self.coordinator.renew(now);
                Some(Step::Publish(client.ask(Storage::publish)))
            }
            (Some(Step::Publish(_)), _) => {
                self.succeed(chains, now);
                None
            }
            _ => {
                let Some(attempt) = self.coordinator.start(now) else { return Poll::Pending };
                let (id, name) = (attempt.barrier.id(), attempt.name.clone());
                tracing::debug!(store = client.location.of(None), "{name} begins");
                self.began.clear();
                Some(Step::Reserve(client.ask(move |storage| storage.begin(id, name))))
            }
        };
        self.began.push(now);
        Poll::Ready(Ok(()))
    }

    fn succeed(&mut self, chains: &mut impl Participants, now: Duration) {
        let Some(attempt) = self.coordinator.succeed(now) else { return };
        let (id, retained) = (attempt.barrier.id(), self.policy.retained);
        let took =
            |step: usize| self.began.get(step + 1).unwrap_or(&now).saturating_sub(self.began[step]);
        let ([reserve, capture, write, publish], size) = (std::array::from_fn(took), self.size);
        let store = &self.thread.client.location;
        tracing::debug!(
            store = store.of(None),
            size,
            ?reserve,
            ?capture,
            ?write,
            ?publish,
            "{} is complete",
            attempt.name
        );
        self.status.completed += 1;
        self.status.last = Some(CheckpointStatus { id, size, reserve, capture, write, publish });
        // A savepoint is not used for recovery, so nothing may be committed on the strength of it.
        if let CheckpointName::Id(_) = attempt.name {
            self.thread.client.post(move |storage| storage.prune(retained));
            chains.complete(id);
        }
        if attempt.barrier.is_last() {
            self.thread.grace = self.thread.grace.max(self.policy.timeout.min(CLEAN_UP));
        }
        attempt.requesters.into_iter().for_each(|requester| requester.send(id));
    }

    fn timed_out(&mut self, chains: &impl Participants) -> CheckpointError {
        let attempt = self.coordinator.current().expect("only a checkpoint under way expires");
        let (checkpoint, timeout) = (attempt.name.clone(), self.policy.timeout);
        if let Some(operator) = chains.barrier_waits_at() {
            return CheckpointError::BarrierTimedOut { checkpoint, operator, timeout };
        }
        self.thread.stuck = true;
        let (action, file) = match self.step {
            Some(Step::Publish(_)) => ("published", checkpoint.manifest_file()),
            _ => ("written", checkpoint.data_file(0)),
        };
        CheckpointError::StoreTimedOut {
            action,
            file: self.thread.client.location.of(Some(&file)),
            timeout,
        }
    }

    fn fail(&mut self, chains: &mut impl Participants, mut error: CheckpointError) {
        let Some((attempt, mut fatal)) = self.coordinator.fail(self.clock.monotonic()) else {
            return;
        };
        if let Some(Step::Publish(_)) = self.step.take() {
            // Nothing is committed or recovered by a savepoint, so the task need not know its fate.
            fatal |= matches!(attempt.name, CheckpointName::Id(_));
            let (checkpoint, cause) = (attempt.name.clone(), Box::new(error));
            error = CheckpointError::OutcomeUnknown { checkpoint, cause };
        } else {
            self.thread.client.discard(attempt.barrier.id());
            chains.abort(attempt.barrier.id());
        }
        tracing::warn!(store = self.thread.client.location.of(None), %error, "{} failed", attempt.name);
        self.status.failed += 1;
        self.status.last_failure = Some(error.to_string());
        let refusal = ReplyError::Refused(error.to_string());
        attempt.requesters.into_iter().for_each(|requester| requester.fail(refusal.clone()));
        if fatal {
            chains.fail(error);
        }
    }
}
