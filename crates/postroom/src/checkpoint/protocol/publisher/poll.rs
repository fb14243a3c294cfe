//! Drives the coordinator: gives it the time and the store's answers, and carries out its actions.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use postroom_mailbox::ReplyError;

use super::{Publisher, Requester};
use crate::checkpoint::protocol::coordinator::{Action, Step};
use crate::checkpoint::protocol::schedule::Attempt;
use crate::checkpoint::protocol::{CheckpointStatus, Directive};
use crate::checkpoint::store::CheckpointError;

/// How long a task that ends cleanly waits for its older checkpoints to be deleted.
const CLEAN_UP: Duration = Duration::from_secs(30);

impl Publisher {
    /// The next thing to tell every chain. It never blocks. Call it until it returns `None`, and
    /// again after a request, a part, a wake-up of `waker`, or [`until_due`](Self::until_due).
    ///
    /// If a part does not come in time, `waits_at` is given its number, and names what holds up its
    /// barrier. With `None` the error blames the store.
    ///
    /// # Errors
    /// If a checkpoint fails and that is not [tolerated](crate::Checkpoints::tolerate_failures). The
    /// run must then stop, and restore.
    pub fn poll(
        &mut self,
        waker: &Waker,
        waits_at: impl Fn(usize) -> Option<String>,
    ) -> Result<Option<Directive>, CheckpointError> {
        if self.has_remote_parts && self.coordinator.parts == 0 {
            let problem = "it has no drivers; give `accept` their number first".to_owned();
            return Err(CheckpointError::Parts { problem });
        }
        self.poll_merges(waker);
        loop {
            let (now, client) = (self.clock.monotonic(), &self.thread.client);
            let (is_remote, retained) = (self.has_remote_parts, self.policy.retained);
            match self.coordinator.next_action(now) {
                Some(Action::Reserve(id, name)) => {
                    tracing::debug!(store = client.location.of(None), "{name} begins");
                    self.answer =
                        Some(client.ask(move |it| it.begin(id, name, is_remote).map(|()| None)));
                }
                Some(Action::Seal(parts)) => {
                    let (clock, half_time) = (
                        self.clock.clone(),
                        now.saturating_add(self.until_due().unwrap_or(Duration::MAX) / 2),
                    );
                    let has_time = move || clock.monotonic() < half_time;
                    self.answer = Some(client.ask(move |it| it.seal(parts, &has_time).map(Some)));
                }
                Some(Action::Commit) => {
                    self.answer = Some(client.ask(|it| it.commit().map(|()| None)))
                }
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

    /// Only a checkpoint can take up a merged file, so one follows even if nothing else has changed.
    fn poll_merges(&mut self, waker: &Waker) {
        self.merges.retain_mut(|merge| {
            let ended = Pin::new(merge).poll(&mut Context::from_waker(waker));
            if let Poll::Ready(Ok(true)) = ended {
                self.coordinator.schedule.note_change();
            }
            ended.is_pending()
        });
    }

    fn poll_store(&mut self, waker: &Waker) -> Option<Result<Option<u64>, CheckpointError>> {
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
        let CheckpointStatus { id, size, written, reserve, capture, write, publish } = status;
        let (store, name) = (self.client().location.of(None), attempt.name);
        tracing::debug!(
            store,
            size,
            written,
            ?reserve,
            ?capture,
            ?write,
            ?publish,
            "{name} is complete"
        );
        self.status.completed += 1;
        self.status.last = Some(status);
        if attempt.barrier.is_last() {
            self.thread.grace = self.thread.grace.max(self.policy.timeout.min(CLEAN_UP));
        } else {
            self.merges.push(self.client().merge());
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
