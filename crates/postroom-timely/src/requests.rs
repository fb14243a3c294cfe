//! What other threads ask of a process's workers. Requests outlast an attempt.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::thread::{self, ThreadId};

use postroom::{CheckpointId, ReplyError};
use postroom_mailbox::Responder;

const MOST_WAITING_SAVEPOINTS: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct Requests(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    is_stopping: bool,
    savepoints: VecDeque<(String, Responder<CheckpointId>)>,
    /// By index, so that each attempt's workers replace those of the last.
    workers: BTreeMap<usize, (ThreadId, Waker)>,
}

impl Requests {
    /// Call it on the worker's thread. An earlier request does not wake it.
    pub(crate) fn watch(&self, worker: usize, waker: Waker) {
        self.state().workers.insert(worker, (thread::current().id(), waker));
    }

    pub(crate) fn is_first(&self, worker: usize) -> bool {
        self.state().workers.keys().next() == Some(&worker)
    }

    pub(crate) fn is_worker(&self, thread: ThreadId) -> bool {
        self.state().workers.values().any(|(id, _)| *id == thread)
    }

    pub(crate) fn wake_workers(&self) {
        self.state().workers.values().for_each(|(_, waker)| waker.wake_by_ref());
    }

    pub(crate) fn stop(&self) {
        if !std::mem::replace(&mut self.state().is_stopping, true) {
            self.wake_workers();
        }
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.state().is_stopping
    }

    pub(crate) fn ask_for_savepoint(&self, name: &str, responder: Responder<CheckpointId>) {
        if self.state().savepoints.len() >= MOST_WAITING_SAVEPOINTS {
            let reason = "too many savepoints have been asked for; wait for their replies first";
            return responder.fail(ReplyError::Refused(reason.to_owned()));
        }
        self.state().savepoints.push_back((name.to_owned(), responder));
        self.wake_workers();
    }

    pub(crate) fn next_savepoint(&self) -> Option<(String, Responder<CheckpointId>)> {
        self.state().savepoints.pop_front()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The savepoints that a worker has asked the leader for, by ticket.
#[derive(Default)]
pub(crate) struct Unanswered {
    responders: BTreeMap<u64, Responder<CheckpointId>>,
    last_ticket: u64,
}

impl Unanswered {
    pub(crate) fn add(&mut self, responder: Responder<CheckpointId>) -> u64 {
        self.last_ticket += 1;
        self.responders.insert(self.last_ticket, responder);
        self.last_ticket
    }

    pub(crate) fn answer(&mut self, ticket: u64, saved: Result<CheckpointId, String>) {
        let responder = self.responders.remove(&ticket).expect("a ticket is answered once");
        match saved {
            Ok(id) => responder.send(id),
            Err(reason) => responder.fail(ReplyError::Refused(reason)),
        }
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        let reason = "the cluster ended or lost a process before the savepoint was confirmed; ask \
                      again once it runs, under another name";
        for responder in std::mem::take(&mut self.responders).into_values() {
            responder.fail(ReplyError::Refused(reason.to_owned()));
        }
    }
}
