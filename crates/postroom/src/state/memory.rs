//! A budget of memory, which the tables of a task or job share.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::disk::Disk;

/// How much memory keyed state may take, and where the rest goes. A number of bytes converts to it.
///
/// A value goes to the disk as it would into a checkpoint, so a `#[serde(skip)]` field comes back as
/// its default.
///
/// ```
/// use postroom::{EventTime, IterSource, StateMemory, Stream};
///
/// let pipeline = || Stream::from_source(IterSource::new(1..=3), EventTime::given()).for_each("drop", |_| Ok(()));
/// let in_temp_dir = pipeline().state_memory(128 << 20);
/// let on_own_disk = pipeline().state_memory(StateMemory::new(128 << 20).spill_to("/var/lib/orders"));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct StateMemory {
    bytes: usize,
    dir: PathBuf,
}

impl StateMemory {
    /// A budget of about this many bytes.
    pub fn new(bytes: usize) -> Self {
        Self { bytes, dir: std::env::temp_dir() }
    }

    /// The folder for the rest, which is made if it is missing. The default is the system's
    /// temporary one. Its files have no names, and go with the process however that ends.
    pub fn spill_to(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), ..self }
    }
}

impl From<usize> for StateMemory {
    fn from(bytes: usize) -> Self {
        Self::new(bytes)
    }
}

pub(crate) struct Budget {
    memory: StateMemory,
    tables: AtomicUsize,
    /// The sum of what the tables last reported.
    used: AtomicUsize,
}

impl Budget {
    pub(crate) fn new(memory: StateMemory) -> Arc<Self> {
        Arc::new(Self { memory, tables: AtomicUsize::new(0), used: AtomicUsize::new(0) })
    }

    pub(super) fn join(self: &Arc<Self>) -> (Allowance, Disk) {
        self.tables.fetch_add(1, Relaxed);
        let budget = Arc::clone(self);
        let cache = move || budget.for_caches() / budget.tables.load(Relaxed).max(1);
        (Allowance { budget: Arc::clone(self), used: 0 }, Disk::new(self.memory.dir.clone(), cache))
    }

    fn for_caches(&self) -> usize {
        self.memory.bytes / 4
    }
}

/// One table's part in a budget.
pub(super) struct Allowance {
    budget: Arc<Budget>,
    used: usize,
}

impl Allowance {
    /// Reports what the table uses, and returns what it may: an equal part, or all that the others leave.
    pub(super) fn renew(&mut self, used: usize) -> usize {
        let Budget { memory, tables, used: total } = &*self.budget;
        // Small changes are not reported, so that tasks on other cores seldom write to one line.
        if used.abs_diff(self.used) > self.used / 64 {
            total.fetch_add(used.wrapping_sub(std::mem::replace(&mut self.used, used)), Relaxed);
        }
        let (all, others) =
            (memory.bytes - self.budget.for_caches(), total.load(Relaxed) - self.used);
        all.saturating_sub(others).max(all / tables.load(Relaxed))
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.used, Relaxed);
        self.budget.tables.fetch_sub(1, Relaxed);
    }
}
