//! Shows how far a task's restore has come, and lets another thread cut it short.
//!
//! A restore is one long step in which no mail runs. So both happen where it reads its checkpoint,
//! a few MiB at a time: a cancel makes a read fail, and that failure is then forgotten.

use std::convert::Infallible;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded, select};
use postroom_mailbox::BoxError;

use super::TaskExecutor;
use crate::checkpoint::format::{Block, SnapshotReader};
use crate::status::{RestoreStatus, SharedStatus};
use crate::sync::lock;

/// The handles' end of a channel that a cancel closes.
#[derive(Default)]
pub(super) struct Canceller(Mutex<Option<Sender<Infallible>>>);

impl Canceller {
    /// Call it after the mail that ends the task has been posted, which the task then relies on.
    pub(super) fn cancel(&self) {
        lock(&self.0).take();
    }
}

pub(super) struct Restore {
    cancelled: Receiver<Infallible>,
    has_failed_read: AtomicBool,
    shared: Arc<SharedStatus>,
    /// The checkpoint is in a store, which may be slow to answer.
    is_stored: bool,
}

impl Restore {
    /// Takes over the reads of the checkpoint that `executor` is to start from, if there is one.
    pub(super) fn watch(
        executor: &mut TaskExecutor,
        shared: &Arc<SharedStatus>,
        Canceller(canceller): &Canceller,
        is_stored: bool,
    ) -> Option<Arc<Self>> {
        let point = executor.rt.settings.restore.take()?;
        let (checkpoint, size) = (point.id(), executor.size_of_own_part(&point));
        shared.posted().status.restore = Some(RestoreStatus { checkpoint, read: 0, size });
        let (sender, cancelled) = bounded(0);
        *lock(canceller) = Some(sender);
        let (has_failed_read, shared) = (AtomicBool::new(false), Arc::clone(shared));
        let restore = Arc::new(Self { cancelled, has_failed_read, shared, is_stored });
        let own = Arc::clone(&restore);
        let point = point.read_through(move |reader, blocks| own.read(reader, blocks));
        executor.rt.settings.restore = Some(point);
        let own = Arc::clone(&restore);
        let check = move || if own.is_cancelled() { own.give_up() } else { Ok(()) };
        executor.rt.settings.check_cancel = Some(Box::new(check));
        Some(restore)
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.try_recv() == Err(TryRecvError::Disconnected)
    }

    fn read(
        &self,
        reader: &Arc<SnapshotReader>,
        blocks: &[Block],
    ) -> Result<Vec<Vec<u8>>, BoxError> {
        let read = match self.is_stored {
            _ if self.is_cancelled() => self.give_up(),
            true => self.read_aside(Arc::clone(reader), blocks.to_vec()),
            false => (reader.read)(blocks),
        }?;
        self.shared.note_restored(read.iter().map(|bytes| bytes.len() as u64).sum());
        Ok(read)
    }

    /// Has another thread wait for the store, so that one which hangs cannot hold up a cancel.
    fn read_aside(
        &self,
        reader: Arc<SnapshotReader>,
        blocks: Vec<Block>,
    ) -> Result<Vec<Vec<u8>>, BoxError> {
        let (answer, answered) = bounded(1);
        let thread = std::thread::Builder::new().name("postroom-restore".to_owned());
        thread.spawn(move || {
            let read = (reader.read)(&blocks);
            // It may keep the store locked, so it must be gone before the task can end.
            drop(reader);
            drop(answer.send(read));
        })?;
        select! {
            recv(self.cancelled) -> _ => self.give_up(),
            recv(answered) -> read => read?,
        }
    }

    fn give_up<T>(&self) -> Result<T, BoxError> {
        self.has_failed_read.store(true, Relaxed);
        Err("the task was cancelled".into())
    }

    /// Call it once the operators have been opened. Returns whether the task has been cancelled.
    pub(super) fn end(&self, executor: &mut TaskExecutor) -> bool {
        if self.has_failed_read.load(Relaxed) {
            executor.forget_failure();
        } else if !executor.has_failed() {
            // An operator need not read all that it might have.
            self.shared.note_restored(u64::MAX);
        }
        self.is_cancelled()
    }
}
