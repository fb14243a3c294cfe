//! The one driver of the [`Coordinator`], which tasks, jobs and hosts share.

mod poll;

use std::time::Duration;

use postroom_mailbox::{Clock, Reply, ReplyError, Responder, reply};

use super::config::Policy;
use super::coordinator::Coordinator;
use super::schedule::Schedule;
use super::store_client::{Answer, StoreClient, StoreThread};
use super::{Checkpoints, CheckpointsStatus, StoredPart};
use crate::checkpoint::format::{CheckpointId, CheckpointName, Manifest};
use crate::checkpoint::store::{CheckpointError, RestoreFrom, RestorePoint};

const MOST_WAITING_REQUESTS: usize = 1024;

pub(crate) type Requester = Responder<CheckpointId>;

/// Makes checkpoints from the snapshots of several chains. Every task and [job](crate::Job) with
/// checkpoints has one. A host opens one for its [drivers](crate::host::Driver), which may be in
/// other processes. It owns the store until it is dropped, or another takes it over.
///
/// ```
/// use std::task::Waker;
/// use postroom::host::{Directive, PartStore, Publisher};
/// use postroom::{Checkpoints, Element, MemoryStore, Stream};
///
/// let store = MemoryStore::new();
/// let checkpoints = || Checkpoints::in_store(store.clone());
/// let mut publisher = Publisher::open(checkpoints())?;
/// let mut driver = Stream::<u32>::pushed().driver().checkpointed().open_held()?;
/// publisher.accept(1)?;
/// driver.release()?;
///
/// publisher.request_last();
/// while !publisher.is_idle() {
///     match publisher.poll(Waker::noop(), |_| None)? {
///         Some(Directive::Capture(barrier)) => {
///             driver.push(Element::Barrier(barrier))?;
///             let snapshot = driver.poll_snapshot()?.expect("a small one is whole at once");
///             publisher.add(PartStore::new(checkpoints()).store(0, snapshot)?)?;
///         }
///         Some(Directive::Complete(id)) => driver.checkpoint_complete(id)?,
///         Some(Directive::Abort(id, _)) => driver.push(Element::CancelBarrier(id))?,
///         None => std::thread::yield_now(), // A real host sleeps until it is woken.
///     }
/// }
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("Publisher({:?})", self.restored)]
pub struct Publisher {
    coordinator: Coordinator<Requester>,
    /// The store call that the coordinator waits for.
    answer: Option<Answer<Option<u64>>>,
    /// For each merge that may be under way, whether it calls for another checkpoint.
    merges: Vec<Reply<bool>>,
    clock: Clock,
    pub(crate) status: CheckpointsStatus,
    thread: StoreThread,
    policy: Policy,
    restore: RestoreFrom,
    restored: Option<CheckpointName>,
    /// The id for a copy of what is restored, if that is not the newest checkpoint.
    branch: Option<CheckpointId>,
    /// Whether the chains write their own data files, through a [`PartStore`](super::PartStore).
    has_remote_parts: bool,
}

impl Publisher {
    /// Locks the store, and chooses what to restore. It blocks.
    ///
    /// A host gets periodic checkpoints even if nothing has changed, because a chain that is stuck
    /// cannot report a change, and is noticed only when a checkpoint times out.
    ///
    /// # Errors
    /// If the store is locked or fails, or that checkpoint is missing or damaged.
    pub fn open(checkpoints: Checkpoints) -> Result<Self, CheckpointError> {
        let mut publisher = Self::new(checkpoints, Clock::system(), true)?;
        (publisher.has_remote_parts, publisher.policy.skips_unchanged) = (true, false);
        publisher.begin_run().map(|_| publisher)
    }

    /// Gives up the run so far, and chooses again what to restore. It blocks. Unlike a new publisher,
    /// it never takes the store back from a successor.
    ///
    /// # Errors
    /// As [`open`](Self::open), and if it is [fenced](CheckpointError::Fenced).
    pub fn restart(&mut self) -> Result<(), CheckpointError> {
        self.abandon();
        self.begin_run().map(drop)
    }

    /// Unless `is_threaded`, the store's calls wait for [`StoreClient::run_next`].
    pub(crate) fn new(
        Checkpoints { storage, restore, policy }: Checkpoints,
        clock: Clock,
        is_threaded: bool,
    ) -> Result<Self, CheckpointError> {
        Ok(Self {
            coordinator: Coordinator::new(Schedule::new(policy, None, Duration::ZERO)),
            answer: None,
            merges: Vec::new(),
            clock,
            status: CheckpointsStatus::default(),
            thread: StoreThread::new(storage, is_threaded)?,
            policy,
            restore,
            restored: None,
            branch: None,
            has_remote_parts: false,
        })
    }

    pub(crate) fn client(&self) -> &StoreClient {
        &self.thread.client
    }

    /// Locks the store, and finds the checkpoint to start from.
    pub(crate) fn begin_run(&mut self) -> Result<Option<RestorePoint>, CheckpointError> {
        let (client, restore) = (self.client().clone(), self.restore.clone());
        let timeout = self.policy.timeout;
        let opened = client.wait_for(None, timeout, |storage| storage.open(restore));
        self.thread.stuck = matches!(opened, Err(CheckpointError::StoreTimedOut { .. }));
        let opened = opened?;
        // An earlier run may have given up an id that it had failed to reserve.
        let latest = opened.latest.max(self.coordinator.schedule.latest());
        self.branch = opened.is_branch.then(|| CheckpointId::after(latest));
        self.restored = opened.restore.as_ref().map(|(name, _)| name.clone());
        self.reset(self.branch.or(latest));
        Ok(opened.restore.map(|(name, manifest)| {
            tracing::info!(store = client.location.of(None), "restoring {name}");
            RestorePoint::stored(manifest, name, client.location.clone(), move |own, blocks| {
                let file = blocks.first().map(|block| block.file().name(own));
                let (own, blocks) = (own.clone(), blocks.to_vec());
                client.wait_for(file.as_deref(), timeout, move |it| {
                    it.read_blocks(&own, &blocks).map_err(|error| it.explain(error))
                })
            })
        }))
    }

    /// What every driver must [start from](crate::host::PartStore::into_restore_point).
    pub fn restored(&self) -> Option<&CheckpointName> {
        self.restored.as_ref()
    }

    /// Makes what was restored the latest checkpoint, which may block. Call it once all the chains,
    /// of which there are `parts`, have [opened](crate::host::DriverBuilder::open_held), and before
    /// any is released.
    ///
    /// # Errors
    /// If the store fails, or another run has taken it over.
    pub fn accept(&mut self, parts: usize) -> Result<(), CheckpointError> {
        self.coordinator.parts = parts;
        // Sinks are about to discard what they found as they opened, which must not be a successor's.
        self.client().wait_for(None, self.policy.timeout, |it| it.owned_files())?;
        // Sinks are about to discard what only newer checkpoints hold, so a restart must not pick those.
        if let Some((name, id)) = self.restored.clone().zip(self.branch.take()) {
            let file = name.data_file(0);
            self.client().wait_for(Some(&file), self.policy.timeout, move |it| {
                it.copy(&name, id).map_err(|error| it.explain(error))
            })?;
        }
        self.restore = RestoreFrom::LatestIfAny;
        Ok(())
    }

    /// Ends a run that has failed, with the checkpoint under way and those asked for.
    pub(crate) fn abandon(&mut self) {
        let schedule = &self.coordinator.schedule;
        schedule.current().iter().for_each(|it| self.client().discard(it.barrier.id()));
        self.reset(schedule.latest());
    }

    fn reset(&mut self, latest: Option<CheckpointId>) {
        let schedule = Schedule::new(self.policy, latest, self.clock.monotonic());
        (self.coordinator, self.answer) = (Coordinator::new(schedule), None);
    }

    /// Lets the next periodic checkpoint start. Like a request, it takes effect at the next poll.
    pub(crate) fn note_change(&mut self) {
        self.coordinator.schedule.note_change();
    }

    /// Asks for a checkpoint, besides the [periodic](Checkpoints::every) ones.
    pub fn checkpoint(&mut self) -> Reply<CheckpointId> {
        let (requester, id) = reply();
        self.request(None, requester);
        id
    }

    /// Asks for a [savepoint](crate::Handle::savepoint). Its parts must be
    /// [stored under its name](super::PartStore::store_as).
    pub fn savepoint(&mut self, name: &str) -> Reply<CheckpointId> {
        let ((requester, id), name) = (reply(), name.to_owned());
        if CheckpointName::Savepoint(name.clone()).is_valid() {
            self.request(Some(name), requester);
        } else {
            requester.fail(ReplyError::Refused(CheckpointError::BadName { name }.to_string()));
        }
        id
    }

    /// The checkpoint or savepoint that is being taken.
    pub fn under_way(&self) -> Option<&CheckpointName> {
        self.coordinator.schedule.current().map(|attempt| &attempt.name)
    }

    pub(crate) fn request(&mut self, savepoint: Option<String>, requester: Requester) {
        if self.coordinator.schedule.waiting() < MOST_WAITING_REQUESTS {
            return self.coordinator.schedule.request(savepoint, requester);
        }
        let reason = "too many checkpoints have been asked for; wait for their replies first";
        requester.fail(ReplyError::Refused(reason.to_owned()));
    }

    /// Asks for the [last](crate::Barrier::last) checkpoint of the run.
    pub fn request_last(&mut self) {
        self.coordinator.schedule.request_last();
    }

    /// Takes one driver's part of the checkpoint under way. A part of any other is ignored.
    ///
    /// # Errors
    /// If the part is damaged, or its number is that of no driver.
    pub fn add(&mut self, part: StoredPart) -> Result<(), CheckpointError> {
        let (number, parts) = (part.number(), self.coordinator.parts);
        if number >= parts {
            let problem = format!("there is no part {number} of {parts}; number them from zero");
            return Err(CheckpointError::Parts { problem });
        }
        self.captured(number, Manifest::decode(&part.manifest, "a part")?.0);
        Ok(())
    }

    /// Takes a chain's manifest, once all its data is stored or queued for the store.
    pub(crate) fn captured(&mut self, part: usize, manifest: Manifest) {
        self.coordinator.captured(part, manifest, self.clock.monotonic());
    }

    /// Whether no checkpoint is under way or asked for.
    pub fn is_idle(&self) -> bool {
        self.coordinator.is_idle()
    }

    pub(crate) fn is_under_way(&self) -> bool {
        self.coordinator.schedule.current().is_some()
    }

    /// When to poll again, on the monotonic clock, if the waker is not woken before.
    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.coordinator.schedule.deadline()
    }

    /// How long until the checkpoint under way times out, or else the next periodic one is due.
    pub fn until_due(&self) -> Option<Duration> {
        Some(self.deadline()?.saturating_sub(self.clock.monotonic()))
    }

    /// See [`Checkpoints::timeout`].
    pub fn timeout(&self) -> Duration {
        self.policy.timeout
    }
}
