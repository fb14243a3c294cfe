//! Finds the way back to a position, in whichever file has it now.

use std::mem;

use serde::de::DeserializeOwned;

use super::Feed;
use crate::dialect::Encoding;
use crate::error::ReadErrorKind;
use crate::file::origin::Origin;
use crate::file::reader::Reader;
use crate::file::rotation::{Place, PlaceKind, Rotation};
use crate::file::saved::{Original, Saved};
use crate::file::trail::Trail;
use crate::file::{Format, Settings};
use crate::input::{Disk, Halt};

#[derive(Default)]
pub(super) struct Search {
    /// What is left to try, the next one last.
    places: Vec<Place>,
    /// The change that made the search necessary, and is the error if it comes to nothing.
    cause: Option<Halt>,
    /// A rotation may overtake a search, so a followed file gets a second.
    is_second: bool,
    /// The log had begun alike again when its size was noted, so the copy may well be smaller.
    pub(super) began_alike: bool,
    /// While the reader looks for an original's end: the generation at its start.
    pub(super) trial: Option<Saved>,
}

impl<F: Format> Feed<F> {
    /// Starts on a file that is not followed.
    pub(in crate::file) fn of_file<T: DeserializeOwned>(
        origin: &Origin,
        disk: Disk,
        saved: Saved,
    ) -> Result<Self, Halt> {
        let reader = if saved.opening.is_some() {
            Reader::resume(Place::itself(disk), saved.clone(), &origin.settings)
        } else {
            // Only following goes through the generations that may have come between.
            if saved.trail.is_some() && !saved.is_of(disk.stat()) {
                origin.tolerate(ReadErrorKind::Replaced)?;
            }
            saved.position.check_size(disk.stat().len).or_else(|it| origin.tolerate(it))?;
            Reader::of_file(disk, saved.sequel.clone(), &origin.settings)
        };
        Self::new(origin, reader, &saved).set_out::<T>()
    }

    /// Starts on a followed file. While there is none to read, it gives [`Halt::Waiting`] and
    /// leaves in `saved` what the next try needs.
    pub(in crate::file) fn of_log<T: DeserializeOwned>(
        origin: &Origin,
        saved: &mut Saved,
    ) -> Result<Self, Halt> {
        let mut rotation = match saved.trail.take() {
            Some(trail) => Rotation::resume(origin, trail),
            None => match origin.live()? {
                live if saved.identity.is_none() || saved.is_of_disk(live.as_ref()) => {
                    let file = live.as_ref().map(Disk::stat);
                    (saved.identity, saved.created) =
                        (file.map(|it| it.identity), file.and_then(|it| it.created));
                    match saved.modified {
                        // It was read to its end unfollowed. Its own archive may have that very time.
                        Some(time) => Rotation::after(origin, time, |it| it.stat.modified < time),
                        None => Rotation::begin(origin, live.as_ref()),
                    }
                }
                _ => Rotation::resume(origin, Trail::unknown()),
            },
        };
        let (mut search, settings) = (Search::default(), &origin.settings);
        let found = search.begin(&mut rotation, saved.clone(), settings);
        saved.trail = Some(rotation.trail.clone());
        let found = found.and_then(|reader: Reader<F>| {
            let restarted =
                reader.disk().filter(|it| reader.goal().is_none() && saved.is_of(it.stat()));
            restarted.map_or(Ok(()), |disk| saved.position.check_size(disk.stat().len))?;
            Ok(reader)
        });
        let reader = match found {
            Ok(reader) => reader,
            Err(halt) => {
                Reader::of_file(rotation.skip_to_live(halt)?, Default::default(), settings)
            }
        };
        Self { rotation, search, ..Self::new(origin, reader, saved) }.set_out::<T>()
    }

    /// Does one poll's work towards the goal, which is enough to refuse most changed files.
    fn set_out<T: DeserializeOwned>(mut self) -> Result<Self, Halt> {
        match self.catch_up::<T>() {
            Ok(()) | Err(Halt::Busy | Halt::Waiting) => Ok(self),
            Err(failure) => Err(failure),
        }
    }

    /// Looks for the reader's place elsewhere, since its file has changed under it.
    pub(super) fn relocate(&mut self, cause: Halt) -> Result<(), Halt> {
        let (saved, own) = (self.reader.save(), self.disk().stat().identity);
        let had_more = self.origin.meter.size() > self.reader.extent().0 + "\r\n".len() as u64;
        match self.search.begin::<F>(&mut self.rotation, saved, &self.origin.settings) {
            Ok(reader) if reader.goal().is_some() => {
                self.search.cause = Some(cause);
                self.read_with(reader);
            }
            Ok(reader)
                if !had_more || reader.disk().is_some_and(|it| it.stat().identity != own) =>
            {
                self.read_with(reader);
            }
            Ok(_) => self.start_again(cause)?,
            Err(halt) => self.start_again(halt)?,
        }
        Ok(())
    }

    pub(super) fn catch_up<T: DeserializeOwned>(&mut self) -> Result<(), Halt> {
        let Some((goal, kind)) = self.reader.goal().map(|(goal, kind)| (goal.clone(), kind)) else {
            return Ok(());
        };
        match self.reader.catch_up::<T>() {
            Err(halt) if !halt.is_change() => Err(halt),
            result if self.search.trial.is_some() => self.end_trial(result.is_ok()),
            Err(change) => match self.search.places.pop() {
                Some(place) => {
                    self.go_to(place, goal);
                    Ok(())
                }
                None if self.is_followed && !self.search.is_second => {
                    match self.search.begin::<F>(&mut self.rotation, goal, &self.origin.settings) {
                        Ok(reader) => self.read_with(reader),
                        Err(halt) if !halt.is_change() => return Err(halt),
                        Err(_) => {}
                    }
                    self.search.is_second = true;
                    self.search.cause.get_or_insert(change);
                    Ok(())
                }
                None => {
                    let cause = mem::take(&mut self.search).cause.unwrap_or(change);
                    self.lose(cause, goal)
                }
            },
            Ok(()) => self.arrive(goal, kind),
        }
    }

    fn arrive(&mut self, goal: Saved, kind: PlaceKind) -> Result<(), Halt> {
        let began_alike = mem::take(&mut self.search).began_alike;
        if kind != PlaceKind::Itself && goal.is_of_disk(self.origin.live()?.as_ref()) {
            let (position, trail) = (&goal.position, &mut self.rotation.trail);
            // The size of UTF-16 says nothing of its content's.
            let had_more = !began_alike
                && position.file_size() > position.offset() + "\r\n".len() as u64
                && !goal.dialect.encoding.is_some_and(Encoding::is_utf16);
            (trail.is_copy, trail.owed) = (true, if had_more { position.file_size() } else { 0 });
        }
        if kind != PlaceKind::ShortCopy {
            return Ok(());
        }
        // No position in it is one to go back to, so it is left at once or not reached at all.
        let place = Place { disk: self.disk().refreshed()?, kind };
        self.rotate().inspect_err(|_| self.go_to(place, goal))
    }

    /// Starts on the file that has the name, if it is safe or allowed to go on without `saved`.
    fn lose(&mut self, halt: Halt, saved: Saved) -> Result<(), Halt> {
        if !(self.is_followed && saved.finished) {
            return self.start_again(halt);
        }
        let live = self.origin.live()?.ok_or(Halt::Waiting)?;
        // Nothing is left to tell whether other generations came before or after it.
        if let Some(other) = self.origin.generations().into_iter().find(|it| !it.is_empty()) {
            self.origin.tolerate(ReadErrorKind::UnclearOrder { other: other.path })?;
        }
        self.original = Some(saved.into_original());
        self.rotation = Rotation::begin(&self.origin, Some(&live));
        self.read_anew(live);
        Ok(())
    }

    /// Takes one step towards knowing whether this generation is a longer copy of `original`.
    pub(super) fn try_original<T: DeserializeOwned>(
        &mut self,
        original: Original,
    ) -> Result<(), Halt> {
        // The first row is only looked at here. It is read again if it turns out to be new.
        match self.reader.next::<T>() {
            Ok(_) | Err(Halt::Bad(_)) => {}
            Err(halt) if self.is_followed => return Err(self.follow(halt)),
            Err(Halt::Ended) => {
                self.original = None;
                return Ok(());
            }
            Err(halt) => return Err(halt),
        }
        if original.opening.is_some() && original.opening != self.reader.opening {
            self.original = None;
            return self.rewind();
        }
        self.search.trial = Some(Saved::start_of(self.disk().stat()));
        let place = Place::itself(self.disk().refreshed()?);
        self.go_to(place, original.into());
        Ok(())
    }

    fn end_trial(&mut self, is_copy: bool) -> Result<(), Halt> {
        self.search.trial = None;
        let had_rows = self.original.take().is_some_and(|it| it.opening.is_some());
        if is_copy {
            self.torn.clear();
        } else if had_rows {
            self.origin.tolerate(ReadErrorKind::Overwritten)?;
        }
        if is_copy && had_rows { Ok(()) } else { self.rewind() }
    }
}

impl Search {
    /// Lists the files that may have `saved`, and returns a reader of the likeliest.
    fn begin<F: Format>(
        &mut self,
        rotation: &mut Rotation,
        saved: Saved,
        settings: &Settings,
    ) -> Result<Reader<F>, Halt> {
        // Before the first row there is nothing to lose by starting again.
        if saved.opening.is_none() {
            return Ok(Reader::of_file(rotation.first_unread(&saved)?, saved.sequel, settings));
        }
        self.places = rotation.places(&saved)?;
        self.places.reverse();
        let first = self.places.pop().ok_or(ReadErrorKind::Replaced)?;
        Ok(Reader::resume(first, saved, settings))
    }
}
