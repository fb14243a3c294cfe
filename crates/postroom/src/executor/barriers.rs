//! A barrier's way through a chain: hooks head to tail, the barrier downstream, capture tail to
//! head, and then a sweep that runs beside later records.
//!
//! Invariant: an operator that the barrier has passed does not run until the capture, and the
//! barrier passes none whose overflow holds anything. So nothing in flight escapes the snapshot.

use std::sync::atomic::Ordering::Acquire;
use std::task::Poll;

use super::{Executor, LONG_TURN, PendingBarrier, Sweep, Tail, lacks_position};
use crate::chain::{Chain, Notice, PolledHook};
use crate::checkpoint::format::{Base, Manifest, OperatorState, SnapshotWriter};
use crate::checkpoint::{Barrier, CheckpointId, CheckpointNotice};
use crate::operator::Element;
use crate::recording::Step;
use crate::runtime::Settings;
use crate::state::SnapshotContext;

impl<T, C: Chain<T>, D: Tail<T>> Executor<T, C, D> {
    pub(crate) fn latest_checkpoint(&self) -> Option<CheckpointId> {
        self.barriers.latest
    }

    /// Puts a barrier after all input so far, unless its id is not above the latest. An older
    /// barrier that is still waiting is aborted.
    pub(crate) fn barrier(&mut self, barrier: Barrier) -> bool {
        if self.barriers.latest >= Some(barrier.id()) {
            return false;
        }
        if let Some(older) = self.barriers.pending {
            self.abort(older.barrier.id());
        }
        self.rt.note(Step::Barrier(barrier));
        self.barriers.latest = Some(barrier.id());
        self.barriers.pending = Some(PendingBarrier { barrier, stage: 0 });
        self.rt.flow.stall();
        self.rt.flow.run_again();
        true
    }

    pub(crate) fn advance_barrier(&mut self) {
        if !self.barriers.holds_operators() {
            return;
        }
        self.rt.note(Step::PassBarrier);
        self.rt.flow.set_passing_barrier(true);
        // Operators resume only if the barrier is stuck, so that it overtakes a long firing.
        if let Some(stuck) = self.pass_stages() {
            self.resume_from(stuck);
            self.pass_stages();
        }
        self.rt.flow.set_passing_barrier(false);
        self.notice_overfull();
    }

    /// Polls readiness again, since an operator may have overfilled to let the barrier pass.
    fn notice_overfull(&mut self) {
        if self.barriers.pending.is_none() && self.rt.flow.take_overfilled() {
            self.resume();
        }
    }

    /// Returns the stage at which the barrier is stuck, if it is.
    fn pass_stages(&mut self) -> Option<usize> {
        let PendingBarrier { barrier, stage: first } = self.barriers.pending?;
        for stage in first..self.stages().end {
            if self.run_stage(stage, |it, rt| it.poll_hook(PolledHook::BeforeBarrier(barrier), rt))
                != Some(true)
            {
                self.barriers.pending = Some(PendingBarrier { barrier, stage });
                return Some(stage);
            }
        }
        self.barriers.pending = None;
        self.rt.flow.unstall();
        self.rt.flow.end_barrier();
        self.tail.mark(Element::Barrier(barrier));
        self.stages()
            .for_each(|index| _ = self.run_stage(index, |it, rt| it.pass_barrier(barrier, rt)));
        self.capture(barrier);
        None
    }

    fn capture(&mut self, barrier: Barrier) {
        let mut heads =
            self.stages().filter(|index| self.plan().stages[*index].inputs.is_empty()).peekable();
        let all_idle = heads.peek().is_some() && heads.all(|index| self.rt.stages[index].idle);
        let Settings { clock, key_groups, has_base, .. } = &self.rt.settings;
        let base = match has_base.as_ref().map(|it| it.load(Acquire)) {
            None => Base::Never,
            Some(false) => Base::Missing,
            Some(true) => Base::Present,
        };
        let manifest = Manifest::new(barrier.id(), clock.now(), *key_groups);
        let manifest = Manifest { input_ended: self.has_input_ended(), idle: all_idle, ..manifest };
        let mut writer = SnapshotWriter::new(manifest, base);
        let mut stages = Vec::new();
        for index in self.stages().rev() {
            let (plan, state) = (&self.rt.plan.stages[index], &self.rt.stages[index]);
            if !plan.stateful {
                continue;
            }
            let (name, place) = (plan.name.clone(), writer.manifest.operators.len());
            let idle =
                Some((state.idle, state.forwarded_idle)).filter(|it| *it != (all_idle, all_idle));
            writer.manifest.operators.push(OperatorState {
                name,
                share: self.rt.settings.share,
                progress: state.save(plan),
                floors: Vec::new(),
                idle,
                states: Vec::new(),
            });
            stages.push((index, place));
            self.run_stage(index, |stage, rt| {
                if let Err(cause) = stage.snapshot(&mut SnapshotContext::new(&mut writer, place)) {
                    rt.fail(Some(index), cause);
                }
            });
            // A source that saves no position would give its old input again.
            let saved = &mut writer.manifest.operators[place];
            saved.progress.reopens &= !(self.rt.stages[index].has_run_out && lacks_position(saved));
        }
        self.rt.receipts.captured(barrier.id());
        self.watch_for_changes();
        self.note_start(Some(barrier.id()), true);
        self.barriers.sweep = Some(Sweep { writer, stages, steps: 16 });
    }

    pub(crate) fn is_sweeping(&self) -> bool {
        self.barriers.sweep.is_some()
    }

    /// Resumes with few steps if they are slow, since the sweep gets only one slice in each turn.
    pub(super) fn resume_beside_sweep(&mut self, steps: u32) {
        let (budget, start) = (self.rt.flow.budget(), self.monotonic());
        self.rt.flow.set_budget(steps.min(budget));
        self.resume_all();
        let steps = match self.monotonic().saturating_sub(start) {
            took if took > LONG_TURN => steps.div_ceil(2),
            _ if self.is_runnable() => budget.min(steps * 2),
            _ => steps,
        };
        self.barriers.sweep.iter_mut().for_each(|sweep| sweep.steps = steps);
        if !self.has_failed() {
            self.rt.flow.set_budget(budget);
        }
    }

    /// The operator at which a barrier waits, if one does.
    pub(crate) fn barrier_waits_at(&self) -> Option<&str> {
        Some(&self.plan().stages.get(self.barriers.pending?.stage)?.name)
    }

    /// The barrier that is on its way through the operators, and the stage that it has come to.
    pub(crate) fn pending_barrier(&self) -> Option<(CheckpointId, usize)> {
        self.barriers.pending.map(|pending| (pending.barrier.id(), pending.stage))
    }

    pub(crate) fn snapshot_writer(&mut self) -> Option<&mut SnapshotWriter> {
        Some(&mut self.barriers.sweep.as_mut()?.writer)
    }

    /// Gathers what has been encoded of the snapshot under way and, with `advance`, one short slice
    /// more of each table. Returns the snapshot once it is whole.
    pub(crate) fn sweep(&mut self, advance: bool) -> Option<SnapshotWriter> {
        let mut sweep = self.barriers.sweep.take()?;
        let slots = if advance { self.rt.flow.budget() } else { 0 };
        sweep.stages.retain(|&(index, place)| {
            let cx = &mut SnapshotContext::new(&mut sweep.writer, place);
            let swept = self
                .run_stage(index, |stage, _| stage.table().map(|table| table.0.sweep(slots, cx)));
            if let Some(Some(Poll::Ready(Err(cause)))) = swept {
                self.rt.fail(Some(index), cause);
                return false;
            }
            matches!(swept, Some(Some(Poll::Pending)))
        });
        if !sweep.stages.is_empty() {
            self.barriers.sweep = Some(sweep);
            return None;
        }
        self.rt.note(Step::EndSweep);
        if self.barriers.pending.is_some() {
            self.rt.flow.run_again();
        }
        (!self.rt.has_failed()).then_some(sweep.writer)
    }

    /// Tells the operators that a checkpoint is durable, unless they know of it or of a later one.
    pub(crate) fn complete(&mut self, id: CheckpointId) {
        if self.barriers.completed < Some(id) && !self.rt.has_failed() {
            self.rt.note(Step::Complete(id));
            self.barriers.completed = Some(id);
            self.rt.receipts.completed(id);
            self.notify_all(&Notice::Complete(CheckpointNotice::new(id)));
            self.rt.flow.run_again();
        }
    }

    /// Gives up a checkpoint, whether it has begun or not.
    pub(crate) fn abort(&mut self, id: CheckpointId) {
        let barriers = &mut self.barriers;
        if barriers.completed >= Some(id) || barriers.aborted == Some(id) || self.rt.has_failed() {
            return;
        }
        self.rt.note(Step::Abort(id));
        (barriers.latest, barriers.aborted) = (barriers.latest.max(Some(id)), Some(id));
        if barriers.pending.take_if(|pending| pending.barrier.id() == id).is_some() {
            self.rt.flow.unstall();
        }
        let sweep = barriers.sweep.take_if(|sweep| sweep.writer.manifest.id == id);
        for (index, _) in sweep.into_iter().flat_map(|sweep| sweep.stages) {
            self.run_stage(index, |stage, _| stage.table().map(|table| table.0.abort_snapshot()));
        }
        self.rt.flow.end_barrier();
        self.tail.mark(Element::CancelBarrier(id));
        self.notify_all(&Notice::Aborted(CheckpointNotice::new(id)));
        self.notice_overfull();
        self.rt.flow.run_again();
    }
}
