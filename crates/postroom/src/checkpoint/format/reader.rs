//! Reads a snapshot's blocks, and checks the length and checksum of each.

use postroom_mailbox::BoxError;

use super::{Block, FormatError};

type Read = dyn Fn(u64, u64, u64) -> Result<Vec<u8>, BoxError> + Send + Sync;

/// Where a snapshot's data is, part by part.
pub(crate) struct SnapshotReader {
    /// The name of a part's file, for error messages.
    pub(crate) name: Box<dyn Fn(u64) -> String + Send + Sync>,
    /// Given a part, an offset and a length, returns as many of those bytes as there are.
    pub(crate) read: Box<Read>,
}

impl SnapshotReader {
    pub(crate) fn file(&self, part: u64) -> String {
        (self.name)(part)
    }

    pub(crate) fn block(&self, block: &Block) -> Result<Vec<u8>, BoxError> {
        let bytes = (self.read)(block.part, block.offset, block.length)?;
        block.check(&bytes, &self.file(block.part))?;
        Ok(bytes)
    }
}

impl Block {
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
}

/// The `length` bytes from `offset`, or as many of them as there are.
pub(crate) fn slice_within(bytes: &[u8], offset: u64, length: u64) -> &[u8] {
    let clamp = |position: u64| position.min(bytes.len() as u64) as usize;
    &bytes[clamp(offset)..clamp(offset.saturating_add(length))]
}
