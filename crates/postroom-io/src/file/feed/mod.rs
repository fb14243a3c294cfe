//! The records under one name, which a followed file hands on from one generation to the next.
//!
//! Invariant: whatever may skip or repeat rows is an error, or a warning if the user has said so.

mod follow;
mod search;

use std::task::Waker;

use serde::de::DeserializeOwned;

use self::search::Search;
use super::Format;
use super::origin::Origin;
use super::reader::Reader;
use super::rotation::{Place, Rotation};
use super::saved::{Original, Saved, Sequel};
use super::trail::Trail;
use crate::input::{Disk, Halt, Stat, Torn};

pub(super) struct Feed<F> {
    origin: Origin,
    reader: Reader<F>,
    is_followed: bool,
    /// So little has been read of a followed file that it may begin alike again after a truncation.
    is_young: bool,
    /// What this generation may be a copy of, until its first row shows whether it is.
    original: Option<Original>,
    /// These are held for as long as there is an original, since a copy would complete them.
    torn: Vec<Torn>,
    /// The generation before and its size, which must not grow now that it has been left.
    retired: Option<(Disk, u64)>,
    search: Search,
    rotation: Rotation,
    /// How things stood when the generations were last looked at, which spares looking again.
    glance: Option<[Option<Stat>; 3]>,
    /// Where a restore goes on, while the reader is at this offset, the end of a deleted file.
    beyond: Option<(u64, Saved)>,
}

impl<F: Format> Feed<F> {
    pub(super) fn of_pipe(origin: &Origin, waker: &Waker) -> Result<Self, Halt> {
        let reader = Reader::new(origin.open_pipe(waker)?, &origin.settings);
        Ok(Self::new(origin, reader, &Saved::default()))
    }

    fn new(origin: &Origin, reader: Reader<F>, saved: &Saved) -> Self {
        let is_followed = origin.settings.follows && origin.is_file();
        Self {
            origin: origin.clone(),
            reader,
            is_followed,
            is_young: is_followed,
            original: saved.original.clone(),
            torn: saved.torn.clone(),
            retired: None,
            search: Search::default(),
            rotation: Rotation::resume(origin, Trail::default()),
            glance: None,
            beyond: None,
        }
    }

    /// See [`Format::try_next`].
    #[inline(always)]
    pub(super) fn try_next<T: DeserializeOwned>(&mut self) -> Option<T> {
        if self.must_settle() || self.is_young { None } else { self.reader.try_next() }
    }

    #[inline]
    pub(super) fn next<T: DeserializeOwned>(&mut self) -> Result<T, Halt> {
        if self.must_settle() {
            return Err(self.settle::<T>().err().unwrap_or(Halt::Busy));
        }
        if self.is_young {
            return self.next_young();
        }
        match self.reader.next() {
            Err(halt) if self.is_followed => Err(self.follow(halt)),
            next => next,
        }
    }

    #[inline]
    fn must_settle(&self) -> bool {
        self.reader.goal().is_some() || self.original.is_some() || !self.torn.is_empty()
    }

    /// Takes one step of what must come before the next record.
    #[cold]
    fn settle<T: DeserializeOwned>(&mut self) -> Result<(), Halt> {
        if self.reader.goal().is_some() {
            return self.catch_up::<T>();
        }
        match self.original.clone() {
            Some(original) => self.try_original::<T>(original),
            None => Err(self.torn.remove(0).into()),
        }
    }

    fn read_with(&mut self, reader: Reader<F>) {
        (self.reader, self.is_young) = (reader, self.is_followed);
        (self.glance, self.beyond) = (None, None);
    }

    fn read_from_start(&mut self, disk: Disk, sequel: Sequel) {
        self.read_with(Reader::of_file(disk, sequel, &self.origin.settings));
    }

    /// Goes to `saved` in `place`.
    fn go_to(&mut self, place: Place, saved: Saved) {
        self.read_with(Reader::resume(place, saved, &self.origin.settings));
    }

    /// Reads `disk` from its start, as the same generation.
    fn read_anew(&mut self, disk: Disk) {
        self.read_from_start(disk, self.reader.sequel.clone());
    }

    fn rewind(&mut self) -> Result<(), Halt> {
        self.read_anew(self.disk().refreshed()?);
        Ok(())
    }

    /// Reads the live file from its start, if `halt` is a change that is tolerated.
    fn start_again(&mut self, halt: Halt) -> Result<(), Halt> {
        if !self.is_followed {
            self.origin.tolerate(halt)?;
            return self.rewind();
        }
        let live = self.rotation.skip_to_live(halt)?;
        self.read_from_start(live, Sequel::default());
        Ok(())
    }

    fn disk(&self) -> &Disk {
        self.reader.disk().expect("only files are followed or restored")
    }

    pub(super) fn last_line(&self) -> u64 {
        self.reader.last_line()
    }

    pub(super) fn save(&self) -> Saved {
        if let Some((_, beyond)) = self.beyond.as_ref().filter(|it| self.is_drained_at(it.0)) {
            return beyond.clone();
        }
        let place = self.search.trial.clone().unwrap_or_else(|| self.reader.save());
        let trail = self.is_followed.then(|| self.rotation.trail.clone());
        Saved { original: self.original.clone(), torn: self.torn.clone(), trail, ..place }
    }

    fn is_drained_at(&self, offset: u64) -> bool {
        let (consumed, unread) = self.reader.extent();
        consumed == offset && unread.trim_ascii().is_empty()
    }

    /// What is kept once it has ended.
    pub(super) fn finish(&self) -> Saved {
        let (saved, disk) = (self.save(), self.reader.disk());
        let sample = disk.and_then(|disk| disk.sample(saved.position.file_size()));
        let modified = disk.and_then(|disk| disk.restat().ok()).map(|it| it.modified);
        Saved { finished: true, sample, modified, ..saved }
    }
}
