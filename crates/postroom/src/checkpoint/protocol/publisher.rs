//! The [`Checkpointer`] as a host sees it, for a store that several processes write.

use std::fmt;
use std::task::Waker;
use std::time::Duration;

use postroom_mailbox::{Clock, reply};

use super::{Checkpointer, Checkpoints, Directive, StoredPart};
use crate::checkpoint::format::{CheckpointName, Manifest};
use crate::checkpoint::store::CheckpointError;

/// Makes checkpoints, by the same protocol as a [job](crate::Job), from the snapshots of a host's
/// [drivers](crate::host::Driver), which may be in other processes. It holds the store's lock until
/// it is dropped.
///
/// Unlike a job, it takes periodic checkpoints even if nothing has changed, because a process that
/// has frozen cannot report a change, and is noticed only when a checkpoint times out.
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
///     match publisher.poll(Waker::noop())? {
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
pub struct Publisher {
    checkpointer: Checkpointer,
    clock: Clock,
    drivers: usize,
}

impl Publisher {
    /// Locks the store, and chooses what to restore. It blocks.
    ///
    /// # Errors
    /// If the store is locked or fails, or that checkpoint is missing or damaged.
    pub fn open(mut checkpoints: Checkpoints) -> Result<Self, CheckpointError> {
        checkpoints.policy.skips_unchanged = false;
        let clock = Clock::system();
        let mut checkpointer = Checkpointer::new(checkpoints, clock.clone(), true)?;
        checkpointer.has_remote_parts = true;
        checkpointer.open()?;
        Ok(Self { checkpointer, clock, drivers: 0 })
    }

    /// What every driver must [start from](crate::host::PartStore::into_restore_point).
    pub fn restored(&self) -> Option<&CheckpointName> {
        self.checkpointer.restored.as_ref()
    }

    /// Makes what was restored the latest checkpoint, which may block. Call it once all the `drivers`
    /// have [opened](crate::host::DriverBuilder::open_held), and before any is released.
    ///
    /// # Errors
    /// If the store fails.
    pub fn accept(&mut self, drivers: usize) -> Result<(), CheckpointError> {
        self.drivers = drivers;
        self.checkpointer.start(drivers)
    }

    /// Asks for a checkpoint, besides the [periodic](Checkpoints::every) ones.
    pub fn request(&mut self) {
        self.checkpointer.request(None, reply().0);
    }

    /// Asks for the [last](crate::Barrier::last) checkpoint of the run.
    pub fn request_last(&mut self) {
        self.checkpointer.request_last();
    }

    /// Takes one driver's part of the checkpoint under way. A part of any other is ignored.
    ///
    /// # Errors
    /// If the part is damaged, or its number is that of no driver.
    pub fn add(&mut self, part: StoredPart) -> Result<(), CheckpointError> {
        let (number, drivers) = (part.number(), self.drivers);
        if number >= drivers {
            let problem = format!("there is no part {number} of {drivers}; number them from zero");
            return Err(CheckpointError::Parts { problem });
        }
        self.checkpointer.captured(number, Manifest::decode(&part.manifest, "a part")?.0);
        Ok(())
    }

    /// The next thing to tell every driver. It never blocks. Call it until it returns `None`, and
    /// again after a request, a part, a wake-up of `waker`, or [`until_due`](Self::until_due).
    ///
    /// # Errors
    /// If a checkpoint fails and that is not [tolerated](Checkpoints::tolerate_failures). The host
    /// must then stop, and restore.
    pub fn poll(&mut self, waker: &Waker) -> Result<Option<Directive>, CheckpointError> {
        self.checkpointer.poll(waker, |part| Some(format!("driver {part}")))
    }

    /// How long until the checkpoint under way times out, or else the next periodic one is due.
    pub fn until_due(&self) -> Option<Duration> {
        Some(self.checkpointer.deadline()?.saturating_sub(self.clock.monotonic()))
    }

    /// Whether no checkpoint is under way or asked for.
    pub fn is_idle(&self) -> bool {
        self.checkpointer.is_idle()
    }

    /// See [`Checkpoints::timeout`].
    pub fn timeout(&self) -> Duration {
        self.checkpointer.policy.timeout
    }
}

impl fmt::Debug for Publisher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publisher").field("restored", &self.restored()).finish_non_exhaustive()
    }
}
