//! The changes that no slot can stand for, in order: deletions, and entries that have gone to the disk.

use std::sync::Arc;

use crate::checkpoint::format::Entry;
use crate::state::Problem;
use crate::state::disk::{Disk, Spooled};

const CHUNK: usize = 30 << 10;

/// Where an entry is in the log, and the bytes of the saved one that it replaces.
#[derive(Clone, Copy)]
pub(super) struct Logged {
    pub(super) number: u64,
    pub(super) replaces: u32,
}

/// Entries from a number on.
#[derive(Default)]
struct Chunk {
    first: u64,
    /// The entries, and then what each replaces. They go once all have been withdrawn.
    bytes: Spooled,
    is_withdrawn: Vec<bool>,
    left: usize,
}

#[derive(Default)]
pub(super) struct Log {
    chunks: Vec<Chunk>,
    /// The chunk that is being filled, whose bytes are in the next two.
    open: Chunk,
    entries: Vec<u8>,
    replaces: Vec<u8>,
    len: u64,
}

impl Log {
    /// How many entries it holds, with the withdrawn ones that still take up room.
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn push(
        &mut self,
        entry: &Entry<'_>,
        replaces: u32,
        disk: Option<&Arc<Disk>>,
    ) -> Result<Logged, Problem> {
        let number = self.open.first + self.open.is_withdrawn.len() as u64;
        entry.write(&mut self.entries);
        self.replaces.extend(replaces.to_le_bytes());
        self.open.is_withdrawn.push(false);
        (self.open.left, self.len) = (self.open.left + 1, self.len + 1);
        if self.entries.len() >= CHUNK {
            self.seal();
            disk.zip(self.chunks.last_mut())
                .map_or(Ok(()), |(disk, chunk)| chunk.bytes.spool(disk))?;
        }
        Ok(Logged { number, replaces })
    }

    /// Takes back an entry since the last barrier, whose slot now stands for it again.
    pub(super) fn withdraw(&mut self, number: u64) {
        let sealed = self.chunks.partition_point(|chunk| chunk.first <= number).checked_sub(1);
        let sealed = sealed.filter(|_| number < self.open.first);
        let chunk = sealed.map_or(&mut self.open, |place| &mut self.chunks[place]);
        chunk.is_withdrawn[(number - chunk.first) as usize] = true;
        chunk.left -= 1;
        if let Some(place) = sealed.filter(|_| chunk.left == 0) {
            self.len -= self.chunks.remove(place).is_withdrawn.len() as u64;
        }
    }

    /// Ends the open chunk, and returns how many there are.
    pub(super) fn seal(&mut self) -> usize {
        let count = self.open.is_withdrawn.len() as u64;
        let next = Chunk { first: self.open.first + count, ..Chunk::default() };
        let bytes = Spooled::InMemory([&self.entries[..], &self.replaces].concat());
        self.replaces.clear();
        self.entries.clear();
        self.entries.shrink_to(2 * CHUNK);
        match std::mem::replace(&mut self.open, next) {
            Chunk { left: 0, .. } => self.len -= count,
            chunk => self.chunks.push(Chunk { bytes, ..chunk }),
        }
        self.chunks.len()
    }

    /// Visits a chunk's entries, each with the bytes that it replaces.
    pub(super) fn replay(
        &self,
        chunk: usize,
        mut visit: impl FnMut(&Entry<'_>, u32) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let Chunk { bytes, is_withdrawn, .. } = &self.chunks[chunk];
        let bytes = bytes.read()?;
        let (entries, replaces) =
            bytes.split_at(bytes.len().saturating_sub(4 * is_withdrawn.len()));
        let entries =
            Entry::read_all(entries, is_withdrawn.len() as u64).zip(replaces.as_chunks().0);
        entries.zip(is_withdrawn).filter(|(_, is_withdrawn)| !**is_withdrawn).try_for_each(
            |((entry, replaces), _)| {
                visit(
                    &entry.map_err(|problem| Problem::Read(problem.into()))?,
                    u32::from_le_bytes(*replaces),
                )
            },
        )
    }

    pub(super) fn drop_first(&mut self, chunks: usize) {
        self.len -= self.chunks.drain(..chunks).map(|it| it.is_withdrawn.len() as u64).sum::<u64>();
    }
}
