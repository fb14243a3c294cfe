//! Finds the files that a followed file has been rotated to.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::input::identity;

/// A file's earlier contents, under a name such as `app.log.1` or `app.log-20130131.gz`.
pub(super) struct Generation {
    pub(super) path: PathBuf,
    /// Its name goes on after the number, so it may be a copy with a time of its own.
    pub(super) is_archive: bool,
}

/// The file in the folder of `name` that has this identity.
pub(super) fn find_renamed(name: &Path, wanted: u64) -> Option<PathBuf> {
    neighbours(name).find(|(_, metadata)| identity(metadata) == wanted).map(|(path, _)| path)
}

/// The oldest generation that was written after `done`. There is one only if the file was rotated
/// again before the reader got there.
pub(super) fn next_generation(name: &Path, done: &Metadata) -> Option<Generation> {
    let (prefix, since) = (name.file_name()?.to_string_lossy(), done.modified().ok()?);
    let generation = |(path, metadata): (PathBuf, Metadata)| -> Option<(SystemTime, Generation)> {
        let modified = metadata.modified().ok().filter(|&time| time > since)?;
        let file_name = path.file_name()?.to_string_lossy();
        let suffix = file_name.strip_prefix(&*prefix)?.strip_prefix(['.', '-', '_'])?;
        let is_digit = |char: char| char.is_ascii_digit();
        let (is_numbered, is_archive) = (suffix.starts_with(is_digit), !suffix.ends_with(is_digit));
        (is_numbered && metadata.len() > 0 && identity(&metadata) != identity(done))
            .then_some((modified, Generation { path, is_archive }))
    };
    neighbours(name).filter_map(generation).min_by_key(|(time, _)| *time).map(|(_, it)| it)
}

fn neighbours(name: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> {
    let entries = fs::read_dir(name.with_file_name(".")).into_iter().flatten().flatten();
    let with_metadata = entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)));
    with_metadata.filter(|(_, metadata)| metadata.is_file())
}
