//! The thread that waits for a sink's disk, so that its task need not.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{io, thread};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::lock::Presence;
use super::worker::{Done, Operation, Worker};
use crate::sink::WriteError;

/// How long a task that stops early waits for the operation under way.
const GRACE: Duration = Duration::from_millis(100);
/// How long it waits for an idle thread to close its files.
const PATIENCE: Duration = Duration::from_secs(5);

/// An operation's [weight](Operation::weight), and how it went.
type Outcome = (usize, thread::Result<Result<Done, WriteError>>);

/// Dropping it ends the thread after the operation under way.
pub(super) struct Thread {
    /// Until it is dropped.
    operations: Option<Sender<Operation>>,
    outcomes: Receiver<Outcome>,
    is_cancelled: Arc<AtomicBool>,
    queued: usize,
}

impl Thread {
    pub(super) fn start(mut worker: Worker, presence: Presence, task: Waker) -> io::Result<Self> {
        // The sink bounds these by their weight.
        let ((operations, inbox), (report, outcomes)) = (unbounded::<Operation>(), unbounded());
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let must_end = Arc::clone(&is_cancelled);
        thread::Builder::new().name("postroom-files".to_owned()).spawn(move || {
            for operation in inbox.iter().take_while(|_| !must_end.load(Relaxed)) {
                let weight = operation.weight();
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| worker.run(operation)));
                let has_failed = !matches!(outcome, Ok(Ok(_)));
                drop(report.send((weight, outcome)));
                task.wake_by_ref();
                if has_failed {
                    break;
                }
            }
            // The end of `report` tells the task that the files are closed and the folder is free.
            drop((worker, presence, report));
        })?;
        Ok(Self { operations: Some(operations), outcomes, is_cancelled, queued: 0 })
    }

    pub(super) fn send(&mut self, operation: Operation) {
        self.queued += operation.weight();
        // It is refused only after a failure, which is among the outcomes.
        drop(self.operations.as_ref().map(|it| it.send(operation)));
    }

    /// The weight of the operations that are not known to be done.
    #[inline]
    pub(super) fn queued(&self) -> usize {
        self.queued
    }

    /// A panic of the file system goes on here, and so fails the task.
    #[inline]
    pub(super) fn next_done(&mut self, blocks: bool) -> Option<Result<Done, WriteError>> {
        if self.queued == 0 || !blocks && self.outcomes.is_empty() {
            return None;
        }
        let (weight, outcome) = self.outcomes.recv().ok()?;
        self.queued -= weight;
        Some(outcome.unwrap_or_else(|cause| panic::resume_unwind(cause)))
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Relaxed);
        self.operations = None;
        let deadline = Instant::now() + if self.queued == 0 { PATIENCE } else { GRACE };
        while self.outcomes.recv_deadline(deadline).is_ok() {}
    }
}
