//! One table's snapshot in progress: encodes the entries that it owes, a slice of the keys at a time.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use super::bits::Bits;
use super::blocks::{Blocks, SLICE_BYTES};
use super::changes::ToSave;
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
    /// `spilled` is where the table has entries, and the generation that this barrier begins there.
    pub(super) fn new(
        state: usize,
        ToSave { round, slots, chunks }: ToSave,
        spilled: Option<(Arc<Disk>, u64)>,
        disk: Option<Arc<Disk>>,
        cx: &SnapshotContext<'_>,
    ) -> Self {
        let absent = match round.base {
            Some(_) => Some(Absent::Logged(0..chunks)),
            None => spilled.map(|(disk, generation)| Absent::OnDisk(disk, Vec::new(), generation)),
        };
        Self {
            state,
            round,
            pending: slots,
            next: Some(0),
            is_base: absent.is_none(),
            absent,
            older: Blocks::new(disk.clone(), cx),
            newer: Blocks::new(disk, cx),
            problem: None,
            encoder: Encoder::default(),
        }
    }

    #[inline]
    pub(super) fn touch(&self, slot: Slot) {
        self.pending.touch(slot);
    }

    /// It must also be told of a vacant slot before that is used.
    #[inline(never)]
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
                let add = |entry: &Entry<'_>, replaces: u32| self.older.add(entry, replaces.into());
                chunks.next().map_or(Ok(()), |chunk| log.replay(chunk, add))?;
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
            let entry = content.encode(slot, &mut self.encoder)?;
            let replaces = self.round.id.map_or(0, |_| content.set_saved_size(slot, entry.size()));
            self.newer.add(&entry, self.round.base.map_or(0, |_| replaces.into()))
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
        let (mut len, size) =
            (content.set_saved_len(slot), u64::from(content.set_saved_size(slot, 0)));
        // The bytes of the elements that stay saved, and the number and bytes of those that are written.
        let (mut kept, mut count, mut written, mut added) = (size, 0, 0, Ok(()));
        let before = self.newer.bytes;
        let replaced = content.save_elements(slot, self.round, &mut |change| {
            let mut entry = Entry::deletion(key, window);
            match change {
                Change::Clear => (kept, len, count, written) = (0, 0, 0, 0),
                Change::Element(element, value) => {
                    (entry.element, entry.value) = (Some(element), value)
                }
            }
            if entry.value.is_some() {
                (count, written) = (count + 1, written + u64::from(entry.size()));
            }
            if added.is_ok() && !(self.is_base && entry.is_deletion()) {
                added = self.newer.add(&entry, 0);
            }
        })?;
        added?;
        // Each element that has gone took the bytes of its key and window with it.
        let gone = (len + count).saturating_sub(content.large_len(slot));
        let live = kept
            .saturating_sub(replaced + gone * u64::from(Entry::deletion(key, window).size() + 4))
            + written;
        self.round
            .id
            .iter()
            .for_each(|_| _ = content.set_saved_size(slot, live.try_into().unwrap_or(u32::MAX)));
        let head = Entry { key, window, value: Some(&[]), timers, element: Some(HEAD) };
        let replaces =
            (size + self.newer.bytes - before + u64::from(head.size())).saturating_sub(live);
        self.newer.add(&head, self.round.base.map_or(0, |_| replaces))
    }

    /// The bytes that the entries from slots have replaced so far.
    pub(super) fn replaces(&self) -> u64 {
        self.newer.replaces
    }

    /// Writes the full blocks, and once every entry is saved a slice of the others. At the end it
    /// lists them, and gives their size if the snapshot is a full one. The same slots replaced
    /// `owed_replaces` bytes in snapshots that never became a checkpoint.
    pub(super) fn write_out(
        &mut self,
        advance: bool,
        owed_replaces: u64,
        cx: &mut SnapshotContext<'_>,
    ) -> Poll<Result<Option<u64>, Problem>> {
        let Self { older, newer, .. } = self;
        older.write_full(advance, cx)?;
        newer.write_full(advance, cx)?;
        if self.next.is_some()
            || self.absent.is_some()
            || !(older.write_rest(cx) && newer.write_rest(cx))
        {
            return Poll::Pending;
        }
        let state = cx.declared(self.state);
        state.is_increment = self.round.base.is_some();
        if state.is_increment { &mut state.changes } else { &mut state.blocks }
            .append(&mut older.written);
        if self.is_base { &mut state.blocks } else { &mut state.changes }
            .append(&mut newer.written);
        state.changes.last_mut().into_iter().for_each(|last| last.replaces += owed_replaces);
        Poll::Ready(Ok((!state.is_increment).then_some(older.bytes + newer.bytes)))
    }
}

fn save_record(
    disk: &Disk,
    record: &[u8],
    before: u64,
    blocks: &mut Blocks,
) -> Result<(), Problem> {
    let (header, entry) = read_record(disk, record)?;
    if header.generation < before { blocks.add(&entry, 0) } else { Ok(()) }
}
