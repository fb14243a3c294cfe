//! The records under one name, which a followed file hands on from one generation to the next.
//!
//! Invariant: whatever may skip or repeat rows is an error, or a warning if the user has said so.

use std::mem;
use std::path::Path;
use std::task::Waker;

use serde::de::DeserializeOwned;

use super::origin::Origin;
use super::reader::Reader;
use super::saved::{Original, Saved};
use super::{Format, Settings, rotation};
use crate::ReadErrorKind;
use crate::input::{Charset, Disk, Halt, Torn};

pub(super) struct Feed<F> {
    reader: Reader<F>,
    is_followed: bool,
    /// What this generation may be a copy of, until its first row shows whether it is.
    original: Option<Original>,
    /// While the reader looks for the original's end in it: the generation at its start.
    trial: Option<Saved>,
    /// These are held for as long as there is an original, since a copy would complete them.
    torn: Vec<Torn>,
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

    /// Does one poll's work towards `saved`, which is enough to refuse most changed files.
    pub(super) fn of_file<T: DeserializeOwned>(
        origin: &Origin,
        mut disk: Disk,
        saved: Option<Saved>,
        settings: &Settings,
    ) -> Result<Self, Halt> {
        if settings.follows {
            disk = origin.follow(&origin.path)?;
        }
        let mut feed = Self::new(Reader::of_file(disk, settings), settings.follows);
        let Some(mut saved) = saved else { return Ok(feed) };
        (feed.original, feed.torn) = (saved.original.take(), mem::take(&mut saved.torn));
        match feed.find(origin, &saved) {
            Ok(disk) => feed.reader = Reader::resume(disk, saved, settings),
            Err(halt) => feed.lose(halt, saved, origin, settings)?,
        }
        match feed.catch_up::<T>(origin, settings) {
            Ok(()) | Err(Halt::Busy) => Ok(feed),
            Err(failure) => Err(failure),
        }
    }

    fn new(reader: Reader<F>, is_followed: bool) -> Self {
        Self { reader, is_followed, original: None, trial: None, torn: Vec::new(), retired: None }
    }

    /// The file that `saved` is in, wherever a rotation has put it.
    fn find(&self, origin: &Origin, saved: &Saved) -> Result<Disk, Halt> {
        let disk = self.disk();
        let moved = saved.identity.filter(|&it| self.is_followed && it != disk.identity());
        match moved.map(|identity| rotation::find_renamed(&origin.path, identity)) {
            Some(Some(path)) => Ok(origin.follow(&path)?),
            // With no row to compare, its successor would pass for it.
            Some(None) if saved.opening.is_none() => Err(ReadErrorKind::Replaced.into()),
            Some(None) | None => Ok(disk.clone()),
        }
    }

    /// Starts on the file that has the name, if it is safe or allowed to go on without `saved`.
    fn lose(
        &mut self,
        halt: Halt,
        saved: Saved,
        origin: &Origin,
        settings: &Settings,
    ) -> Result<(), Halt> {
        if !(self.is_followed && saved.finished && is_change(&halt)) {
            return self.start_again(halt, origin, settings);
        }
        // Nothing is left to tell whether other generations came before or after it.
        if let Some(other) = rotation::any_generation(&origin.path) {
            tolerate(ReadErrorKind::UnclearOrder { other }.into(), origin, settings)?;
        }
        self.original = saved.opening.is_some().then(|| saved.into_original());
        self.open(&origin.path, origin, settings)
    }

    #[inline]
    pub(super) fn next<T: DeserializeOwned>(
        &mut self,
        origin: &Origin,
        settings: &Settings,
    ) -> Result<T, Halt> {
        if self.reader.goal().is_some() || self.original.is_some() || !self.torn.is_empty() {
            return Err(self.settle::<T>(origin, settings).err().unwrap_or(Halt::Busy));
        }
        match self.reader.next(settings) {
            Err(halt) if self.is_followed => {
                Err(self.follow(halt, origin, settings).err().unwrap_or(Halt::Busy))
            }
            next => next,
        }
    }

    /// Takes one step of what must come before the next record.
    #[cold]
    fn settle<T: DeserializeOwned>(
        &mut self,
        origin: &Origin,
        settings: &Settings,
    ) -> Result<(), Halt> {
        if self.reader.goal().is_some() {
            return self.catch_up::<T>(origin, settings);
        }
        let Some(original) = self.original.clone() else { return Err(self.torn.remove(0).into()) };
        // The first row is only looked at here. It is read again if it turns out to be new.
        match self.reader.next::<T>(settings) {
            Ok(_) | Err(Halt::Bad(_)) => {}
            Err(halt) if self.is_followed => return self.follow(halt, origin, settings),
            Err(Halt::Ended) => {
                self.original = None;
                return Ok(());
            }
            Err(halt) => return Err(halt),
        }
        if original.opening.is_some() && original.opening != self.reader.opening() {
            self.original = None;
            return self.rewind(settings);
        }
        self.trial = Some(Saved { identity: Some(self.disk().identity()), ..Saved::default() });
        self.reader = Reader::resume(self.disk().refreshed()?, original.into(), settings);
        Ok(())
    }

    fn catch_up<T: DeserializeOwned>(
        &mut self,
        origin: &Origin,
        settings: &Settings,
    ) -> Result<(), Halt> {
        match self.reader.catch_up::<T>(settings) {
            Err(halt) if !is_change(&halt) => Err(halt),
            result if self.trial.is_some() => self.end_trial(result.is_ok(), origin, settings),
            Err(change) => self.lose(change, self.reader.save(), origin, settings),
            Ok(()) => Ok(()),
        }
    }

    fn end_trial(
        &mut self,
        is_copy: bool,
        origin: &Origin,
        settings: &Settings,
    ) -> Result<(), Halt> {
        self.trial = None;
        let had_rows = self.original.take().is_some_and(|it| it.opening.is_some());
        if is_copy {
            self.torn.clear();
        } else if had_rows {
            tolerate(ReadErrorKind::Overwritten.into(), origin, settings)?;
        }
        if is_copy && had_rows { Ok(()) } else { self.rewind(settings) }
    }

    /// Hands `halt` back, unless it calls for another file or place.
    #[cold]
    fn follow(&mut self, halt: Halt, origin: &Origin, settings: &Settings) -> Result<(), Halt> {
        match halt {
            Halt::Ended => self.rotate(origin, settings),
            Halt::Waiting => self.check_retired(origin, settings).and(Err(halt)),
            _ => self.start_again(halt, origin, settings),
        }
    }

    fn rotate(&mut self, origin: &Origin, settings: &Settings) -> Result<(), Halt> {
        self.check_retired(origin, settings)?;
        let done = self.disk().clone();
        let metadata = done.metadata().map_err(ReadErrorKind::Io)?;
        let next = rotation::next_generation(&origin.path, &metadata)
            .or_else(|fault| tolerate(fault.into(), origin, settings).map(|()| None))?;

        let whole = self.reader.save();
        self.torn.extend(self.reader.take_torn(settings));
        if rotation::find_renamed(&origin.path, done.identity()).is_some() {
            self.original = None;
        } else if whole.opening.is_some() {
            self.original = Some(whole.into_original());
        } else if self.original.is_none() && !self.torn.is_empty() {
            self.original = Some(self.reader.save().into_original());
        }
        self.retired = Some((done, origin.meter.read()));
        self.open(next.as_ref().unwrap_or(&origin.path), origin, settings)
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
        if self.is_followed {
            self.open(&origin.path, origin, settings)
        } else {
            self.rewind(settings)
        }
    }

    fn rewind(&mut self, settings: &Settings) -> Result<(), Halt> {
        self.reader = Reader::of_file(self.disk().refreshed()?, settings);
        Ok(())
    }

    fn open(&mut self, path: &Path, origin: &Origin, settings: &Settings) -> Result<(), Halt> {
        self.reader = Reader::of_file(origin.follow(path)?, settings);
        Ok(())
    }

    fn disk(&self) -> &Disk {
        self.reader.disk().expect("only files are followed or restored")
    }

    pub(super) fn last_line(&self) -> u64 {
        self.reader.last_line()
    }

    pub(super) fn save(&self) -> Saved {
        let place = self.trial.clone().unwrap_or_else(|| self.reader.save());
        Saved { original: self.original.clone(), torn: self.torn.clone(), ..place }
    }

    /// What is kept once it has ended.
    pub(super) fn finish(&self) -> Saved {
        let saved = self.save();
        let sample = self.reader.disk().and_then(|disk| disk.sample(saved.position.file_size()));
        Saved { finished: true, sample, ..saved }
    }
}

fn is_change(halt: &Halt) -> bool {
    use ReadErrorKind::{Overwritten, Replaced, RowsMissed, Shortened, UnclearOrder};

    matches!(halt, Halt::Failed(fault, _) if matches!(
        fault.kind(),
        Overwritten | Replaced | RowsMissed { .. } | Shortened { .. } | UnclearOrder { .. }
    ))
}

/// Hands `halt` back, unless it is a change and the user would rather go on.
fn tolerate(halt: Halt, origin: &Origin, settings: &Settings) -> Result<(), Halt> {
    if !(settings.tolerates_changes && is_change(&halt)) {
        return Err(halt);
    }
    tracing::warn!(change = %origin.error(halt), "reading on; rows may be skipped or repeated");
    Ok(())
}
