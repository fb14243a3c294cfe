//! Matches a snapshot's operators to a chain's by name, and hands each its state.
//!
//! Invariant: saved state is restored, or its loss was allowed, or the restore fails.

use postroom_mailbox::{BoxError, Timestamp};

use super::{Executor, Tail};
use crate::checkpoint::FormatError;
use crate::checkpoint::format::{
    Manifest, OperatorState, Phase, Progress, SnapshotReader, StateInfo,
};
use crate::operator::{Chain, StagePlan};
use crate::state::{RESERVED, RestoreContext};

/// A snapshot to start from.
pub(crate) struct Restore {
    manifest: Manifest,
    reader: SnapshotReader,
}

impl Restore {
    pub(crate) fn new(manifest: Manifest, reader: SnapshotReader) -> Self {
        Self { manifest, reader }
    }

    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Result<Self, FormatError> {
        let (manifest, reader) = SnapshotReader::open_bytes(bytes)?;
        Ok(Self { manifest, reader })
    }
}

#[derive(Debug, thiserror::Error)]
enum Mismatch {
    #[error(
        "the snapshot has {saved} key groups but this task has {found}; \
         build it with `key_groups({saved})`"
    )]
    KeyGroups { saved: u16, found: u16 },
    #[error(
        "the snapshot has state for `{0}`, but no operator has that name; if it was renamed say \
         `formerly(\"{0}\")` after it, and if it was removed say `without_state_of(\"{0}\")`"
    )]
    Operator(String),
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

fn saved_for<'a>(stage: &StagePlan, manifest: &'a Manifest) -> Option<&'a OperatorState> {
    let mut names = [&stage.name].into_iter().chain(&stage.former_names).filter(|_| stage.stateful);
    names.find_map(|name| manifest.operators.iter().find(|operator| operator.name == *name))
}

fn holds_anything(state: &StateInfo) -> bool {
    !state.blocks.is_empty()
}

impl<T, C: Chain<T>, D: Tail<T>> Executor<T, C, D> {
    pub(super) fn begin_restore(&mut self, Restore { manifest, .. }: &Restore) {
        if let Err(mismatch) = self.check_match(manifest) {
            return self.fail(mismatch.into());
        }
        self.rt.clock.never_before(manifest.time);
        self.input_ended = manifest.input_ended;
        (self.barriers.latest, self.barriers.completed) = (Some(manifest.id), Some(manifest.id));

        self.stages().for_each(|index| self.restore_progress(index, manifest));
        for (index, plan) in self.rt.plan.stages.iter().enumerate().rev() {
            let stage = &mut self.rt.stages[index];
            if stage.progress.phase > Phase::Running {
                stage.input_ended = true;
                stage.quiesce_timers();
                // A stage that is not in the snapshot must not emit into one that has ended.
                for input in &plan.inputs {
                    self.rt.stages[*input].progress.phase = Phase::Finished;
                }
            }
        }
        self.restored_finished = self.has_finished();
    }

    /// A stage that is not in the snapshot is where its inputs are, since nothing is in flight.
    fn restore_progress(&mut self, index: usize, manifest: &Manifest) {
        let plan = &self.rt.plan.stages[index];
        let (mut progress, mut idle) = (Progress::default(), (manifest.idle, manifest.idle));
        if let Some(saved) = saved_for(plan, manifest) {
            (progress, idle) = (saved.progress, saved.idle.unwrap_or(idle));
            if self.rt.plan.resets_watermarks && progress.watermark < Timestamp::MAX {
                (progress.watermark, progress.forwarded) = (Timestamp::MIN, Timestamp::MIN);
            }
        } else if !plan.inputs.is_empty() {
            let (watermark, all_idle) = self.rt.time_into(index);
            let reached = plan.inputs.iter().map(|input| self.rt.stages[*input].reached()).max();
            progress.forwarded = reached.unwrap_or(Timestamp::MIN);
            progress.watermark = watermark;
            progress.forward(watermark);
            idle = (all_idle, all_idle);
        }
        let stage = &mut self.rt.stages[index];
        (stage.progress, stage.settled) = (progress, progress.forwarded);
        (stage.idle, stage.forwarded_idle) = idle;
    }

    fn check_match(&self, manifest: &Manifest) -> Result<(), Mismatch> {
        if manifest.key_groups != self.key_groups {
            return Err(Mismatch::KeyGroups { saved: manifest.key_groups, found: self.key_groups });
        }
        let plan = self.plan();
        let claimed = plan.stages.iter().filter_map(|stage| saved_for(stage, manifest));
        let known: Vec<_> = claimed.map(|saved| &saved.name).chain(&plan.removed).collect();
        let orphan = manifest
            .operators
            .iter()
            .find(|saved| !known.contains(&&saved.name) && saved.states.iter().any(holds_anything));
        orphan.map_or(Ok(()), |orphan| Err(Mismatch::Operator(orphan.name.clone())))
    }

    pub(super) fn restore_stage(
        &mut self,
        index: usize,
        Restore { manifest, reader }: &mut Restore,
    ) {
        let Some(saved) = saved_for(&self.rt.plan.stages[index], manifest) else { return };
        let mut cx = RestoreContext::new(manifest, saved, reader);
        let restored = self.run_stage(index, |stage, _| -> Result<(), BoxError> {
            stage.restore(&mut cx)?;
            // A table is listed last, and says the most about what the operator was.
            let left = cx.into_unclaimed().into_iter().rfind(|state| holds_anything(state));
            left.map_or(Ok(()), |state| Err(Mismatch::unclaimed(state).into()))
        });
        if let Some(Err(cause)) = restored {
            self.rt.fail(Some(index), cause);
        }
    }
}
