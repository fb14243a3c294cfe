//! Input lanes: bounded queues from any number of senders to one task.
//!
//! Invariant: a value is either handed back to its sender or accepted, and an accepted value is
//! either received or counted by [`LaneControl::close`].

mod control;
mod error;
mod receiver;
mod sender;

use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

pub use control::LaneControl;
pub use error::{SendError, SendTimeoutError, TrySendError};
pub use receiver::{Drain, Receiver};
pub use sender::Sender;
pub(crate) use sender::WeakSender;

use crate::sync::{Gate, MailFlag, WaitList, lock};

/// Makes a first-in, first-out lane that holds `capacity` values, or one if that is zero.
///
/// [Attach](crate::Mailbox::attach) the receiver to a mailbox so that sending wakes its task. The
/// memory for all `capacity` values is allocated now.
pub fn lane<T: Send + 'static>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let capacity = capacity.max(1);
    let (push, pop) = crossbeam_channel::bounded(capacity);
    let lane = Arc::new(Lane { state: State::new(capacity), push, pop });
    (Sender::new(Arc::clone(&lane)), Receiver::new(lane))
}

/// Holds both ends of the channel, which so never disconnects: the gate alone decides closing.
struct Lane<T> {
    state: State,
    push: crossbeam_channel::Sender<T>,
    pop: crossbeam_channel::Receiver<T>,
}

/// All of a lane that does not depend on the type of its values.
#[derive(Debug)]
struct State {
    gate: Gate,
    capacity: usize,
    senders: AtomicUsize,
    waiting_for_room: WaitList,
    reader: Mutex<Option<(MailFlag, ThreadId)>>,
    paused: AtomicBool,
}

impl State {
    fn new(capacity: usize) -> Self {
        Self {
            gate: Gate::default(),
            capacity,
            senders: AtomicUsize::new(0),
            waiting_for_room: WaitList::default(),
            reader: Mutex::new(None),
            paused: AtomicBool::new(false),
        }
    }

    #[cold]
    fn wake_reader(&self) {
        let flag = lock(&self.reader).as_ref().map(|(flag, _)| flag.clone());
        flag.iter().for_each(MailFlag::raise);
    }

    fn is_read_on_this_thread(&self) -> bool {
        let this = std::thread::current().id();
        lock(&self.reader).as_ref().is_some_and(|(_, thread)| *thread == this)
    }

    fn quiesce(&self) {
        if self.gate.close() {
            self.waiting_for_room.wake_all();
            self.wake_reader();
        }
    }
}

impl<T> Lane<T> {
    /// Refuses further values and drops the queued ones. Returns how many those were.
    fn close(&self) -> usize {
        self.state.quiesce();
        self.state.gate.seal();
        self.pop.try_iter().count()
    }
}
