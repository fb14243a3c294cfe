//! Runs a chain as a recording says, with no mailbox, on a clock of its own.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::Waker;

use postroom_mailbox::{MailFlag, ManualClock};

use crate::chain::Boxed;
use crate::checkpoint::{CheckpointError, CheckpointId, RestorePoint};
use crate::executor::Executor;
use crate::recording::{Entry, Recording, Start, Step};
use crate::runtime::{Directory, Host, Nowhere, Plan, Settings, TaskError};

/// A [replay](crate::Pipeline::replay) that went as the recorded run did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Replayed {
    /// The checkpoint that it started from, or `None` if it started with no state.
    pub checkpoint: Option<CheckpointId>,
    /// The error or panic of an operator that ended both runs, if one did.
    pub failure: Option<TaskError>,
}

/// Why a [replay](crate::Pipeline::replay) is not the run that was recorded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The bytes are damaged, or are no recording of this version of postroom.
    #[error(
        "the recording is damaged, or is not of postroom {}; replay it with the version that made it",
        env!("CARGO_PKG_VERSION")
    )]
    Unreadable,
    /// The pipeline has other operators than the recorded one.
    #[error("the recording is of {recorded:?}, but this is {found:?}; build the same chain")]
    #[non_exhaustive]
    OtherChain {
        /// The names of the recorded operators.
        recorded: Vec<String>,
        /// Those of the pipeline's.
        found: Vec<String>,
    },
    /// The recording does not reach back to any checkpoint that it could start from.
    #[error(
        "the recording reaches back to no checkpoint; give `record` more bytes, or take checkpoints \
         more often"
    )]
    NoStart,
    /// The pipeline has none of the checkpoints that the recording can start from.
    #[error(
        "the recording starts from checkpoint {0}, which the pipeline lacks; give it that with \
         `restore` or `checkpoints`, and have the task `retain` more if it was deleted"
    )]
    NoCheckpoint(CheckpointId),
    /// The checkpoint could not be read.
    #[error(transparent)]
    Checkpoint(CheckpointError),
    /// The named operator took a call, and a closure cannot be recorded.
    #[error(
        "`{0}` took a call, which cannot be replayed; send changes through a source, or replay from a \
         later checkpoint"
    )]
    Call(String),
    /// The replay did something else than the recorded run, and was stopped.
    #[error(
        "the replay diverged in step {step}: {difference}. It needs the same code and input, and operators \
         that save all their state and wait for nothing outside the task"
    )]
    #[non_exhaustive]
    Diverged {
        /// How many steps it had taken.
        step: usize,
        /// What was different.
        difference: String,
    },
    /// The pipeline could not be built or restored, or failed in another way than the recorded run.
    #[error("the replay failed, and not as the recorded run did: {0}")]
    Failed(TaskError),
}

/// `find` gives the first of some checkpoints that the pipeline has.
pub(crate) fn replay(
    chain: Boxed<Infallible>,
    plan: Plan,
    mut settings: Settings,
    recording: &[u8],
    find: impl FnOnce(&[CheckpointId]) -> Result<Option<RestorePoint>, CheckpointError>,
) -> Result<Replayed, ReplayError> {
    let Recording { chain: recorded, is_checkpointed, mut entries, failure, .. } =
        Recording::from_bytes(recording).ok_or(ReplayError::Unreadable)?;
    if recorded != plan.outline() {
        return Err(ReplayError::OtherChain { recorded, found: plan.outline() });
    }
    let starts = entries.iter().enumerate().filter_map(|(place, it)| Some((place, it.start()?)));
    let (place, start);
    ((place, start), settings.restore) = choose_start(&Vec::from_iter(starts), find)?;
    entries.drain(..=place);
    for entry in &entries {
        if let Entry::Step(_, Step::Call(stage)) = entry {
            return Err(ReplayError::Call(recorded.get(*stage).cloned().unwrap_or_default()));
        }
    }

    let clock = ManualClock::new();
    start.time.show_on(&clock);
    (settings.clock, settings.checkpointed) = (clock.clock(), is_checkpointed);
    let directory = Arc::new(Directory::new(&plan, Arc::new(drop), None));
    let (waker, mail) = (Waker::noop().clone(), MailFlag::default());
    let host = Host { waker, timer_waker: None, mail, directory };
    let mut executor = Executor::new(chain, Nowhere, plan, settings, host);
    executor.open_replay(start, entries);
    let (replayed, failure) = (executor.replay(&clock, failure), executor.check().err());
    executor.close(false);
    match (replayed, failure) {
        (Ok(()), failure) => Ok(Replayed { checkpoint: start.checkpoint, failure }),
        (Err(_), Some(failure)) => Err(ReplayError::Failed(failure)),
        (Err((step, difference)), None) => {
            Err(ReplayError::Diverged { step, difference: difference.to_string() })
        }
    }
}

/// The earliest start that the pipeline has the checkpoint for.
fn choose_start(
    starts: &[(usize, Start)],
    find: impl FnOnce(&[CheckpointId]) -> Result<Option<RestorePoint>, CheckpointError>,
) -> Result<((usize, Start), Option<RestorePoint>), ReplayError> {
    let first = *starts.first().ok_or(ReplayError::NoStart)?;
    let ids = Vec::from_iter(starts.iter().filter_map(|(_, start)| start.checkpoint));
    let Some(earliest) = first.1.checkpoint else { return Ok((first, None)) };
    let point = find(&ids).map_err(ReplayError::Checkpoint)?;
    // Another run may have given the same number to other state.
    let is_at = |start: &Start, point: &RestorePoint| {
        start.checkpoint == Some(point.id())
            && (!start.is_mid_run || start.time.now == point.manifest.time)
    };
    let start = starts.iter().find(|(_, start)| point.as_ref().is_some_and(|it| is_at(start, it)));
    Ok((*start.ok_or(ReplayError::NoCheckpoint(earliest))?, point))
}
