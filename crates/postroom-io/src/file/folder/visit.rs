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
        Ok(Some(Self { reader, disk }))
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
                Err(halt) if halt.is_change() => self.start_again(entry, settings, cx)?,
                result => result?,
            }
        }
        let next = self.reader.next();
        if let Err(Halt::Waiting) = next {
            let (consumed, unread) = self.reader.extent();
            match unread.trim_ascii() {
                [] if consumed > 0 => return Err(Halt::Ended),
                // Gzip may stop short just after a whole row.
                row if F::is_whole(row) && !self.reader.is_gzip() => self.disk.complete(),
                _ => return next,
            }
            return Err(Halt::Busy);
        }
        next
    }

    /// Takes a file that lacks what was read of it for a new one, unless that would repeat or lose rows.
    fn start_again(
        &mut self,
        entry: &mut Entry,
        settings: &Settings,
        cx: &TaskContext<'_>,
    ) -> Result<(), Halt> {
        let Some((old, _)) = self.reader.goal() else { return Ok(()) };
        if old.opening.is_some_and(|mark| begins_with(&self.disk, mark, old.dialect)) {
            // The same file may be on its way again.
            if settings.follows && !entry.is_quiet(cx) && entry.stat.len < old.position.file_size()
            {
                return Err(Halt::Waiting);
            }
            tolerate(ReadErrorKind::Rewritten, &entry.path, settings)?;
        } else if entry.is_half_read() {
            tolerate(HALF_READ, &entry.path, settings)?;
        }
        entry.bookmark = None;
        self.reader = Reader::of_file(self.disk.refreshed()?, Sequel::default(), settings);
        Ok(())
    }

    /// Where it is, unless it has not yet got back to the last bookmark, which then still holds.
    pub(super) fn bookmark(&self, finished: bool) -> Option<Bookmark> {
        let place = Some(self.reader.save().into_original()).filter(|it| it.opening.is_some());
        self.reader.goal().is_none().then_some(Bookmark { stat: self.disk.stat(), place, finished })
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
