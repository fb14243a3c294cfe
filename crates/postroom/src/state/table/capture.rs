//! One table's snapshot in progress: encodes the entries that it owes, a slice at a time.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use super::bits::Bits;
use super::blocks::{Blocks, SLICE_BYTES};
use super::changes::Duty;
use super::content::Content;
use super::encoder::Encoder;
use super::log::Log;
use super::records::{ENTRIES, read_record};
use crate::checkpoint::format::{Entry, HEAD};
use crate::state::disk::Disk;
use crate::state::elements::{Change, Round};
use crate::state::{Key, Namespace, Problem, Slot, SnapshotContext};

/// What is left of the entries that were not in memory at the barrier.
enum Absent {
    /// Chunks of the log.
    Logged(Range<usize>),
    /// The records after a key, that were written before a generation.
    OnDisk(Arc<Disk>, Vec<u8>, u64),
}

pub(super) struct Capture {
    /// The state's place in the manifest.
    state: usize,
    round: Round,
    /// The slots that have yet to be saved, and how far the sweep has come.
    pending: Bits,
    next: Option<usize>,
    absent: Option<Absent>,
    /// Entries that were not in memory. They are listed first, since the others replace them.
    older: Blocks,
    newer: Blocks,
    /// Whether it is a full one in which no key occurs twice.
    is_base: bool,
    /// Kept for the next slice to report, since a record's access has no way to.
    problem: Option<Problem>,
    encoder: Encoder,
}

impl Capture {
    /// `disk` is where a spilled table has entries, and the generation that this barrier begins there.
    pub(super) fn new(
        state: usize,
        Duty { round, slots, chunks }: Duty,
        disk: Option<(Arc<Disk>, u64)>,
        cx: &SnapshotContext<'_>,
    ) -> Self {
        let absent = match round.base {
            Some(_) => Some(Absent::Logged(0..chunks)),
            None => disk.map(|(disk, generation)| Absent::OnDisk(disk, Vec::new(), generation)),
        };
        Self {
            state,
            round,
            pending: slots,
            next: Some(0),
            is_base: absent.is_none(),
            absent,
            older: Blocks::new(cx),
            newer: Blocks::new(cx),
            problem: None,
            encoder: Encoder::default(),
        }
    }

    #[inline]
    pub(super) fn touch(&self, slot: Slot) {
        self.pending.touch(slot);
    }

    /// It must also be told of a vacant slot before that is used.
    #[inline]
    pub(super) fn before_change<K: Key, N: Namespace, V: 'static>(
        &mut self,
        slot: Slot,
        content: &mut Content<K, N, V>,
    ) {
        if self.pending.remove(slot)
            && let Err(problem) = self.save(slot, content)
        {
            self.problem.get_or_insert(problem);
        }
    }

    /// Saves the record under a key on the disk, if the sweep has yet to.
    pub(super) fn before_disk_change(&mut self, key: &[u8]) -> Result<(), Problem> {
        match &self.absent {
            Some(Absent::OnDisk(disk, after, generation)) if key > &after[..] => disk
                .get(key)?
                .iter()
                .try_for_each(|it| save_record(disk, it, *generation, &mut self.older)),
            _ => Ok(()),
        }
    }

    /// Encodes about `entries` more.
    pub(super) fn sweep<K: Key, N: Namespace, V: 'static>(
        &mut self,
        entries: u32,
        content: &mut Content<K, N, V>,
        log: &Log,
    ) -> Result<(), Problem> {
        let enough = self.newer.bytes + SLICE_BYTES as u64;
        for _ in 0..entries {
            let Some(slot) = self.next.and_then(|next| self.pending.next_from(next)) else {
                self.next = None;
                self.sweep_absent(entries as usize, log)?;
                break;
            };
            self.next = Some(slot.index() + 1);
            self.before_change(slot, content);
            if self.newer.bytes >= enough {
                break;
            }
        }
        self.problem.take().map_or(Ok(()), Err)
    }

    fn sweep_absent(&mut self, entries: usize, log: &Log) -> Result<(), Problem> {
        let is_over = match &mut self.absent {
            None => true,
            Some(Absent::Logged(chunks)) => {
                if let Some((bytes, entries)) =
                    chunks.next().map(|chunk| log.read(chunk)).transpose()?
                {
                    let malformed = |problem: &str| Problem::Read(problem.into());
                    Entry::read_all(&bytes, entries)
                        .try_for_each(|it| self.older.add(&it.map_err(malformed)?))?;
                }
                Range::is_empty(chunks)
            }
            Some(Absent::OnDisk(disk, after, generation)) => {
                let mut records = disk.scan(ENTRIES, after, entries)?;
                records
                    .iter()
                    .try_for_each(|(_, it)| save_record(disk, it, *generation, &mut self.older))?;
                records.pop().map(|(key, _)| *after = key).is_none()
            }
        };
        self.absent.take_if(|_| is_over);
        Ok(())
    }

    #[inline]
    fn save<K: Key, N: Namespace, V: 'static>(
        &mut self,
        slot: Slot,
        content: &mut Content<K, N, V>,
    ) -> Result<(), Problem> {
        if content.entries.get(slot.index()).is_none_or(Option::is_none) {
            Ok(())
        } else if content.notice_large(slot) {
            self.save_large(slot, content)
        } else {
            self.newer.add(&content.encode(slot, &mut self.encoder)?)
        }
    }

    #[inline(never)]
    fn save_large<K: Key, N: Namespace, V: 'static>(
        &mut self,
        slot: Slot,
        content: &mut Content<K, N, V>,
    ) -> Result<(), Problem> {
        let Entry { key, window, timers, .. } =
            content.encode_without_value(slot, &mut self.encoder)?;
        let (deletion, mut added) = (Entry::deletion(key, window), Ok(()));
        content.save_elements(slot, self.round, &mut |change| {
            let entry = match change {
                Change::Clear if self.is_base => return,
                Change::Clear => Entry::deletion(key, window),
                Change::Element(element, value) => {
                    Entry { element: Some(element), value, ..Entry::deletion(key, window) }
                }
            };
            added = std::mem::replace(&mut added, Ok(())).and_then(|()| self.newer.add(&entry));
        })?;
        added?;
        self.newer.add(&Entry { element: Some(HEAD), value: Some(&[]), timers, ..deletion })
    }

    /// Writes the full blocks, and once every entry is saved a slice of the others. At the end it
    /// lists them, and gives their size if the snapshot is a full one.
    pub(super) fn write_out(
        &mut self,
        elements: u64,
        cx: &mut SnapshotContext<'_>,
    ) -> Poll<Option<u64>> {
        let Self { older, newer, .. } = self;
        older.write_full(cx);
        newer.write_full(cx);
        if self.next.is_some()
            || self.absent.is_some()
            || !(older.write_rest(cx) && newer.write_rest(cx))
        {
            return Poll::Pending;
        }
        let state = cx.declared(self.state);
        (state.is_increment, state.elements) = (self.round.base.is_some(), elements);
        if state.is_increment { &mut state.changes } else { &mut state.blocks }
            .append(&mut older.written);
        if self.is_base { &mut state.blocks } else { &mut state.changes }
            .append(&mut newer.written);
        Poll::Ready((!state.is_increment).then_some(older.bytes + newer.bytes))
    }
}

fn save_record(
    disk: &Disk,
    record: &[u8],
    before: u64,
    blocks: &mut Blocks,
) -> Result<(), Problem> {
    let (generation, entry) = read_record(disk, record)?;
    if generation < before { blocks.add(&entry) } else { Ok(()) }
}
