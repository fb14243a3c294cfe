//! The manifest: what a snapshot holds, and where.

use postroom_mailbox::Timestamp;
use serde::{Deserialize, Serialize};

use super::state::is_zero;
use super::{
    Block, CheckpointId, CheckpointName, DataFile, FormatError, SESSIONS_STATE, Share, StateInfo,
    StateKind, VERSION,
};

const MAGIC: &[u8; 8] = b"POSTROOM";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) id: CheckpointId,
    /// Processing time at the barrier.
    pub(crate) time: Timestamp,
    /// The input had ended.
    pub(crate) input_ended: bool,
    /// All input was idle.
    pub(crate) idle: bool,
    pub(crate) key_groups: u16,
    /// The operators of every task, each chain from its tail to its head.
    pub(crate) operators: Vec<OperatorState>,
    /// The checkpoints that earlier runs on this store were told by name to start from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) starts: Vec<Start>,
    /// With a committer, the number of the checkpoint that it had committed before this, or 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) follows: Option<u64>,
    /// The length of each data file that has a listed block. Format 1 and a host's snapshots have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) files: Vec<(DataFile, u64)>,
}

/// A checkpoint that has begun a run. Its id and time tell it from a later one of the same name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) savepoint: Option<String>,
    pub(crate) id: CheckpointId,
    pub(crate) time: Timestamp,
}

impl Start {
    pub(crate) fn new(name: &CheckpointName, manifest: &Manifest) -> Self {
        let savepoint = match name {
            CheckpointName::Savepoint(name) => Some(name.clone()),
            CheckpointName::Id(_) => None,
        };
        Self { savepoint, id: manifest.id, time: manifest.time }
    }

    pub(crate) fn name(&self) -> CheckpointName {
        self.savepoint.clone().map_or(CheckpointName::Id(self.id), CheckpointName::Savepoint)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OperatorState {
    pub(crate) name: String,
    #[serde(default, skip_serializing_if = "Share::is_whole")]
    pub(crate) share: Share,
    pub(crate) progress: Progress,
    /// The key groups that had come further than its watermark in other tasks, and how far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) floors: Vec<(u16, Timestamp)>,
    /// Whether its input and its output were idle, unless both are as the manifest says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) idle: Option<(bool, bool)>,
    pub(crate) states: Vec<StateInfo>,
}

impl OperatorState {
    fn has_windows(&self) -> bool {
        self.states.iter().any(|it| it.kind == StateKind::Windowed || it.name == SESSIONS_STATE)
    }
}

/// How far an operator has come. The runtime keeps this for it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) phase: Phase,
    /// The last watermark that the operator was given.
    pub(crate) watermark: Timestamp,
    /// The last watermark that was passed downstream.
    pub(crate) forwarded: Timestamp,
    /// The last watermark before the final one, once the final one has been passed on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reached: Option<Timestamp>,
    /// No watermark above this is passed on.
    pub(crate) hold: Timestamp,
    pub(crate) records_read: u64,
    pub(crate) late_records: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) bad_records: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) records_ahead: u64,
    /// It has [met the end](Self::has_met_end), and has done nothing that more input would make wrong.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) reopens: bool,
    /// It had finished, and has been reopened for this run.
    #[serde(skip)]
    pub(crate) was_finished: bool,
}

impl Progress {
    pub(crate) fn has_met_end(&self) -> bool {
        self.phase > Phase::Running || self.watermark == Timestamp::MAX
    }

    /// Takes the operator back to just before the end of its input.
    fn reopen(&mut self) {
        self.was_finished = std::mem::replace(&mut self.phase, Phase::Running) >= Phase::Finishing;
        if self.forwarded == Timestamp::MAX {
            self.forwarded = self.reached.take().unwrap_or(Timestamp::MIN);
        }
        if self.watermark == Timestamp::MAX {
            self.watermark = self.forwarded;
        }
    }

    /// Notes that a watermark is being passed downstream.
    #[inline]
    pub(crate) fn forward(&mut self, watermark: Timestamp) {
        let before = std::mem::replace(&mut self.forwarded, watermark);
        if watermark == Timestamp::MAX {
            self.reached = Some(before);
        }
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            phase: Phase::Running,
            watermark: Timestamp::MIN,
            forwarded: Timestamp::MIN,
            reached: None,
            hold: Timestamp::MAX,
            records_read: 0,
            late_records: 0,
            bad_records: 0,
            records_ahead: 0,
            reopens: false,
            was_finished: false,
        }
    }
}

/// Saved so that a restore does not repeat a hook whose output is already in the snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    Running,
    /// `end_input` has returned.
    InputEnded,
    /// `finish` has returned.
    Finishing,
    /// All of its output has left it.
    Finished,
}

impl Manifest {
    /// One with no operators yet.
    pub(crate) fn new(id: CheckpointId, time: Timestamp, key_groups: u16) -> Self {
        let (operators, starts, files) = Default::default();
        let (input_ended, idle, follows) = (false, false, None);
        Self { id, time, input_ended, idle, key_groups, operators, starts, follows, files }
    }

    /// The most bytes that are read as a manifest. That many can list about 500 GiB of blocks.
    pub(crate) const LARGEST: u64 = 1 << 30;

    /// Joins the manifests that tasks made for one barrier. The data of the nth becomes part n.
    pub(crate) fn join(mut parts: Vec<Self>) -> Option<Self> {
        if parts.len() == 1 {
            return parts.pop();
        }
        let parts = (0..).zip(parts).map(|(part, mut manifest)| {
            let all_idle = std::mem::take(&mut manifest.idle).then_some((true, true));
            for operator in &mut manifest.operators {
                operator.idle = operator.idle.or(all_idle);
                let blocks = operator.states.iter_mut().flat_map(StateInfo::all_blocks_mut);
                blocks.for_each(|block| block.part = part);
            }
            manifest
        });
        parts.reduce(|mut whole, mut part| {
            whole.time = whole.time.max(part.time);
            whole.input_ended &= part.input_ended;
            part.operators.append(&mut whole.operators);
            Self { operators: part.operators, ..whole }
        })
    }

    /// The first operator whose results took the end of the input as final.
    pub(crate) fn spent(&self) -> Option<&str> {
        let operators = self.operators.iter().rev();
        let ended = operators.clone().filter(|it| it.progress.has_met_end());
        // Windows that other input still feeds have not waited for the input that had ended.
        let reached = ended
            .clone()
            .filter_map(|it| it.progress.reached)
            .filter(|it| *it > Timestamp::MIN)
            .min();
        let mut gone_on = operators.filter(|it| {
            !it.progress.has_met_end()
                && it.has_windows()
                && reached.is_some_and(|at| at < it.progress.watermark)
        });
        Some(&ended.filter(|it| !it.progress.reopens).chain(&mut gone_on).next()?.name)
    }

    /// The manifest as if no input had ended, if some has. Valid only if nothing is [spent](Self::spent).
    pub(crate) fn reopened(&self) -> Option<Self> {
        let has_ended = self.operators.iter().any(|it| it.progress.phase > Phase::Running);
        if !has_ended {
            return None;
        }
        let mut reopened = Self { input_ended: false, ..self.clone() };
        reopened.operators.iter_mut().for_each(|operator| operator.progress.reopen());
        Some(reopened)
    }

    /// Whether its counts of records can be added up, and counted on from, without overflowing.
    pub(crate) fn has_possible_counts(&self) -> bool {
        let counts = self.operators.iter().flat_map(|OperatorState { progress: it, .. }| {
            [it.records_read, it.late_records, it.bad_records, it.records_ahead]
        });
        counts.fold(0, u64::saturating_add) < 1 << 63
    }

    pub(crate) fn states(&self) -> impl Iterator<Item = &StateInfo> {
        self.operators.iter().flat_map(|operator| &operator.states)
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.states().flat_map(StateInfo::all_blocks)
    }

    pub(crate) fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let states = self.operators.iter_mut().flat_map(|operator| &mut operator.states);
        states.flat_map(StateInfo::all_blocks_mut)
    }

    pub(crate) fn size(&self) -> u64 {
        self.states().map(StateInfo::size).fold(0, u64::saturating_add)
    }

    /// Magic, version, length, body, and a checksum of all those.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let body = rmp_serde::to_vec_named(self).expect("a manifest holds only plain data");
        let length = (body.len() as u64).to_le_bytes();
        let mut bytes = [MAGIC, &VERSION.to_le_bytes()[..], &length, &body].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// Reads a manifest file, which must be of checkpoint `id` if that is given.
    pub(crate) fn decode_whole(
        bytes: &[u8],
        id: Option<CheckpointId>,
        file: &str,
    ) -> Result<Self, FormatError> {
        match Self::decode(bytes, file)? {
            (_, length) if length < bytes.len() => {
                Err(FormatError::damaged(file, "it has bytes after its manifest"))
            }
            (manifest, _) if id.is_some_and(|id| id != manifest.id) => Err(FormatError::damaged(
                file,
                format!("it is the manifest of checkpoint {}", manifest.id),
            )),
            (manifest, _) => Ok(manifest),
        }
    }

    /// Reads the manifest that `bytes` start with, and returns its length too.
    pub(crate) fn decode(bytes: &[u8], file: &str) -> Result<(Self, usize), FormatError> {
        let damaged = |problem: &str| FormatError::damaged(file, problem);
        let cut_short = || damaged("its manifest is cut short");
        let rest =
            bytes.strip_prefix(MAGIC).ok_or_else(|| damaged("it lacks postroom's header"))?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
        let (length, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
        let length = usize::try_from(u64::from_le_bytes(*length)).unwrap_or(usize::MAX);
        let (body, after_body) = rest.split_at_checked(length).ok_or_else(cut_short)?;
        let (crc32, rest) = after_body.split_first_chunk().ok_or_else(cut_short)?;
        if crc32fast::hash(&bytes[..bytes.len() - after_body.len()]) != u32::from_le_bytes(*crc32) {
            return Err(damaged("its manifest fails its checksum"));
        }
        match u32::from_le_bytes(*version) {
            found if found > VERSION => Err(FormatError::TooNew { file: file.to_owned(), found }),
            _ => match rmp_serde::from_slice::<Self>(body) {
                Ok(manifest) if manifest.key_groups == 0 => Err(damaged("it has no key groups")),
                Ok(manifest) => Ok((manifest, bytes.len() - rest.len())),
                Err(error) => Err(FormatError::damaged(file, error)),
            },
        }
    }
}
