//! The loop of a task: one turn runs mail, then paused work, then input.

use std::time::Duration;

use postroom_mailbox::{Mailbox, Panicked, reply};

use super::watch::Watch;
use super::{Exit, Mail, News, Order, Outcome, Report, Snapshots, TaskExecutor};
use crate::checkpoint::{Aligner, Alignment, Barrier};
use crate::event_time::InputId;
use crate::operator::{Call, Read, TaskError};
use crate::status::{Life, Timeline, Wait};

pub(super) enum Turn {
    /// There is more to do at once.
    Busy,
    /// There may be nothing to do until the mailbox says so.
    Waiting,
    Ended(Outcome),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Unopened,
    /// Its job has not said to start yet.
    Held,
    /// With the way to end, once a stop has been asked for.
    Reading(Option<Outcome>),
    /// Input is over, and the operators are finishing or settling.
    Draining(Outcome),
    /// The last snapshot is being taken.
    Sealing(Outcome),
}

pub(super) struct Loop {
    pub(super) executor: TaskExecutor,
    pub(super) mailbox: Mailbox<Mail>,
    pub(super) watch: Watch,
    aligner: Aligner,
    pub(super) snapshots: Snapshots,
    phase: Phase,
    /// A barrier from the handle, which can wait for the sweep under way without holding input.
    next_barrier: Option<Barrier>,
    /// A call from an input, which waits until the records before it have been handled.
    ordered_call: Option<Call>,
    /// Stopping has closed an input, and may have refused records that came before its barrier.
    cut_short: bool,
    /// It has been asked to suspend, and has a snapshot to leave unfinished work in.
    is_suspending: bool,
    /// What was sent to inputs that had ended in an earlier run.
    dropped: usize,
}

impl Loop {
    pub(super) fn new(
        executor: TaskExecutor,
        mut mailbox: Mailbox<Mail>,
        snapshots: Snapshots,
        timeline: Option<Timeline>,
    ) -> Self {
        let lanes = &executor.plan().lanes;
        lanes.iter().for_each(|lane| mailbox.attach(lane.clone()));
        let (mut aligner, mut phase) = (Aligner::new(lanes.len()), Phase::Unopened);
        if let Snapshots::InJob(_) = snapshots {
            phase = Phase::Held;
            // Only other tasks send barriers.
            let pushed = (0..lanes.len()).filter(|lane| !executor.plan().is_exchange_lane(*lane));
            pushed.for_each(|lane| _ = aligner.close(InputId::new(lane)));
        }
        Self {
            watch: Watch::new(&executor, timeline),
            executor,
            mailbox,
            aligner,
            snapshots,
            phase,
            next_barrier: None,
            ordered_call: None,
            cut_short: false,
            is_suspending: false,
            dropped: 0,
        }
    }

    pub(super) fn turn(&mut self) -> Result<Turn, TaskError> {
        self.watch.begin_turn(&self.executor.plan().task);
        let turn = self.work();
        let waits = matches!(turn, Ok(Turn::Waiting));
        let wait = if self.executor.is_settled() { Wait::Input } else { Wait::Room };
        if self.watch.end_turn(waits.then_some(wait)) {
            self.post(match self.phase {
                Phase::Unopened | Phase::Held => Life::Starting,
                Phase::Reading(None) => Life::Running,
                _ => Life::Stopping,
            });
        }
        turn
    }

    fn work(&mut self) -> Result<Turn, TaskError> {
        self.mailbox.resume_input();
        if self.phase == Phase::Unopened {
            self.executor.open();
            self.start();
            self.watch.lap(Some("open"), 0);
            self.executor.check()?;
        }
        self.mailbox.begin_turn();
        while let Some(mail) = self.mailbox.next_in_turn() {
            if let Mail::Stop(Outcome::Cancelled) = mail {
                return Ok(Turn::Ended(Outcome::Cancelled));
            }
            let name = mail.name();
            self.run(mail);
            self.watch.lap(Some(name), 0);
            self.executor.check()?;
        }
        if self.phase == Phase::Held {
            self.mailbox.suspend_input();
            return Ok(Turn::Waiting);
        }
        self.advance();
        let turn = match self.phase {
            Phase::Reading(stop) if self.executor.is_ready() => self.read(stop),
            Phase::Draining(outcome) if self.is_drained(outcome) => self.seal(outcome),
            Phase::Sealing(outcome) if self.is_at_rest() => Turn::Ended(outcome),
            _ => Turn::Waiting,
        };
        self.executor.check()?;
        Ok(if let Turn::Waiting = turn { self.rest() } else { turn })
    }

    /// Carries on with paused work, and with the snapshot under way.
    fn advance(&mut self) {
        let had_work = self.watch.is_drawing() && self.executor.has_paused_work();
        self.executor.advance();
        self.watch.lap(had_work.then_some("timers and paused work"), 0);
        let was_idle = !self.executor.is_sweeping();
        self.snapshots.advance(&mut self.executor);
        self.begin_next_barrier();
        self.watch.lap((!was_idle || self.executor.is_sweeping()).then_some("snapshot"), 0);
    }

    fn post(&mut self, life: Life) {
        self.watch.post(life, &mut self.executor, &self.aligner, self.snapshots.status());
    }

    fn start(&mut self) {
        self.snapshots.start(&mut self.executor);
        self.executor.release();
        self.executor.resume();
        tracing::info!(task = self.executor.plan().task, "running");
        self.phase = Phase::Reading(None);
        if let Some(restored) = self.executor.latest_checkpoint() {
            // Barriers up to the restored one must not block anything.
            _ = self.aligner.skip_to(restored);
        }
        if self.executor.has_input_ended() {
            self.stop_reading(Outcome::Finished);
        }
        for lane in self.executor.ended_lanes() {
            self.dropped += self.executor.plan().lanes[lane].close();
            _ = self.aligner.close(InputId::new(lane));
        }
        // This turn goes on to read, and may never end.
        self.post(Life::Running);
    }

    fn obey(&mut self, order: Order) {
        match (order, self.snapshots.member()) {
            (Order::Open, Some(member)) => {
                self.executor.open();
                if !self.executor.has_failed() {
                    (member.report)(News::Opened);
                }
            }
            (Order::Start, _) => self.start(),
            (Order::Expect(barrier), Some(member)) if barrier.is_last() => {
                member.expect_last(barrier)
            }
            (Order::Expect(barrier), _) => {
                let alignment = self.aligner.expect(barrier);
                self.align(alignment);
            }
            (Order::Open, None) => unreachable!("only a job gives orders"),
        }
    }

    fn run(&mut self, mail: Mail) {
        let in_job = self.snapshots.member().is_some();
        match mail {
            Mail::Probe => self.watch.run_probe(),
            Mail::Timers => self.executor.check_timers(),
            Mail::Call(call) => self.executor.call(call),
            Mail::Checkpoint(savepoint, requester) => self.snapshots.request(savepoint, requester),
            Mail::Order(order) => self.obey(order),
            Mail::Barrier(_) | Mail::Complete(_) | Mail::Abort(_)
                if !in_job && !self.snapshots.check_host_may_lead(&mut self.executor) => {}
            Mail::Barrier(_) | Mail::Abort(_)
                if !in_job && matches!(self.phase, Phase::Sealing(_)) => {}
            Mail::Barrier(barrier) => {
                if let Some(older) = self.next_barrier.take_if(|older| older.id() < barrier.id()) {
                    self.executor.abort(older.id());
                }
                self.next_barrier.get_or_insert(barrier);
                self.begin_next_barrier();
            }
            Mail::Complete(id) => {
                self.executor.complete(id);
                self.snapshots.member().into_iter().for_each(|member| member.complete(id));
            }
            Mail::Abort(id) => {
                let alignment = self.aligner.cancel(id);
                self.align(alignment);
                self.executor.abort(id);
            }
            Mail::Stop(outcome) => self.stop(outcome),
        }
    }

    fn stop(&mut self, outcome: Outcome) {
        tracing::info!(task = self.executor.plan().task, ?outcome, "asked to stop");
        self.is_suspending |= outcome == Outcome::Suspended && self.snapshots.are_kept();
        match self.phase {
            Phase::Reading(stop) => {
                // What other tasks of its job send is read until they stop too.
                let plan = self.executor.plan();
                let pushed = (0..plan.lanes.len()).filter(|lane| !plan.is_exchange_lane(*lane));
                pushed.for_each(|lane| plan.lanes[lane].quiesce());
                self.phase = Phase::Reading(stop.or(Some(outcome)));
                if self.is_suspending {
                    self.executor.begin_suspending();
                }
            }
            Phase::Draining(Outcome::Finished) if self.is_suspending => {
                _ = self.stop_reading(Outcome::Suspended)
            }
            _ => {}
        }
        // Paused work may take long or never end. A checkpoint saves what is done, or times out.
        if outcome == Outcome::Suspended
            && !self.executor.is_settled()
            && self.snapshots.is_idle(&self.executor)
        {
            self.snapshots.request(None, reply().0);
        }
    }

    fn begin_next_barrier(&mut self) {
        if let Some(barrier) = self.next_barrier.take_if(|_| !self.executor.is_sweeping()) {
            let alignment = self.aligner.skip_to(barrier.id());
            self.align(alignment);
            self.snapshots.begin(barrier, &mut self.executor);
        }
    }

    fn read(&mut self, stop: Option<Outcome>) -> Turn {
        if let Some(call) = self.ordered_call.take() {
            self.executor.call(call);
            self.watch.lap(Some("call"), 0);
            return Turn::Busy;
        }
        let before = self.watch.is_drawing().then(|| self.executor.records_read());
        let read = self.executor.read(stop.is_some());
        if let Some(records) = before.map(|before| self.executor.records_read() - before) {
            self.watch.lap(Some("input"), records);
        }
        if let Some(member) = self.snapshots.member()
            && self.executor.is_dry()
        {
            member.run_dry();
        }
        let alignment = match read {
            Read::More => return Turn::Busy,
            Read::CaughtUp | Read::Fetching => return Turn::Waiting,
            Read::Call(call) => {
                self.ordered_call = Some(call);
                return Turn::Busy;
            }
            Read::Ended => return self.stop_reading(Outcome::Finished),
            Read::Interrupted => return self.stop_reading(stop.unwrap_or(Outcome::Suspended)),
            Read::Barrier(input, barrier)
                if self.executor.plan().is_exchange_lane(input.index()) =>
            {
                self.aligner.barrier(input, barrier)
            }
            Read::Barrier(..) | Read::CancelBarrier(_)
                if !self.snapshots.check_host_may_lead(&mut self.executor) =>
            {
                return Turn::Busy;
            }
            Read::Barrier(input, barrier) => self.aligner.barrier(input, barrier),
            Read::CancelBarrier(id) => self.aligner.cancel(id),
            Read::LastBarrier(input) => {
                self.phase = Phase::Reading(Some(Outcome::Suspended));
                self.aligner.close(input)
            }
            Read::Closed { input, cut_short } => {
                self.cut_short |= cut_short && self.snapshots.member().is_none();
                self.aligner.close(input)
            }
        };
        self.align(alignment);
        self.watch.lap(alignment.trigger.map(|_| "barrier"), 0);
        Turn::Busy
    }

    fn align(&mut self, alignment: Alignment) {
        for (index, lane) in self.executor.plan().lanes.iter().enumerate() {
            lane.set_paused(self.aligner.is_blocked(InputId::new(index)));
        }
        if let Some((id, _)) = alignment.abort {
            self.executor.abort(id);
        }
        match alignment.trigger {
            Some(barrier) if self.cut_short => self.executor.abort(barrier.id()),
            Some(barrier) => self.snapshots.begin(barrier, &mut self.executor),
            None => {}
        }
    }

    fn stop_reading(&mut self, outcome: Outcome) -> Turn {
        self.executor.plan().lanes.iter().for_each(|lane| lane.quiesce());
        if outcome == Outcome::Finished && !self.executor.has_input_ended() {
            self.executor.end_input();
        }
        // The end of input may wait long for a call or a timer. A suspension saves how far it has come.
        let outcome = if self.is_suspending { Outcome::Suspended } else { outcome };
        if outcome == Outcome::Suspended {
            self.executor.begin_suspending();
            self.executor.quiesce_timers();
        }
        self.phase = Phase::Draining(outcome);
        Turn::Busy
    }

    fn is_at_rest(&self) -> bool {
        self.executor.is_settled()
            && !self.executor.is_runnable()
            && self.snapshots.is_idle(&self.executor)
    }

    /// A checkpoint under way is no reason to wait: the last one takes its turn after it.
    fn is_drained(&self, outcome: Outcome) -> bool {
        self.executor.is_settled()
            && !self.executor.is_runnable()
            && self.next_barrier.is_none()
            && (outcome != Outcome::Finished || self.executor.has_finished())
    }

    fn seal(&mut self, outcome: Outcome) -> Turn {
        let outcome = if self.executor.has_finished() { Outcome::Finished } else { outcome };
        self.executor.refuse_changes();
        self.snapshots.begin_last(outcome, &mut self.executor);
        self.phase = Phase::Sealing(outcome);
        Turn::Busy
    }

    fn rest(&mut self) -> Turn {
        if self.executor.is_runnable() || self.snapshots.is_runnable(&self.executor) {
            return Turn::Busy;
        }
        if !self.executor.is_ready() || !matches!(self.phase, Phase::Reading(_)) {
            // Input that cannot be read must not wake the task.
            self.mailbox.suspend_input();
        }
        Turn::Waiting
    }

    /// Blocks until there is reason to take another turn.
    pub(super) fn sleep(&mut self) {
        // The timer thread's firing takes two wake-ups in a row, and waking by itself takes one.
        let next = self.executor.clock().is_system().then(|| self.executor.until_next_timer());
        let timeout = next.flatten().filter(|it| !it.is_zero()).unwrap_or(Duration::MAX);
        if !self.mailbox.wait_timeout(timeout) {
            self.executor.check_timers();
        }
    }

    /// Closes inputs, operators and the mailbox, in that order, and then drops them.
    pub(super) fn close(mut self, ended: Result<Outcome, TaskError>) -> Exit {
        self.post(Life::Stopping);
        self.watch.begin_turn(&self.executor.plan().task);
        let mut dropped = self.dropped + self.ordered_call.take().into_iter().count();
        let lanes = self.executor.plan().lanes.clone();
        if let Err(panic) =
            Panicked::catch(|| dropped += lanes.iter().map(|lane| lane.close()).sum::<usize>())
        {
            self.executor.fail(panic.into());
        }
        self.mailbox.quiesce();
        self.mailbox.begin_turn();
        while let Some(mail) = self.mailbox.next_in_turn() {
            match (mail, &ended) {
                (Mail::Call(call), Ok(Outcome::Finished | Outcome::Suspended)) => {
                    self.executor.call(call)
                }
                (Mail::Call(_), _) => dropped += 1,
                _ => {}
            }
        }
        dropped += self.executor.close(matches!(ended, Ok(Outcome::Finished | Outcome::Suspended)));

        let (totals, task) = (self.executor.totals(), self.executor.plan().task.clone());
        let ended = self.executor.check().and(ended);
        self.watch.lap(Some("close"), 0);
        self.watch.end_turn(None);
        self.post(if ended.is_ok() { Life::Ended } else { Life::Failed });
        match &ended {
            Ok(outcome) => tracing::info!(task, ?outcome, "ended"),
            Err(error) => {
                tracing::error!(task, %error, "failed");
                self.watch.board.posted().status.failure = Some(error.to_string());
            }
        }
        let released =
            Panicked::catch(|| drop(self)).map_err(|panic| TaskError::new(&task, None, panic));
        match ended.and_then(|outcome| released.map(|()| outcome)) {
            Ok(outcome) => Ok(Report { outcome, totals, dropped, restarts: 0 }),
            Err(error) => Err(error.with_dropped(dropped)),
        }
    }
}
