//! Reads the files of a folder as one stream, one open file at a time.
//!
//! Invariant: the watermark passes no unread row of a file that has been found.
//!
//! A split for each file would make every watermark cost as much as there are files. So there are
//! two: one for the open file, and one for the rest, which is at the least of their floors. A file's
//! floor is unknown until its first rows have been given, so each new file is read that far, and put
//! back. The files are then read in order of their floors, and the watermark rises as they are.

mod ledger;
mod listing;
mod visit;

use std::collections::BTreeMap;
use std::mem;
use std::path::Path;
use std::time::Duration;

use postroom::{BoxError, Next, RestoreContext, SnapshotContext, SourceContext, Split, Timestamp};
use serde::de::DeserializeOwned;

use self::ledger::{Bookmark, Ledger};
use self::listing::{Found, Listing};
use self::visit::{HALF_READ, Visit, tolerate};
use super::{Format, Settings};
use crate::error::{ReadError, ReadErrorKind};
use crate::input::{Halt, Meter};
use crate::sink::OwnOutput;

/// The name of the state: a map from each file's name to its [`Bookmark`].
const FOLDER: &str = "folder";

/// The pause between two listings grows with the folder, so that they take a small share of the time.
const PAUSE: Duration = Duration::from_millis(200);
const PAUSE_PER_FILE: Duration = Duration::from_micros(100);

struct Current<F> {
    name: String,
    visit: Visit<F>,
    split: Split,
    /// It is read only until it shows its floor.
    is_probed: bool,
}

pub(super) struct Folder<F> {
    pub(super) meter: Meter,
    settings: Settings,
    listing: Listing,
    /// When the next listing is due on the monotonic clock, if there is to be one.
    due: Option<Duration>,
    ledger: Ledger,
    own_output: OwnOutput,
    current: Option<Current<F>>,
    /// The split of all other files. There is one whenever no file is open.
    rest: Option<Split>,
    /// The greatest watermark that any file has come to.
    reached: Timestamp,
    /// Whether event time has been moved on since the source ran out of files.
    has_caught_up: bool,
}

impl<F> Folder<F> {
    pub(super) fn new(path: &Path) -> Result<Self, ReadError> {
        Ok(Self {
            meter: Meter::default(),
            settings: Settings::default(),
            listing: Listing::new(path)?,
            due: Some(Duration::ZERO),
            ledger: Ledger::default(),
            own_output: OwnOutput::default(),
            current: None,
            rest: None,
            reached: Timestamp::MIN,
            has_caught_up: false,
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.listing.root
    }
}

impl<F: Format> Folder<F> {
    pub(super) fn open(
        &mut self,
        settings: &Settings,
        cx: &mut SourceContext<'_>,
    ) -> Result<(), BoxError> {
        if cx.skips_by_number() {
            return Err(ReadError::new(self.path(), ReadErrorKind::Unnumbered).into());
        }
        // A later run reads on, so a file may be in the midst of being written.
        self.settings =
            Settings { follows: settings.follows || cx.suspends_at_end(), ..settings.clone() };
        if cx.share().index() > 0 {
            (self.due, self.ledger) = (None, Ledger::default());
        }
        // The first may be restored, with a watermark that only the file then open was holding back.
        self.renew_rest(cx);
        self.renew_rest(cx);
        Ok(())
    }

    /// Gives the other files a split that holds the watermark where it is. An old one cannot go back.
    fn renew_rest(&mut self, cx: &mut SourceContext<'_>) {
        let split = cx.open_split(&self.path().to_string_lossy());
        cx.set_backlog(split, true);
        if let Some(old) = self.rest.replace(split) {
            cx.close_split(old);
        }
    }

    /// Gives what `good` makes of the next record, or what `bad` makes of the next bad row.
    #[inline(never)]
    pub(super) fn poll<T: DeserializeOwned, Out>(
        &mut self,
        cx: &mut SourceContext<'_>,
        good: impl FnOnce(T) -> Out,
        bad: impl FnOnce(ReadError) -> Result<Out, ReadError>,
    ) -> Result<Next<Out>, BoxError> {
        let Some(Current { name, visit, split, is_probed }) = &mut self.current else {
            return Ok(self.look_for_file(cx)?);
        };
        cx.select(*split);
        if *is_probed && cx.watermark_of(*split) > Timestamp::MIN {
            *is_probed = false;
            if self.ledger.next_floor().is_some_and(|next| next < cx.watermark_of(*split)) {
                return Ok(self.leave(Halt::Busy, cx));
            }
        }
        if visit.reader.goal().is_none()
            && let Some(record) = visit.reader.try_next()
        {
            return Ok(Next::Record(good(record)));
        }
        let entry = self.ledger.entry(name);
        match visit.next(entry, &self.settings, cx) {
            Ok(record) => Ok(Next::Record(good(record))),
            Err(Halt::Bad(fault)) => {
                let record = bad(fault.into_error(&entry.path))?;
                cx.count_bad_record();
                Ok(Next::Record(record))
            }
            Err(Halt::Failed(fault)) => Err(fault.into_error(&entry.path).into()),
            Err(Halt::Busy) => Ok(fetching(cx)),
            Err(halt @ (Halt::Waiting | Halt::Ended)) => Ok(self.leave(halt, cx)),
        }
    }

    /// Closes the open file, which has ended, must wait, or else is to be read on in its turn.
    fn leave<Out>(&mut self, why: Halt, cx: &mut SourceContext<'_>) -> Next<Out> {
        let Current { name, visit, split, .. } = self.current.take().expect("a file is open");
        let (entry, finished) = (self.ledger.entry(&name), matches!(why, Halt::Ended));
        entry.bookmark = visit.bookmark(finished).or(entry.bookmark.take());
        entry.floor = entry.floor.max(cx.watermark_of(split));
        entry.is_waiting =
            matches!(why, Halt::Waiting) || finished && entry.is_growing && !entry.is_quiet(cx);
        self.reached = self.reached.max(entry.floor);
        if finished {
            let counted = mem::replace(&mut entry.counted, entry.stat.len);
            self.meter.set_read(self.meter.read() + entry.stat.len.saturating_sub(counted));
        }
        if entry.is_waiting || !finished {
            self.ledger.enqueue(name);
        }
        cx.note_change();
        self.renew_rest(cx);
        cx.close_split(split);
        // Splits close with an answer, and this one says nothing else.
        Next::Watermark(Timestamp::MIN)
    }

    fn look_for_file<Out>(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<Out>, ReadError> {
        if self.due.is_some_and(|due| due <= cx.monotonic()) {
            let mut is_own = self.own_output.finder(&self.listing.root, cx);
            let note = |found: Found| {
                if !is_own(&found.path) {
                    self.ledger.note(found);
                }
            };
            if !self.listing.advance(note)? {
                return Ok(fetching(cx));
            }
            self.end_listing(cx)?;
            if self.ledger.is_second_look {
                return Ok(fetching(cx));
            }
        }
        let Some(name) = self.ledger.dequeue() else { return Ok(self.catch_up(cx)) };
        let entry = self.ledger.entry(&name);
        let opened = Visit::open(entry, &self.settings, cx);
        let Some(visit) = opened.map_err(|kind| ReadError::new(&entry.path, kind))? else {
            self.due = Some(Duration::ZERO);
            return Ok(fetching(cx));
        };
        let (split, is_probed) =
            (cx.open_split(&entry.path.to_string_lossy()), entry.floor == Timestamp::MIN);
        cx.set_backlog(split, true);
        (self.current, self.has_caught_up) =
            (Some(Current { name, visit, split, is_probed }), false);

        let floor = self.ledger.floor();
        if floor.is_some() {
            self.renew_rest(cx);
        } else if let Some(rest) = self.rest.take() {
            cx.close_split(rest);
        }
        Ok(Next::Watermark(floor.unwrap_or(Timestamp::MIN)))
    }

    fn end_listing(&mut self, cx: &mut SourceContext<'_>) -> Result<(), ReadError> {
        let (floor, gone) = (self.ledger.floor(), self.ledger.settle(cx));
        for (name, _) in gone.iter().filter(|(_, entry)| entry.is_half_read()) {
            let path = self.path().join(name);
            tolerate(HALF_READ, &path, &self.settings).map_err(|it| ReadError::new(path, it))?;
        }
        self.has_caught_up &= floor == self.ledger.floor();
        if !self.ledger.is_second_look {
            let pause = PAUSE + PAUSE_PER_FILE * self.listing.walked;
            let is_watched = self.settings.follows && !cx.suspends_at_end();
            self.due = is_watched.then(|| cx.monotonic() + pause);
        }
        Ok(())
    }

    /// The answer when no file can be read. The first lets event time move on.
    fn catch_up<Out>(&mut self, cx: &mut SourceContext<'_>) -> Next<Out> {
        if !mem::replace(&mut self.has_caught_up, true) {
            let (rest, floor) = (self.rest.expect("no file is open"), self.ledger.floor());
            cx.select(rest);
            cx.set_backlog(rest, floor.is_some());
            if cx.share().index() == 0 {
                return Next::Watermark(floor.unwrap_or(self.reached));
            }
            // In a run that suspends at its end, it would else hold back the first task's watermark.
            cx.waker().wake_by_ref();
            return Next::Idle;
        }
        let Some(due) = self.due else { return Next::End };
        let delay = due.saturating_sub(cx.monotonic());
        cx.wake_after(delay);
        Next::Pending
    }

    pub(super) fn last_position(&self) -> Option<String> {
        // A task that is given `None` between two files takes the source for one without positions.
        let Some(Current { name, visit, .. }) = &self.current else {
            return Some(self.path().display().to_string());
        };
        Some(format!("{}, line {}", self.path().join(name).display(), visit.reader.last_line()))
    }

    pub(super) fn snapshot(&self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        let mut saved = self.ledger.save();
        if let Some(Current { name, visit, .. }) = &self.current {
            saved.extend(visit.bookmark(false).map(|bookmark| (name.clone(), bookmark)));
        }
        cx.save(FOLDER, &saved)?;
        self.own_output.snapshot(cx)
    }

    pub(super) fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        let saved = cx.load_all::<BTreeMap<String, Bookmark>>(FOLDER)?;
        saved.into_iter().for_each(|files| self.ledger.restore(files));
        self.own_output.restore(cx)
    }
}

/// Lets the task run its mail, and poll again at once.
fn fetching<Out>(cx: &SourceContext<'_>) -> Next<Out> {
    cx.waker().wake_by_ref();
    Next::Fetching
}
