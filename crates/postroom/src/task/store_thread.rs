//! The thread that does a task's blocking calls to its store, in order.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Duration;

use postroom_mailbox::{BoxError, Reply, ReplyError, reply};

use crate::checkpoint::format::SnapshotReader;
use crate::checkpoint::{CheckpointError, CheckpointId, CheckpointName, Location, Storage};

/// How long a task that has ended waits for the store to let go of its lock. A store that hangs
/// keeps its thread and its lock, since it may yet write.
const GRACE: Duration = Duration::from_secs(2);

type Job = Box<dyn FnOnce(&mut Storage) + Send>;

pub(super) type Answer<T> = Reply<Result<T, CheckpointError>>;

/// Hands jobs to the thread. `None` ends it.
#[derive(Clone)]
pub(super) struct Jobs {
    queue: crossbeam_channel::Sender<Option<Job>>,
    pub(super) location: Location,
    /// Data that is queued for checkpoints up to this one need not be written.
    given_up: Arc<AtomicU64>,
}

impl Jobs {
    pub(super) fn post(&self, job: impl FnOnce(&mut Storage) + Send + 'static) {
        // If the thread has gone, dropping the job fails whoever waits for it.
        drop(self.queue.send(Some(Box::new(job))));
    }

    /// Appends to a checkpoint's data, and calls `done` once that has left the queue.
    pub(super) fn write(
        &self,
        id: CheckpointId,
        part: u64,
        bytes: Vec<u8>,
        done: impl FnOnce() + Send + 'static,
    ) {
        let given_up = Arc::clone(&self.given_up);
        self.post(move |storage| {
            if id.get() > given_up.load(Acquire) {
                storage.write(id, part, &bytes);
            }
            done();
        });
    }

    /// Gives up a checkpoint, unless publishing it has been asked for.
    pub(super) fn discard(&self, id: CheckpointId) {
        self.given_up.fetch_max(id.get(), AcqRel);
        self.post(Storage::discard);
    }

    pub(super) fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Storage) -> Result<T, CheckpointError> + Send + 'static,
    ) -> Answer<T> {
        let (responder, answer) = reply();
        self.post(|storage| responder.send(job(storage)));
        answer
    }

    /// Blocks for a job that reads `file`, or the store itself.
    pub(super) fn read<T: Send + 'static>(
        &self,
        file: Option<&str>,
        timeout: Duration,
        job: impl FnOnce(&mut Storage) -> Result<T, CheckpointError> + Send + 'static,
    ) -> Result<T, CheckpointError> {
        self.ask(job).wait_timeout(timeout).unwrap_or_else(|error| {
            Err(match error {
                ReplyError::TimedOut => CheckpointError::StoreTimedOut {
                    action: "read",
                    file: self.location.of(file),
                    timeout,
                },
                error => self.lost(error),
            })
        })
    }

    pub(super) fn lost(&self, error: impl Into<BoxError>) -> CheckpointError {
        CheckpointError::Store {
            action: "reach",
            file: self.location.of(None),
            cause: error.into(),
        }
    }
}

/// Reads a checkpoint through the thread.
pub(super) struct Download {
    pub(super) jobs: Jobs,
    pub(super) name: CheckpointName,
    pub(super) timeout: Duration,
}

impl SnapshotReader for Download {
    fn file(&self, part: u64) -> String {
        self.jobs.location.of(Some(&self.name.data_file(part)))
    }

    fn read(&self, part: u64, offset: u64, length: u64) -> Result<Vec<u8>, BoxError> {
        let file = self.name.data_file(part);
        let read = {
            let file = file.clone();
            move |it: &mut Storage| it.read(&file, offset, length)
        };
        Ok(self.jobs.read(Some(&file), self.timeout, read)?)
    }
}

pub(super) struct StoreThread {
    pub(super) jobs: Jobs,
    ended: Reply<()>,
    pub(super) grace: Duration,
    /// A call has outlasted its timeout, so there is no use waiting for the thread.
    pub(super) stuck: bool,
}

impl StoreThread {
    pub(super) fn spawn(mut storage: Storage) -> Result<Self, CheckpointError> {
        let (queue, queued) = crossbeam_channel::unbounded::<Option<Job>>();
        let jobs = Jobs { queue, location: storage.location.clone(), given_up: Arc::default() };
        let (end, ended) = reply();
        let run = move || {
            queued.iter().map_while(|job| job).for_each(|job| job(&mut storage));
            drop(storage);
            end.send(());
        };
        let thread = std::thread::Builder::new().name("postroom-store".to_owned());
        thread.spawn(run).map_err(|error| jobs.lost(error))?;
        Ok(Self { jobs, ended, grace: GRACE, stuck: false })
    }
}

impl Drop for StoreThread {
    fn drop(&mut self) {
        self.jobs.discard(CheckpointId::new(u64::MAX));
        drop(self.jobs.queue.send(None));
        if !self.stuck && self.ended.wait_timeout(self.grace).is_err() {
            tracing::warn!(
                store = self.jobs.location.of(None),
                "the store is busy, and stays locked"
            );
        }
    }
}
