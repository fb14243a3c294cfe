//! Takes a run through its phases, on the first worker, and drives its checkpoints.
//!
//! Invariant: no sink acts on a checkpoint until every worker has accepted it. A checkpoint begins
//! only when every chain has captured the one before, so no reader is ever more than one epoch ahead
//! of a writer.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use postroom::host::{Directive, Publisher, StoredPart};
use postroom::{BoxError, CheckpointError, CheckpointId, Reply};

use crate::attempt::Attempt;
use crate::message::{Command, Message, Topology, Verdict, WorkerEvent};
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
    attempt: Arc<Attempt>,
    publisher: Option<Publisher>,
    phase: Phase,
    /// Each with the worker that asked for it, and its ticket.
    savepoints: Vec<(usize, u64, Reply<CheckpointId>)>,
    /// To be sent, each with the worker that it is for.
    pub(crate) messages: Vec<(usize, Message)>,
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
    pub(crate) fn new(
        topology: Topology,
        checkpoints: Option<MakeCheckpoints>,
        attempt: Arc<Attempt>,
    ) -> Self {
        let (publisher, phase) = (attempt.take_publisher(), Phase::New);
        let (savepoints, messages, workers) = Default::default();
        Self { topology, checkpoints, attempt, publisher, phase, savepoints, messages, workers }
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
            WorkerEvent::SavepointRequested(ticket, name) => match &mut self.publisher {
                Some(it) => self.savepoints.push((worker, ticket, it.savepoint(&name))),
                None => {
                    let refusal = "a savepoint needs a store; set `Dataflow::checkpoints`";
                    self.messages.push((worker, Message::Saved(ticket, Err(refusal.to_owned()))));
                }
            },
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
                self.open_store()?;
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

    /// An earlier attempt's publisher is kept, because a new one would take the store back from a
    /// successor, and would obey `RestoreFrom::Rewind` again.
    fn open_store(&mut self) -> Result<(), CheckpointError> {
        match (&mut self.publisher, &self.checkpoints) {
            (Some(publisher), _) => publisher.restart()?,
            (None, Some(checkpoints)) => self.publisher = Some(Publisher::open(checkpoints())?),
            (None, None) => {}
        }
        Ok(())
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
            let command = match directive {
                Directive::Capture(barrier) => {
                    let name = publisher.under_way().expect("it has a barrier");
                    Command::Capture(barrier, name.clone())
                }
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
            };
            self.messages.extend(to_all(self.topology, command));
        }
        for (worker, ticket, reply) in self.savepoints.extract_if(.., |it| it.2.is_ready()) {
            let saved = reply.wait().map_err(|error| error.to_string());
            self.messages.push((worker, Message::Saved(ticket, saved)));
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
        self.messages.extend(to_all(self.topology, command));
    }

    /// Only the first verdict counts. The store is unlocked before any worker hears it.
    ///
    /// A leader that was frozen or cut off gives none: the others have left to rejoin, and would wait
    /// in vain.
    fn end(&mut self, verdict: Verdict) {
        let is_heard = self.attempt.has_lease() && !self.attempt.is_given_up();
        if !matches!(self.phase, Phase::Ended) && is_heard {
            self.attempt.note_verdict();
            self.publisher = None;
            self.enter(Phase::Ended, Command::End(verdict));
        }
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        self.attempt.keep_publisher(self.publisher.take());
    }
}

fn to_all(topology: Topology, command: Command) -> impl Iterator<Item = (usize, Message)> {
    (0..topology.workers).map(move |to| (to, Message::Command(command.clone())))
}
