//! Reads one file of a folder from its bookmark, for as long as it has rows.

use std::io::ErrorKind::NotFound;
use std::path::Path;

use postroom::TaskContext;
use serde::de::DeserializeOwned;

use super::ledger::{Bookmark, Entry};
use crate::error::ReadErrorKind;
use crate::file::reader::Reader;
use crate::file::rotation::Place;
use crate::file::saved::Sequel;
use crate::file::{Format, Settings};
use crate::input::{Access, Disk, Halt, Meter, begins_with};

pub(super) const HALF_READ: ReadErrorKind = ReadErrorKind::RowsMissed {
    cause: "the file was deleted or replaced when only part of it had been read",
};

pub(super) struct Visit<F> {
    pub(super) reader: Reader<F>,
    disk: Disk,
    /// The file lacks what was read of it, and has yet to show its first row.
    is_in_doubt: bool,
}

impl<F: Format> Visit<F> {
    /// Opens the file, unless its path no longer leads to it.
    pub(super) fn open(
        entry: &mut Entry,
        settings: &Settings,
        cx: &TaskContext<'_>,
    ) -> Result<Option<Self>, ReadErrorKind> {
        let access = if settings.follows { Access::Growing } else { Access::Open };
        let disk = match Disk::open(&entry.path, access, Meter::default()) {
            Ok(disk) if disk.stat().identity == entry.stat.identity => disk,
            Err(cause) if cause.kind() != NotFound => {
                return Err(ReadErrorKind::Io(cause));
            }
            _ => return Ok(None),
        };
        entry.see(disk.stat(), cx.monotonic());
        if entry.is_quiet(cx) {
            disk.complete();
        }
        let reader = match entry.bookmark.as_ref().and_then(|it| it.place.clone()) {
            Some(place) => Reader::resume(Place::itself(disk.clone()), place.into(), settings),
            None => Reader::of_file(disk.clone(), Sequel::default(), settings),
        };
        Ok(Some(Self { reader, disk, is_in_doubt: false }))
    }

    /// Gives [`Halt::Waiting`] if the file is in the midst of being written.
    pub(super) fn next<T: DeserializeOwned>(
        &mut self,
        entry: &mut Entry,
        settings: &Settings,
        cx: &TaskContext<'_>,
    ) -> Result<T, Halt> {
        if self.reader.goal().is_some() {
            match self.reader.catch_up::<T>() {
                Err(halt) if halt.is_change() => {
                    self.reader =
                        Reader::of_file(self.disk.refreshed()?, Sequel::default(), settings);
                    self.is_in_doubt = true;
                }
                result => result?,
            }
        }
        let next = self.read(settings);
        if self.is_in_doubt && (self.reader.opening.is_some() || matches!(next, Err(Halt::Ended))) {
            self.take_for_new(entry, settings, cx)?;
        }
        next
    }

    fn read<T: DeserializeOwned>(&mut self, settings: &Settings) -> Result<T, Halt> {
        match self.reader.next() {
            Err(Halt::Waiting) => {}
            // The next visit finds out what has become of it.
            Err(halt) if halt.is_change() && settings.follows => return Err(Halt::Waiting),
            next => return next,
        }
        let (consumed, unread) = self.reader.extent();
        match unread.trim_ascii() {
            [] if consumed > 0 => Err(Halt::Ended),
            // Gzip may stop short just after a whole row.
            row if F::is_whole(row) && !self.reader.is_gzip() => {
                self.disk.complete();
                Err(Halt::Busy)
            }
            _ => Err(Halt::Waiting),
        }
    }

    /// Forgets what was read under the file's name, unless that would repeat or lose rows.
    fn take_for_new(
        &mut self,
        entry: &mut Entry,
        settings: &Settings,
        cx: &TaskContext<'_>,
    ) -> Result<(), Halt> {
        let old = entry.bookmark.as_ref().and_then(|it| it.place.as_ref());
        let old = old.expect("only a place that it lacks puts a file in doubt");
        let is_alike = old.opening.is_some_and(|mark| begins_with(&self.disk, mark, old.dialect));
        let may_be_on_its_way_again =
            self.reader.opening.is_none() || is_alike && entry.stat.len < old.position.file_size();
        if may_be_on_its_way_again && settings.follows && !entry.is_quiet(cx) {
            return Err(Halt::Waiting);
        } else if is_alike {
            tolerate(ReadErrorKind::Rewritten, &entry.path, settings)?;
        } else if entry.is_half_read() {
            tolerate(HALF_READ, &entry.path, settings)?;
        }
        (entry.bookmark, entry.counted, self.is_in_doubt) = (None, 0, false);
        Ok(())
    }

    /// Where it is, unless the last bookmark still holds.
    pub(super) fn bookmark(&self, finished: bool) -> Option<Bookmark> {
        let place = Some(self.reader.save().into_original()).filter(|it| it.opening.is_some());
        let is_settled = self.reader.goal().is_none() && !self.is_in_doubt;
        is_settled.then_some(Bookmark { stat: self.disk.stat(), place, finished })
    }
}

/// Logs a warning if the user tolerates changes, and else returns the change.
pub(super) fn tolerate(
    change: ReadErrorKind,
    path: &Path,
    settings: &Settings,
) -> Result<(), ReadErrorKind> {
    if !settings.tolerates_changes {
        return Err(change);
    }
    tracing::warn!(path = %path.display(), %change, "reading on; rows may be skipped or repeated");
    Ok(())
}
