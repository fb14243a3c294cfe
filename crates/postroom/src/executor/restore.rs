//! Matches a snapshot's operators to a chain's by name, and hands each its state.
//!
//! Invariant: saved state is restored, or its loss was allowed, or the restore fails.

use postroom_mailbox::{BoxError, Timestamp};

use super::{Executor, Tail};
use crate::chain::Chain;
use crate::checkpoint::format::{Manifest, OperatorState, Phase, Progress, StateInfo};
use crate::checkpoint::{FormatError, RestorePoint, Share};
use crate::operator::Element;
use crate::runtime::{Hook, InputPhase, Milestone, StagePlan, StageState};
use crate::state::{RESERVED, RestoreContext};

#[derive(Debug, thiserror::Error)]
enum Mismatch {
    #[error(
        "the snapshot has {saved} key groups but this task has {found}; \
         build it with `key_groups({saved})`"
    )]
    KeyGroups { saved: u16, found: u16 },
    #[error(
        "the snapshot lacks some of the tasks that ran `{0}`; restore from all of them together"
    )]
    Tasks(String),
    #[error(
        "the snapshot has a state `{0}` that the operator did not load; load it in `restore`, \
         even if only to drop it"
    )]
    State(String),
    #[error(
        "the snapshot has a state `{0}`, which another kind of operator saved; change the \
         operator back, or rename it to start it empty"
    )]
    Kind(String),
}

impl Mismatch {
    fn unclaimed(state: &StateInfo) -> Self {
        let name = state.name.clone();
        if name.starts_with(RESERVED) { Self::Kind(name) } else { Self::State(name) }
    }
}

/// What each task saved for a stage, in their order.
fn saved_for<'a>(stage: &StagePlan, manifest: &'a Manifest) -> Vec<&'a OperatorState> {
    let names = [&stage.name].into_iter().chain(&stage.former_names).filter(|_| stage.stateful);
    let named =
        |name: &String| Vec::from_iter(manifest.operators.iter().filter(|it| it.name == *name));
    let mut tasks = names.map(named).find(|tasks| !tasks.is_empty()).unwrap_or_default();
    tasks.sort_by_key(|task| task.share);
    tasks
}

/// Whether a source has given records, and has saved nothing of its own.
pub(crate) fn lacks_position(source: &OperatorState) -> bool {
    source.progress.records_read > 0 && source.states.iter().all(|it| it.name.starts_with(RESERVED))
}

/// A task's progress after a rescaling: the lowest watermark of all the old tasks, and the counters
/// and watermark holds of the old tasks that are assigned to it.
fn rescale(tasks: &[&OperatorState], share: Share) -> Progress {
    let (last, phase) = (Timestamp::MAX, Phase::Finished);
    let mut merged = Progress { phase, watermark: last, forwarded: last, ..Progress::default() };
    merged.reopens = tasks.iter().all(|task| task.progress.reopens);
    merged.was_finished = tasks.iter().all(|task| task.progress.was_finished);
    for OperatorState { share: old, progress, .. } in tasks {
        merged.phase = merged.phase.min(progress.phase);
        merged.watermark = merged.watermark.min(progress.watermark);
        merged.forwarded = merged.forwarded.min(progress.forwarded);
        merged.reached = merged.reached.max(progress.reached);
        if share.is_dealt(old.index()) {
            merged.hold = merged.hold.min(progress.hold);
            merged.records_read += progress.records_read;
            merged.late_records += progress.late_records;
            merged.bad_records += progress.bad_records;
            merged.records_ahead += progress.records_ahead;
        }
    }
    merged
}

impl<T, C: Chain<T>, D: Tail<T>> Executor<T, C, D> {
    pub(super) fn begin_restore(&mut self, point: &RestorePoint) {
        if let Err(mismatch) = self.check_match(point) {
            return self.fail(mismatch);
        }
        let manifest = &*point.manifest;
        self.rt.settings.clock.never_before(manifest.time);
        // Every input signals its end again after a restore, except a host that pushes into one driver.
        if manifest.input_ended && self.rt.settings.alone && !self.plan().reads {
            self.rt.lifecycle.reach(Milestone::InputEnded);
        }
        self.rt.settings.spent = point.spent.clone();
        (self.barriers.latest, self.barriers.completed) = (Some(manifest.id), Some(manifest.id));

        self.stages().for_each(|index| self.restore_progress(index, manifest));
        for (index, plan) in self.rt.plan.stages.iter().enumerate().rev() {
            let stage = &mut self.rt.stages[index];
            if stage.progress.has_met_end() {
                if !stage.progress.reopens {
                    stage.ending.note_final_results();
                }
                stage.ending.note_default(Hook::Watermark);
            }
            if stage.progress.phase > Phase::Running {
                // A source with no saved position would give its old records again. They would be
                // refused as new input, and so fail a task whose other inputs go on.
                let stays_ended = !manifest.input_ended
                    && plan.lanes.is_empty()
                    && saved_for(plan, manifest).into_iter().any(lacks_position);
                if self.rt.plan.is_input(index) && !stays_ended {
                    stage.input = InputPhase::Unconfirmed;
                } else {
                    stage.input = InputPhase::Ended;
                    stage.timers.quiesce();
                }
                // A stage that is not in the snapshot must not emit into one that has ended.
                for input in &plan.inputs {
                    self.rt.stages[*input].progress.phase = Phase::Finished;
                }
            }
        }
        if let Some(time) = self.feeding_stage().map(|it| it.progress.forwarded)
            && time > Timestamp::MIN
        {
            self.tail.mark(Element::Watermark(time));
        }
    }

    /// Call it once the operators are open, since a restored silence may end there.
    pub(super) fn repeat_idleness(&mut self) {
        if self.feeding_stage().is_some_and(|it| it.forwarded_idle) {
            self.tail.mark(Element::Idle);
        }
    }

    /// The last stage, if it feeds other chains. They save no watermark or idleness, and must be told again.
    fn feeding_stage(&self) -> Option<&StageState> {
        self.plan().tail.filter(|_| !self.rt.settings.alone).map(|tail| &self.rt.stages[tail])
    }

    /// What a stage restores from, and its share of that. A broadcast source takes its position
    /// from the same old task as the broadcast state, since that state holds all it had read.
    fn own_part<'a>(
        &self,
        index: usize,
        manifest: &'a Manifest,
    ) -> (Vec<&'a OperatorState>, Share) {
        let tasks = saved_for(&self.plan().stages[index], manifest);
        match self.rt.settings.share.index().checked_rem(tasks.len()) {
            Some(own) if self.plan().is_broadcast_source(index) => (vec![tasks[own]], Share::WHOLE),
            _ => (tasks, self.rt.settings.share),
        }
    }

    /// The bytes that it restores: those of its key groups, and its share of the plain states.
    pub(crate) fn size_of_own_part(&self, point: &RestorePoint) -> u64 {
        let (manifest, mut size) = (&*point.manifest, 0_u64);
        for (tasks, share) in self.stages().map(|index| self.own_part(index, manifest)) {
            let groups = share.key_groups(manifest.key_groups);
            for task in tasks {
                let is_dealt = share.is_dealt(task.share.index());
                let blocks = task.states.iter().flat_map(StateInfo::all_blocks);
                let own =
                    blocks.filter(|it| it.key_group.map_or(is_dealt, |it| groups.contains(&it)));
                size = own.map(|block| block.length).fold(size, u64::saturating_add);
            }
        }
        size
    }

    /// For a restore that was cut short on purpose. The chain is then fit only to be closed.
    pub(crate) fn forget_failure(&mut self) {
        self.rt.failure = Default::default();
    }

    /// A stage with no saved state takes its progress from its inputs, since nothing is in flight.
    fn restore_progress(&mut self, index: usize, manifest: &Manifest) {
        let (tasks, share) = self.own_part(index, manifest);
        let plan = &self.rt.plan.stages[index];
        let (mut progress, mut idle) = (Progress::default(), (manifest.idle, manifest.idle));
        let is_head = plan.inputs.is_empty();
        if !tasks.is_empty() {
            let is_rescaled = tasks.len() != share.count();
            (progress, idle) = match is_rescaled {
                true => (rescale(&tasks, share), (false, false)),
                false => (tasks[share.index()].progress, tasks[share.index()].idle.unwrap_or(idle)),
            };
            let starts_afresh =
                self.rt.plan.resets_watermarks || is_rescaled && is_head && self.rt.plan.reads;
            progress.reached.take_if(|_| self.rt.plan.resets_watermarks);
            if starts_afresh && progress.watermark < Timestamp::MAX {
                (progress.watermark, progress.forwarded) = (Timestamp::MIN, Timestamp::MIN);
            }
        } else if !is_head {
            let (watermark, all_idle) = self.rt.time_into(index);
            let reached = plan.inputs.iter().map(|input| self.rt.stages[*input].reached()).max();
            progress.forwarded = reached.unwrap_or(Timestamp::MIN);
            progress.watermark = watermark;
            progress.forward(watermark);
            idle = (all_idle, all_idle);
        }
        // What other chains send it counts as active until they say otherwise again.
        let is_source = plan.stateful && self.rt.plan.reads;
        let may_be_idle =
            if is_head { self.rt.settings.alone || is_source } else { self.rt.time_into(index).1 };
        if !may_be_idle {
            idle = (false, false);
        }
        let stage = &mut self.rt.stages[index];
        (stage.progress, stage.settled) = (progress, progress.forwarded);
        (stage.idle, stage.forwarded_idle) = idle;
    }

    fn check_match(&self, point: &RestorePoint) -> Result<(), BoxError> {
        let (plan, manifest) = (self.plan(), &*point.manifest);
        if manifest.key_groups != self.rt.settings.key_groups {
            let (saved, found) = (manifest.key_groups, self.rt.settings.key_groups);
            return Err(Mismatch::KeyGroups { saved, found }.into());
        }
        if !manifest.has_possible_counts() {
            let problem = "it counts more records than there can have been";
            return Err(FormatError::damaged("the snapshot", problem).into());
        }
        for tasks in plan.stages.iter().map(|stage| saved_for(stage, manifest)) {
            let shares = (0..tasks.len()).map(|index| Share::new(index, tasks.len()));
            if !shares.eq(tasks.iter().map(|task| Some(task.share))) {
                return Err(Mismatch::Tasks(tasks[0].name.clone()).into());
            }
            point.claim(tasks.iter().take(1).map(|task| &task.name));
        }
        point.claim(plan.removed.iter());
        if self.rt.settings.alone {
            point.check_restored()?;
        }
        Ok(())
    }

    pub(super) fn restore_stage(&mut self, index: usize, point: &RestorePoint) {
        let (tasks, share) = self.own_part(index, &point.manifest);
        if tasks.is_empty() {
            return;
        }
        let watermark = self.rt.stages[index].progress.watermark;
        let mut cx = RestoreContext::new(point, &tasks, share, watermark);
        cx.key_group_watermarks.take_if(|_| self.rt.plan.resets_watermarks);
        let restored = self.run_stage(index, |stage, _| -> Result<(), BoxError> {
            stage.restore(&mut cx)?;
            // A table is listed last, and says the most about what the operator was.
            let left = cx.into_unclaimed().rfind(|state| !state.is_empty());
            left.map_or(Ok(()), |state| Err(Mismatch::unclaimed(state).into()))
        });
        if let Some(Err(cause)) = restored {
            self.rt.fail(Some(index), cause);
        }
    }
}
