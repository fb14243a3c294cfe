//! Reads a source's files as one stream.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use postroom::host::fingerprint;
use postroom::{BoxError, Next, RestoreContext, SnapshotContext, SourceContext};
use serde::de::DeserializeOwned;

use super::feed::Feed;
use super::origin::Origin;
use super::restore;
use super::saved::{FILES, Saved};
use super::turns::Turns;
use super::{Format, Settings};
use crate::error::{ReadError, ReadErrorKind};
use crate::input::{Access, Disk, Halt};

/// How soon a followed file is looked at again when it has nothing.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(50);

enum State<F> {
    /// Not yet opened, or read to its end.
    Closed(Option<Box<Saved>>),
    /// Followed, but with no file to read for now.
    Absent(Option<Box<Saved>>),
    Open(Box<Feed<F>>),
}

impl<F: Format> State<F> {
    /// Opens it if it is absent, and has come to have a file.
    #[cold]
    fn follow<T: DeserializeOwned>(&mut self, origin: &Origin) -> Result<(), ReadError> {
        let Self::Absent(saved) = self else { return Ok(()) };
        match Feed::of_log::<T>(origin, saved.get_or_insert_default()) {
            Ok(feed) => *self = Self::Open(Box::new(feed)),
            Err(Halt::Waiting) => {}
            Err(failure) => return Err(origin.error(failure)),
        }
        Ok(())
    }
}

pub(super) struct Files<F> {
    pub(super) origins: Vec<Origin>,
    settings: Settings,
    /// One for each origin.
    states: Vec<State<F>>,
    /// The task that each file was with at a snapshot.
    owners: Vec<Option<usize>>,
    turns: Turns,
    /// The fingerprint of each followed file's place when it last had nothing to give.
    places: BTreeMap<usize, u64>,
    /// In a run that suspends at its end, another task has something new to read and this one has not.
    is_spare: bool,
}

impl<F> Files<F> {
    pub(super) fn new(origins: Vec<Origin>) -> Self {
        let states = origins.iter().map(|_| State::Closed(None)).collect();
        Self {
            origins,
            settings: Settings::default(),
            states,
            owners: Vec::new(),
            turns: Turns::default(),
            places: BTreeMap::new(),
            is_spare: false,
        }
    }
}

impl<F: Format> Files<F> {
    pub(super) fn open<T: DeserializeOwned>(
        &mut self,
        settings: &Settings,
        cx: &mut SourceContext<'_>,
    ) -> Result<(), BoxError> {
        self.settings = settings.clone();
        if let Some(pipe) = self.origins.iter().find(|it| cx.is_replicated() && !it.is_file()) {
            return Err(ReadError::new(&pipe.path, ReadErrorKind::ReadableOnce).into());
        }
        let share = cx.share();
        // A task that had no unfinished file may have finished for good, and would never read a new one.
        let is_unfinished =
            |state: &State<F>| matches!(state, State::Closed(Some(it)) if !it.finished);
        let live = self.states.iter().zip(&self.owners).filter(|(state, _)| is_unfinished(state));
        let live = Vec::from_iter(BTreeSet::from_iter(live.filter_map(|(_, owner)| *owner)));
        let dealt = |index: usize| index.checked_rem(live.len()).map_or(index, |turn| live[turn]);
        let owner =
            |index| self.owners.get(index).copied().flatten().unwrap_or_else(|| dealt(index));
        let own = Vec::from_iter((0..self.origins.len()).map(|index| share.is_dealt(owner(index))));
        // With nothing new every task holds the watermark, or another source could overtake the next run's rows.
        let yields =
            share.count() > 1 && cx.suspends_at_end() && (settings.follows || self.has_news());
        let all = self.origins.drain(..).zip(self.states.drain(..)).zip(own);
        (self.origins, self.states) = all.filter(|(_, own)| *own).map(|(file, _)| file).unzip();

        self.turns.ignores_pauses = self.ends_when_caught_up(cx);
        for (origin, state) in self.origins.iter_mut().zip(&mut self.states) {
            let State::Closed(saved) = state else { continue };
            origin.settings = settings.clone();
            self.turns.add(&origin.name(), settings.follows || !origin.is_file(), cx);
            let feed = match origin.opened.take() {
                _ if !origin.is_file() => Feed::of_pipe(origin, cx.waker()),
                _ if settings.follows => {
                    *state = State::Absent(saved.take());
                    state.follow::<T>(origin)?;
                    continue;
                }
                Some(disk) if is_done(saved.as_deref(), &disk) => {
                    origin.meter.set_read(origin.meter.size());
                    continue;
                }
                disk => {
                    let disk =
                        disk.map_or_else(|| origin.open_file(&origin.path, Access::Open), Ok);
                    let disk = disk.map_err(|kind| ReadError::new(&origin.path, kind))?;
                    Feed::of_file::<T>(origin, disk, *saved.take().unwrap_or_default())
                }
            };
            *state = State::Open(Box::new(feed.map_err(|halt| origin.error(halt))?));
        }
        self.is_spare = yields && self.states.iter().all(|it| matches!(it, State::Closed(_)));
        Ok(())
    }

    /// Whether any file has yet to be read. Call it before they are opened.
    fn has_news(&self) -> bool {
        !self.origins.iter().zip(&self.states).all(|file| match file {
            (Origin { opened: Some(disk), .. }, State::Closed(saved)) => {
                is_done(saved.as_deref(), disk)
            }
            _ => false,
        })
    }

    /// Gives what `good` makes of the next record, or what `bad` makes of the next bad row.
    #[inline]
    pub(super) fn poll<T: DeserializeOwned, Out>(
        &mut self,
        cx: &mut SourceContext<'_>,
        good: impl FnOnce(T) -> Out,
        bad: impl FnOnce(ReadError) -> Result<Out, ReadError>,
    ) -> Result<Next<Out>, BoxError> {
        if let Some(index) = self.turns.select(cx)
            && let State::Open(feed) = &mut self.states[index]
            && let Some(record) = feed.try_next()
        {
            self.turns.count_row();
            return Ok(Next::Record(good(record)));
        }
        self.poll_in_full(cx, good, bad)
    }

    #[inline(never)]
    fn poll_in_full<T: DeserializeOwned, Out>(
        &mut self,
        cx: &mut SourceContext<'_>,
        good: impl FnOnce(T) -> Out,
        bad: impl FnOnce(ReadError) -> Result<Out, ReadError>,
    ) -> Result<Next<Out>, BoxError> {
        loop {
            let Some(index) = self.turns.select(cx) else {
                match self.rest(cx) {
                    Some(answer) => return Ok(answer),
                    None => continue,
                }
            };
            let (origin, state) = (&self.origins[index], &mut self.states[index]);
            let State::Open(feed) = state else {
                state.follow::<T>(origin)?;
                match state {
                    State::Closed(_) => self.turns.end(index, cx),
                    State::Absent(_) => self.turns.wait(index, cx),
                    State::Open(_) => {}
                }
                continue;
            };
            let answer = match feed.next() {
                Ok(record) => Next::Record(good(record)),
                Err(Halt::Bad(fault)) => {
                    let record = bad(fault.into_error(&origin.path))?;
                    cx.count_bad_record();
                    Next::Record(record)
                }
                Err(Halt::Busy) => {
                    cx.waker().wake_by_ref();
                    Next::Fetching
                }
                Err(Halt::Waiting) => {
                    self.note_place(index, cx);
                    self.turns.wait(index, cx);
                    continue;
                }
                Err(Halt::Ended) => {
                    *state = State::Closed(Some(Box::new(feed.finish())));
                    self.turns.end(index, cx);
                    continue;
                }
                Err(failure) => return Err(origin.error(failure).into()),
            };
            self.turns.count_row();
            return Ok(answer);
        }
    }

    /// A rotation moves a log's place with no row, and a restore needs to know before the old files go.
    #[cold]
    fn note_place(&mut self, index: usize, cx: &mut SourceContext<'_>) {
        if let State::Open(feed) = &self.states[index]
            && self.settings.follows
            && cx.is_checkpointed()
            && let Ok(place) = fingerprint(&feed.save())
            && self.places.insert(index, place) != Some(place)
        {
            cx.note_change();
        }
    }

    /// The answer when no file is left to ask, unless some must be asked again first: a pipe that
    /// got more during an earlier poll will not wake the task a second time.
    #[cold]
    fn rest<Out>(&mut self, cx: &mut SourceContext<'_>) -> Option<Next<Out>> {
        // It would else hold back the others' watermark.
        if std::mem::take(&mut self.is_spare) {
            cx.waker().wake_by_ref();
            return Some(Next::Idle);
        }
        if self.turns.have_all_ended() {
            return Some(Next::End);
        }
        let is_stale = self.turns.is_mid_round();
        self.turns.begin_round();
        if self.settings.follows {
            if !is_stale && self.ends_when_caught_up(cx) {
                return Some(Next::End);
            }
            cx.wake_after(FOLLOW_INTERVAL);
        }
        (!is_stale).then_some(Next::Pending)
    }

    fn ends_when_caught_up(&self, cx: &SourceContext<'_>) -> bool {
        cx.suspends_at_end() && self.origins.iter().all(Origin::is_file)
    }

    pub(super) fn last_position(&self) -> Option<String> {
        let index = self.turns.last()?;
        let State::Open(feed) = &self.states[index] else { return None };
        Some(format!("{}, line {}", self.origins[index].name(), feed.last_line()))
    }

    pub(super) fn snapshot(&self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        let files = self.origins.iter().zip(&self.states).filter(|(origin, _)| origin.is_file());
        let saved = files.filter_map(|(origin, state)| match state {
            State::Closed(saved) | State::Absent(saved) => {
                Some((origin.name(), saved.as_deref()?.clone()))
            }
            State::Open(feed) => Some((origin.name(), feed.save())),
        });
        Ok(cx.save(FILES, &BTreeMap::from_iter(saved))?)
    }

    pub(super) fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        let restored = restore::load(&self.origins, cx)?.into_iter().map(Option::unzip);
        (self.states, self.owners) = restored
            .map(|(saved, owner)| (State::Closed(saved.map(Box::new)), owner.flatten()))
            .unzip();
        Ok(())
    }
}

/// Whether the file was finished, and by its size and its ends is still the same.
fn is_done(saved: Option<&Saved>, disk: &Disk) -> bool {
    saved.is_some_and(|it| it.sample.is_some() && it.sample == disk.sample(it.position.file_size()))
}
