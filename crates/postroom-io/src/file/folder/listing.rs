//! Finds the files of a folder or a glob, a few at a time.

use std::ffi::OsStr;
use std::io::ErrorKind::{NotADirectory, NotFound};
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use glob::{MatchOptions, Pattern};
use walkdir::{DirEntry, WalkDir};

use crate::error::{ReadError, ReadErrorKind};
use crate::input::Stat;

/// How many names one poll looks at.
const AT_A_TIME: usize = 256;

/// What programs put before the name of a file that is not data, or after one that is not yet whole.
const PREFIXES: [&str; 3] = [".", "_", "~$"];
const SUFFIXES: [&str; 9] = [
    "~",
    ".tmp",
    ".temp",
    ".part",
    ".partial",
    ".filepart",
    ".crdownload",
    ".inprogress",
    "._copying_",
];

fn is_temporary(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_lowercase();
    PREFIXES.iter().any(|it| name.starts_with(it))
        || SUFFIXES.iter().any(|it| name.ends_with(it))
        || name == "lost+found"
}

pub(super) struct Found {
    /// Its path below the root, so that the root may move.
    pub(super) name: String,
    pub(super) path: PathBuf,
    pub(super) stat: Stat,
    /// When it was last written or renamed, by the file system's clock, if that tells.
    pub(super) arrival: (i64, i64),
}

pub(super) struct Listing {
    pub(super) root: PathBuf,
    pattern: Option<Pattern>,
    max_depth: usize,
    /// The parts of the pattern that ask for temporary names.
    exceptions: Vec<Pattern>,
    walk: Option<walkdir::IntoIter>,
    /// How many names the latest walk has met below the root, those passed over too.
    pub(super) walked: u32,
}

impl Listing {
    pub(super) fn new(path: &Path) -> Result<Self, ReadError> {
        let error = |kind| ReadError::new(path, kind);
        let root = path.ancestors().find(|it| it.is_dir()).unwrap_or("".as_ref());
        let glob = path.strip_prefix(root).unwrap_or(path);
        let pattern = match glob.iter().next() {
            Some(first) if first.to_string_lossy().contains(['*', '?', '[']) => {
                let pattern = Pattern::new(&glob.to_string_lossy());
                Some(pattern.map_err(|it| error(ReadErrorKind::BadGlob { reason: it.msg }))?)
            }
            _ => fs::read_dir(path).map(|_| None).map_err(|it| error(ReadErrorKind::Io(it)))?,
        };
        let temporary = glob.iter().filter(|it| is_temporary(it));
        let is_recursive = pattern.is_none() || glob.iter().any(|it| it == "**");
        Ok(Self {
            root: if root == "" { ".".into() } else { root.to_owned() },
            pattern,
            max_depth: if is_recursive { usize::MAX } else { glob.iter().count() },
            exceptions: temporary
                .filter_map(|it| Pattern::new(&it.to_string_lossy()).ok())
                .collect(),
            walk: None,
            walked: 0,
        })
    }

    /// Gives `each` some more files. Returns whether those were the last, so that the next call starts anew.
    pub(super) fn advance(&mut self, mut each: impl FnMut(Found)) -> Result<bool, ReadError> {
        let start = || WalkDir::new(&self.root).follow_links(true).max_depth(self.max_depth);
        let mut walk = self.walk.take().unwrap_or_else(|| start().into_iter());
        for _ in 0..AT_A_TIME {
            let found = match walk.next().inspect(|_| self.walked = self.walked.saturating_add(1)) {
                None => return Ok(true),
                Some(Ok(entry)) if entry.depth() == 0 => {
                    self.walked = 0;
                    continue;
                }
                Some(Ok(entry)) if self.passes_over(&entry) => {
                    if entry.file_type().is_dir() {
                        walk.skip_current_dir();
                    }
                    continue;
                }
                Some(entry) => entry.and_then(|entry| self.look_at(entry)),
            };
            match found {
                Ok(found) => found.into_iter().for_each(&mut each),
                Err(error) if is_harmless(&error) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(&self.root).to_owned();
                    let cause = error.into_io_error().unwrap_or(NotFound.into());
                    return Err(ReadError::new(path, ReadErrorKind::Io(cause)));
                }
            }
        }
        self.walk = Some(walk);
        Ok(false)
    }

    fn passes_over(&self, entry: &DirEntry) -> bool {
        let name = entry.file_name().to_string_lossy();
        // Its value may end in anything.
        let is_partition = entry.file_type().is_dir()
            && name.starts_with(char::is_alphabetic)
            && name.contains('=');
        !is_partition
            && is_temporary(entry.file_name())
            && !self.exceptions.iter().any(|it| it.matches(&name))
    }

    fn look_at(&self, entry: DirEntry) -> walkdir::Result<Option<Found>> {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let below = entry.path().strip_prefix(&self.root).unwrap_or(entry.path());
        let is_match = |it: &Pattern| it.matches_with(&below.to_string_lossy(), options);
        if !entry.file_type().is_file() || !self.pattern.as_ref().is_none_or(is_match) {
            return Ok(None);
        }
        // Escaped if it is not Unicode, since two such names must not become one.
        let name = below.to_str().map_or_else(|| format!("{below:?}"), str::to_owned);
        let metadata = entry.metadata()?;
        #[cfg(unix)]
        let arrival = (metadata.ctime(), metadata.ctime_nsec());
        #[cfg(not(unix))]
        let arrival = (0, 0);
        Ok(Some(Found { name, stat: Stat::of(&metadata), arrival, path: entry.into_path() }))
    }
}

/// Whether a name has only gone, or is a link to nothing or to a folder above. The root must stay, or
/// its files would be forgotten, and read again when it is back.
fn is_harmless(error: &walkdir::Error) -> bool {
    let has_gone = |it: &io::Error| matches!(it.kind(), NotFound | NotADirectory);
    error.depth() > 0 && error.io_error().is_none_or(has_gone)
}
