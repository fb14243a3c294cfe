//! How a chain is to be run.

use postroom_mailbox::Clock;

use crate::checkpoint::{RestorePoint, Share};
use crate::state::KeyRouter;
use crate::status::Timeline;
use crate::threads::Threads;

/// What a task and a driver are both set up with.
pub(crate) struct Settings {
    pub(crate) clock: Clock,
    pub(crate) key_groups: u16,
    pub(crate) checkpointed: bool,
    pub(crate) restore: Option<RestorePoint>,
    pub(crate) share: Share,
    /// Nothing that built it has asked for that share.
    pub(crate) checks_sharing: bool,
    /// No other chain is in its checkpoints.
    pub(crate) alone: bool,
    /// With no snapshots, its sinks commit as soon as it has finished, and wait for no other chain.
    pub(crate) commits_alone: bool,
    pub(crate) timeline: Option<Timeline>,
    /// Among all the tasks of its job.
    pub(crate) position: usize,
    /// Those of its job, or its own.
    pub(crate) threads: Threads,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            clock: Clock::system(),
            key_groups: KeyRouter::default().groups(),
            checkpointed: false,
            restore: None,
            share: Share::WHOLE,
            checks_sharing: false,
            alone: true,
            commits_alone: true,
            timeline: None,
            position: 0,
            threads: Threads::default(),
        }
    }
}
