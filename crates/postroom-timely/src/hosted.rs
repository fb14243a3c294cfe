//! One chain on one worker, and its way through a checkpoint.

use std::{io, thread};

use crossbeam_channel::Sender;
use postroom::host::{Driver, PartStore};
use postroom::{Barrier, Boxed, Element, Snapshot, TaskError};

use crate::note::{Event, Poster};

/// How many elements a chain handles before the worker looks at its messages again.
pub(crate) const TURN: usize = 4096;

/// Hands snapshots, with the numbers of their parts, to the thread that stores them.
pub(crate) type Uploads = Sender<(usize, Snapshot)>;

/// The thread ends when every [`Uploads`] has been dropped.
pub(crate) fn spawn_uploader(mut store: PartStore, poster: Poster) -> io::Result<Uploads> {
    let (uploads, queued): (Uploads, _) = crossbeam_channel::unbounded();
    let run = move || {
        for (part, snapshot) in queued {
            poster.post(
                store
                    .store(part, snapshot)
                    .map_or_else(|it| Event::Failed(it.into()), Event::Stored),
            );
        }
    };
    thread::Builder::new().name("postroom-store".to_owned()).spawn(run)?;
    Ok(uploads)
}

pub(crate) struct Hosted<T: 'static, In: 'static> {
    pub(crate) driver: Driver<T, Boxed<T, In>>,
    part: usize,
    uploads: Option<Uploads>,
    /// The leader has asked for it, and it has not been pushed.
    pub(crate) barrier: Option<Barrier>,
    /// It takes no more input in this run.
    pub(crate) suspended: bool,
}

impl<T, In> Hosted<T, In> {
    pub(crate) fn new(
        driver: Driver<T, Boxed<T, In>>,
        part: usize,
        uploads: Option<Uploads>,
    ) -> Self {
        Self { driver, part, uploads, barrier: None, suspended: false }
    }

    /// Puts the barrier that was asked for after all input so far. Returns whether it did.
    pub(crate) fn take_barrier(&mut self) -> Result<bool, TaskError> {
        let Some(barrier) = self.barrier else { return Ok(false) };
        if barrier.is_last() {
            if !std::mem::replace(&mut self.suspended, true) {
                self.driver.suspend()?;
            }
            // Work that went on after it would be in no checkpoint.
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
            drop(uploads.send((self.part, snapshot)));
        }
        Ok(self.driver.is_taking_snapshot())
    }
}
