//! What a user says about checkpoints.

use std::path::PathBuf;
use std::time::Duration;

use crate::checkpoint::format::CheckpointId;
use crate::checkpoint::store::{
    CheckpointError, CheckpointStore, Committer, FolderStore, RestoreFrom, RestorePoint, Storage,
};

#[derive(Debug, Clone, Copy)]
pub(super) struct Policy {
    pub(super) interval: Duration,
    /// A periodic checkpoint waits until something has changed.
    pub(super) skips_unchanged: bool,
    pub(super) timeout: Duration,
    /// `None` means twice as long as the last checkpoint took.
    pub(super) min_pause: Option<Duration>,
    pub(super) tolerated_failures: u32,
    pub(super) retained: usize,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(1),
            skips_unchanged: true,
            timeout: Duration::from_secs(600),
            min_pause: None,
            tolerated_failures: 0,
            retained: 1,
        }
    }
}

/// Where and when a task takes checkpoints, and which one it starts from.
///
/// A task takes one about every second in which something has changed, one on
/// [request](crate::Handle::checkpoint), and one when it finishes or suspends. It takes one at a time,
/// and never deletes the latest.
///
/// ```
/// use postroom::{Checkpoints, EventTime, IterSource, MemoryStore, Stream};
///
/// let store = MemoryStore::new();
/// let count_to = |last: u32| {
///     Stream::from_source(IterSource::new(1..=last), EventTime::given())
///         .for_each("print", |n| Ok(println!("{n}")))
///         .checkpoints(Checkpoints::in_store(store.clone()))
///         .build()?
///         .run()
/// };
/// count_to(3)?; // Prints 1, 2 and 3.
/// count_to(4)?; // Prints only 4.
/// # Ok::<(), postroom::TaskError>(())
/// ```
#[must_use]
#[derive(derive_more::Debug)]
#[debug("Checkpoints({:?}, {restore:?}, {policy:?})", storage.location.of(None))]
pub struct Checkpoints {
    pub(super) storage: Storage,
    pub(super) restore: RestoreFrom,
    pub(super) policy: Policy,
}

impl Checkpoints {
    /// Checkpoints in a [folder](FolderStore).
    pub fn in_dir(dir: impl Into<PathBuf>) -> Self {
        Self::in_store(FolderStore::new(dir))
    }

    /// Checkpoints in any store.
    pub fn in_store(store: impl CheckpointStore) -> Self {
        let storage = Storage::new(Box::new(store));
        Self { storage, restore: RestoreFrom::default(), policy: Policy::default() }
    }

    /// Starts a checkpoint `interval` after the last one started, whether or not anything has changed.
    /// With [`Duration::MAX`] there are no periodic ones.
    pub fn every(mut self, interval: Duration) -> Self {
        (self.policy.interval, self.policy.skips_unchanged) = (interval, false);
        self
    }

    /// Keeps a periodic checkpoint from starting sooner than `pause` after the last one ended. The
    /// default is twice as long as that one took, which leaves most of the time to records.
    pub fn min_pause(mut self, pause: Duration) -> Self {
        self.policy.min_pause = Some(pause);
        self
    }

    /// Fails a checkpoint that takes longer than this, and a restore if one read does. The default
    /// is 10 minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.policy.timeout = timeout;
        self
    }

    /// Lets this many checkpoints in a row fail before the task does. The default is none. The
    /// task always fails if its last checkpoint does.
    pub fn tolerate_failures(mut self, failures: u32) -> Self {
        self.policy.tolerated_failures = failures;
        self
    }

    /// Keeps this many of the newest checkpoints, and at least one, which is the default.
    /// Savepoints are never deleted.
    pub fn retain(mut self, checkpoints: usize) -> Self {
        self.policy.retained = checkpoints.max(1);
        self
    }

    /// Chooses what to start from. The default is the latest checkpoint, if there is one.
    pub fn restore(self, restore: RestoreFrom) -> Self {
        Self { restore, ..self }
    }

    /// Replaces the step that commits a checkpoint. Every run on this store must use the same.
    pub fn committer(mut self, committer: impl Committer) -> Self {
        self.storage.committer = Some(Box::new(committer));
        self
    }

    /// The oldest of these checkpoints or savepoints that the store has. It takes no lock, and writes nothing.
    pub(crate) fn oldest_of(
        mut self,
        ids: &[CheckpointId],
    ) -> Result<Option<RestorePoint>, CheckpointError> {
        let mut found = Vec::new();
        for name in self.storage.list()? {
            found.push((self.storage.manifest(&name)?.id, name));
        }
        let oldest = found.into_iter().filter(|(id, _)| ids.contains(id)).min();
        oldest.map(|(_, name)| RestorePoint::in_storage(self.storage, name)).transpose()
    }
}
