//! Gathers blocks into a snapshot.

use super::{Block, CheckpointId, Manifest};

/// Whether a snapshot can refer to the last complete checkpoint for what has not changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Base {
    /// No, since a host's snapshots each stand alone.
    Never,
    /// Not this one, but a later one may refer to it.
    Missing,
    Present,
}

/// A snapshot being written: the manifest so far, and the data not yet taken away.
#[derive(Debug)]
pub(crate) struct SnapshotWriter {
    pub(crate) manifest: Manifest,
    pub(crate) base: Base,
    data: Vec<u8>,
    length: u64,
}

impl SnapshotWriter {
    pub(crate) fn new(manifest: Manifest, base: Base) -> Self {
        Self { manifest, base, data: Vec::new(), length: 0 }
    }

    /// Appends a block, and returns what the manifest must list for it.
    pub(crate) fn append(&mut self, key_group: Option<u16>, entries: u64, bytes: &[u8]) -> Block {
        let block = Block::new(key_group, entries, self.length, bytes);
        self.data.extend_from_slice(bytes);
        self.length += block.length;
        block
    }

    /// Takes away the data appended so far, if there is more than `least`.
    pub(crate) fn take_data(&mut self, least: usize) -> Option<Vec<u8>> {
        (self.data.len() > least).then(|| std::mem::take(&mut self.data))
    }

    pub(crate) fn into_snapshot(mut self) -> Snapshot {
        self.data.splice(..0, self.manifest.encode());
        Snapshot { id: self.manifest.id, bytes: self.data }
    }
}

/// All the state of a chain as of one barrier, as bytes for the host to store.
#[derive(Clone, PartialEq, Eq, derive_more::Debug)]
#[debug("Snapshot({id:?}, {} bytes)", bytes.len())]
pub struct Snapshot {
    id: CheckpointId,
    bytes: Vec<u8>,
}

impl Snapshot {
    /// The checkpoint that it was taken for.
    pub fn id(&self) -> CheckpointId {
        self.id
    }

    /// The bytes to restore from. They are versioned and checksummed.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}
