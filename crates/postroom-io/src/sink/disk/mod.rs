//! Does a sink's file operations in order: at first on the task's thread, and then on one of their own.
//!
//! Invariant: none is done after one has failed, so what is on the disk is always a prefix of what was asked for.

mod lock;
mod thread;
mod worker;

use std::mem;
use std::path::{Path, PathBuf};
use std::task::{Poll, ready};

use lock::{Lock, Presence};
use postroom::{Commit, TaskContext};
use thread::Thread;
pub(super) use worker::FileId;
use worker::{Done, Operation, Worker};

use super::folder::Folder;
use super::{PartFile, WriteError};

/// How many bytes are written at once.
pub(super) const BUFFER: usize = 64 * 1024;
/// The sink takes no records while more bytes than this wait for the disk. A barrier waits for them too.
const MAX_QUEUED: usize = 1 << 20;
const MAX_SPARE: usize = MAX_QUEUED / BUFFER + 1;

pub(super) struct DiskQueue {
    dir: PathBuf,
    place: Place,
    lock: Option<Lock>,
    /// From the opening until its thread starts, if it is to have one.
    presence: Option<Presence>,
    next_file: FileId,
    /// Buffers that have been written.
    spare: Vec<Vec<u8>>,
    /// A file has been opened since the folder was last synced.
    has_new_names: bool,
    is_committing: bool,
    /// Why the commit must be tried again.
    refusal: Option<WriteError>,
}

/// Where the operations are done.
enum Place {
    Task(Worker),
    Thread(Thread),
    Closed,
}

impl DiskQueue {
    pub(super) fn new(dir: PathBuf) -> Self {
        Self {
            place: Place::Task(Worker::new(Folder::new(dir.clone()))),
            dir,
            lock: None,
            presence: None,
            next_file: 0,
            spare: Vec::with_capacity(MAX_SPARE),
            has_new_names: false,
            is_committing: false,
            refusal: None,
        }
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    /// For settings and the recovery, which come before the [start](Self::start).
    pub(super) fn folder(&mut self) -> &mut Folder {
        match &mut self.place {
            Place::Task(worker) => &mut worker.folder,
            _ => unreachable!("the sink in {} has started", self.dir.display()),
        }
    }

    /// Makes the folder if it is missing. The first task of a group locks it for them all.
    pub(super) fn lock(&mut self, cx: &TaskContext<'_>) -> Result<(), WriteError> {
        lock::wait_for_earlier_run(&self.dir);
        let (guard, has_thread) = (self.folder().lock(cx.share())?, cx.runs_in_real_time());
        self.lock = guard.map(|guard| Lock::new(guard, has_thread.then(|| self.dir.clone())));
        self.presence = has_thread.then(|| Presence::new(self.dir.clone()));
        Ok(())
    }

    /// Moves the work to a thread, if the task may have one.
    pub(super) fn start(&mut self, cx: &TaskContext<'_>) -> Result<(), WriteError> {
        if let Some(presence) = self.presence.take()
            && let Place::Task(worker) = mem::replace(&mut self.place, Place::Closed)
        {
            let thread = Thread::start(worker, presence, cx.waker().clone());
            self.place =
                Place::Thread(thread.map_err(WriteError::io("start a thread", &self.dir))?);
        }
        Ok(())
    }

    /// Opens a part at its length. Unless it `stays_open`, that is done again for each write.
    pub(super) fn open(&mut self, part: PartFile, stays_open: bool) -> Result<FileId, WriteError> {
        let file = self.next_file;
        (self.next_file, self.has_new_names) = (file + 1, true);
        self.submit(Operation::Open { file, part, stays_open }).map(|()| file)
    }

    pub(super) fn write(
        &mut self,
        file: FileId,
        bytes: Vec<u8>,
        syncs: bool,
    ) -> Result<(), WriteError> {
        self.submit(Operation::Write { file, bytes, syncs })
    }

    pub(super) fn close_file(&mut self, file: FileId) -> Result<(), WriteError> {
        self.submit(Operation::Close(file))
    }

    /// An empty buffer, which is a used one if there is any.
    pub(super) fn buffer(&mut self) -> Vec<u8> {
        self.spare.pop().unwrap_or_else(|| Vec::with_capacity(BUFFER))
    }

    #[inline]
    pub(super) fn poll_room(&mut self, cx: &TaskContext<'_>) -> Poll<Result<(), WriteError>> {
        self.poll_queued(MAX_QUEUED, cx)
    }

    /// Ready once all that was asked for is done, and the names of new files are durable.
    pub(super) fn poll_settled(&mut self, cx: &TaskContext<'_>) -> Poll<Result<(), WriteError>> {
        if mem::take(&mut self.has_new_names) {
            self.submit(Operation::SyncFolder)?;
        }
        self.poll_queued(0, cx)
    }

    /// While this is pending, it must be called with the same part.
    pub(super) fn poll_commit(
        &mut self,
        part: &PartFile,
        cx: &TaskContext<'_>,
    ) -> Poll<Result<Commit, WriteError>> {
        if !mem::replace(&mut self.is_committing, true) {
            self.submit(Operation::Commit(part.clone()))?;
        }
        ready!(self.poll_queued(0, cx))?;
        self.is_committing = false;
        Poll::Ready(Ok(self.refusal.take().map_or(Commit::Done, |it| Commit::Retry(it.into()))))
    }

    /// Gives up what is still queued, and the lock. It does not wait for a disk that hangs.
    pub(super) fn close(&mut self) {
        (self.place, self.presence) = (Place::Closed, None);
        self.lock = None;
    }

    fn submit(&mut self, operation: Operation) -> Result<(), WriteError> {
        match &mut self.place {
            Place::Task(worker) => worker.run(operation).map(|done| self.note(done))?,
            Place::Thread(thread) => thread.send(operation),
            Place::Closed => unreachable!("the sink in {} has closed", self.dir.display()),
        }
        Ok(())
    }

    /// Ready if at most `most` bytes wait. The task is woken whenever an operation has been done.
    ///
    /// It blocks where the task would otherwise fail for a full overflow.
    #[inline]
    fn poll_queued(&mut self, most: usize, cx: &TaskContext<'_>) -> Poll<Result<(), WriteError>> {
        while let Place::Thread(thread) = &mut self.place {
            match thread.next_done(thread.queued() > most && cx.needs_room()) {
                Some(done) => self.note(done?),
                None if thread.queued() > most => return Poll::Pending,
                None => break,
            }
        }
        Poll::Ready(Ok(()))
    }

    fn note(&mut self, done: Done) {
        match done {
            Done::Wrote(buffer) if buffer.capacity() == BUFFER && self.spare.len() < MAX_SPARE => {
                self.spare.push(buffer);
            }
            Done::Refused(cause) => self.refusal = Some(cause),
            Done::Wrote(_) | Done::Other => {}
        }
    }
}
