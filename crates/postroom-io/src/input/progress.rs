//! How far a source has got, for other threads to see.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How much of its files a source has read. Any thread may keep a clone and ask at any time.
///
/// Bytes are counted as they are on disk, so compressed for gzip. The count moves a buffer at a
/// time, a little ahead of the records. A followed file counts from zero when it is rotated. A
/// folder counts the files that this run has read to their end, and has no total.
#[derive(Debug, Clone)]
pub struct Progress {
    meters: Arc<[Meter]>,
    has_total: bool,
}

impl Progress {
    pub(crate) fn new(meters: impl Iterator<Item = Meter>, has_total: bool) -> Self {
        Self { meters: meters.collect(), has_total }
    }

    /// How many bytes have been read, including those before a restored snapshot.
    pub fn bytes_read(&self) -> u64 {
        self.meters.iter().map(Meter::read).sum()
    }

    /// The size of the files, unless one is a pipe. It rises if a file grows while it is read.
    pub fn bytes_total(&self) -> Option<u64> {
        self.has_total.then(|| self.meters.iter().map(Meter::size).sum())
    }
}

/// The progress in one file.
#[derive(Debug, Clone, Default)]
pub(crate) struct Meter(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    read: AtomicU64,
    size_at_open: AtomicU64,
}

impl Meter {
    pub(super) fn reset(&self, size: u64) {
        self.0.size_at_open.store(size, Relaxed);
        self.set_read(0);
    }

    pub(crate) fn set_read(&self, read: u64) {
        self.0.read.store(read, Relaxed);
    }

    pub(crate) fn read(&self) -> u64 {
        self.0.read.load(Relaxed)
    }

    pub(crate) fn size(&self) -> u64 {
        self.0.size_at_open.load(Relaxed).max(self.read())
    }
}
