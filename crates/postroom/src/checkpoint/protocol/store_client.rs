//! The thread that makes the blocking calls to a store, in the order that they were asked for.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use postroom_mailbox::{BoxError, Reply, ReplyError, Responder, reply};

use crate::checkpoint::format::CheckpointId;
use crate::checkpoint::store::{CheckpointError, Location, Storage};
use crate::sync::lock;

/// How long a task that has ended waits for the store to let go of its lock. A store that hangs
/// keeps its thread and its lock, since it may yet write.
const GRACE: Duration = Duration::from_secs(2);

type StoreRequest = Box<dyn FnOnce(&mut Storage) + Send>;

type Queue = crossbeam_channel::Sender<Option<StoreRequest>>;

pub(super) type Answer<T> = Reply<Result<T, CheckpointError>>;

/// Queues requests for the store's thread.
#[derive(Clone)]
pub(crate) struct StoreClient {
    /// `None` ends the thread.
    queue: Queue,
    pub(super) location: Location,
    /// Data that is queued for checkpoints up to this one need not be written.
    given_up: Arc<AtomicU64>,
    /// See [`Storage::has_base`].
    pub(crate) has_base: Arc<AtomicBool>,
    /// A simulation has no store thread, and runs this worker through [`run_next`](Self::run_next).
    simulated: Option<Arc<Mutex<Worker>>>,
}

struct Worker {
    storage: Storage,
    queued: crossbeam_channel::Receiver<Option<StoreRequest>>,
}

impl StoreClient {
    pub(super) fn post(&self, request: impl FnOnce(&mut Storage) + Send + 'static) {
        // If the thread has gone, dropping the request fails whoever waits for it.
        drop(self.queue.send(Some(Box::new(request))));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Runs the next request here, if there is one and no thread to run it. Returns whether it did.
    pub(crate) fn run_next(&self) -> bool {
        let Some(worker) = &self.simulated else { return false };
        let Worker { storage, queued } = &mut *lock(worker);
        queued.try_recv().ok().flatten().map(|request| request(storage)).is_some()
    }

    /// Appends to a checkpoint's data, and calls `done` once that has left the queue.
    pub(crate) fn write(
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

    /// Gives up a checkpoint, unless its commit has been asked for.
    pub(super) fn discard(&self, id: CheckpointId) {
        self.given_up.fetch_max(id.get(), AcqRel);
        self.post(Storage::discard);
    }

    /// Starts a merge if one is due. The reply is that of [`Storage::poll_merge`].
    pub(super) fn merge(&self) -> Reply<bool> {
        /// Each step goes to the back of the queue, so a checkpoint never waits for more than one.
        fn step(storage: &mut Storage, queue: Queue, responder: Responder<bool>) {
            match storage.poll_merge() {
                Poll::Ready(is_news) => responder.send(is_news),
                Poll::Pending => {
                    drop(queue.clone().send(Some(Box::new(|it| step(it, queue, responder)))))
                }
            }
        }
        let ((responder, ended), queue) = (reply(), self.queue.clone());
        self.post(|storage| match storage.start_merge() {
            true => step(storage, queue, responder),
            false => responder.send(false),
        });
        ended
    }

    pub(super) fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut Storage) -> Result<T, CheckpointError> + Send + 'static,
    ) -> Answer<T> {
        let (responder, answer) = reply();
        self.post(|storage| responder.send(request(storage)));
        answer
    }

    /// Blocks until a request is answered. `file` is what it reads, for the error of a timeout.
    pub(super) fn wait_for<T: Send + 'static>(
        &self,
        file: Option<&str>,
        timeout: Duration,
        request: impl FnOnce(&mut Storage) -> Result<T, CheckpointError> + Send + 'static,
    ) -> Result<T, CheckpointError> {
        let mut answer = self.ask(request);
        while self.run_next() {}
        answer.wait_timeout(timeout).unwrap_or_else(|error| {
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
    pub(super) client: StoreClient,
    ended: Reply<()>,
    pub(super) grace: Duration,
    /// A call has outlasted its timeout, so there is no use waiting for the thread.
    pub(super) stuck: bool,
}

impl StoreThread {
    pub(super) fn new(storage: Storage, is_threaded: bool) -> Result<Self, CheckpointError> {
        let ((queue, queued), (end, ended)) = (crossbeam_channel::unbounded(), reply());
        let (location, has_base) = (storage.location.clone(), storage.has_base());
        let mut client =
            StoreClient { queue, location, given_up: Arc::default(), has_base, simulated: None };
        let mut worker = Worker { storage, queued };
        if is_threaded {
            let run = move || {
                worker
                    .queued
                    .iter()
                    .map_while(|request| request)
                    .for_each(|request| request(&mut worker.storage));
                drop(worker);
                end.send(());
            };
            let thread = std::thread::Builder::new().name("postroom-store".to_owned());
            thread.spawn(run).map_err(|error| client.lost(error))?;
        } else {
            client.simulated = Some(Arc::new(Mutex::new(worker)));
            end.send(());
        }
        Ok(Self { client, ended, grace: GRACE, stuck: false })
    }
}

impl Drop for StoreThread {
    fn drop(&mut self) {
        self.client.discard(CheckpointId::new(u64::MAX));
        drop(self.client.queue.send(None));
        if !self.stuck && self.ended.wait_timeout(self.grace).is_err() {
            tracing::warn!(
                store = self.client.location.of(None),
                "the store is busy, and stays locked"
            );
        }
    }
}
