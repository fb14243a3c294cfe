//! Finds the files that a followed file has been rotated to.
//!
//! A modification time can be touched, and numbers run either way. So a generation comes next only
//! if its time and its name both say so.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::ReadErrorKind;
use crate::input::identity;

/// A number from here on is taken for a date, or the year of one.
const FIRST_DATE: u64 = 1970;

/// A file's earlier contents, under a name such as `app.log.1` or `app.log-20130131.gz`.
#[derive(Clone)]
struct Generation {
    path: PathBuf,
    /// The runs of digits in its name. There are none if it is not named like a generation.
    number: Vec<u64>,
    /// Its name goes on after the number, so it may be a copy with times of its own.
    is_archive: bool,
    modified: Option<SystemTime>,
    created: Option<SystemTime>,
}

impl Generation {
    fn new(name: &Path, path: PathBuf, metadata: &Metadata) -> Self {
        let (number, is_archive) = numbered(name, &path).unwrap_or_default();
        let (modified, created) = (metadata.modified().ok(), metadata.created().ok());
        Self { path, number, is_archive, modified, created }
    }

    fn is_dated(&self) -> bool {
        self.number.first().is_some_and(|&first| first >= FIRST_DATE)
    }

    /// Whether its name comes later. Dates rise with time, and counters fall as logrotate's do.
    fn is_named_after(&self, other: &Self) -> bool {
        match (self.is_dated(), other.is_dated()) {
            _ if other.number.is_empty() => false,
            (true, true) => self.number > other.number,
            (false, false) => self.number < other.number,
            _ => false,
        }
    }

    /// Whether anything speaks against its being older than `done`. A counter alone does not, since
    /// some rise with time.
    fn may_follow(&self, done: &Self) -> bool {
        let is_younger = !self.is_archive && self.created > done.created;
        self.modified >= done.modified
            || self.is_named_after(done) && (self.is_dated() || is_younger)
    }
}

/// The number that `path` has after `name`, and whether more follows that.
fn numbered(name: &Path, path: &Path) -> Option<(Vec<u64>, bool)> {
    let (name, path) = (name.file_name()?.to_string_lossy(), path.file_name()?.to_string_lossy());
    let suffix = path.strip_prefix(&*name)?.strip_prefix(['.', '-', '_'])?;
    let is_digit = |char: char| char.is_ascii_digit();
    let parts = suffix.split('.').take_while(|part| part.starts_with(is_digit));
    let runs = parts.flat_map(|part| part.split(|char| !is_digit(char)));
    let is_archive =
        !suffix.ends_with(is_digit) || !suffix.split('.').all(|it| it.starts_with(is_digit));
    Some((runs.filter_map(|run| run.parse().ok()).collect(), is_archive))
}

/// The file in the folder of `name` that has this identity.
pub(super) fn find_renamed(name: &Path, wanted: u64) -> Option<PathBuf> {
    neighbours(name).find(|(_, metadata)| identity(metadata) == wanted).map(|(path, _)| path)
}

pub(super) fn any_generation(name: &Path) -> Option<PathBuf> {
    generations(name).next().map(|it| it.path)
}

/// The oldest generation that was written after `done`. There is one only if the file was rotated
/// again before the reader got there.
pub(super) fn next_generation(
    name: &Path,
    done: &Metadata,
) -> Result<Option<PathBuf>, ReadErrorKind> {
    let path = find_renamed(name, identity(done)).unwrap_or_default();
    choose(Generation::new(name, path, done), generations(name).collect())
}

fn choose(
    mut done: Generation,
    mut others: Vec<Generation>,
) -> Result<Option<PathBuf>, ReadErrorKind> {
    // Compression keeps the time, which finds the place of a generation that has gone.
    let is_its_archive = |it: &&Generation| it.is_archive && it.modified == done.modified;
    if let Some(archive) = others.iter().find(is_its_archive).filter(|_| done.number.is_empty()) {
        done.number = archive.number.clone();
    }
    others.retain(|it| it.number != done.number && it.may_follow(&done));
    others.sort_by_key(|it| it.modified);

    let mut before = &done;
    for next in &others {
        if next.modified <= before.modified || !next.is_named_after(before) {
            return Err(ReadErrorKind::UnclearOrder { other: next.path.clone() });
        }
        before = next;
    }
    match others.into_iter().next() {
        Some(next) if next.is_archive => Err(ReadErrorKind::RowsMissed {
            cause: "it was rotated again, and compressed, before it could be read",
        }),
        next => Ok(next.map(|it| it.path)),
    }
}

fn generations(name: &Path) -> impl Iterator<Item = Generation> {
    let filled = neighbours(name).filter(|(_, metadata)| metadata.len() > 0);
    let all = filled.map(|(path, metadata)| Generation::new(name, path, &metadata));
    all.filter(|it| !it.number.is_empty())
}

fn neighbours(name: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> {
    let entries = fs::read_dir(name.with_file_name(".")).into_iter().flatten().flatten();
    let with_metadata = entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)));
    with_metadata.filter(|(_, metadata)| metadata.is_file())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// A name, and the seconds at which it was created and last modified.
    fn generation(&(name, created, modified): &(&str, u64, u64)) -> Generation {
        let time = |second| Some(SystemTime::UNIX_EPOCH + Duration::from_secs(second));
        let (number, is_archive) = numbered("log".as_ref(), name.as_ref()).unwrap_or_default();
        let (created, modified) = (time(created), time(modified));
        Generation { path: name.into(), number, is_archive, modified, created }
    }

    #[test]
    fn a_generation_comes_next_only_if_its_name_and_times_agree() {
        // The first of each has been read.
        for (files, expected) in [
            (&[("log.1", 1, 2), ("log.2", 0, 1), ("log.3.gz", 2, 0)][..], "none"),
            (&[("log.2", 1, 2), ("log.1", 0, 1)], "none"),
            (&[("log.1", 1, 2), ("log.1.gz", 3, 3)], "none"),
            (&[("gone", 1, 2), ("log.1.gz", 3, 2)], "none"),
            (&[("log.10", 0, 1), ("log.8", 2, 3), ("log.9", 1, 2)], "log.9"),
            (&[("gone", 0, 1), ("log.2.bz2", 3, 1), ("log.1", 1, 2)], "log.1"),
            (&[("log.2013-01-31", 0, 1), ("log.2013-02-01", 1, 2)], "log.2013-02-01"),
            (&[("log.2", 0, 1), ("log.1.bz2", 3, 2)], "missed"),
            (&[("log.1", 1, 2), ("log.2", 0, 9)], "unclear"),
            (&[("log.2", 0, 9), ("log.1", 1, 2)], "unclear"),
            (&[("log.3", 0, 1), ("log.2", 1, 9), ("log.1", 2, 3)], "unclear"),
            (&[("log-20130131", 0, 9), ("log-20130201", 0, 2)], "unclear"),
            (&[("gone", 1, 2), ("log.2", 0, 9)], "unclear"),
        ] {
            let others = files[1..].iter().map(generation).collect();
            let found = match choose(generation(&files[0]), others) {
                Ok(next) => next.unwrap_or("none".into()),
                Err(ReadErrorKind::UnclearOrder { .. }) => "unclear".into(),
                Err(_) => "missed".into(),
            };
            assert_eq!(found, Path::new(expected), "{files:?}");
        }
    }
}
