//! Notices that a followed file has been rotated, and moves on to the next generation.

use serde::de::DeserializeOwned;

use super::Feed;
use crate::error::ReadErrorKind;
use crate::file::Format;
use crate::file::generation::{MAX_ALIKE, folder_of};
use crate::file::rotation::{Place, PlaceKind, Rotation, Successor};
use crate::file::saved::{Original, Saved, Sequel};
use crate::file::trail::{LastCopy, Trail, written_after_it_was_left};
use crate::input::{Disk, Halt, Stat, begins_with};

impl<F: Format> Feed<F> {
    /// Hands `halt` back, unless it calls for another file or place.
    #[cold]
    pub(super) fn follow(&mut self, halt: Halt) -> Halt {
        let result = match halt {
            Halt::Ended => self.rotate(),
            Halt::Waiting => self.wait(),
            _ if halt.is_change() => self.relocate(halt),
            _ => Err(halt),
        };
        result.err().unwrap_or(Halt::Busy)
    }

    /// Gives a row only once it is sure that no copy has rows which come before it.
    #[cold]
    pub(super) fn next_young<T: DeserializeOwned>(&mut self) -> Result<T, Halt> {
        let (before, read) = (self.reader.save(), self.origin.meter.read());
        let next = self.reader.next();
        // The last look vouches for the bytes that had been read by then.
        let is_sure = next.is_ok()
            && before.opening.is_some()
            && self.glance.is_some()
            && self.origin.meter.read() == read;
        if !is_sure && !next.as_ref().is_err_and(Halt::is_change) {
            match self.find_copy(&before) {
                Ok(None) => {}
                Ok(Some(disk)) => {
                    let (log, at) = (self.disk(), &before.position);
                    self.search.began_alike = log.restat()?.len >= at.file_size()
                        && before.opening.is_some_and(|it| begins_with(log, it, before.dialect));
                    return Err(self.go_back(disk, PlaceKind::Copy, before));
                }
                Err(Halt::Waiting) => {
                    self.go_back(self.disk().refreshed()?, PlaceKind::Itself, before);
                    // This notes the log's size, which is owed if it is truncated meanwhile.
                    self.catch_up::<T>()?;
                    return Err(Halt::Waiting);
                }
                Err(halt) => {
                    self.origin.tolerate(halt)?;
                    self.rotation = Rotation::begin(&self.origin, Some(self.disk()));
                }
            }
        }
        self.is_young = self.reader.opening.is_none() || self.reader.extent().0 <= MAX_ALIKE;
        next.map_err(|halt| self.follow(halt))
    }

    fn find_copy(&mut self, saved: &Saved) -> Result<Option<Disk>, Halt> {
        let live = Stat::at(&self.origin.path).filter(|&it| saved.is_of(it));
        if live.is_none() || self.glance == Some([live, None, None]) {
            return Ok(None);
        }
        let found = match saved.opening {
            Some(_) => self.rotation.copy_of_start(saved)?,
            None => Some(self.rotation.first_unread(saved)?),
        };
        self.glance = Some([live, None, None]);
        Ok(found.filter(|it| !saved.is_of(it.stat())))
    }

    fn go_back(&mut self, disk: Disk, kind: PlaceKind, to: Saved) -> Halt {
        match to.opening {
            Some(_) => self.go_to(Place { disk, kind }, to),
            None => self.read_anew(disk),
        }
        Halt::Busy
    }

    /// Ends a renamed file once a later one has bytes. Until then the writer may not have left it.
    fn wait(&mut self) -> Result<(), Halt> {
        self.check_retired()?;
        let (own, live) = (self.disk().clone(), Stat::at(&self.origin.path));
        if live.is_some_and(|it| it.identity == own.stat().identity) {
            return Err(Halt::Waiting);
        }
        let glance = Some([live, Stat::at(&folder_of(&self.origin.path)), own.restat().ok()]);
        if glance == self.glance {
            return Err(Halt::Waiting);
        }
        let has_bytes = match self.successor() {
            Ok(next @ Successor { disk: Some(_), has_bytes: false, is_linked: false, .. }) => {
                let start = next.disk.map(|it| Saved::start_of(it.stat())).unwrap_or_default();
                let (trail, original) = (Some(next.trail), self.next_original(next.is_kept));
                let saved = Saved { trail, original, torn: self.torn.clone(), ..start };
                self.beyond = Some((self.reader.extent().0, saved));
                false
            }
            Ok(successor) => successor.has_bytes,
            Err(halt) if self.origin.tolerates(&halt) => live.is_some_and(|it| it.len > 0),
            Err(halt) => return Err(halt),
        };
        if !has_bytes {
            self.glance = glance;
            return Err(Halt::Waiting);
        }
        // It is read once more, since the writer may have added to it just before it moved on.
        own.complete();
        Ok(())
    }

    fn successor(&mut self) -> Result<Successor, Halt> {
        let (done, has_rows) = (self.disk().clone(), self.reader.opening.is_some());
        self.rotation.successor(&done, has_rows)
    }

    /// What the next generation may be a copy of.
    fn next_original(&self, is_kept: bool) -> Option<Original> {
        let whole = self.reader.opening.map(|_| self.reader.save().into_original());
        whole.or_else(|| self.original.clone()).filter(|_| !is_kept)
    }

    pub(super) fn rotate(&mut self) -> Result<(), Halt> {
        self.check_retired()?;
        let (consumed, unread) = self.reader.extent();
        if self.rotation.trail.owed > self.origin.meter.size().max(consumed + unread.len() as u64) {
            let cause = "the log was written to between being copied and being truncated";
            self.origin.tolerate(ReadErrorKind::RowsMissed { cause })?;
            self.rotation.trail.owed = 0;
        }
        let is_truncated = self.rotation.trail.is_copy;
        let (next, is_kept) = match self.successor() {
            Ok(Successor { disk, is_kept, trail, .. }) => {
                let next = disk.ok_or(Halt::Waiting)?;
                let last_copy = is_truncated.then(|| {
                    let mark = self.reader.save().position.mark();
                    LastCopy::new(mark, self.reader.extent().1, self.disk().stat())
                });
                self.rotation.trail = Trail { last_copy, ..trail };
                (next, is_kept)
            }
            Err(halt) => (self.rotation.skip_to_live(halt)?, true),
        };

        self.original = self.next_original(is_kept);
        let torn = self.reader.take_torn();
        let sequel = Sequel { header: self.reader.header(), is_cut: torn.is_some() };
        self.torn.extend(torn);
        if !is_kept && self.original.is_none() && !self.torn.is_empty() {
            self.original =
                Some(self.reader.save().into_original()).filter(|it| it.position.offset() > 0);
        }
        self.retired = (!is_truncated).then(|| (self.disk().clone(), self.origin.meter.read()));
        let sequel = if is_truncated { sequel } else { Sequel::default() };
        self.read_from_start(next, sequel);
        Ok(())
    }

    fn check_retired(&mut self) -> Result<(), Halt> {
        let has_grown =
            |(disk, size): &mut (Disk, u64)| disk.restat().is_ok_and(|it| it.len > *size);
        if self.retired.take_if(has_grown).is_some() {
            self.origin.tolerate(written_after_it_was_left())?;
        }
        Ok(())
    }
}
