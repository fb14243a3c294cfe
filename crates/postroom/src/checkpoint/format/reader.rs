//! Reads a snapshot's blocks, and lets none through unchecked.

use postroom_mailbox::BoxError;

use super::{Block, FormatError, Manifest};

type ReadData = Box<dyn FnMut(u64, u64) -> Result<Vec<u8>, BoxError> + Send>;

pub(crate) struct SnapshotReader {
    /// Where the data is, for errors.
    pub(crate) file: String,
    read: ReadData,
}

impl SnapshotReader {
    /// `read` is given an offset and a length, and returns as much of that as there is.
    pub(crate) fn new(
        file: String,
        read: impl FnMut(u64, u64) -> Result<Vec<u8>, BoxError> + Send + 'static,
    ) -> Self {
        Self { file, read: Box::new(read) }
    }

    /// Opens the bytes of a [`Snapshot`](super::Snapshot).
    pub(crate) fn open_bytes(bytes: Vec<u8>) -> Result<(Manifest, Self), FormatError> {
        let file = "the snapshot".to_owned();
        let (manifest, start) = Manifest::decode(&bytes, &file)?;
        let read = move |offset, length| Ok(slice_within(&bytes[start..], offset, length).to_vec());
        Ok((manifest, Self::new(file, read)))
    }

    pub(crate) fn block(&mut self, block: &Block) -> Result<Vec<u8>, BoxError> {
        let bytes = (self.read)(block.offset, block.length)?;
        block.check(&bytes, &self.file)?;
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
