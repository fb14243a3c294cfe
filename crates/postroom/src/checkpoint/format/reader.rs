//! Reads a snapshot's blocks.

use postroom_mailbox::BoxError;

use super::{Block, DataFile};

/// About how many bytes are asked of a store at once, so that a distant one is not asked often.
const BATCH: u64 = 4 << 20;

type Read = dyn Fn(&[Block]) -> Result<Vec<Vec<u8>>, BoxError> + Send + Sync;

/// Where a snapshot's data is.
pub(crate) struct SnapshotReader {
    /// The full name of a file, for error messages.
    pub(crate) name: Box<dyn Fn(DataFile) -> String + Send + Sync>,
    /// Returns as many of each block's bytes as there are, unchecked.
    pub(crate) read: Box<Read>,
}

impl SnapshotReader {
    pub(crate) fn file(&self, block: &Block) -> String {
        (self.name)(block.file())
    }

    pub(crate) fn block(&self, block: &Block) -> Result<Vec<u8>, BoxError> {
        Ok(self.blocks(&[*block])?.pop().unwrap_or_default())
    }

    /// The bytes of each block, checked.
    pub(crate) fn blocks(&self, blocks: &[Block]) -> Result<Vec<Vec<u8>>, BoxError> {
        let mut read = (self.read)(blocks)?;
        read.resize(blocks.len(), Vec::new());
        blocks.iter().zip(&read).try_for_each(|(it, bytes)| it.check(bytes, &self.file(it)))?;
        Ok(read)
    }
}

/// The first of `blocks`, and as many more as are worth reading with it.
pub(crate) fn first_batch(blocks: impl IntoIterator<Item = Block>) -> Vec<Block> {
    let mut bytes = 0_u64;
    let has_room = |block: &Block| {
        let before = bytes;
        bytes = bytes.saturating_add(block.length);
        before < BATCH
    };
    blocks.into_iter().take_while(has_room).collect()
}

/// The `length` bytes from `offset`, or as many of them as there are.
pub(crate) fn slice_within(bytes: &[u8], offset: u64, length: u64) -> &[u8] {
    let clamp = |position: u64| position.min(bytes.len() as u64) as usize;
    &bytes[clamp(offset)..clamp(offset.saturating_add(length))]
}
