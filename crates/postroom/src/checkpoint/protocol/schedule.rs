//! Decides when a checkpoint starts, when it has taken too long, and when failures are too many.
//!
//! Invariant: one checkpoint runs at a time, and each gets a higher id than the one before. Times
//! are on a monotonic clock that the caller reads.

use std::collections::VecDeque;
use std::time::Duration;

use super::config::Policy;
use crate::checkpoint::format::{Barrier, CheckpointId, CheckpointName};

/// One try at a checkpoint, and the `R`s who asked for it.
#[derive(Debug)]
pub(super) struct Attempt<R> {
    pub(super) barrier: Barrier,
    pub(super) name: CheckpointName,
    pub(super) requesters: Vec<R>,
    deadline: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Last {
    NotYet,
    Requested,
    Started,
}

#[derive(Debug)]
pub(super) struct Schedule<R> {
    policy: Policy,
    latest: Option<CheckpointId>,
    current: Option<Attempt<R>>,
    savepoints: VecDeque<(String, R)>,
    /// Those who asked for a checkpoint. The next one serves them all.
    requesters: Vec<R>,
    last: Last,
    started_at: Duration,
    /// When the pause after the last checkpoint is over.
    rested_at: Duration,
    /// Whether any state has changed that no checkpoint, complete or under way, covers.
    has_changed: bool,
    failures_in_a_row: u32,
}

impl<R> Schedule<R> {
    /// `latest` is the highest id that may ever have been used.
    pub(super) fn new(policy: Policy, latest: Option<CheckpointId>, now: Duration) -> Self {
        Self {
            policy,
            latest,
            current: None,
            savepoints: VecDeque::new(),
            requesters: Vec::new(),
            last: Last::NotYet,
            started_at: now,
            rested_at: now,
            has_changed: false,
            failures_in_a_row: 0,
        }
    }

    pub(super) fn request(&mut self, savepoint: Option<String>, requester: R) {
        match savepoint {
            Some(name) => self.savepoints.push_back((name, requester)),
            None => self.requesters.push(requester),
        }
    }

    /// How many requests have not started.
    pub(super) fn waiting(&self) -> usize {
        self.savepoints.len() + self.requesters.len()
    }

    /// Asks for the checkpoint after which there is no other.
    pub(super) fn request_last(&mut self) {
        if self.last == Last::NotYet {
            self.last = Last::Requested;
        }
    }

    pub(super) fn note_change(&mut self) {
        self.has_changed = true;
    }

    /// Gives the current checkpoint its whole timeout again.
    pub(super) fn renew(&mut self, now: Duration) {
        if let Some(current) = &mut self.current {
            current.deadline = now.saturating_add(self.policy.timeout);
        }
    }

    /// Whether nothing runs, and only a periodic checkpoint could start.
    pub(super) fn is_idle(&self) -> bool {
        self.current.is_none() && (self.last == Last::Started || !self.is_requested())
    }

    fn is_requested(&self) -> bool {
        self.waiting() > 0 || self.last == Last::Requested
    }

    pub(super) fn latest(&self) -> Option<CheckpointId> {
        self.latest
    }

    pub(super) fn current(&self) -> Option<&Attempt<R>> {
        self.current.as_ref()
    }

    /// When the current checkpoint expires, or else when the next periodic one is due.
    pub(super) fn deadline(&self) -> Option<Duration> {
        if let Some(current) = &self.current {
            return Some(current.deadline);
        }
        let is_wanted = self.has_changed || !self.policy.skips_unchanged;
        let due = self.started_at.saturating_add(self.policy.interval).max(self.rested_at);
        (is_wanted && self.last == Last::NotYet && due < Duration::MAX).then_some(due)
    }

    pub(super) fn has_expired(&self, now: Duration) -> bool {
        self.current.as_ref().is_some_and(|current| now >= current.deadline)
    }

    /// Starts a checkpoint if one should start: savepoints first, periodic ones last.
    pub(super) fn start(&mut self, now: Duration) -> Option<&Attempt<R>> {
        let due = self.is_requested() || self.deadline().is_some_and(|due| now >= due);
        if self.current.is_some() || self.last == Last::Started || !due {
            return None;
        }
        let id = CheckpointId::after(self.latest);
        let mut barrier = Barrier::new(id);
        let (name, requesters) = match self.savepoints.pop_front() {
            Some((name, requester)) => (CheckpointName::Savepoint(name), vec![requester]),
            None => {
                if self.last == Last::Requested {
                    (self.last, barrier) = (Last::Started, barrier.last());
                }
                (self.started_at, self.has_changed) = (now, false);
                (CheckpointName::Id(id), std::mem::take(&mut self.requesters))
            }
        };
        self.latest = Some(id);
        let deadline = now.saturating_add(self.policy.timeout);
        Some(self.current.insert(Attempt { barrier, name, requesters, deadline }))
    }

    pub(super) fn succeed(&mut self, now: Duration) -> Option<Attempt<R>> {
        let attempt = self.current.take()?;
        if let CheckpointName::Id(_) = attempt.name {
            self.failures_in_a_row = 0;
            self.rest(now);
        }
        Some(attempt)
    }

    fn rest(&mut self, now: Duration) {
        let took = now.saturating_sub(self.started_at);
        self.rested_at = now.saturating_add(self.policy.min_pause.unwrap_or(took * 2));
    }

    /// Ends the current checkpoint, and says whether the task must fail with it. A savepoint's
    /// failure is only its requester's concern.
    pub(super) fn fail(&mut self, now: Duration) -> Option<(Attempt<R>, bool)> {
        let attempt = self.current.take()?;
        if let CheckpointName::Id(_) = attempt.name {
            self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
            self.has_changed = true;
            if self.policy.min_pause.is_none() {
                self.rest(now);
            }
        }
        let fatal =
            attempt.barrier.is_last() || self.failures_in_a_row > self.policy.tolerated_failures;
        Some((attempt, fatal))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn every_ten(change: impl FnOnce(&mut Policy)) -> Schedule<&'static str> {
        let mut policy = Policy { interval: at(10), skips_unchanged: false, ..Policy::default() };
        change(&mut policy);
        Schedule::new(policy, Some(CheckpointId::new(4)), at(0))
    }

    fn start(schedule: &mut Schedule<&str>, seconds: u64) -> Option<String> {
        schedule.start(at(seconds)).map(|attempt| attempt.name.to_string())
    }

    #[test]
    fn a_periodic_checkpoint_waits_for_the_interval_and_for_the_one_before() {
        let mut schedule = every_ten(|policy| policy.min_pause = Some(at(0)));
        assert_eq!(start(&mut schedule, 9), None);
        assert_eq!(start(&mut schedule, 10).unwrap(), "checkpoint 5");
        assert_eq!(start(&mut schedule, 25), None);
        schedule.succeed(at(26));
        assert_eq!(start(&mut schedule, 26).unwrap(), "checkpoint 6");
    }

    #[test]
    fn by_default_a_slow_checkpoint_is_followed_by_a_pause_twice_as_long() {
        let mut schedule = every_ten(|policy| policy.tolerated_failures = 1);
        start(&mut schedule, 10);
        schedule.succeed(at(25));
        assert_eq!(schedule.deadline(), Some(at(55)));
        start(&mut schedule, 55);
        schedule.fail(at(75));
        assert_eq!(schedule.deadline(), Some(at(115)));
    }

    #[test]
    fn a_change_is_checkpointed_until_one_succeeds_and_a_savepoint_does_not_count() {
        let mut schedule = every_ten(|it| (it.skips_unchanged, it.tolerated_failures) = (true, 1));
        assert_eq!(schedule.deadline(), None);
        schedule.note_change();
        schedule.request(Some("upgrade".to_owned()), "ada");
        start(&mut schedule, 1);
        schedule.succeed(at(1));
        assert_eq!(start(&mut schedule, 10).unwrap(), "checkpoint 6");
        schedule.fail(at(10));
        assert_eq!(start(&mut schedule, 20).unwrap(), "checkpoint 7");
        schedule.succeed(at(20));
        assert_eq!(schedule.deadline(), None);
    }

    #[test]
    fn the_minimum_pause_binds_only_periodic_checkpoints() {
        let mut schedule = every_ten(|policy| policy.min_pause = Some(at(30)));
        start(&mut schedule, 10);
        schedule.succeed(at(12));
        assert_eq!(schedule.deadline(), Some(at(42)));
        schedule.request(None, "ada");
        assert_eq!(start(&mut schedule, 13).unwrap(), "checkpoint 6");
    }

    #[test]
    fn savepoints_go_first_and_other_requests_share_a_checkpoint() {
        let mut schedule = every_ten(|_| {});
        schedule.request(None, "first");
        schedule.request(Some("upgrade".to_owned()), "second");
        schedule.request(None, "third");
        assert_eq!(start(&mut schedule, 10).unwrap(), "savepoint `upgrade`");
        assert_eq!(schedule.succeed(at(10)).unwrap().requesters, ["second"]);
        assert_eq!(start(&mut schedule, 10).unwrap(), "checkpoint 6");
        assert_eq!(schedule.succeed(at(10)).unwrap().requesters, ["first", "third"]);
    }

    #[test]
    fn only_failures_in_a_row_count() {
        let mut schedule = every_ten(|policy| policy.tolerated_failures = 1);
        let mut fatal = Vec::new();
        for (round, succeeds) in (1..).zip([false, true, false, false]) {
            start(&mut schedule, 10 * round);
            match succeeds {
                true => _ = schedule.succeed(at(10 * round)),
                false => fatal.push(schedule.fail(at(10 * round)).unwrap().1),
            }
        }
        assert_eq!(fatal, [false, false, true]);
    }

    #[test]
    fn the_last_checkpoint_must_succeed_and_none_follows_it() {
        let mut schedule = every_ten(|policy| policy.tolerated_failures = 9);
        schedule.request_last();
        assert!(schedule.start(at(1)).unwrap().barrier.is_last());
        assert!(schedule.has_expired(at(601)) && !schedule.has_expired(at(600)));
        assert!(schedule.fail(at(601)).unwrap().1);
        assert_eq!(start(&mut schedule, 1000), None);
    }
}
