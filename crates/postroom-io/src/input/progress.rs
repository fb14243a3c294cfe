//! How far a source has got, for other threads to see.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How much of its file a source has read. Any thread may keep a clone and ask at any time.
///
/// Bytes are counted as they are on disk, so compressed for gzip. The count moves a buffer at a
/// time, a little ahead of the records.
#[derive(Debug, Clone)]
pub struct Progress(Arc<Counts>);

#[derive(Debug)]
struct Counts {
    read: AtomicU64,
    size_at_open: u64,
}

impl Progress {
    pub(super) fn new(size_at_open: u64) -> Self {
        Self(Arc::new(Counts { read: AtomicU64::new(0), size_at_open }))
    }

    pub(super) fn set(&self, read: u64) {
        self.0.read.store(read, Relaxed);
    }

    /// How many bytes have been read, including those before a restored snapshot.
    pub fn bytes_read(&self) -> u64 {
        self.0.read.load(Relaxed)
    }

    /// The size of the file, if it is known. It rises if the file grows while it is read.
    pub fn bytes_total(&self) -> Option<u64> {
        Some(self.size())
    }

    pub(super) fn size(&self) -> u64 {
        self.0.size_at_open.max(self.bytes_read())
    }
}
