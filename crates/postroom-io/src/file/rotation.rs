//! Finds a followed log's rows after it has been rotated.
//!
//! Rotation may be under way at any time. What is decided counts only if the generations are the
//! same afterwards, and else the answer is [`Halt::Waiting`].

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::generation::{self, Generation, Truncation, folder_of, name_of};
use super::order;
use super::origin::Origin;
use super::saved::Saved;
use super::trail::{Previous, Trail};
use crate::error::ReadErrorKind;
use crate::input::{Access, Disk, Halt, Stat, begins_with};

/// How many looks, which is a minute of them, a rotation may seem to be under way for.
const PATIENCE: u32 = 1200;
/// How long the truncation may come after a small copy, and how many looks that is.
const TRUNCATION_DELAY: (Duration, u32) = (Duration::from_secs(10), 200);
/// How many generations are tried for a position.
const MAX_COPIES: usize = 32;

/// A file that may have a position.
pub(super) struct Place {
    pub(super) disk: Disk,
    pub(super) kind: PlaceKind,
}

impl Place {
    pub(super) fn itself(disk: Disk) -> Self {
        Self { disk, kind: PlaceKind::Itself }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PlaceKind {
    /// The file itself, or what now has its name.
    Itself,
    /// What it was compressed or copied to.
    Copy,
    /// A copy that ends before the position, since the log grew until it was truncated.
    ShortCopy,
}

/// What comes after a generation.
pub(super) struct Successor {
    /// There is none while no file has the log's name.
    pub(super) disk: Option<Disk>,
    /// The writer has moved on.
    pub(super) has_bytes: bool,
    /// The generation is still there, and so is its very file. Otherwise the next may be a copy.
    pub(super) is_kept: bool,
    pub(super) is_linked: bool,
    pub(super) trail: Trail,
}

pub(super) struct Rotation {
    origin: Origin,
    pub(super) trail: Trail,
    /// This run has looked at the generations before, so few rotations can have happened since.
    has_looked: bool,
}

impl Rotation {
    pub(super) fn resume(origin: &Origin, trail: Trail) -> Self {
        Self { origin: origin.clone(), trail, has_looked: false }
    }

    /// Starts at the `live` file, and counts all that has been rotated so far as read.
    pub(super) fn begin(origin: &Origin, live: Option<&Disk>) -> Self {
        // A copy of the log is not past, since the log may be about to be truncated.
        let is_past =
            |it: &Generation| it.is_infixed || it.truncation(&origin.path) == Truncation::Done;
        Self::after(origin, live.map_or(0, |it| it.stat().modified), is_past)
    }

    /// Starts at a log that was last modified at `seen`, after the generations that are past.
    pub(super) fn after(origin: &Origin, seen: u64, is_past: impl Fn(&Generation) -> bool) -> Self {
        let mut trail = Trail { seen, ..Trail::default() };
        origin
            .generations()
            .into_iter()
            .filter(is_past)
            .for_each(|it| trail.pass(it.stat.modified));
        Self::resume(origin, trail)
    }

    /// Gives up every generation but the live file and returns that, if `halt` is tolerated.
    pub(super) fn skip_to_live(&mut self, halt: Halt) -> Result<Disk, Halt> {
        if !self.origin.tolerates(&halt) {
            return Err(halt);
        }
        let live = self.origin.live()?.ok_or(Halt::Waiting)?;
        self.origin.tolerate(halt)?;
        *self = Self::begin(&self.origin, Some(&live));
        Ok(live)
    }

    /// Gives `decide` the generations and the live file. Its answer is void if they change meanwhile.
    fn steadily<R>(
        &mut self,
        decide: impl FnOnce(&mut Self, &[Generation], Option<Disk>) -> Result<R, Halt>,
    ) -> Result<R, Halt> {
        let folders = self.trail.folders(self.origin.settings.rotated_into.as_ref());
        let look = |log: &Path| {
            let unnumbered = [log, &temporary(log)].map(Stat::at);
            let all = generation::list(log, &folders);
            // An archive is listed with its time and size, since it may have been unfinished.
            let file = |it: &Generation| {
                let Stat { identity, len, modified, .. } = it.stat;
                (it.path.clone(), identity, it.is_archive().then_some((len, modified)))
            };
            let files = BTreeSet::from_iter(all.iter().map(file));
            (all, (files, unnumbered.map(|stat| stat.map(|it| it.identity))))
        };
        let (before, (all, files)) = (self.trail.clone(), look(&self.origin.path));
        let live = self.origin.live()?;
        self.trail.mind_clock(&all);
        let decided =
            self.trail.recognise(&all).map_err(Halt::from).and_then(|()| decide(self, &all, live));
        if files != look(&self.origin.path).1 {
            self.trail = before;
            return Err(Halt::Waiting);
        }
        if decided.is_ok() {
            (self.has_looked, self.trail.doubts) = (true, 0);
        }
        decided
    }

    /// For what is also how a rotation looks while it is under way.
    fn doubt(&mut self, fault: ReadErrorKind) -> Halt {
        self.trail.doubts += 1;
        if self.trail.doubts < PATIENCE { Halt::Waiting } else { fault.into() }
    }

    /// Those of `all` that are unread, but whose rows the log has not been truncated of.
    fn mere_copies<'a>(&mut self, all: &'a [Generation]) -> Result<Vec<&'a Generation>, Halt> {
        let (mut copies, mut truncated) = (Vec::new(), Vec::<&Generation>::new());
        for it in all.iter().rev().filter(|it| !self.trail.is_past(it) && !it.is_empty()) {
            // What rotation did after one copy, it did after those before.
            if truncated.iter().any(|later| later.is_in_series_with(it)) {
                continue;
            }
            let series = || all.iter().filter(|other| other.is_in_series_with(it));
            let is_usual = self.trail.truncates && series().any(|it| self.trail.is_past(it));
            match it.truncation(&self.origin.path) {
                Truncation::Done => truncated.push(it),
                Truncation::Possible if is_usual => {
                    // The truncation may be yet to come, unless rotation has gone on since.
                    let is_last = !it.is_archive() && series().next_back() == Some(it);
                    let age = (UNIX_EPOCH + Duration::from_nanos(it.stat.modified)).elapsed();
                    let (delay, looks) = TRUNCATION_DELAY;
                    if is_last && age.unwrap_or_default() < delay && self.trail.doubts < looks {
                        self.trail.doubts += 1;
                        return Err(Halt::Waiting);
                    }
                    truncated.push(it);
                }
                _ => copies.push(it),
            }
        }
        Ok(copies)
    }

    /// The files in which to look for `saved`, which is past a row, the likeliest first.
    pub(super) fn places(&mut self, saved: &Saved) -> Result<Vec<Place>, Halt> {
        self.steadily(|this, all, live| {
            let is_same = saved.is_of_disk(live.as_ref());
            // The generation before may have been written to later than this one ever was.
            let Trail { until, seen, .. } = this.trail;
            let copies = all.iter().filter(|it| it.stat.modified >= seen.min(until + 1));
            let copies = Vec::from_iter(copies.filter(|it| it.is_readable() && !it.is_empty()));
            let mut copies = copies[copies.len().saturating_sub(MAX_COPIES)..].to_vec();
            copies.sort_by_key(|it| this.trail.is_past(it));
            let open = |kind| {
                let disks = copies.iter().filter_map(|it| this.open(it, is_same).ok());
                disks.map(move |disk| Place { disk, kind })
            };
            let live = live.map(Place::itself);
            if is_same {
                let copies = open(PlaceKind::Copy).chain(open(PlaceKind::ShortCopy));
                return Ok(live.into_iter().chain(copies).collect());
            }
            let renamed = this.open_renamed(saved, all)?.map(Place::itself);
            Ok(renamed.into_iter().chain(open(PlaceKind::Copy)).chain(live).collect())
        })
    }

    fn open_renamed(&self, saved: &Saved, all: &[Generation]) -> Result<Option<Disk>, Halt> {
        let found = find(&self.origin.path, all, |it| saved.is_of(it.stat));
        found.map(|it| self.open(&it, self.trail.is_copy)).transpose()
    }

    /// The copy that has `saved`, if the log was truncated and has begun alike again.
    pub(super) fn copy_of_start(&mut self, saved: &Saved) -> Result<Option<Disk>, Halt> {
        self.steadily(|this, all, live| {
            if !saved.is_of_disk(live.as_ref()) {
                return Ok(None);
            }
            let mere_copies = this.mere_copies(all)?;
            let copies =
                all.iter().filter(|it| !this.trail.is_past(it) && !mere_copies.contains(it));
            // One that was listed as empty may be in the making.
            let copies = copies.filter(|it| it.is_readable() && !it.is_empty());
            let mut disks = copies.filter_map(|it| this.open(it, true).ok());
            // The first row spares reading far into another log.
            let marks = || saved.opening.into_iter().chain([saved.position.mark()]);
            Ok(disks.find(|disk| {
                marks().all(|mark| begins_with(disk, mark, this.origin.settings.dialect))
            }))
        })
    }

    /// The file to read from its start, given that no row has come of the generation in `saved`.
    pub(super) fn first_unread(&mut self, saved: &Saved) -> Result<Disk, Halt> {
        self.steadily(|this, all, live| {
            let same = live.as_ref().map(Disk::stat).filter(|&it| saved.is_of(it));
            if same.is_none() {
                if let Some(renamed) = this.open_renamed(saved, all)? {
                    return Ok(renamed);
                }
                this.await_copy(this.trail.until)?;
                let since = this.trail.seen.min(saved.created.unwrap_or(u64::MAX));
                let is_archived = all.iter().any(|it| it.may_date_from(since));
                if saved.identity.is_some() && !is_archived {
                    return Err(ReadErrorKind::Replaced.into());
                }
            }
            let Trail { until, seen, .. } = this.trail;
            let is_untouched = same.is_some_and(|it| it.modified == seen);
            // What is older than the log's own files belongs to another, of a similar name.
            let born_from = if same.is_some() { Some(until + 1) } else { saved.created };
            let mere_copies = if same.is_some() { this.mere_copies(all)? } else { Vec::new() };
            let unread = all.iter().filter(|it| !is_untouched && !this.trail.is_past(it));
            let unread =
                unread.filter(|it| it.stat.created.is_none() || it.stat.created >= born_from);
            let unread = Vec::from_iter(unread.filter(|it| !mere_copies.contains(it)));

            // A log that keeps one generation has always just deleted the one before.
            let is_known =
                this.trail.is_reached_by(all.iter()) || this.has_looked && all.len() == 1;
            if until > 0 && !unread.is_empty() && !is_known {
                return Err(deleted_unread().into());
            }
            let next = order::first(unread.iter().copied().filter(|it| !it.is_empty()))?;
            this.trail.is_copy = next.is_some() && (same.is_some() || this.trail.is_copy);
            let disk = match next {
                Some(next) => this.open(next, this.trail.is_copy)?,
                None => live.ok_or(Halt::Waiting)?,
            };
            this.trail.seen = disk.stat().modified;
            Ok(disk)
        })
    }

    /// Waits while `renamecopy` has a generation from after `time` under its temporary name.
    fn await_copy(&mut self, time: u64) -> Result<(), Halt> {
        let other = temporary(&self.origin.path);
        match Stat::at(&other) {
            Some(stat) if stat.len > 0 && stat.modified > time => {
                Err(self.doubt(ReadErrorKind::UnclearOrder { other }))
            }
            _ => Ok(()),
        }
    }

    /// What comes after `done`, which no longer has the log's name.
    pub(super) fn successor(&mut self, done: &Disk, has_rows: bool) -> Result<Successor, Halt> {
        let home = fs::canonicalize(folder_of(&self.origin.path)).ok();
        if let Some(folder) = done.folder().filter(|it| Some(it) != home.as_ref()) {
            self.trail.folder = Some(folder.to_string_lossy().into_owned());
        }
        self.steadily(|this, all, live| {
            let (log, own, head) = (&this.origin.path.clone(), done.restat()?, done.head()?);
            let linked = find(log, all, |it| it.stat.identity == own.identity);
            let mut trail = this.trail.clone();
            let copies = || all.iter().filter(|it| it.stat.modified >= own.modified);
            let later = || copies().filter(|it| !trail.is_past(it));
            let is_its_archive = |it: &&Generation| {
                it.is_archive()
                    && it.stat.modified == own.modified
                    && it.head().is_none_or(|it| it == head)
            };
            let is_its_copy = |it: &&Generation| {
                it.may_date_from(own.modified)
                    && !trail.is_past(it)
                    && it.head().as_ref() == Some(&head)
            };
            // Compression mostly keeps the time, and copying keeps the content.
            let found = (linked.as_ref().filter(|it| !it.number.is_empty()))
                .or_else(|| all.iter().find(is_its_archive))
                .or_else(|| all.iter().find(is_its_copy));

            let is_copy = this.trail.is_copy;
            let done_at = found.map_or(own.modified, |it| it.stat.modified);
            // Earlier copies that were never read are those of `copy`, which does not truncate.
            let is_skipped = |it: &Generation| {
                it.stat.modified < done_at && !trail.is_past(it) && !it.is_empty()
            };
            let truncates = is_copy && !all.iter().any(is_skipped);
            let mut after = Self::resume(&this.origin, Trail { truncates, ..trail.clone() });
            after.trail.pass(done_at);
            let mere_copies = if is_copy { after.mere_copies(all) } else { Ok(Vec::new()) };
            this.trail.doubts = after.trail.doubts;
            let mere_copies = mere_copies?;
            let has_own_rows = |it: &&Generation| !(it.is_empty() || mere_copies.contains(it));
            let next = if let Some(found) = found {
                if linked.as_ref().is_none_or(|it| it == found) {
                    this.await_copy(found.stat.modified)?;
                }
                let alike = || all.iter().filter(|it| it.is_named_like(found));
                if order::has_gap(found, alike()) {
                    return Err(this.doubt(deleted_unread()));
                }
                let unread = alike()
                    .filter(|it| !this.trail.is_past(it) || order::is_named_after(it, found));
                order::after(found, unread.filter(has_own_rows))?
            } else {
                if let Some(renamed) = &linked {
                    check_unnumbered(log, renamed, live.as_ref())?;
                } else if later().next().is_some() && !this.trail.is_reached_by(copies()) {
                    return Err(deleted_unread().into());
                }
                order::first(later().filter(has_own_rows))?
            };

            let disk = next.map(|it| this.open(it, is_copy)).transpose()?.or(live);
            let has_bytes = disk.as_ref().is_some_and(|it| it.stat().len > 0);
            let seen = disk.as_ref().map_or(this.trail.seen, |it| it.stat().modified);
            if !has_bytes {
                this.trail.seen = seen;
            }
            let is_backup = |it: &Generation| name_of(&it.path).ends_with('~');
            let is_kept = found.is_some() || linked.as_ref().is_some_and(|it| !is_backup(it));
            let may_change =
                is_kept && !is_copy && !linked.as_ref().is_some_and(Generation::is_archive);
            trail.ahead.retain(|&time| all.iter().any(|it| it.stat.modified == time));
            trail.pass(done_at);
            trail.truncates = truncates;
            trail.previous = (may_change && has_rows).then(|| Previous::new(&head, own.len));
            let trail =
                Trail { seen, is_copy: is_copy && next.is_some(), owed: 0, doubts: 0, ..trail };
            Ok(Successor { disk, has_bytes, is_kept, is_linked: linked.is_some(), trail })
        })
    }

    /// Opens a generation. Nothing more is written to one that `is_copy`, or to an archive.
    fn open(&self, generation: &Generation, is_copy: bool) -> Result<Disk, Halt> {
        if !generation.is_readable() {
            let cause = "it was rotated, and compressed with other than gzip, before it could be \
                         read; unpack the rotated files";
            return Err(ReadErrorKind::RowsMissed { cause }.into());
        }
        let disk = self.origin.open_file(&generation.path, Access::Followed)?;
        if is_copy || generation.is_archive() {
            disk.complete();
        }
        Ok(disk)
    }
}

fn deleted_unread() -> ReadErrorKind {
    ReadErrorKind::RowsMissed {
        cause: "a rotated file was deleted before it could be read; put it back, and keep more",
    }
}

fn temporary(log: &Path) -> PathBuf {
    log.with_added_extension("tmp")
}

fn find(log: &Path, all: &[Generation], test: impl Fn(&Generation) -> bool) -> Option<Generation> {
    all.iter().find(|it| test(it)).cloned().or_else(|| generation::neighbours(log).find(test))
}

/// Fails if `done` has a name with no number, and a later file has one much like it.
fn check_unnumbered(
    log: &Path,
    done: &Generation,
    live: Option<&Disk>,
) -> Result<(), ReadErrorKind> {
    let (own, stem) = (name_of(&done.path), name_of(&log.with_extension("")));
    if own == name_of(&temporary(log)) || folder_of(&done.path) != folder_of(log) {
        return Ok(());
    }
    let is_between = |it: &Generation| {
        let name = name_of(&it.path);
        (name.len() == own.len() && name.starts_with(&stem) && it.number.is_empty())
            && (it.stat.len > 0 && it.stat.modified > done.stat.modified)
            && (it.stat.created.is_none() || it.stat.created >= done.stat.created)
            && ![Some(done.stat), live.map(Disk::stat)]
                .iter()
                .flatten()
                .any(|own| own.identity == it.stat.identity)
    };
    let other = generation::neighbours(log).find(is_between);
    other.map_or(Ok(()), |it| Err(ReadErrorKind::UnclearOrder { other: it.path }))
}
