//! Keeps a folder locked for as long as a thread of its last run may write to it.
//!
//! A cancelled task does not wait for a write that hangs. Were the folder free, the next run could carry on
//! with that file, and have it overwritten. Only a group's first task has the lock, so the threads are counted here.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long a run waits for the last one's threads, before it finds the folder locked.
const PATIENCE: Duration = Duration::from_secs(30);

type Guard = Box<dyn Any + Send>;

#[derive(Default)]
struct Use {
    threads: usize,
    /// The locks of sinks that have closed.
    kept: Vec<Guard>,
}

static IN_USE: Mutex<BTreeMap<PathBuf, Use>> = Mutex::new(BTreeMap::new());
static FREED: Condvar = Condvar::new();

fn in_use() -> MutexGuard<'static, BTreeMap<PathBuf, Use>> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn wait_for_earlier_run(dir: &Path) {
    let is_kept = |all: &mut BTreeMap<_, Use>| all.get(dir).is_some_and(|it| !it.kept.is_empty());
    drop(FREED.wait_timeout_while(in_use(), PATIENCE, is_kept));
}

/// A folder's lock. Once it is dropped, it lasts as long as any [`Presence`] there.
pub(super) struct Lock {
    guard: Option<Guard>,
    /// `None` for a sink with no thread.
    dir: Option<PathBuf>,
}

impl Lock {
    pub(super) fn new(guard: Guard, dir: Option<PathBuf>) -> Self {
        Self { guard: Some(guard), dir }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some(dir) = &self.dir
            && let Some(Use { kept, .. }) = in_use().get_mut(dir)
        {
            kept.extend(self.guard.take());
        }
    }
}

/// Counts as a thread that may write to a folder.
pub(super) struct Presence(PathBuf);

impl Presence {
    pub(super) fn new(dir: PathBuf) -> Self {
        in_use().entry(dir.clone()).or_default().threads += 1;
        Self(dir)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let mut all = in_use();
        let threads = &mut all.get_mut(&self.0).expect("it was counted").threads;
        *threads -= 1;
        if *threads == 0 {
            all.remove(&self.0);
            FREED.notify_all();
        }
    }
}
