//! Input lanes: bounded queues from any number of senders to one task.
//!
//! Invariant: a value is either handed back to its sender or accepted, and an accepted value is
//! either received or counted by [`LaneControl::close`].

mod control;
mod error;
mod queue;
mod receiver;
mod sender;
mod shared;

use std::sync::Arc;

pub use control::LaneControl;
pub use error::{SendError, SendTimeoutError, TrySendError};
use queue::Queue;
pub use receiver::{Drain, Receiver};
pub use sender::Sender;
use shared::{Lane, State};

/// Makes a first-in, first-out lane that holds `capacity` values, or one if that is zero.
///
/// [Attach](crate::Mailbox::attach) the receiver to a mailbox so that sending wakes its task. Memory
/// is allocated as the lane fills: for up to twice `capacity` values while it is busy, and for
/// `capacity` at most once its task is idle.
///
/// ```
/// let (sender, mut receiver) = postroom_mailbox::lane(2);
/// sender.send_all(['a', 'b'])?;
/// assert_eq!(sender.try_send('c').unwrap_err().into_inner(), 'c');
/// assert_eq!(String::from_iter(receiver.drain()), "ab");
/// # Ok::<(), postroom_mailbox::BoxError>(())
/// ```
pub fn lane<T: Send + 'static>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let lane = Arc::new(Lane { state: State::default(), queue: Queue::new(capacity.max(1)) });
    (Sender::new(Arc::clone(&lane)), Receiver::new(lane))
}
