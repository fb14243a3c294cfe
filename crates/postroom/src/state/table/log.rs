//! The changes that no slot can stand for, in order: deletions, and entries that have gone to the disk.

use std::borrow::Cow;
use std::sync::Arc;

use crate::checkpoint::format::Entry;
use crate::state::Problem;
use crate::state::disk::{Blob, Disk};

const CHUNK: usize = 30 << 10;

enum Chunk {
    InMemory(Vec<u8>),
    OnDisk(Blob),
}

#[derive(Default)]
pub(super) struct Log {
    /// Each with its number of entries.
    chunks: Vec<(Chunk, u64)>,
    open: (Vec<u8>, u64),
    len: u64,
}

impl Log {
    /// The number of entries.
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn push(
        &mut self,
        entry: &Entry<'_>,
        disk: Option<&Arc<Disk>>,
    ) -> Result<(), Problem> {
        let (bytes, entries) = &mut self.open;
        entry.write(bytes);
        (*entries, self.len) = (*entries + 1, self.len + 1);
        if bytes.len() >= CHUNK {
            let Some(disk) = disk else { return Ok(_ = self.seal()) };
            self.chunks.push((Chunk::OnDisk(Blob::write(disk, bytes)?), std::mem::take(entries)));
            bytes.clear();
        }
        Ok(())
    }

    /// Ends the open chunk, and returns how many there are.
    pub(super) fn seal(&mut self) -> usize {
        if let (bytes, entries @ 1..) = std::mem::take(&mut self.open) {
            self.chunks.push((Chunk::InMemory(bytes), entries));
        }
        self.chunks.len()
    }

    /// A chunk's bytes, and how many entries they are.
    pub(super) fn read(&self, chunk: usize) -> Result<(Cow<'_, [u8]>, u64), Problem> {
        match &self.chunks[chunk] {
            (Chunk::InMemory(bytes), entries) => Ok((bytes.into(), *entries)),
            (Chunk::OnDisk(blob), entries) => Ok((blob.read()?.into(), *entries)),
        }
    }

    pub(super) fn drop_first(&mut self, chunks: usize) {
        self.len -= self.chunks.drain(..chunks).map(|(_, entries)| entries).sum::<u64>();
    }
}
