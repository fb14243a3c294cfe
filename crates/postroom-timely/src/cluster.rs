//! Runs attempt after attempt, until the run ends or a process stays away.

use std::sync::Arc;
use std::time::Duration;

use postroom::Report;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::attempt::Attempt;
use crate::execute::execute;
use crate::net::{Absence, Hello, Peers};
use crate::tally::Conclusion;
use crate::{ClusterError, Dataflow};

const SHORTEST_PEER_TIMEOUT: Duration = Duration::from_millis(100);

/// The processes that run a [`Dataflow`], and which of them this is.
#[derive(Debug, Clone)]
#[must_use]
pub struct Cluster {
    addresses: Option<Vec<String>>,
    process: usize,
    threads: usize,
    connect_timeout: Duration,
    peer_timeout: Duration,
    worker_timeout: Duration,
    rejoin_timeout: Duration,
}

impl Cluster {
    /// This process and no other. It opens no socket.
    pub fn alone() -> Self {
        Self {
            addresses: None,
            process: 0,
            threads: 1,
            connect_timeout: Duration::from_secs(60),
            peer_timeout: Duration::from_secs(10),
            worker_timeout: Duration::from_secs(600),
            rejoin_timeout: Duration::from_secs(3600),
        }
    }

    /// The processes that listen on `addresses`, each a `host:port`. All must be given the same list,
    /// and this one is at `process`. Whoever can reach those ports is trusted.
    pub fn new(addresses: impl IntoIterator<Item = impl Into<String>>, process: usize) -> Self {
        let addresses = Some(addresses.into_iter().map(Into::into).collect());
        Self { addresses, process, ..Self::alone() }
    }

    /// How many workers each process has. All must have the same number. The default is one.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// How long to wait for the other processes to start. The default is a minute.
    pub fn connect_timeout(self, connect_timeout: Duration) -> Self {
        Self { connect_timeout, ..self }
    }

    /// How long a process may be silent before it counts as lost. The default is 10 seconds, and the
    /// least is 100 ms. One whose workers are busy or restoring is not silent.
    pub fn peer_timeout(self, peer_timeout: Duration) -> Self {
        Self { peer_timeout, ..self }
    }

    /// How long a worker of this process may block in one step, such as opening and restoring its
    /// chains or writing a record, before the run fails. The default is 10 minutes, and
    /// [`Duration::MAX`] is for ever. Waiting for input or for room is not blocking.
    pub fn worker_timeout(self, worker_timeout: Duration) -> Self {
        Self { worker_timeout, ..self }
    }

    /// How long to wait for a lost process to come back. The default is an hour, and [`Duration::MAX`]
    /// is for ever. With zero, or with no checkpoints, a loss ends the run. After the last checkpoint
    /// the wait is at most [`connect_timeout`](Self::connect_timeout), since the others may have finished.
    pub fn rejoin_timeout(self, rejoin_timeout: Duration) -> Self {
        Self { rejoin_timeout, ..self }
    }

    /// Runs `dataflow` until it ends in every process. The counts are those of this one's workers.
    ///
    /// If a process is lost, this one waits until it has woken up or been started again. All then
    /// carry on from the last checkpoint.
    ///
    /// # Errors
    /// If the processes do not get together, one is lost for good, or a chain or checkpoint fails in any.
    pub fn run<T: Serialize + DeserializeOwned + 'static>(
        self,
        Dataflow(plan): Dataflow<T>,
    ) -> Result<Report, ClusterError> {
        let not_formed = |problem| ClusterError::NotFormed { problem };
        let own = self.hello().map_err(not_formed)?;
        let addresses = self.addresses.clone().unwrap_or_default();
        let mut peers = Peers::listen(own, addresses).map_err(not_formed)?;
        let mut gather = |patience| peers.gather(patience, || plan.requests.is_stopping());
        let lease = if own.processes > 1 { self.peer_timeout } else { Duration::MAX };
        let rejoin_timeout =
            Some(self.rejoin_timeout).filter(|it| !it.is_zero() && plan.checkpoints.is_some());

        let mut links = gather(self.connect_timeout).map_err(|it| self.not_formed(it))?;
        let (mut publisher, mut restarts) = (None, 0_u32);
        loop {
            let attempt = Arc::new(Attempt::new(lease, publisher));
            let conclusion =
                execute(&plan, &attempt, own, &links, self.worker_timeout, rejoin_timeout);
            drop(links);
            publisher = attempt.take_publisher();
            let loss = match conclusion {
                Conclusion::Final(exit) => return exit.map(|it| it.with_restarts(restarts)),
                Conclusion::Rejoin(loss) => loss,
            };
            tracing::warn!("{loss}; waiting for every process to rejoin");
            (plan.on_rejoin)(&loss);
            let patience = match attempt.is_closing() {
                true => self.rejoin_timeout.min(self.connect_timeout),
                false => self.rejoin_timeout,
            };
            links = gather(patience).map_err(|it| Self::not_rejoined(&loss, it, patience))?;
            tracing::info!("every process has rejoined");
            restarts = restarts.saturating_add(1);
        }
    }

    fn hello(&self) -> Result<Hello, String> {
        let Self { process, threads, peer_timeout: timeout, .. } = *self;
        let processes = self.addresses.as_ref().map_or(1, Vec::len);
        if process >= processes {
            Err(format!("there is no process {process} among {processes}; count them from 0"))
        } else if !(1..=usize::from(u16::MAX) / processes).contains(&threads) {
            Err(format!(
                "it cannot run {threads} threads; give it from one to as many as it has cores"
            ))
        } else if timeout < SHORTEST_PEER_TIMEOUT {
            Err(format!(
                "a peer timeout of {timeout:?} is too short; give it at least {SHORTEST_PEER_TIMEOUT:?}"
            ))
        } else {
            Ok(Hello { process, processes, threads, timeout })
        }
    }

    fn not_formed(&self, absence: Absence) -> ClusterError {
        let problem = match absence {
            Absence::Stopped => "it was stopped while it waited for the other processes".to_owned(),
            Absence::TimedOut(missing) => format!(
                "{missing} had not connected after {:?}; start each of them, with the same list",
                self.connect_timeout
            ),
            Absence::Misfit(problem) => problem,
        };
        ClusterError::NotFormed { problem }
    }

    fn not_rejoined(loss: &str, absence: Absence, patience: Duration) -> ClusterError {
        let then = match absence {
            Absence::Stopped => "the run was stopped before all had rejoined".to_owned(),
            Absence::TimedOut(missing) => {
                format!("{missing} had not rejoined after {patience:?}")
            }
            Absence::Misfit(problem) => problem,
        };
        ClusterError::Lost { detail: format!("{loss}, and {then}") }
    }
}
