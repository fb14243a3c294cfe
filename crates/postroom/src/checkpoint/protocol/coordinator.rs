//! The checkpoint protocol as a state machine: reserve, capture, seal, commit, notify, prune.
//!
//! It does no I/O and reads no clock. Its driver reports what happened, and carries out its
//! [`Action`]s in order.
//!
//! Invariant: chains hear that a checkpoint is complete only after its commit has succeeded, and
//! that it is aborted only if its commit was never asked for.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::CheckpointStatus;
use super::schedule::{Attempt, Schedule};
use crate::checkpoint::format::{Barrier, CheckpointId, CheckpointName, Manifest};
use crate::checkpoint::store::CheckpointError;

/// What every chain of a checkpoint must be told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Directive {
    /// Take a snapshot at this barrier.
    Capture(Barrier),
    /// The checkpoint is committed, so sinks may commit the output that it covers.
    Complete(CheckpointId),
    /// The checkpoint will never be committed. If it timed out waiting for snapshots, this has the
    /// number of the first chain that gave none.
    Abort(CheckpointId, Option<usize>),
}

/// What the driver must do. The outcome of the first three goes to [`Coordinator::store_answered`].
pub(super) enum Action<R> {
    Reserve(CheckpointId, CheckpointName),
    /// With the manifest of each part, in order.
    Seal(Vec<Manifest>),
    Commit,
    Prune,
    Discard(CheckpointId),
    Tell(Directive),
    /// The last action of each checkpoint: answer its requesters.
    Succeed(Attempt<R>, CheckpointStatus),
    /// The same for one that failed. If the flag is set, the task or job fails too.
    Fail(Attempt<R>, CheckpointError, bool),
}

/// What the current checkpoint waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Reserve,
    Capture,
    Seal,
    Commit,
}

/// Takes one checkpoint at a time through its steps. An `R` is someone who asked for one.
pub(super) struct Coordinator<R> {
    pub(super) schedule: Schedule<R>,
    /// How many chains give a part of each checkpoint. It is 0 until the run is accepted.
    pub(super) parts: usize,
    /// Meaningful only while the schedule has a current checkpoint, as are the next four.
    pub(super) step: Step,
    /// When each step began.
    began: [Duration; 4],
    captured: BTreeMap<usize, Manifest>,
    /// The bytes that it lists, and those that its chains wrote.
    size: u64,
    written: u64,
    actions: VecDeque<Action<R>>,
}

impl<R> Coordinator<R> {
    pub(super) fn new(schedule: Schedule<R>) -> Self {
        let (began, captured, actions) = Default::default();
        Self {
            schedule,
            parts: 0,
            step: Step::Reserve,
            began,
            captured,
            size: 0,
            written: 0,
            actions,
        }
    }

    /// Starts a checkpoint if no action is left and one is due.
    pub(super) fn next_action(&mut self, now: Duration) -> Option<Action<R>> {
        self.actions.pop_front().or_else(|| {
            let Attempt { barrier, name, .. } = self.schedule.start(now)?;
            let reserve = Action::Reserve(barrier.id(), name.clone());
            self.enter(Step::Reserve, now);
            Some(reserve)
        })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.actions.is_empty() && self.schedule.is_idle()
    }

    fn enter(&mut self, step: Step, now: Duration) {
        (self.step, self.began[step as usize]) = (step, now);
    }

    /// The answer to a seal is the size of the checkpoint.
    pub(super) fn store_answered(
        &mut self,
        answer: Result<Option<u64>, CheckpointError>,
        now: Duration,
    ) {
        let Some(&Attempt { barrier, .. }) = self.schedule.current() else { return };
        match (answer, self.step) {
            (Err(error), _) => self.fail(error, now),
            (Ok(_), Step::Reserve) => {
                self.enter(Step::Capture, now);
                self.actions.push_back(Action::Tell(Directive::Capture(barrier)));
            }
            (Ok(_), Step::Capture) => unreachable!("the store is asked nothing in a capture"),
            (Ok(size), Step::Seal) => {
                self.size = size.unwrap_or(self.written);
                // A timeout during the commit is fatal, so earlier slowness must not cause one.
                self.schedule.renew(now);
                self.enter(Step::Commit, now);
                self.actions.push_back(Action::Commit);
            }
            (Ok(_), Step::Commit) => self.succeed(now),
        }
    }

    /// Takes one chain's part. A part of a checkpoint that was given up is ignored.
    pub(super) fn captured(&mut self, part: usize, manifest: Manifest, now: Duration) {
        let current = self.schedule.current().map(|attempt| attempt.barrier.id());
        if (current, self.step) != (Some(manifest.id), Step::Capture) {
            return;
        }
        self.captured.insert(part, manifest);
        if self.captured.len() == self.parts {
            let parts = Vec::from_iter(std::mem::take(&mut self.captured).into_values());
            self.written = parts.iter().map(Manifest::size).sum();
            self.enter(Step::Seal, now);
            self.actions.push_back(Action::Seal(parts));
        }
    }

    /// The first part that the current checkpoint waits for, if it is being captured.
    pub(super) fn missing_part(&self) -> Option<usize> {
        (0..self.parts).find(|part| self.step == Step::Capture && !self.captured.contains_key(part))
    }

    fn succeed(&mut self, now: Duration) {
        let Some(attempt) = self.schedule.succeed(now) else { return };
        let took = |step| self.began.get(step + 1).unwrap_or(&now).saturating_sub(self.began[step]);
        let [reserve, capture, write, publish] = std::array::from_fn::<_, 4, _>(took);
        let id = attempt.barrier.id();
        // A savepoint is not used for recovery, so no sink may commit because of one.
        if let CheckpointName::Id(_) = attempt.name {
            self.actions.extend([Action::Prune, Action::Tell(Directive::Complete(id))]);
        }
        let Self { size, written, .. } = *self;
        let status = CheckpointStatus { id, size, written, reserve, capture, write, publish };
        self.actions.push_back(Action::Succeed(attempt, status));
    }

    /// Gives up the current checkpoint, after an error or once it has expired.
    pub(super) fn fail(&mut self, mut error: CheckpointError, now: Duration) {
        let Some((attempt, mut is_fatal)) = self.schedule.fail(now) else { return };
        is_fatal |= error.is_fenced();
        if self.step == Step::Commit {
            // Only a restore can learn whether the commit happened. No output depends on a savepoint.
            is_fatal |= matches!(attempt.name, CheckpointName::Id(_));
            if !error.is_fenced() {
                let (checkpoint, cause) = (attempt.name.clone(), Box::new(error));
                error = CheckpointError::OutcomeUnknown { checkpoint, cause };
            }
        } else {
            let id = attempt.barrier.id();
            let abort = Directive::Abort(id, self.missing_part());
            self.actions.extend([Action::Discard(id), Action::Tell(abort)]);
        }
        self.captured.clear();
        self.actions.push_back(Action::Fail(attempt, error, is_fatal));
    }
}
