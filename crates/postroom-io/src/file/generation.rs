//! The files that a log has been rotated to, as their names and times show them.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use flate2::CrcReader;
use flate2::read::MultiGzDecoder;

use crate::input::Stat;
use crate::limits::SAMPLE;

/// For how many bytes a log is expected to begin alike after a truncation, as with a banner.
pub(super) const MAX_ALIKE: u64 = 64 << 10;
/// How much of an archive is compared with the log, which is done without a pause.
const MAX_UNPACKED: u64 = 1 << 20;
/// A number from here on is taken for a date, or the year of one.
const FIRST_DATE: u64 = 1970;
/// The extensions of compressed files. Only the first can be read.
const ARCHIVES: [&str; 10] = ["gz", "xz", "bz2", "zst", "lz4", "lzma", "lz", "zip", "7z", "Z"];
/// What each makes of an empty file, in bytes.
const EMPTY_ARCHIVES: [(&str, u64); 3] = [("xz", 32), ("bz2", 14), ("zst", 13)];

/// A log's earlier contents, under a name such as `app.log.1`, `app.1.log` or `app.log-20130131.gz`.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Generation {
    pub(super) path: PathBuf,
    /// The runs of digits in its name. There are none if it is not named like a generation.
    pub(super) number: Vec<u64>,
    /// The number comes before the log's extension.
    pub(super) is_infixed: bool,
    pub(super) stat: Stat,
}

impl Generation {
    pub(super) fn new(log: &Path, path: PathBuf, stat: Stat) -> Self {
        let (number, is_infixed) = numbered(log, &path).unwrap_or_default();
        Self { path, number, is_infixed, stat }
    }

    pub(super) fn is_dated(&self) -> bool {
        self.number.first().is_some_and(|&first| first >= FIRST_DATE)
    }

    /// Whether the same rule has named both. Other logs may have names much like a generation's.
    pub(super) fn is_named_like(&self, other: &Self) -> bool {
        (self.is_infixed, self.path.parent()) == (other.is_infixed, other.path.parent())
    }

    /// Whether it was made or written at `time` or later. When logrotate compresses a copy, the
    /// archive gets the log's modification time, which is earlier than the copy's.
    pub(super) fn may_date_from(&self, time: u64) -> bool {
        self.stat.modified >= time || self.stat.created >= Some(time)
    }

    pub(super) fn is_archive(&self) -> bool {
        archive(&self.path).is_some()
    }

    pub(super) fn is_readable(&self) -> bool {
        archive(&self.path).is_none_or(|it| it == ARCHIVES[0])
    }

    pub(super) fn is_empty(&self) -> bool {
        match archive(&self.path) {
            _ if self.stat.len == 0 => true,
            None => false,
            Some(kind) if !self.is_readable() => EMPTY_ARCHIVES.contains(&(kind, self.stat.len)),
            Some(_) => self.stat.len < SAMPLE as u64 && self.head().is_some_and(|it| it.is_empty()),
        }
    }

    /// Its first [`SAMPLE`] bytes as the log had them, if they can be read.
    pub(super) fn head(&self) -> Option<Vec<u8>> {
        let file = File::open(&self.path).ok().filter(|_| self.is_readable())?;
        if self.is_archive() { sample(MultiGzDecoder::new(file)) } else { sample(file) }
    }

    /// The length of its content, modulo 2³² as gzip has it.
    pub(super) fn content_len(&self) -> Option<u32> {
        if self.is_archive() { self.trailer(4) } else { Some(self.stat.len as u32) }
    }

    /// The CRC-32 of its content. Unless it is an archive, this reads all of it.
    pub(super) fn checksum(&self) -> Option<u32> {
        if self.is_archive() {
            return self.trailer(8);
        }
        let mut reader = CrcReader::new(File::open(&self.path).ok()?);
        io::copy(&mut reader, &mut io::sink()).ok().map(|_| reader.crc().sum())
    }

    /// The number that begins this far from the end of a gzip file.
    fn trailer(&self, back: u64) -> Option<u32> {
        let offset = self.stat.len.checked_sub(back).filter(|_| self.is_readable())?;
        part(&self.path, offset)?.first_chunk().copied().map(u32::from_le_bytes)
    }

    pub(super) fn has_content_of(&self, other: &Self) -> bool {
        self.content_len().is_some_and(|it| other.content_len() == Some(it))
            && self.checksum().is_some_and(|it| other.checksum() == Some(it))
    }

    /// Whether the names differ in nothing but digits and compression.
    pub(super) fn is_in_series_with(&self, other: &Self) -> bool {
        let pattern = |it: &Self| {
            let name = if it.is_archive() { it.path.file_stem() } else { it.path.file_name() };
            name.unwrap_or_default().to_string_lossy().replace(|it: char| it.is_ascii_digit(), "")
        };
        self.is_named_like(other) && pattern(self) == pattern(other)
    }

    /// What `log` shows of a truncation since this was copied from it.
    pub(super) fn truncation(&self, log: &Path) -> Truncation {
        let before = Stat::at(log);
        let Some((len, now)) = self.shared_with(log).zip(Stat::at(log)) else {
            return Truncation::Done;
        };
        // An archive's modification time does not say when the copy was made.
        let is_timed = !self.is_archive() || self.stat.created.is_some();
        if len > MAX_ALIKE || !is_timed || self.may_date_from(now.modified) {
            Truncation::Unseen
        } else if now.len == len && before == Some(now) {
            // It has been written to and is no longer, so it was written anew.
            Truncation::Done
        } else {
            Truncation::Possible
        }
    }

    /// How much was copied, if `log` begins with it. Of an archive, [`MAX_UNPACKED`] at most.
    fn shared_with(&self, log: &Path) -> Option<u64> {
        let has = |offset, bytes: &[u8]| part(log, offset).is_some_and(|it| it.starts_with(bytes));
        let head = self.head().filter(|it| !it.is_empty() && has(0, it))?;
        if !self.is_archive() {
            let offset = self.stat.len.saturating_sub(SAMPLE as u64);
            return has(offset, &part(&self.path, offset)?).then_some(self.stat.len);
        }
        // What truncation leaves begins alike every time.
        if head.starts_with(&[0, 0]) {
            return None;
        }
        let mut own = MultiGzDecoder::new(File::open(&self.path).ok()?).take(MAX_UNPACKED);
        let mut len = 0;
        loop {
            let bytes = sample(&mut own).filter(|it| has(len, it))?;
            if bytes.is_empty() {
                return Some(len);
            }
            len += bytes.len() as u64;
        }
    }
}

/// Whether a log was truncated after it was copied.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Truncation {
    Done,
    /// It begins with the copy, and has more. It has either grown, or begun alike again.
    Possible,
    /// As after `copy`, or in the midst of `copytruncate`.
    Unseen,
}

fn sample(from: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    from.take(SAMPLE as u64).read_to_end(&mut bytes).ok().map(|_| bytes)
}

fn part(path: &Path, offset: u64) -> Option<Vec<u8>> {
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(offset)).ok().and_then(|_| sample(file))
}

fn archive(path: &Path) -> Option<&'static str> {
    ARCHIVES.into_iter().find(|&kind| path.extension().is_some_and(|it| it == kind))
}

/// The number that `path` adds to the name of `log`, and whether that is before its extension.
fn numbered(log: &Path, path: &Path) -> Option<(Vec<u64>, bool)> {
    let is_digit = |char: char| char.is_ascii_digit();
    let runs = |text: &str| {
        let parts = text.strip_prefix(['.', '-', '_'])?.split('.');
        let parts = parts.take_while(|part| part.starts_with(is_digit));
        let runs = parts.flat_map(|part| part.split(|char| !is_digit(char)));
        Some(Vec::from_iter(runs.filter_map(|run| run.parse().ok()))).filter(|it| !it.is_empty())
    };
    let name = if archive(path).is_some() { path.file_stem() } else { path.file_name() };
    let name = name?.to_string_lossy();
    if let Some(suffix) = name.strip_prefix(&*log.file_name()?.to_string_lossy()) {
        return Some((runs(suffix)?, false));
    }
    let infix = name.strip_prefix(&*log.file_stem()?.to_string_lossy())?;
    let infix = infix.strip_suffix(&*log.extension()?.to_string_lossy())?.strip_suffix('.')?;
    // `app-2.log` and `app-8080.log` are more likely the logs of other processes.
    let is_counter = infix.strip_prefix('.').is_some_and(|it| it.chars().all(is_digit));
    let is_date = infix.matches(is_digit).count() >= "201301".len();
    (is_counter || is_date).then_some((runs(infix)?, true))
}

/// The generations of `log`, oldest first. They may be beside it, one folder down, or `elsewhere`.
pub(super) fn list(log: &Path, elsewhere: &[PathBuf]) -> Vec<Generation> {
    let real = fs::canonicalize(log).unwrap_or_else(|_| log.to_owned());
    let homes = [folder_of(log), folder_of(&real)];
    let below = homes.iter().flat_map(|home| entries(home));
    let below = below.filter(|it| it.file_type().is_ok_and(|kind| !kind.is_file()));
    // A folder with a log of the same name has generations of its own.
    let below = below.map(|it| it.path()).filter(|it| !it.join(name_of(log)).exists());
    let folders = homes.iter().chain(elsewhere).cloned().chain(below);
    let folders = BTreeSet::from_iter(folders.filter_map(|it| fs::canonicalize(it).ok()));

    let generation = |entry: DirEntry| {
        let path = entry.path();
        let (number, is_infixed) = numbered(log, &path).or_else(|| numbered(&real, &path))?;
        let stat = Stat::of(&entry.metadata().ok().filter(Metadata::is_file)?);
        (path != real).then_some(Generation { path, number, is_infixed, stat })
    };
    let mut all = Vec::from_iter(folders.iter().flat_map(|it| entries(it)).filter_map(generation));
    // The shortest name wins: an archive is unfinished for as long as the plain file is there.
    let key = |it: &Generation| (folder_of(&it.path), it.is_infixed, it.number.clone());
    all.sort_by_cached_key(|it| (key(it), it.path.as_os_str().len(), it.path.clone()));
    all.dedup_by_key(|it| key(it));
    all.sort_by_key(|it| it.stat.modified);
    all
}

/// Every file beside `log`, however it is named.
pub(super) fn neighbours(log: &Path) -> impl Iterator<Item = Generation> {
    entries(&folder_of(log)).filter_map(|entry| {
        let metadata = entry.metadata().ok().filter(Metadata::is_file)?;
        Some(Generation::new(log, entry.path(), Stat::of(&metadata)))
    })
}

pub(super) fn folder_of(path: &Path) -> PathBuf {
    path.with_file_name(".")
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generations_are_told_from_other_logs_by_name() {
        for (name, expected) in [
            ("app.log.1", &[1][..]),
            ("app.log.12.gz", &[12]),
            ("app.log.3.old.xz", &[3]),
            ("app.log-2013-01-31", &[2013, 1, 31]),
            ("app.1.log.gz", &[1]),
            ("app-20130131.log", &[20130131]),
            ("app.log", &[]),
            ("app.log.gz", &[]),
            ("app.log.tmp", &[]),
            ("app-2.log", &[]),
            ("app-8080.log", &[]),
            ("app2.log.1", &[]),
        ] {
            let found = numbered("app.log".as_ref(), name.as_ref()).unwrap_or_default();
            assert_eq!(found.0, expected, "{name}");
        }
    }
}
