//! One chain on one worker, and its way through a checkpoint.

use std::sync::Arc;
use std::task::Waker;
use std::{io, thread};

use crossbeam_channel::{Receiver, Sender};
use postroom::host::{Driver, PartStore, StoredPart};
use postroom::{Barrier, Boxed, CheckpointError, CheckpointName, Element, Snapshot, TaskError};

use crate::attempt::Attempt;

/// How many elements a chain handles before the worker looks at its messages again.
pub(crate) const TURN: usize = 4096;

/// Hands snapshots, with their checkpoints and the numbers of their parts, to the thread that stores them.
pub(crate) type Uploads = Sender<(CheckpointName, usize, Snapshot)>;

/// Brings back what became of each of them.
pub(crate) type Uploaded = Receiver<Result<StoredPart, CheckpointError>>;

/// The thread ends when every [`Uploads`] has been dropped. It holds `attempt` until then, so that no
/// later one overlaps with its writes.
pub(crate) fn spawn_uploader(
    mut store: PartStore,
    attempt: Arc<Attempt>,
    waker: Waker,
) -> io::Result<(Uploads, Uploaded)> {
    let (uploads, queued): (Uploads, _) = crossbeam_channel::unbounded();
    let (done, uploaded) = crossbeam_channel::unbounded();
    let run = move || {
        for (name, part, snapshot) in queued {
            drop(done.send(store.store_as(&name, part, snapshot)));
            waker.wake_by_ref();
        }
        drop(attempt);
    };
    thread::Builder::new().name("postroom-store".to_owned()).spawn(run)?;
    Ok((uploads, uploaded))
}

pub(crate) struct Hosted<T: 'static, In: 'static> {
    pub(crate) driver: Driver<T, Boxed<T, In>>,
    part: usize,
    uploads: Option<Uploads>,
    /// A barrier that the leader has asked for, and that has not been pushed yet.
    barrier: Option<Barrier>,
    /// What the snapshot of the latest barrier is stored as.
    name: Option<CheckpointName>,
    /// Whether the chain has stopped taking input for this run.
    pub(crate) suspended: bool,
}

impl<T, In> Hosted<T, In> {
    pub(crate) fn new(
        driver: Driver<T, Boxed<T, In>>,
        part: usize,
        uploads: Option<Uploads>,
    ) -> Self {
        Self { driver, part, uploads, barrier: None, name: None, suspended: false }
    }

    pub(crate) fn ask_for(&mut self, barrier: Barrier, name: CheckpointName) {
        (self.barrier, self.name) = (Some(barrier), Some(name));
    }

    /// Puts the barrier that was asked for after all input so far. Returns whether it did.
    pub(crate) fn take_barrier(&mut self) -> Result<bool, TaskError> {
        let Some(barrier) = self.barrier else { return Ok(false) };
        if barrier.is_last() {
            if !std::mem::replace(&mut self.suspended, true) {
                self.driver.suspend()?;
            }
            // Work that went on after the last barrier would be in no checkpoint.
            if !self.driver.is_settled() {
                return Ok(false);
            }
        }
        self.barrier = None;
        self.driver.push(Element::Barrier(barrier))?;
        Ok(true)
    }

    /// Encodes a slice of the snapshot under way. Returns whether there is more.
    pub(crate) fn sweep(&mut self) -> Result<bool, TaskError> {
        if self.driver.is_taking_snapshot()
            && let (Some(snapshot), Some(uploads)) = (self.driver.poll_snapshot()?, &self.uploads)
        {
            let name = self.name.take().expect("a snapshot is asked for before it is taken");
            drop(uploads.send((name, self.part, snapshot)));
        }
        Ok(self.driver.is_taking_snapshot())
    }
}
