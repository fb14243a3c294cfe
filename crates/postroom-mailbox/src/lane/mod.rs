//! Input lanes: bounded queues from any number of senders to one task.
//!
//! Invariant: a value is either handed back to its sender or accepted, and an accepted value is
//! either received or counted by [`LaneControl::close`].

mod control;
mod error;
mod queue;
mod receiver;
mod sender;

use std::sync::Arc;

pub use control::LaneControl;
pub use error::{SendError, SendTimeoutError, TrySendError};
use queue::Queue;
pub use receiver::{Drain, Receiver};
pub use sender::Sender;
pub(crate) use sender::WeakSender;

use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::thread::{self, ThreadId};
use crate::sync::{MailFlag, Mutex, WaitList, lock};

/// Makes a first-in, first-out lane that holds `capacity` values, or one if that is zero.
///
/// [Attach](crate::Mailbox::attach) the receiver to a mailbox so that sending wakes its task. Memory
/// is allocated as the lane fills: for up to twice `capacity` values while it is busy, and for
/// `capacity` at most once its task is idle.
pub fn lane<T: Send + 'static>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let lane = Arc::new(Lane { state: State::default(), queue: Queue::new(capacity.max(1)) });
    (Sender::new(Arc::clone(&lane)), Receiver::new(lane))
}

struct Lane<T> {
    state: State,
    queue: Queue<T>,
}

/// All of a lane that does not depend on the type of its values.
#[derive(Debug, Default)]
struct State {
    senders: AtomicUsize,
    waiting_for_room: WaitList,
    reader: Mutex<Option<(MailFlag, ThreadId)>>,
    paused: AtomicBool,
}

impl State {
    #[cold]
    fn wake_reader(&self) {
        let flag = lock(&self.reader).as_ref().map(|(flag, _)| flag.clone());
        flag.iter().for_each(MailFlag::raise);
    }

    fn is_read_on_this_thread(&self) -> bool {
        let this = thread::current().id();
        lock(&self.reader).as_ref().is_some_and(|(_, thread)| *thread == this)
    }
}

impl<T> Lane<T> {
    fn quiesce(&self) {
        if self.queue.close() {
            self.state.waiting_for_room.wake_all();
            self.state.wake_reader();
        }
    }

    /// Refuses further values and drops the queued ones. Returns how many those were.
    fn close(&self) -> usize {
        self.quiesce();
        self.queue.discard()
    }
}
