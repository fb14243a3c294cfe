//! Starts timely, and turns its panics and endless waits into errors.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use postroom::{Panicked, Report};
use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::{CommunicationConfig, Config, WorkerConfig};

use crate::{ClusterError, Dataflow};

/// How long a process that has its outcome waits for the others to hear theirs, and hang up.
const GRACE: Duration = Duration::from_secs(10);

/// The processes that run a [`Dataflow`], and which of them this is.
#[derive(Debug, Clone)]
#[must_use]
pub struct Cluster {
    addresses: Option<Vec<String>>,
    process: usize,
    threads: usize,
    connect_timeout: Duration,
}

enum Event {
    StopRequested,
    Formed(Result<(), String>),
    Ended(usize, Result<Report, ClusterError>),
    HungUp,
}

struct OnStop(Sender<Event>);

impl Wake for OnStop {
    fn wake(self: Arc<Self>) {
        drop(self.0.send(Event::StopRequested));
    }
}

impl Cluster {
    /// This process and no other. It opens no socket.
    pub fn alone() -> Self {
        Self { addresses: None, process: 0, threads: 1, connect_timeout: Duration::from_secs(60) }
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

    /// Runs `dataflow` until it ends in every process. The counts are those of this one's workers.
    ///
    /// # Errors
    /// If the processes do not get together, one is lost, or a chain or checkpoint fails in any.
    pub fn run<T: Serialize + DeserializeOwned + 'static>(
        self,
        dataflow: Dataflow<T>,
    ) -> Result<Report, ClusterError> {
        let not_formed = |problem| ClusterError::NotFormed { problem };
        let (config, stopper) = (self.config().map_err(not_formed)?, dataflow.stopper());
        let (post, events) = crossbeam_channel::unbounded();
        let waker = Waker::from(Arc::new(OnStop(post.clone())));
        stopper.watch(waker.clone());
        if stopper.is_requested() {
            waker.wake();
        }
        // On a thread of its own, because connecting and hanging up may both take for ever.
        let thread = thread::Builder::new().name("timely:cluster".to_owned());
        thread
            .spawn(move || execute(config, dataflow, post))
            .map_err(|it| not_formed(it.to_string()))?;
        self.await_formed(&events).map_err(not_formed)?;
        self.await_ended(&events)
    }

    fn config(&self) -> Result<Config, String> {
        let Self { process, threads, .. } = *self;
        let processes = self.addresses.as_ref().map_or(1, Vec::len);
        if process >= processes {
            return Err(format!(
                "there is no process {process} among {processes}; count them from 0"
            ));
        } else if !(1..=usize::from(u16::MAX) / processes).contains(&threads) {
            return Err(format!(
                "it cannot run {threads} threads; give it from one to as many as it has cores"
            ));
        }
        let communication = match self.addresses.clone().filter(|_| processes > 1) {
            Some(addresses) => CommunicationConfig::Cluster {
                threads,
                process,
                addresses,
                report: false,
                zerocopy: false,
            },
            None => CommunicationConfig::Process(threads),
        };
        Ok(Config { communication, worker: WorkerConfig::default() })
    }

    fn await_formed(&self, events: &Receiver<Event>) -> Result<(), String> {
        let addresses = self.addresses.as_deref().unwrap_or_default();
        loop {
            return match events.recv_timeout(self.connect_timeout) {
                Ok(Event::Formed(formed)) => {
                    formed.map_err(|error| match addresses.get(self.process) {
                        Some(own) => {
                            format!("{error}; check that {own} is this machine's, and is free")
                        }
                        None => error,
                    })
                }
                Ok(_) if addresses.len() <= 1 => continue,
                Ok(_) => Err("it was stopped while it waited for the other processes".to_owned()),
                Err(_) => Err(format!(
                    "not all of {} had connected after {:?}; start each of them, with the same list",
                    addresses.join(", "),
                    self.connect_timeout
                )),
            };
        }
    }

    fn await_ended(&self, events: &Receiver<Event>) -> Result<Report, ClusterError> {
        let mut exits = Vec::new();
        loop {
            let event = match exits.len() < self.threads {
                true => events.recv().map_err(RecvTimeoutError::from),
                false => events.recv_timeout(GRACE),
            };
            match event {
                Ok(Event::Ended(_, lost @ Err(ClusterError::Lost { .. }))) => return lost,
                Ok(Event::Ended(worker, exit)) => exits.push((worker, exit)),
                Ok(Event::StopRequested | Event::Formed(_)) => {}
                Ok(Event::HungUp) | Err(_) => break,
            }
        }
        if exits.len() < self.threads {
            return Err(ClusterError::Lost { detail: "a worker did not start".to_owned() });
        }
        // Only the worker that failed has the error itself.
        exits.sort_by_key(|(own, exit)| !matches!(exit, Err(ClusterError::Failed { worker, .. }) if worker == own));
        exits.into_iter().map(|(_, exit)| exit).sum()
    }
}

fn execute<T: Serialize + DeserializeOwned + 'static>(
    config: Config,
    dataflow: Dataflow<T>,
    post: Sender<Event>,
) {
    let connected = Panicked::catch(|| config.communication.try_build());
    let (builders, connections) = match connected.unwrap_or_else(|panic| Err(panic.to_string())) {
        Ok(connected) => connected,
        Err(error) => return drop(post.send(Event::Formed(Err(error)))),
    };
    // If nobody listens, `run` has given up, and so nothing may start.
    if post.send(Event::Formed(Ok(()))).is_err() {
        return;
    }
    let ended = post.clone();
    let workers =
        timely::execute::execute_from(builders, connections, config.worker, move |worker| {
            let exit = Panicked::catch(|| dataflow.run_on(worker));
            let has_panicked = exit.is_err();
            let exit =
                exit.unwrap_or_else(|panic| Err(ClusterError::Lost { detail: panic.to_string() }));
            drop(ended.send(Event::Ended(worker.index(), exit)));
            if has_panicked {
                // Otherwise timely would tell the other processes that this worker ended well.
                resume_unwind(Box::new(()));
            }
        });
    drop(Panicked::catch(|| workers.map(|workers| workers.join())));
    drop(post.send(Event::HungUp));
}
