//! What the file system says of a file.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// How far the clock of a file server may be from ours.
const SKEW: Duration = Duration::from_secs(600);

/// Times are in nanoseconds since 1970.
///
/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stat {
    /// What stays the same when a file is renamed, and differs for the one that takes its name.
    pub(crate) identity: u64,
    pub(crate) len: u64,
    /// Not every file system keeps this.
    pub(crate) created: Option<u64>,
    pub(crate) modified: u64,
}

impl Stat {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        let created = metadata.created().ok().map(nanos);
        #[cfg(unix)]
        let identity = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let identity = created.unwrap_or(0);
        Self {
            identity,
            len: metadata.len(),
            created,
            modified: metadata.modified().map_or(0, nanos),
        }
    }

    pub(crate) fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }
}

/// Whether a file's time is in the future, so that the clock was wrong then or is now.
pub(crate) fn is_ahead(time: u64) -> bool {
    time > nanos(SystemTime::now() + SKEW)
}

fn nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().min(i64::MAX as u128) as u64
}
