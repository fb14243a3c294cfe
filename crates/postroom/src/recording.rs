//! What a task did since a checkpoint, in bounded space, and the bytes that this is saved as.
//!
//! It holds what timing decided, and no record. Nor does it lean on anything that a task keeps outside
//! its checkpoints, such as when a timer is next due, since a replay starts from a restore.

use std::collections::VecDeque;
use std::time::Duration;

use postroom_mailbox::{ManualClock, Timestamp};
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Barrier, CheckpointId};
use crate::event_time::Silence;

/// Changes with each release, since a step means whatever the executor does for it.
const HEADER: &str = concat!("postroom recording ", env!("CARGO_PKG_VERSION"), "\n");

/// What the clock says throughout a turn.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Moment {
    pub(crate) now: Timestamp,
    pub(crate) monotonic: Duration,
}

impl Moment {
    pub(crate) fn show_on(self, clock: &ManualClock) {
        clock.advance(self.monotonic.saturating_sub(clock.clock().monotonic()));
        clock.set(self.now);
    }
}

/// A place that a replay can start from.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Start {
    /// `None` for a task that started with no state.
    pub(crate) checkpoint: Option<CheckpointId>,
    /// The task took the checkpoint here, and was not restored from it.
    pub(crate) is_mid_run: bool,
    pub(crate) time: Moment,
}

/// An answer of a source that ends a read, and has effects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stop {
    Idle,
    End,
}

/// One thing that the executor was told to do.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Step {
    Start(Start),
    Turn(Moment),
    CheckTimers,
    Resume,
    /// `elements` counts records and watermarks, and is `None` if a failure cut the read short.
    Read {
        source: usize,
        elements: Option<u32>,
        stop: Option<Stop>,
    },
    Barrier(Barrier),
    PassBarrier,
    EndSweep,
    Complete(CheckpointId),
    Abort(CheckpointId),
    /// A call that may have changed this stage. A closure cannot be saved.
    Call(usize),
    EndInput,
    BeginSuspending,
    QuiesceTimers,
    RefuseChanges,
    Close {
        cleanly: bool,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Entry {
    /// A step, after a digest of what the step before it had done.
    Step(u32, Step),
    /// A timer fired during the last step.
    Firing { stage: usize, tag: u64, time: Timestamp },
    /// The last firing was a source's probe, which found this.
    Silence(Box<Silence>),
}

impl Entry {
    fn size(&self) -> usize {
        size_of::<Self>() + if let Self::Silence(silence) = self { silence.size() } else { 0 }
    }

    pub(crate) fn start(&self) -> Option<Start> {
        if let Self::Step(_, Step::Start(start)) = self { Some(*start) } else { None }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Recording {
    /// The chain's operators, by name.
    pub(crate) chain: Vec<String>,
    /// Whether the task kept its snapshots, which operators can ask.
    pub(crate) is_checkpointed: bool,
    pub(crate) entries: VecDeque<Entry>,
    pub(crate) has_ended: bool,
    /// How an operator failed the task, if one did.
    pub(crate) failure: Option<String>,
    #[serde(skip)]
    size: usize,
    #[serde(skip)]
    limit: usize,
}

impl Recording {
    pub(crate) fn new(chain: Vec<String>, is_checkpointed: bool, limit: usize) -> Self {
        Self { chain, is_checkpointed, limit, ..Self::default() }
    }

    /// Drops the oldest entries if there is no room for it.
    pub(crate) fn push(&mut self, entry: Entry) {
        self.size += entry.size();
        while self.size > self.limit
            && let Some(oldest) = self.entries.pop_front()
        {
            self.size -= oldest.size();
        }
        if self.entries.len() == self.entries.capacity() {
            // Doubling alone could overshoot the limit by as much again.
            let room = self.limit.saturating_sub(self.size) / size_of::<Entry>();
            self.entries.reserve_exact(self.entries.len().min(room) + 1);
        }
        self.entries.push_back(entry);
    }

    /// Forgets all that came before a checkpoint, if a replay can start from that.
    pub(crate) fn forget_before(&mut self, id: CheckpointId) {
        let is_it = |entry: &Entry| entry.start().is_some_and(|it| it.checkpoint == Some(id));
        let older = self.entries.iter().rposition(is_it).unwrap_or(0);
        self.size -= self.entries.drain(..older).map(|entry| entry.size()).sum::<usize>();
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let body = rmp_serde::to_vec(self).expect("a recording is plain data");
        [HEADER.as_bytes(), &crc32fast::hash(&body).to_le_bytes(), &body].concat()
    }

    /// One of a task that still ran is made to end before its last step, which may be unfinished.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (checksum, body) = bytes.strip_prefix(HEADER.as_bytes())?.split_first_chunk()?;
        let body = Some(body).filter(|it| crc32fast::hash(it) == u32::from_le_bytes(*checksum))?;
        let mut recording: Self = rmp_serde::from_slice(body).ok()?;
        while !recording.has_ended
            && let Some(last) = recording.entries.pop_back()
        {
            if let Entry::Step(digest, _) = last {
                recording.entries.push_back(Entry::Step(digest, Step::Close { cleanly: false }));
                recording.has_ended = true;
            }
        }
        Some(recording)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_never_has_room_for_more_than_its_limit() {
        let mut recording = Recording::new(Vec::new(), false, 100 * size_of::<Entry>());
        (0..1000).for_each(|digest| recording.push(Entry::Step(digest, Step::Resume)));
        assert_eq!(recording.entries.capacity(), 100);
        assert!(matches!(recording.entries[0], Entry::Step(900, _)));
    }
}
