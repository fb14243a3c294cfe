//! Which folders each running job writes to, so that a folder source does not read its job's output.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use postroom::{BoxError, RestoreContext, SnapshotContext, TaskContext};
use serde::{Deserialize, Serialize};

use super::name;

/// The name of a source's state.
const OWN_OUTPUT: &str = "own_output";

/// Where a sink writes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Output {
    folder: PathBuf,
    levels: Vec<String>,
}

impl Output {
    fn at(&self, folder: PathBuf) -> Self {
        Self { folder, levels: self.levels.clone() }
    }

    /// There is none for a folder that is not on the real disk.
    fn resolved(&self) -> Option<Self> {
        Some(self.at(self.folder.canonicalize().ok()?))
    }

    /// With its path from `root`, if it is below that as it was given, or once links are resolved.
    fn below(&self, root: &Path) -> Option<Self> {
        let strip = |folder: &Path, root: PathBuf| {
            Some(self.at(folder.strip_prefix(root).ok()?.to_str()?.into()))
        };
        strip(&self.folder, path::absolute(root).ok()?)
            .or_else(|| strip(&self.resolved()?.folder, root.canonicalize().ok()?))
    }

    /// Whether `dir` is the folder or one of its partitions. Others below it may be another sink's.
    fn covers(&self, dir: &Path) -> bool {
        let mut levels = self.levels.iter().map(|level| format!("{level}="));
        let is_partition = |name: &OsStr| {
            levels.next().is_some_and(|it| name.as_encoded_bytes().starts_with(it.as_bytes()))
        };
        dir.strip_prefix(&self.folder).is_ok_and(|below| below.iter().all(is_partition))
    }

    /// Like [`covers`](Self::covers), where a link leads to the folder or a partition is one.
    fn covers_through_links(&self, dir: &Path) -> bool {
        let resolve = |top: &Path| Some(top.canonicalize().ok()?.join(dir.strip_prefix(top).ok()?));
        dir.ancestors().take(1 + self.levels.len()).filter_map(resolve).any(|it| self.covers(&it))
    }
}

/// The outputs of the running sinks, by absolute paths, and the run of each.
fn claims() -> MutexGuard<'static, Vec<(usize, Output)>> {
    static CLAIMS: Mutex<Vec<(usize, Output)>> = Mutex::new(Vec::new());
    CLAIMS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Marks a folder as a run's output until it is dropped.
pub(super) struct Claim((usize, Output));

impl Claim {
    pub(super) fn new(folder: &Path, levels: Vec<String>, cx: &TaskContext<'_>) -> Option<Self> {
        let claim = (cx.run_id(), Output { folder: path::absolute(folder).ok()?, levels });
        claims().push(claim.clone());
        Some(Self(claim))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut claims = claims();
        if let Some(index) = claims.iter().position(|it| *it == self.0) {
            claims.swap_remove(index);
        }
    }
}

/// Where a job has written below its source's folder, by paths from there. It is saved, since the
/// files stay when a sink is changed, or left out of a replay.
#[derive(Default)]
pub(crate) struct OwnOutput(BTreeSet<Output>);

impl OwnOutput {
    /// Tells whether a file below `root` is one that a sink of this job has committed.
    pub(crate) fn finder(
        &mut self,
        root: &Path,
        cx: &TaskContext<'_>,
    ) -> impl FnMut(&Path) -> bool + use<> {
        let running = Vec::from_iter(
            claims().iter().filter(|(run, _)| *run == cx.run_id()).map(|(_, it)| it.clone()),
        );
        self.0.extend(running.iter().filter_map(|it| it.below(root)));
        self.0.retain(|it| root.join(&it.folder).exists());
        let saved = self.0.iter().map(|it| it.at(root.join(&it.folder)));
        let own = BTreeSet::from_iter(saved.chain(running).filter_map(|it| it.resolved()));
        // Files come folder by folder, so links are seldom resolved.
        let (mut last, mut is_covered) = (PathBuf::new(), false);
        move |file| {
            let part = file.file_name().and_then(OsStr::to_str).and_then(name::parse);
            let Some(dir) = part.and(file.parent()) else { return false };
            if dir != last {
                is_covered = own.iter().any(|it| it.covers_through_links(dir));
                dir.clone_into(&mut last);
            }
            is_covered
        }
    }

    pub(crate) fn snapshot(&self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        if !self.0.is_empty() {
            cx.save(OWN_OUTPUT, &self.0)?;
        }
        Ok(())
    }

    pub(crate) fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.0.extend(cx.load_all::<Vec<Output>>(OWN_OUTPUT)?.into_iter().flatten());
        Ok(())
    }
}
