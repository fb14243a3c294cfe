//! Decides from what a process has seen of an attempt how that ended, and whether another is due.

use postroom::{BoxError, Report};

use crate::ClusterError;
use crate::net::Ending;

pub(crate) type Exit = Result<Report, ClusterError>;

pub(crate) enum Conclusion {
    Final(Exit),
    /// With what was lost.
    Rejoin(String),
}

pub(crate) struct Tally {
    workers: usize,
    open_links: usize,
    /// Those of the workers that have heard the leader's verdict, have panicked, or are stuck.
    exits: Vec<(usize, Exit)>,
    loss: Option<String>,
    /// Whether a worker here, or another process, knows that the run has failed.
    has_failed: bool,
    may_rejoin: bool,
}

impl Tally {
    pub(crate) fn new(workers: usize, links: usize, may_rejoin: bool) -> Self {
        Self {
            workers,
            open_links: links,
            exits: Vec::new(),
            loss: None,
            has_failed: false,
            may_rejoin,
        }
    }

    /// A failure would only recur, so any verdict is final.
    pub(crate) fn worker_exited(&mut self, worker: usize, exit: Exit) {
        self.has_failed |= exit.is_err();
        self.exits.push((worker, exit));
        self.forbid_rejoining();
    }

    /// The worker may be another process's. No verdict may ever come, so the attempt is given up.
    pub(crate) fn worker_failed(&mut self, worker: usize, cause: BoxError) {
        self.lose(|| cause.to_string());
        self.worker_exited(worker, Err(ClusterError::Failed { worker, cause }));
    }

    pub(crate) fn worker_is_stuck(&mut self, worker: usize) {
        let cause = "it was blocked for `Cluster::worker_timeout`; look for a stuck source, \
                     operator, sink or store, or raise the timeout if it was restoring";
        self.worker_failed(worker, cause.into());
    }

    pub(crate) fn link_ended(&mut self, peer: usize, ending: Ending) {
        self.open_links -= 1;
        match ending {
            Ending::Goodbye => self.forbid_rejoining(),
            Ending::Failed => (self.has_failed, self.may_rejoin) = (true, false),
            Ending::Stuck(worker) => self.worker_is_stuck(worker),
            Ending::Closed => self.lose(|| format!("process {peer} closed its connection")),
            // This is the true cause, if another process noticed it first and hung up.
            Ending::Silent => {
                self.loss = Some(format!("process {peer} was silent for `Cluster::peer_timeout`"));
            }
        }
    }

    pub(crate) fn lose(&mut self, reason: impl FnOnce() -> String) {
        self.loss.get_or_insert_with(reason);
    }

    pub(crate) fn forbid_rejoining(&mut self) {
        self.may_rejoin = false;
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.loss.is_some()
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Not while a link is open, since that may yet bring the verdict.
    pub(crate) fn should_give_up(&self) -> bool {
        self.is_lost() && self.open_links == 0
    }

    /// Whether all that is left is to wait for threads to end. After a failure, one may be stuck.
    pub(crate) fn is_over(&self) -> bool {
        self.is_lost() || self.has_failed || self.exits.len() == self.workers
    }

    pub(crate) fn will_rejoin(&self) -> bool {
        self.is_lost() && self.may_rejoin
    }

    pub(crate) fn conclude(mut self) -> Conclusion {
        if self.exits.iter().any(|(_, exit)| exit.is_err()) || self.exits.len() == self.workers {
            // Only the worker that failed has the error itself.
            self.exits.sort_by_key(|(own, exit)| {
                !matches!(exit, Err(ClusterError::Failed { worker, .. }) if worker == own)
            });
            return Conclusion::Final(self.exits.into_iter().map(|(_, exit)| exit).sum());
        }
        let unheard = "the run has failed, and the workers here are stuck or did not start";
        let detail = self.loss.unwrap_or_else(|| unheard.to_owned());
        match self.may_rejoin {
            true => Conclusion::Rejoin(detail),
            false => Conclusion::Final(Err(ClusterError::Lost { detail })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(endings: [Ending; 2]) -> Tally {
        let mut tally = Tally::new(1, 2, true);
        for (peer, ending) in (1..).zip(endings) {
            assert!(!tally.should_give_up());
            tally.link_ended(peer, ending);
        }
        assert!(tally.should_give_up());
        tally
    }

    #[test]
    fn a_silent_process_is_blamed_and_not_the_one_that_noticed_it_first() {
        let conclusion = after([Ending::Closed, Ending::Silent]).conclude();
        assert!(matches!(conclusion, Conclusion::Rejoin(it) if it.contains("2 was silent")));
    }

    #[test]
    fn nobody_waits_for_a_process_that_has_seen_the_run_end() {
        let conclusion = after([Ending::Closed, Ending::Goodbye]).conclude();
        assert!(matches!(conclusion, Conclusion::Final(Err(ClusterError::Lost { .. }))));
    }

    #[test]
    fn a_stuck_worker_is_waited_for_unless_the_run_has_failed() {
        let mut tally = Tally::new(1, 2, true);
        tally.link_ended(1, Ending::Goodbye);
        assert!(!tally.is_over());
        tally.link_ended(2, Ending::Failed);
        assert!(tally.is_over() && !tally.will_rejoin());

        let mut tally = Tally::new(2, 0, true);
        tally.worker_exited(0, Err(ClusterError::Failed { worker: 1, cause: "stuck".into() }));
        assert!(tally.is_over());
    }

    #[test]
    fn a_verdict_counts_even_if_a_process_was_lost() {
        let mut tally = after([Ending::Closed, Ending::Closed]);
        tally.worker_exited(0, Ok(std::iter::empty::<Report>().sum()));
        assert!(matches!(tally.conclude(), Conclusion::Final(Ok(_))));
    }
}
