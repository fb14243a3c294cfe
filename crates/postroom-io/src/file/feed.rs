//! The records under one name, which a followed file hands on from one generation to the next.
//!
//! Invariant: whatever may skip or repeat rows is an error, or a warning if the user has said so.

use std::path::Path;
use std::task::Waker;

use serde::de::DeserializeOwned;

use super::origin::Origin;
use super::reader::Reader;
use super::saved::Saved;
use super::{Format, Settings, rotation};
use crate::ReadErrorKind;
use crate::input::{Charset, Disk, Halt};

pub(super) struct Feed<F> {
    reader: Reader<F>,
    is_followed: bool,
    /// The generation before, until this one's first row shows that it is not a copy of it.
    predecessor: Option<Saved>,
    /// The generation before and its size, which must not grow now that it has been left.
    retired: Option<(Disk, u64)>,
}

impl<F: Format> Feed<F> {
    pub(super) fn of_pipe(
        origin: &Origin,
        waker: &Waker,
        settings: &Settings,
    ) -> Result<Self, Halt> {
        let input = origin.open_pipe(waker, Charset::new(settings.dialect.encoding, None))?;
        Ok(Self::new(Reader::new(input, settings), false))
    }

    pub(super) fn of_file<T: DeserializeOwned>(
        origin: &Origin,
        mut disk: Disk,
        saved: Option<Saved>,
        settings: &Settings,
    ) -> Result<Self, Halt> {
        if settings.follows {
            disk = origin.follow(&origin.path)?;
        }
        let mut predecessor = None;
        if let Some(saved) = saved {
            match Self::find::<T>(origin, disk.clone(), &saved, settings) {
                Ok(reader) => return Ok(Self::new(reader, settings.follows)),
                Err(halt) if is_change(&halt) && settings.follows && saved.finished => {
                    predecessor = Some(saved);
                }
                Err(halt) => tolerate(halt, origin, settings)?,
            }
        }
        Ok(Self { predecessor, ..Self::new(Reader::of_file(disk, settings), settings.follows) })
    }

    fn new(reader: Reader<F>, is_followed: bool) -> Self {
        Self { reader, is_followed, predecessor: None, retired: None }
    }

    /// Goes on from `saved`, in `disk` or wherever a rotation has put that file.
    fn find<T: DeserializeOwned>(
        origin: &Origin,
        mut disk: Disk,
        saved: &Saved,
        settings: &Settings,
    ) -> Result<Reader<F>, Halt> {
        if let Some(identity) =
            saved.identity.filter(|&it| settings.follows && it != disk.identity())
        {
            match rotation::find_renamed(&origin.path, identity) {
                Some(path) => disk = origin.follow(&path)?,
                // With no row to compare, its successor would pass for it.
                None if saved.opening.is_none() => return Err(ReadErrorKind::Replaced.into()),
                None => {}
            }
        }
        Reader::resume::<T>(disk, saved, settings)
    }

    #[inline]
    pub(super) fn next<T: DeserializeOwned>(
        &mut self,
        origin: &Origin,
        settings: &Settings,
    ) -> Result<T, Halt> {
        let next = self.reader.next(settings);
        if self.is_followed && (next.is_err() || self.predecessor.is_some()) {
            return self.follow(next, origin, settings);
        }
        next
    }

    /// Gives `next`, unless it calls for another file or place.
    #[cold]
    fn follow<T: DeserializeOwned>(
        &mut self,
        next: Result<T, Halt>,
        origin: &Origin,
        settings: &Settings,
    ) -> Result<T, Halt> {
        match next {
            Ok(_) | Err(Halt::Bad(_)) => {
                let opening = self.reader.opening();
                let Some(original) = self.predecessor.take().filter(|it| it.opening == opening)
                else {
                    return next;
                };
                match Reader::resume::<T>(self.disk().refreshed()?, &original, settings) {
                    Ok(reader) => self.reader = reader,
                    Err(halt) if is_change(&halt) => {
                        self.start_again(ReadErrorKind::Overwritten.into(), origin, settings)?;
                    }
                    Err(failure) => return Err(failure),
                }
            }
            Err(Halt::Ended) => self.rotate(origin, settings)?,
            Err(Halt::Waiting) => return self.check_retired(origin, settings).and(next),
            Err(halt) => self.start_again(halt, origin, settings)?,
        }
        Err(Halt::Busy)
    }

    fn rotate(&mut self, origin: &Origin, settings: &Settings) -> Result<(), Halt> {
        self.check_retired(origin, settings)?;
        let done = self.disk().clone();
        let metadata = done.metadata().map_err(ReadErrorKind::Io)?;
        let path = match rotation::next_generation(&origin.path, &metadata) {
            Some(next) if next.is_archive => {
                let cause = "it was rotated again, and compressed, before it could be read";
                tolerate(ReadErrorKind::RowsMissed { cause }.into(), origin, settings)?;
                origin.path.clone()
            }
            Some(next) => next.path,
            None => origin.path.clone(),
        };
        self.predecessor = Some(Saved { finished: true, ..self.save() });
        self.retired = Some((done, origin.meter.read()));
        self.open(&path, origin, settings)
    }

    fn check_retired(&mut self, origin: &Origin, settings: &Settings) -> Result<(), Halt> {
        let has_grown =
            |(disk, size): &mut (Disk, u64)| disk.metadata().is_ok_and(|it| it.len() > *size);
        if self.retired.take_if(has_grown).is_some() {
            let cause = "the rotated file was written to after its successor had been";
            tolerate(ReadErrorKind::RowsMissed { cause }.into(), origin, settings)?;
        }
        Ok(())
    }

    /// Reads the file from its start, if `halt` is a change that may be tolerated.
    fn start_again(
        &mut self,
        halt: Halt,
        origin: &Origin,
        settings: &Settings,
    ) -> Result<(), Halt> {
        tolerate(halt, origin, settings)?;
        self.open(&origin.path, origin, settings)
    }

    fn open(&mut self, path: &Path, origin: &Origin, settings: &Settings) -> Result<(), Halt> {
        self.reader = Reader::of_file(origin.follow(path)?, settings);
        Ok(())
    }

    fn disk(&self) -> &Disk {
        self.reader.disk().expect("only files are followed")
    }

    pub(super) fn save(&self) -> Saved {
        self.predecessor.clone().unwrap_or_else(|| self.reader.save())
    }
}

fn is_change(halt: &Halt) -> bool {
    use ReadErrorKind::{Overwritten, Replaced, RowsMissed, Shortened};

    matches!(halt, Halt::Failed(fault, _)
        if matches!(fault.kind(), Overwritten | Replaced | RowsMissed { .. } | Shortened { .. }))
}

/// Hands `halt` back, unless it is a change and the user would rather go on.
fn tolerate(halt: Halt, origin: &Origin, settings: &Settings) -> Result<(), Halt> {
    if !(settings.tolerates_changes && is_change(&halt)) {
        return Err(halt);
    }
    tracing::warn!(change = %origin.error(halt), "reading on; rows may be skipped or repeated");
    Ok(())
}
