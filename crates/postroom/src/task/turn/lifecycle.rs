//! How a task starts, and how it ends: it stops reading, drains, seals a last snapshot, and closes.

use postroom_mailbox::{Panicked, reply};

use super::{Loop, Phase, Turn};
use crate::event_time::InputId;
use crate::runtime::TaskError;
use crate::status::Life;
use crate::task::metrics::Span;
use crate::task::{Exit, Mail, Outcome, Report};

impl Loop {
    /// For a task that is in no job.
    pub(super) fn open(&mut self) {
        self.executor.open_alone();
        if self.end_restore() { self.start() } else { self.phase = Phase::Held }
    }

    /// Returns whether the task may start. If not, a cancel is the next mail.
    pub(super) fn end_restore(&mut self) -> bool {
        !self.restore.take().is_some_and(|restore| restore.end(&mut self.executor))
    }

    pub(super) fn start(&mut self) {
        self.snapshots.start(&mut self.executor);
        self.executor.release();
        self.executor.resume();
        tracing::info!(task = self.executor.plan().task, "running");
        self.phase = Phase::Reading(None);
        if let Some(restored) = self.executor.latest_checkpoint() {
            // Barriers up to the restored one must not block anything.
            _ = self.aligner.skip_to(restored);
        }
        for lane in self.executor.ended_lanes() {
            if self.executor.plan().is_exchange_lane(lane) {
                self.close_lane(lane, true);
            }
            _ = self.aligner.close(InputId::new(lane));
        }
        self.pause_lanes();
        // Posted now, since this turn goes on to read and a hook may never return.
        self.post(Life::Running);
    }

    pub(super) fn stop(&mut self, outcome: Outcome) {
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

    pub(super) fn stop_reading(&mut self, outcome: Outcome) -> Turn {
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

    /// A checkpoint under way is no reason to wait: the last one takes its turn after it.
    pub(super) fn is_drained(&self, outcome: Outcome) -> bool {
        self.executor.is_settled()
            && !self.executor.is_runnable()
            && self.next_barrier.is_none()
            && (outcome != Outcome::Finished || self.executor.has_finished())
    }

    pub(super) fn begin_last_snapshot(&mut self, outcome: Outcome) -> Turn {
        let outcome = if self.executor.has_finished() { Outcome::Finished } else { outcome };
        self.executor.refuse_changes();
        self.snapshots.begin_last(outcome, &mut self.executor);
        self.phase = Phase::LastSnapshot(outcome);
        Turn::Busy
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.executor.is_settled()
            && !self.executor.is_runnable()
            && self.snapshots.is_idle(&self.executor)
    }

    /// Returns how much was dropped. An exchange lane that has ended holds no records, so nothing in
    /// it counts.
    fn close_lane(&self, lane: usize, has_ended: bool) -> usize {
        let plan = self.executor.plan();
        let dropped = plan.lanes[lane].close();
        if has_ended && plan.is_exchange_lane(lane) { 0 } else { dropped }
    }

    /// Closes inputs, operators and the mailbox, in that order, and then drops them.
    pub(in crate::task) fn close(mut self, ended: Result<Outcome, TaskError>) -> Exit {
        self.post(Life::Stopping);
        self.metrics.begin_turn(&self.executor.plan().task);
        let mut dropped = self.ordered_call.take().into_iter().count();
        let (lanes, finished) =
            (0..self.executor.plan().lanes.len(), matches!(ended, Ok(Outcome::Finished)));
        if let Err(panic) =
            Panicked::catch(|| lanes.for_each(|lane| dropped += self.close_lane(lane, finished)))
        {
            self.executor.fail(panic);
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
        self.metrics.end_span(Span::Close, &self.executor);
        self.metrics.end_turn(None);
        self.post(if ended.is_ok() { Life::Ended } else { Life::Failed });
        match &ended {
            Ok(outcome) => tracing::info!(task, ?outcome, "ended"),
            Err(error) => {
                tracing::error!(task, %error, "failed");
                self.metrics.shared.posted().status.failure = Some(error.to_string());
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
