//! Which folders each running job writes to, so that a folder source does not read its job's output.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use postroom::TaskContext;

use super::name;

#[derive(Clone, PartialEq)]
struct Entry {
    run: usize,
    /// With its links resolved.
    folder: PathBuf,
    levels: Vec<String>,
}

impl Entry {
    /// Whether `dir` is the folder or one of its partitions. Others below it may be another sink's.
    fn covers(&self, dir: &Path) -> bool {
        let mut levels = self.levels.iter().map(|level| format!("{level}="));
        let is_partition = |name: &OsStr| {
            levels.next().is_some_and(|it| name.as_encoded_bytes().starts_with(it.as_bytes()))
        };
        dir.strip_prefix(&self.folder).is_ok_and(|below| below.iter().all(is_partition))
    }
}

fn entries() -> MutexGuard<'static, Vec<Entry>> {
    static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Marks a folder as a run's output until it is dropped.
pub(super) struct Claim(Entry);

impl Claim {
    /// There is none for a folder that is not on the real disk.
    pub(super) fn new(folder: &Path, levels: Vec<String>, cx: &TaskContext<'_>) -> Option<Self> {
        let entry = Entry { run: cx.run_id(), folder: folder.canonicalize().ok()?, levels };
        entries().push(entry.clone());
        Some(Self(entry))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut entries = entries();
        if let Some(index) = entries.iter().position(|it| *it == self.0) {
            entries.swap_remove(index);
        }
    }
}

/// Tells whether a file is one that a sink of this job has committed.
pub(crate) fn own_output(cx: &TaskContext<'_>) -> impl FnMut(&Path) -> bool + use<> {
    let own = Vec::from_iter(entries().iter().filter(|it| it.run == cx.run_id()).cloned());
    // Files come folder by folder, so links are seldom resolved.
    let (mut last, mut is_covered) = (PathBuf::new(), false);
    move |file| {
        let part = file.file_name().and_then(OsStr::to_str).and_then(name::parse);
        let Some(dir) = part.and(file.parent()) else { return false };
        if dir != last {
            is_covered = dir.canonicalize().is_ok_and(|dir| own.iter().any(|it| it.covers(&dir)));
            dir.clone_into(&mut last);
        }
        is_covered
    }
}
