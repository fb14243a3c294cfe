//! One state in a manifest, and the blocks that hold it.

use serde::{Deserialize, Serialize};

use super::{CheckpointId, CheckpointName, FormatError};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StateInfo {
    pub(crate) name: String,
    pub(crate) kind: StateKind,
    pub(crate) codec: String,
    pub(crate) version: u32,
    pub(crate) key_type: Option<String>,
    pub(crate) value_type: String,
    /// The base, in which nothing occurs twice.
    pub(crate) blocks: Vec<Block>,
    /// What has changed since the base, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) changes: Vec<Block>,
    /// How many keys there are, which format 1 leaves to its blocks to say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) keys: Option<u64>,
    /// A task has listed only its changes, to go after what the last checkpoint lists.
    #[serde(skip)]
    pub(crate) is_increment: bool,
}

impl StateInfo {
    pub(crate) fn all_blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().chain(&self.changes)
    }

    pub(super) fn all_blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        self.blocks.iter_mut().chain(&mut self.changes)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.keys == Some(0) || self.all_blocks().next().is_none()
    }

    pub(crate) fn keys(&self) -> u64 {
        let keyed = self.blocks.iter().filter(|block| block.key_group.is_some());
        self.keys.unwrap_or_else(|| keyed.map(|block| block.entries).fold(0, u64::saturating_add))
    }

    pub(crate) fn size(&self) -> u64 {
        self.all_blocks().map(|block| block.length).fold(0, u64::saturating_add)
    }
}

/// How a state is laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StateKind {
    /// One value.
    Plain,
    /// An entry for each key.
    Keyed,
    /// An entry for each key and window.
    Windowed,
}

/// A data file, as a manifest names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct DataFile {
    /// The checkpoint that it is named after, or `None` for the manifest's own.
    pub(crate) checkpoint: Option<CheckpointId>,
    pub(crate) part: u64,
}

impl DataFile {
    pub(crate) fn name(self, own: &CheckpointName) -> String {
        match self.checkpoint {
            Some(id) => CheckpointName::Id(id).data_file(self.part),
            None => own.data_file(self.part),
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Block {
    pub(crate) key_group: Option<u16>,
    pub(crate) entries: u64,
    /// This and `part` are its [file](Self::file).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) checkpoint: Option<CheckpointId>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) part: u64,
    pub(crate) offset: u64,
    pub(crate) length: u64,
    crc32: u32,
    /// For a change, about how many bytes a merge would now drop because of it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) replaces: u64,
}

impl Block {
    /// Describes `bytes` that lie at `offset` in part 0 of the manifest's own data.
    pub(super) fn new(key_group: Option<u16>, entries: u64, offset: u64, bytes: &[u8]) -> Self {
        let (length, crc32) = (bytes.len() as u64, crc32fast::hash(bytes));
        Self { key_group, entries, checkpoint: None, part: 0, offset, length, crc32, replaces: 0 }
    }

    pub(crate) fn file(&self) -> DataFile {
        DataFile { checkpoint: self.checkpoint, part: self.part }
    }

    /// Whether `bytes`, as read from `file`, are the ones that were written.
    pub(crate) fn check(&self, bytes: &[u8], file: &str) -> Result<(), FormatError> {
        let problem = if bytes.len() as u64 != self.length {
            "is cut short"
        } else if crc32fast::hash(bytes) != self.crc32 {
            "fails its checksum"
        } else {
            return Ok(());
        };
        Err(FormatError::damaged(file, format!("the block at byte {} {problem}", self.offset)))
    }

    /// The error for an entry of it that cannot be as it is.
    pub(crate) fn damaged(&self, file: &str, problem: &str) -> FormatError {
        FormatError::damaged(file, format!("in the block at byte {}, {problem}", self.offset))
    }
}

pub(super) fn is_zero(count: &u64) -> bool {
    *count == 0
}
