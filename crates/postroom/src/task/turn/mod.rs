//! The loop of a task: one turn runs mail, then paused work, then input.

mod input;
mod lifecycle;
mod mail;

use std::sync::Arc;
use std::time::Duration;

use postroom_mailbox::Mailbox;

use super::metrics::{Span, TaskMetrics};
use super::restore::{Canceller, Restore};
use super::turn_clock::TurnClock;
use super::{Mail, Outcome, Snapshots, TaskExecutor};
use crate::checkpoint::{Aligner, Barrier};
use crate::event_time::InputId;
use crate::recording::Step;
use crate::runtime::{Call, TaskError};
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
    /// Its job has not said to start yet, or it was cancelled while it restored.
    Held,
    /// It holds the outcome that a stop has asked for, if one has.
    Reading(Option<Outcome>),
    /// Input is over, and the operators are finishing or settling.
    Draining(Outcome),
    /// The last snapshot is being taken.
    LastSnapshot(Outcome),
}

pub(super) struct Loop {
    pub(super) executor: TaskExecutor,
    pub(super) mailbox: Mailbox<Mail>,
    pub(super) metrics: TaskMetrics,
    /// Only in a task that records.
    turn_clock: Option<Box<TurnClock>>,
    aligner: Aligner,
    pub(super) snapshots: Snapshots,
    phase: Phase,
    restore: Option<Arc<Restore>>,
    /// A barrier from the handle, which can wait for the sweep under way without holding input.
    next_barrier: Option<Barrier>,
    /// A call from an input, which waits until the records before it have been handled.
    ordered_call: Option<Call>,
    /// Stopping has closed an input, and may have refused records that came before its barrier.
    cut_short: bool,
    /// It has been asked to suspend, and has a snapshot to leave unfinished work in.
    is_suspending: bool,
}

impl Loop {
    pub(super) fn new(
        mut executor: TaskExecutor,
        mut mailbox: Mailbox<Mail>,
        snapshots: Snapshots,
        timeline: Option<Timeline>,
        turn_clock: Option<Box<TurnClock>>,
        canceller: &Canceller,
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
        let is_stored = snapshots.upload().is_some();
        let clock = turn_clock.as_ref().map_or(executor.clock(), |it| &it.real).clone();
        let metrics = TaskMetrics::new(&mut executor, clock, timeline);
        Self {
            restore: Restore::watch(&mut executor, &metrics.shared, canceller, is_stored),
            metrics,
            turn_clock,
            executor,
            mailbox,
            aligner,
            snapshots,
            phase,
            next_barrier: None,
            ordered_call: None,
            cut_short: false,
            is_suspending: false,
        }
    }

    /// One turn: mail, then paused work, then input.
    fn work(&mut self) -> Result<Turn, TaskError> {
        self.mailbox.set_input_suspended(false);
        if let Some(clock) = &mut self.turn_clock {
            self.executor.rt.note(Step::Turn(clock.begin_turn()));
        }
        if self.phase == Phase::Unopened {
            self.step(Span::Open, Self::open)?;
        }

        self.mailbox.begin_turn();
        while let Some(mail) = self.mailbox.next_in_turn() {
            if let Mail::Stop(Outcome::Cancelled) = mail {
                return Ok(Turn::Ended(Outcome::Cancelled));
            }
            self.step(Span::Mail(mail.name()), |task| task.run(mail))?;
        }
        if self.phase == Phase::Held {
            self.mailbox.set_input_suspended(true);
            return Ok(Turn::Waiting);
        }

        self.step(Span::PausedWork, |task| task.executor.advance())?;
        self.step(Span::Snapshot, Self::advance_snapshot)?;

        let turn = match self.phase {
            Phase::Reading(stop) if self.executor.is_ready() => self.read(stop)?,
            Phase::Draining(outcome) if self.is_drained(outcome) => {
                self.begin_last_snapshot(outcome)
            }
            Phase::LastSnapshot(outcome) if self.is_at_rest() => Turn::Ended(outcome),
            _ => Turn::Waiting,
        };
        self.end_turn(turn)
    }

    /// Runs one step of a turn, and then returns any failure that it has latched in the executor.
    #[inline]
    fn step<R>(&mut self, span: Span, step: impl FnOnce(&mut Self) -> R) -> Result<R, TaskError> {
        self.metrics.begin_span(span, &self.executor);
        let result = step(self);
        self.metrics.end_span(span, &self.executor);
        self.executor.check().map(|()| result)
    }

    /// Takes one turn, and keeps its times.
    pub(super) fn turn(&mut self) -> Result<Turn, TaskError> {
        self.metrics.begin_turn(&self.executor.plan().task);
        let turn = self.work();
        let waits = matches!(turn, Ok(Turn::Waiting));
        let wait = if self.executor.is_settled() { Wait::Input } else { Wait::Room };
        if self.metrics.end_turn(waits.then_some(wait)) {
            self.post(match self.phase {
                Phase::Unopened | Phase::Held => Life::Starting,
                Phase::Reading(None) => Life::Running,
                _ => Life::Stopping,
            });
        }
        turn
    }

    fn advance_snapshot(&mut self) {
        self.snapshots.advance(&mut self.executor);
        self.begin_next_barrier();
    }

    fn post(&mut self, life: Life) {
        self.metrics.post(life, &mut self.executor, &self.aligner, self.snapshots.status());
    }

    /// Passes on what the turn has changed. A task waits only if none of that gives it more to do.
    fn end_turn(&mut self, turn: Turn) -> Result<Turn, TaskError> {
        if let Some(clock) = &mut self.turn_clock {
            let waits = matches!(turn, Turn::Waiting);
            clock
                .end_turn(self.executor.clock(), waits)
                .unwrap_or_else(|error| self.executor.fail(error));
        }
        self.executor.check()?;
        let has_opened = self.executor.has_shut_gates() && self.look_at_gates();
        let has_changed = self.snapshots.report_change(&mut self.executor);
        let Turn::Waiting = turn else { return Ok(turn) };
        let is_runnable = self.executor.is_runnable() || self.snapshots.is_runnable(&self.executor);
        if has_opened || has_changed || is_runnable {
            return Ok(Turn::Busy);
        }
        if !self.executor.is_ready() || !matches!(self.phase, Phase::Reading(_)) {
            // Input that cannot be read must not wake the task.
            self.mailbox.set_input_suspended(true);
        }
        Ok(Turn::Waiting)
    }

    /// Blocks until there is reason to take another turn.
    pub(super) fn sleep(&mut self) {
        // Waking itself when a timer is due is quicker than having the timer thread wake up first.
        let next = self.executor.clock().is_system().then(|| self.executor.until_next_timer());
        let timeout = next.flatten().filter(|it| !it.is_zero()).unwrap_or(Duration::MAX);
        if !self.mailbox.wait_timeout(timeout) {
            self.executor.check_timers();
        }
    }
}
