//! Drives the [`Coordinator`] for a task, a job or a host: gives it the time, and hands its store
//! calls to the store's thread.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use postroom_mailbox::{Clock, ReplyError, Responder};

use super::config::Policy;
use super::coordinator::{Action, Coordinator, Step};
use super::schedule::{Attempt, Schedule};
use super::store_client::{Answer, StoreClient, StoreThread};
use super::{CheckpointStatus, Checkpoints, CheckpointsStatus, Directive};
use crate::checkpoint::format::{CheckpointId, CheckpointName, Manifest};
use crate::checkpoint::store::{CheckpointError, RestoreFrom, RestorePoint, Storage};

/// How long a task that ends cleanly waits for its older checkpoints to be deleted.
const CLEAN_UP: Duration = Duration::from_secs(30);
const MOST_WAITING_REQUESTS: usize = 1024;

pub(crate) type Requester = Responder<CheckpointId>;

pub(crate) struct Checkpointer {
    coordinator: Coordinator<Requester>,
    /// The store call that the coordinator waits for.
    answer: Option<Answer<()>>,
    clock: Clock,
    pub(crate) status: CheckpointsStatus,
    thread: StoreThread,
    pub(super) policy: Policy,
    restore: RestoreFrom,
    /// What this run starts from.
    pub(super) restored: Option<CheckpointName>,
    /// The id for a copy of that, if it is not the newest checkpoint.
    branch: Option<CheckpointId>,
    /// Whether the chains write their own data files, through a [`PartStore`](super::PartStore).
    pub(super) has_remote_parts: bool,
}

impl Checkpointer {
    /// Unless `is_threaded`, the store's calls wait for [`StoreClient::run_next`].
    pub(crate) fn new(
        Checkpoints { storage, restore, policy }: Checkpoints,
        clock: Clock,
        is_threaded: bool,
    ) -> Result<Self, CheckpointError> {
        Ok(Self {
            coordinator: Coordinator::new(Schedule::new(policy, None, Duration::ZERO)),
            answer: None,
            clock,
            status: CheckpointsStatus::default(),
            thread: StoreThread::new(storage, is_threaded)?,
            policy,
            restore,
            restored: None,
            branch: None,
            has_remote_parts: false,
        })
    }

    pub(crate) fn client(&self) -> &StoreClient {
        &self.thread.client
    }

    /// Begins a run: locks the store, and finds the checkpoint to start from.
    pub(crate) fn open(&mut self) -> Result<Option<RestorePoint>, CheckpointError> {
        let (client, restore) = (self.client().clone(), self.restore.clone());
        let timeout = self.policy.timeout;
        let opened = client.wait_for(None, timeout, |storage| storage.open(restore));
        self.thread.stuck = matches!(opened, Err(CheckpointError::StoreTimedOut { .. }));
        let opened = opened?;
        // An earlier run may have given up an id that it had failed to reserve.
        let latest = opened.latest.max(self.coordinator.schedule.latest());
        self.branch = opened.is_branch.then(|| CheckpointId::after(latest));
        self.restored = opened.restore.as_ref().map(|(name, _)| name.clone());
        self.reset(self.branch.or(latest));
        Ok(opened.restore.map(|(name, manifest)| {
            tracing::info!(store = client.location.of(None), "restoring {name}");
            RestorePoint::stored(
                manifest,
                name,
                client.location.clone(),
                move |file, at, length| {
                    let owned = file.to_owned();
                    client.wait_for(Some(file), timeout, move |it| it.read(&owned, at, length))
                },
            )
        }))
    }

    /// Call this once each of the `parts` chains has taken its state, and before any sink acts on it.
    pub(crate) fn start(&mut self, parts: usize) -> Result<(), CheckpointError> {
        self.coordinator.parts = parts;
        // Sinks are about to discard what only newer checkpoints hold, so a restart must not pick those.
        if let Some((name, id)) = self.restored.clone().zip(self.branch.take()) {
            let file = name.data_file(0);
            self.client()
                .wait_for(Some(&file), self.policy.timeout, move |it| it.copy(&name, id))?;
        }
        self.restore = RestoreFrom::LatestIfAny;
        Ok(())
    }

    /// Ends a run that has failed, with the checkpoint under way and those asked for.
    pub(crate) fn abandon(&mut self) {
        let schedule = &self.coordinator.schedule;
        schedule.current().iter().for_each(|it| self.client().discard(it.barrier.id()));
        self.reset(schedule.latest());
    }

    fn reset(&mut self, latest: Option<CheckpointId>) {
        let schedule = Schedule::new(self.policy, latest, self.clock.monotonic());
        (self.coordinator, self.answer) = (Coordinator::new(schedule), None);
    }

    /// This and the next three methods take effect at the next [`poll`](Self::poll).
    pub(crate) fn note_change(&mut self) {
        self.coordinator.schedule.note_change();
    }

    pub(crate) fn request(&mut self, savepoint: Option<String>, requester: Requester) {
        if self.coordinator.schedule.waiting() < MOST_WAITING_REQUESTS {
            return self.coordinator.schedule.request(savepoint, requester);
        }
        let reason = "too many checkpoints have been asked for; wait for their replies first";
        requester.fail(ReplyError::Refused(reason.to_owned()));
    }

    pub(crate) fn request_last(&mut self) {
        self.coordinator.schedule.request_last();
    }

    /// Takes a chain's manifest, once all its data is stored or queued for the store.
    pub(crate) fn captured(&mut self, part: usize, manifest: Manifest) {
        self.coordinator.captured(part, manifest, self.clock.monotonic());
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.coordinator.is_idle()
    }

    pub(crate) fn is_under_way(&self) -> bool {
        self.coordinator.schedule.current().is_some()
    }

    /// When to poll again, on the monotonic clock, if the waker is not woken before.
    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.coordinator.schedule.deadline()
    }

    /// Returns the next thing to tell the chains; call it until there is none. An error fails the
    /// run. `waits_at` names what keeps the barrier of a part waiting, for the error of a timeout.
    pub(crate) fn poll(
        &mut self,
        waker: &Waker,
        waits_at: impl Fn(usize) -> Option<String>,
    ) -> Result<Option<Directive>, CheckpointError> {
        loop {
            let (now, client) = (self.clock.monotonic(), &self.thread.client);
            let (is_remote, retained) = (self.has_remote_parts, self.policy.retained);
            match self.coordinator.next_action(now) {
                Some(Action::Reserve(id, name)) => {
                    tracing::debug!(store = client.location.of(None), "{name} begins");
                    self.answer = Some(client.ask(move |it| it.begin(id, name, is_remote)));
                }
                Some(Action::Seal(parts)) => self.answer = Some(client.ask(|it| it.seal(parts))),
                Some(Action::Commit) => self.answer = Some(client.ask(Storage::commit)),
                Some(Action::Prune) => client.post(move |it| it.prune(retained)),
                Some(Action::Discard(id)) => client.discard(id),
                Some(Action::Tell(directive)) => return Ok(Some(directive)),
                Some(Action::Succeed(attempt, status)) => break self.succeed(attempt, status),
                Some(Action::Fail(attempt, error, is_fatal)) => {
                    self.fail(attempt, &error);
                    break if is_fatal {
                        return Err(error);
                    };
                }
                None => match self.poll_store(waker) {
                    Some(answer) => self.coordinator.store_answered(answer, now),
                    None if self.coordinator.schedule.has_expired(now) => {
                        let error = self.timed_out(&waits_at);
                        self.coordinator.fail(error, now);
                    }
                    None => return Ok(None),
                },
            }
        }
        // Returning gives input its turn between two checkpoints, however short the interval.
        waker.wake_by_ref();
        Ok(None)
    }

    fn poll_store(&mut self, waker: &Waker) -> Option<Result<(), CheckpointError>> {
        let answer = Pin::new(self.answer.as_mut()?).poll(&mut Context::from_waker(waker));
        let Poll::Ready(answer) = answer else { return None };
        (self.answer, self.thread.stuck) = (None, false);
        Some(answer.unwrap_or_else(|error| Err(self.client().lost(error))))
    }

    fn timed_out(&mut self, waits_at: impl Fn(usize) -> Option<String>) -> CheckpointError {
        let attempt = self.coordinator.schedule.current().expect("only a current one expires");
        let (checkpoint, timeout) = (attempt.name.clone(), self.policy.timeout);
        if let Some(operator) = self.coordinator.missing_part().and_then(waits_at) {
            return CheckpointError::BarrierTimedOut { checkpoint, operator, timeout };
        }
        (self.answer, self.thread.stuck) = (None, true);
        let (action, file) = match self.coordinator.step {
            Step::Commit => ("published", checkpoint.manifest_file()),
            _ => ("written", checkpoint.data_file(0)),
        };
        let file = self.client().location.of(Some(&file));
        CheckpointError::StoreTimedOut { action, file, timeout }
    }

    fn succeed(&mut self, attempt: Attempt<Requester>, status: CheckpointStatus) {
        let CheckpointStatus { id, size, reserve, capture, write, publish } = status;
        let (store, name) = (self.client().location.of(None), attempt.name);
        tracing::debug!(store, size, ?reserve, ?capture, ?write, ?publish, "{name} is complete");
        self.status.completed += 1;
        self.status.last = Some(status);
        if attempt.barrier.is_last() {
            self.thread.grace = self.thread.grace.max(self.policy.timeout.min(CLEAN_UP));
        }
        attempt.requesters.into_iter().for_each(|requester| requester.send(id));
    }

    fn fail(&mut self, attempt: Attempt<Requester>, error: &CheckpointError) {
        tracing::warn!(store = self.client().location.of(None), %error, "{} failed", attempt.name);
        self.status.failed += 1;
        self.status.last_failure = Some(error.to_string());
        let refusal = ReplyError::Refused(error.to_string());
        attempt.requesters.into_iter().for_each(|requester| requester.fail(refusal.clone()));
    }
}
