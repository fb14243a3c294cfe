//! One worker's part in a run: it runs the leader's commands on its two chains, without timely.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use postroom::host::{Driver, DriverBuilder, PartStore, RestorePoint};
use postroom::{
    BoxError, Boxed, CheckpointName, Element, Outcome, Panicked, Report, Share, TaskError,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ClusterError;
use crate::attempt::Attempt;
use crate::batch::Batch;
use crate::hosted::{Hosted, Uploaded, spawn_uploader};
use crate::inbound::Inbound;
use crate::leader::Leader;
use crate::message::{Command, LEADER, Message, Topology, Verdict, WorkerEvent};
use crate::outbound::Outbound;
use crate::plan::Plan;
use crate::requests::Unanswered;
use crate::watchdog::Pulse;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Held,
    Running,
    Closing,
    Closed,
}

pub(crate) struct Member<T: 'static> {
    plan: Plan<T>,
    attempt: Arc<Attempt>,
    worker: usize,
    topology: Topology,
    waker: Waker,
    uploaded: Option<Uploaded>,
    /// Only the first worker has one.
    leader: Option<Leader>,
    phase: Phase,
    pub(crate) outbound: Option<Outbound<T>>,
    inbound: Option<Inbound<T>>,
    has_told_finished: bool,
    has_told_stop: bool,
    savepoints: Unanswered,
    failure: Option<BoxError>,
    /// To be sent, each with the worker that it is for.
    pub(crate) messages: Vec<(usize, Message)>,
    pub(crate) exit: Option<Result<Report, ClusterError>>,
}

impl<T: Serialize + DeserializeOwned> Member<T> {
    pub(crate) fn new(
        plan: Plan<T>,
        attempt: Arc<Attempt>,
        worker: usize,
        workers: usize,
        waker: Waker,
    ) -> Self {
        plan.requests.watch(worker, waker.clone());
        let topology = plan.topology(workers);
        let leader = (worker == LEADER)
            .then(|| Leader::new(topology, plan.checkpoints.clone(), Arc::clone(&attempt)));
        Self {
            plan,
            attempt,
            worker,
            topology,
            waker,
            uploaded: None,
            leader,
            phase: Phase::Held,
            outbound: None,
            inbound: None,
            has_told_finished: false,
            has_told_stop: false,
            savepoints: Unanswered::default(),
            failure: None,
            messages: Vec::new(),
            exit: None,
        }
    }

    pub(crate) fn reads(&self) -> bool {
        self.worker < self.topology.readers
    }

    /// No reader starts until every worker is open, so there are chains unless they have failed.
    pub(crate) fn receive(&mut self, epoch: u64, batch: Batch) {
        if let Some(inbound) = &mut self.inbound {
            inbound.receive(epoch, batch);
        }
    }

    pub(crate) fn on_message(&mut self, message: Message) {
        match message {
            Message::Command(Command::End(verdict)) => self.end(verdict),
            Message::Command(command) => self.guard(|it| it.run_command(command)),
            Message::Event(from, event) => {
                self.leader.as_mut().map_or((), |it| it.on_event(from, event))
            }
            Message::Credit(cost) => self.outbound.iter_mut().for_each(|it| it.credit(cost)),
            Message::Saved(ticket, saved) => self.savepoints.answer(ticket, saved),
        }
    }

    /// Returns how long until there is more to do, if nothing wakes it before.
    pub(crate) fn turn(&mut self, frontier: u64, pulse: &Pulse) -> Option<Duration> {
        self.pass_on_requests();
        let leading = self.guard(|it| it.leader.as_mut().map_or(Ok(None), |l| l.turn(&it.waker)));
        self.messages.extend(self.leader.iter_mut().flat_map(|it| it.messages.drain(..)));
        self.guard(|it| it.work(frontier, pulse)).into_iter().chain(leading).min()
    }

    /// Once they run, one worker speaks for its process, so that no stop overtakes a savepoint.
    fn pass_on_requests(&mut self) {
        if self.phase == Phase::Running && !self.plan.requests.is_first(self.worker) {
            return;
        }
        let is_stopping = self.plan.requests.is_stopping();
        while self.phase == Phase::Running
            && let Some((name, responder)) = self.plan.requests.next_savepoint()
        {
            let ticket = self.savepoints.add(responder);
            self.tell(WorkerEvent::SavepointRequested(ticket, name));
        }
        if is_stopping && !std::mem::replace(&mut self.has_told_stop, true) {
            self.tell(WorkerEvent::StopRequested);
        }
    }

    fn tell(&mut self, event: WorkerEvent) {
        self.messages.push((LEADER, Message::Event(self.worker, event)));
    }

    /// Runs `work` unless this worker has failed or lost its lease. An error or a panic fails the worker.
    fn guard<R: Default>(&mut self, work: impl FnOnce(&mut Self) -> Result<R, BoxError>) -> R {
        if self.failure.is_some() || !self.attempt.has_lease() {
            return R::default();
        }
        let result = Panicked::catch(|| work(self)).unwrap_or_else(|panic| Err(panic.into()));
        result.unwrap_or_else(|error| {
            self.tell(WorkerEvent::Failed(error.to_string()));
            (self.failure, self.outbound, self.inbound) = (Some(error), None, None);
            R::default()
        })
    }

    fn run_command(&mut self, command: Command) -> Result<(), BoxError> {
        let reading = self.outbound.as_mut().map(|it| &mut it.chain);
        let mut writing = self.inbound.as_mut().map(|it| &mut it.chain);
        match command {
            Command::Open(topology, restore) => self.open(topology, restore)?,
            Command::Start { assumes_order } => {
                writing
                    .iter_mut()
                    .filter(|_| assumes_order)
                    .for_each(|it| it.driver.assume_order());
                writing.map_or(Ok(()), |it| it.driver.release())?;
                reading.map_or(Ok(()), |it| it.driver.release())?;
                self.phase = Phase::Running;
            }
            Command::Capture(barrier, name) => {
                writing.into_iter().for_each(|it| it.ask_for(barrier, name.clone()));
                reading.into_iter().for_each(|it| it.ask_for(barrier, name.clone()));
            }
            Command::Complete(id) => {
                writing.map_or(Ok(()), |it| it.driver.checkpoint_complete(id))?;
                reading.map_or(Ok(()), |it| it.driver.checkpoint_complete(id))?;
            }
            Command::Abort(id) => {
                writing.map_or(Ok(()), |it| it.driver.push(Element::CancelBarrier(id)))?;
                reading.map_or(Ok(()), |it| it.driver.push(Element::CancelBarrier(id)))?;
            }
            Command::Close => {
                self.attempt.note_closing();
                writing.map_or(Ok(()), |it| it.driver.commit())?;
                reading.map_or(Ok(()), |it| it.driver.commit())?;
                self.phase = Phase::Closing;
            }
            Command::End(_) => unreachable!("`on_message` runs it, even after a failure"),
        }
        Ok(())
    }

    fn open(
        &mut self,
        expected: Topology,
        restore: Option<CheckpointName>,
    ) -> Result<(), BoxError> {
        let Self { worker, topology, .. } = *self;
        if topology != expected {
            return Err(format!(
                "it has {topology}, but the first has {expected}; start all processes alike"
            )
            .into());
        }
        let store = || self.plan.checkpoints.as_ref().map(|it| PartStore::new(it()));
        let point = restore.and_then(|name| Some(store()?.into_restore_point(name))).transpose()?;
        let spawn = |store| spawn_uploader(store, Arc::clone(&self.attempt), self.waker.clone());
        let uploader = store().map(spawn).transpose()?;
        let uploads;
        (uploads, self.uploaded) = uploader.unzip();

        let share = Share::new(worker, topology.workers).ok_or("there are too many workers")?;
        let driver = self.open_chain((self.plan.write)(share)?, share, point.as_ref())?;
        let chain = Hosted::new(driver, topology.writing_part(worker), uploads.clone());
        let inbound = Inbound::new(chain, self.plan.watch.clone(), topology.readers);
        let writing = &self.inbound.insert(inbound).chain.driver;

        if let Some(share) = Share::new(worker, topology.readers) {
            let reading = (self.plan.read)(share)?.feeding(writing);
            let driver = self.open_chain(reading, share, point.as_ref())?;
            let chain = Hosted::new(driver, worker, uploads);
            self.outbound = Some(Outbound::new(chain, &self.plan, worker, topology));
            point.map_or(Ok(()), |point| point.check_restored())?;
        }
        let assumes_order =
            self.outbound.as_ref().is_some_and(|it| it.chain.driver.assumes_order());
        self.tell(WorkerEvent::Opened { assumes_order });
        Ok(())
    }

    fn open_chain<Out: 'static, In: 'static>(
        &self,
        chain: DriverBuilder<Out, Boxed<Out, In>>,
        share: Share,
        point: Option<&RestorePoint>,
    ) -> Result<Driver<Out, Boxed<Out, In>>, TaskError> {
        let chain =
            chain.share(share).key_groups(self.topology.key_groups).waker(self.waker.clone());
        match point {
            Some(point) => chain.restore_part_of(point),
            None if self.topology.checkpointed => chain.checkpointed(),
            None => chain.committed_by_host(),
        }
        .open_held()
    }

    fn work(&mut self, frontier: u64, pulse: &Pulse) -> Result<Option<Duration>, BoxError> {
        while let Some(part) = self.uploaded.as_ref().and_then(|it| it.try_recv().ok()) {
            self.tell(WorkerEvent::Stored(part?));
        }
        let (Some(inbound), Phase::Running | Phase::Closing) = (&mut self.inbound, self.phase)
        else {
            return Ok(None);
        };
        let reading = self.outbound.iter().map(|it| it.chain.driver.progress());
        pulse.watch(|| reading.chain([inbound.chain.driver.progress()]).collect());
        let more = inbound.turn(frontier, &mut self.messages, pulse)?
            | self.outbound.as_mut().map_or(Ok(false), |it| it.turn(pulse))?;
        let writing = &mut inbound.chain.driver;
        let reading = self.outbound.as_mut().map(|it| &mut it.chain.driver);
        let timers =
            [writing.until_next_timer(), reading.as_ref().and_then(|it| it.until_next_timer())];
        // A writer finishes only after every reader has.
        let has_finished = writing.has_finished();
        let is_settled = writing.is_settled() && reading.as_ref().is_none_or(|it| it.is_settled());
        if self.phase == Phase::Closing && is_settled {
            writing.close()?;
            reading.map_or(Ok(()), Driver::close)?;
            self.phase = Phase::Closed;
        }
        let first = self.outbound.as_mut().and_then(Outbound::take_first_record);
        if let Some(fingerprint) = first.filter(|_| self.plan.readers.is_none()) {
            self.tell(WorkerEvent::FirstRecord(fingerprint));
        }
        if has_finished && !std::mem::replace(&mut self.has_told_finished, true) {
            self.tell(WorkerEvent::Finished);
        }
        if self.phase == Phase::Closed {
            self.tell(WorkerEvent::Closed);
        }
        Ok(if more { Some(Duration::ZERO) } else { timers.into_iter().flatten().min() })
    }

    fn end(&mut self, verdict: Verdict) {
        let (inbound, outbound) = (self.inbound.take(), self.outbound.take());
        let report = |outcome| {
            let reading = outbound.map(|it| it.chain.driver.report(outcome));
            Ok(reading.into_iter().chain(inbound.map(|it| it.chain.driver.report(outcome))).sum())
        };
        self.exit = Some(match (self.failure.take(), verdict) {
            (Some(cause), _) => Err(ClusterError::Failed { worker: self.worker, cause }),
            (None, Verdict::Failed { worker, message }) => {
                Err(ClusterError::Failed { worker, cause: message.into() })
            }
            (None, Verdict::Finished) => report(Outcome::Finished),
            (None, Verdict::Suspended) => report(Outcome::Suspended),
            (None, Verdict::Cancelled) => report(Outcome::Cancelled),
        });
    }
}
