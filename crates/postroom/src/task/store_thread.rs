//! The thread that does a task's blocking calls to its store, in order.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::task::Waker;
use std::time::Duration;

use postroom_mailbox::{BoxError, Reply, ReplyError, reply};

use crate::checkpoint::{CheckpointError, Location, Storage};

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
}

impl Jobs {
    pub(super) fn post(&self, job: impl FnOnce(&mut Storage) + Send + 'static) {
        // If the thread has gone, dropping the job fails whoever waits for it.
        drop(self.queue.send(Some(Box::new(job))));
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

pub(super) struct StoreThread {
    pub(super) jobs: Jobs,
    queued_bytes: Arc<AtomicUsize>,
    /// The data that is queued goes to the store only while this is as it was then.
    generation: Arc<AtomicUsize>,
    ended: Reply<()>,
    pub(super) grace: Duration,
    /// A call has outlasted its timeout, so there is no use waiting for the thread.
    pub(super) stuck: bool,
}

impl StoreThread {
    pub(super) fn spawn(mut storage: Storage) -> Result<Self, CheckpointError> {
        let (queue, queued) = crossbeam_channel::unbounded::<Option<Job>>();
        let jobs = Jobs { queue, location: storage.location.clone() };
        let (end, ended) = reply();
        let run = move || {
            queued.iter().map_while(|job| job).for_each(|job| job(&mut storage));
            drop(storage);
            end.send(());
        };
        let thread = std::thread::Builder::new().name("postroom-store".to_owned());
        thread.spawn(run).map_err(|error| jobs.lost(error))?;
        Ok(Self {
            jobs,
            queued_bytes: Arc::default(),
            generation: Arc::default(),
            ended,
            grace: GRACE,
            stuck: false,
        })
    }

    pub(super) fn queued_bytes(&self) -> usize {
        self.queued_bytes.load(Acquire)
    }

    /// Queues data for the checkpoint under way, and wakes `waker` once it has left the queue.
    pub(super) fn write(&self, bytes: Vec<u8>, waker: Waker) {
        let (queued_bytes, generation) =
            (Arc::clone(&self.queued_bytes), Arc::clone(&self.generation));
        let queued_in = generation.load(Acquire);
        queued_bytes.fetch_add(bytes.len(), AcqRel);
        self.jobs.post(move |storage| {
            if generation.load(Acquire) == queued_in {
                storage.write(&bytes);
            }
            queued_bytes.fetch_sub(bytes.len(), AcqRel);
            waker.wake();
        });
    }

    /// Gives up the checkpoint under way, unless publishing it has been asked for.
    pub(super) fn discard(&self) {
        self.generation.fetch_add(1, AcqRel);
        self.jobs.post(Storage::discard);
    }
}

impl Drop for StoreThread {
    fn drop(&mut self) {
        self.discard();
        drop(self.jobs.queue.send(None));
        if !self.stuck && self.ended.wait_timeout(self.grace).is_err() {
            tracing::warn!(
                store = self.jobs.location.of(None),
                "the store is busy, and stays locked"
            );
        }
    }
}
