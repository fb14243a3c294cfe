//! Takes a run through its phases, on the first worker, and drives its checkpoints.
//!
//! Invariant: no sink acts on a checkpoint until every worker has accepted it. A checkpoint begins
//! only when every chain has captured the one before, so no reader is ever more than one epoch ahead
//! of a writer.

use std::task::Waker;
use std::time::{Duration, Instant};

use postroom::BoxError;
use postroom::host::{Directive, Publisher, StoredPart};

use crate::message::{Command, Topology, Verdict, WorkerEvent};
use crate::plan::MakeCheckpoints;

#[derive(Clone, Copy)]
enum Phase {
    New,
    Opening,
    Running,
    /// Waiting for the workers to commit and close, since this time.
    Closing(Instant),
    Ended,
}

pub(crate) struct Leader {
    topology: Topology,
    checkpoints: Option<MakeCheckpoints>,
    publisher: Option<Publisher>,
    phase: Phase,
    /// To be sent to every worker.
    pub(crate) commands: Vec<Command>,
    workers: Reports,
}

/// What the workers have reported. See [`WorkerEvent`].
#[derive(Default)]
struct Reports {
    opened: usize,
    assumes_order: bool,
    first_records: Vec<u64>,
    parts: Vec<StoredPart>,
    finished: usize,
    stopping: bool,
    closed: usize,
}

impl Leader {
    pub(crate) fn new(topology: Topology, checkpoints: Option<MakeCheckpoints>) -> Self {
        let (commands, workers) = Default::default();
        Self { topology, checkpoints, publisher: None, phase: Phase::New, commands, workers }
    }

    pub(crate) fn on_event(&mut self, worker: usize, event: WorkerEvent) {
        let workers = &mut self.workers;
        match event {
            WorkerEvent::Opened { assumes_order } => {
                workers.opened += 1;
                workers.assumes_order |= assumes_order;
            }
            WorkerEvent::FirstRecord(fingerprint) => workers.first_records.push(fingerprint),
            WorkerEvent::Stored(part) => workers.parts.push(part),
            WorkerEvent::Finished => workers.finished += 1,
            WorkerEvent::StopRequested => workers.stopping = true,
            WorkerEvent::Closed => workers.closed += 1,
            WorkerEvent::Failed(message) => self.end(Verdict::Failed { worker, message }),
        }
    }

    /// Returns how long until there is more to do, if nothing wakes it before.
    pub(crate) fn turn(&mut self, waker: &Waker) -> Result<Option<Duration>, BoxError> {
        let all = self.topology.workers;
        let has_finished = self.workers.finished == all;
        match self.phase {
            Phase::New => {
                let publisher = self.checkpoints.as_ref().map(|it| Publisher::open(it()));
                self.publisher = publisher.transpose()?;
                let restored = self.publisher.as_ref().and_then(Publisher::restored).cloned();
                self.enter(Phase::Opening, Command::Open(self.topology, restored));
            }
            Phase::Opening if self.workers.opened == all => {
                self.publisher.as_mut().map_or(Ok(()), |it| it.accept(self.topology.parts()))?;
                let assumes_order = self.workers.assumes_order;
                self.enter(Phase::Running, Command::Start { assumes_order });
            }
            Phase::Opening if self.workers.stopping => self.end(Verdict::Cancelled),
            Phase::Running => return self.run(waker, has_finished),
            Phase::Closing(_) if self.workers.closed == all => {
                self.end(if has_finished { Verdict::Finished } else { Verdict::Suspended });
            }
            Phase::Closing(since) => {
                let left = |it: &Publisher| it.timeout().checked_sub(since.elapsed());
                let late = "some worker did not commit and close within `Checkpoints::timeout`; look \
                            for a stuck process or sink, and run again to complete the commit";
                return Ok(self.publisher.as_ref().map(|it| left(it).ok_or(late)).transpose()?);
            }
            Phase::Opening | Phase::Ended => {}
        }
        Ok(None)
    }

    fn run(&mut self, waker: &Waker, has_finished: bool) -> Result<Option<Duration>, BoxError> {
        self.check_readers_differ()?;
        let is_over = has_finished || self.workers.stopping;
        let Some(publisher) = &mut self.publisher else {
            if has_finished {
                self.enter(Phase::Closing(Instant::now()), Command::Close);
            } else if is_over {
                self.end(Verdict::Cancelled);
            }
            return Ok(None);
        };
        self.workers.parts.drain(..).try_for_each(|part| publisher.add(part))?;
        if is_over {
            publisher.request_last();
        }
        while let Some(directive) = publisher.poll(waker, |part| Some(format!("part {part}")))? {
            self.commands.push(match directive {
                Directive::Capture(barrier) => Command::Capture(barrier),
                Directive::Complete(id) => Command::Complete(id),
                Directive::Abort(id, None) => Command::Abort(id),
                // This failure is never tolerated, since some chain is still in the old epoch.
                Directive::Abort(id, Some(part)) => {
                    let message = format!(
                        "it did not store its part of checkpoint {id} in time; look for a stuck \
                         process, sink or store, or raise `Checkpoints::timeout`"
                    );
                    self.end(Verdict::Failed { worker: self.topology.worker_of(part), message });
                    return Ok(None);
                }
            });
        }
        let until_due = publisher.until_due();
        if is_over && publisher.is_idle() {
            self.enter(Phase::Closing(Instant::now()), Command::Close);
        }
        Ok(until_due)
    }

    /// We cannot see whether a closure used its `Share`, but equal first records show that it did not.
    fn check_readers_differ(&self) -> Result<(), String> {
        let (readers, first) = (self.topology.readers, &self.workers.first_records);
        if readers > 1 && first.len() == readers && first.iter().all(|it| *it == first[0]) {
            return Err(format!(
                "all its {readers} readers began with the same record, so each seems to read the whole input; \
                 set `Dataflow::readers`: to 1, or to more if each reads only its `Share`"
            ));
        }
        Ok(())
    }

    fn enter(&mut self, phase: Phase, command: Command) {
        self.phase = phase;
        self.commands.push(command);
    }

    /// Only the first verdict counts. The store is unlocked before any worker hears it.
    fn end(&mut self, verdict: Verdict) {
        if !matches!(self.phase, Phase::Ended) {
            self.publisher = None;
            self.enter(Phase::Ended, Command::End(verdict));
        }
    }
}
