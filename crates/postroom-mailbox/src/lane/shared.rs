//! What a lane's senders, its receiver and its controls share.

use super::queue::Queue;
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::thread::{self, ThreadId};
use crate::sync::{MailFlag, Mutex, WaitList, lock};

pub(super) struct Lane<T> {
    pub(super) state: State,
    pub(super) queue: Queue<T>,
}

/// All of a lane that does not depend on the type of its values.
#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) senders: AtomicUsize,
    pub(super) waiting_for_room: WaitList,
    pub(super) reader: Mutex<Option<(MailFlag, ThreadId)>>,
    pub(super) paused: AtomicBool,
}

impl State {
    #[cold]
    pub(super) fn wake_reader(&self) {
        let flag = lock(&self.reader).as_ref().map(|(flag, _)| flag.clone());
        flag.iter().for_each(MailFlag::raise);
    }

    pub(super) fn is_read_on_this_thread(&self) -> bool {
        let this = thread::current().id();
        lock(&self.reader).as_ref().is_some_and(|(_, thread)| *thread == this)
    }
}

impl<T> Lane<T> {
    pub(super) fn quiesce(&self) {
        if self.queue.close() {
            self.state.waiting_for_room.wake_all();
            self.state.wake_reader();
        }
    }

    /// Refuses further values and drops the queued ones. Returns how many those were.
    pub(super) fn close(&self) -> usize {
        self.quiesce();
        self.queue.discard()
    }
}
