//! Which folders each running job writes to, so that a folder source does not read its job's output.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use postroom::TaskContext;

use super::name;

/// A run's id, and a folder with its links resolved.
type Entry = (usize, PathBuf);

fn entries() -> MutexGuard<'static, Vec<Entry>> {
    static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Marks a folder as a run's output until it is dropped.
pub(super) struct Claim(Entry);

impl Claim {
    /// There is none for a folder that is not on the real disk.
    pub(super) fn new(folder: &Path, cx: &TaskContext<'_>) -> Option<Self> {
        let entry = (cx.run_id(), folder.canonicalize().ok()?);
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

/// Tells whether a name below `root` is that of a file which a sink of this job commits.
pub(crate) fn own_output(root: &Path, cx: &TaskContext<'_>) -> impl Fn(&str) -> bool + use<> {
    let own = |(run, folder): &Entry| (*run == cx.run_id()).then(|| folder.clone());
    let folders = Vec::from_iter(entries().iter().filter_map(own));
    let root = root.canonicalize().unwrap_or_default();
    move |name| {
        name::parse(name).is_some() && folders.iter().any(|it| root.join(name).starts_with(it))
    }
}
