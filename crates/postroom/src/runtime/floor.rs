//! How far the aligned readers of a task or job have come, which is all that they share.

use std::sync::Mutex;
use std::task::Waker;

use postroom_mailbox::Timestamp;

use crate::sync::lock;

/// The least watermark of the readers that have a [drift](crate::EventTime::max_drift).
#[derive(Default)]
pub(crate) struct Floor(Mutex<Vec<Seat>>);

struct Seat {
    /// `MAX` while the reader has no say.
    reached: Timestamp,
    /// The floor at which one of its paused inputs may go on.
    awaited: Option<Timestamp>,
    waker: Waker,
}

impl Floor {
    /// Adds a reader, which holds the others back until it has said how far it is. Returns its seat.
    pub(crate) fn join(&self, waker: Waker) -> usize {
        let mut seats = lock(&self.0);
        seats.push(Seat { reached: Timestamp::MIN, awaited: None, waker });
        seats.len() - 1
    }

    /// Takes how far a reader has come, and wakes those that waited for that. Returns whether any did.
    ///
    /// `awaited` is given the floor, and says at which one to wake this reader. It runs under the
    /// lock, so that no rise is missed.
    pub(crate) fn report(
        &self,
        seat: usize,
        reached: Timestamp,
        awaited: impl FnOnce(Timestamp) -> Option<Timestamp>,
    ) -> bool {
        let mut seats = lock(&self.0);
        seats[seat].reached = reached;
        let floor = seats.iter().map(|it| it.reached).fold(reached, Ord::min);
        seats[seat].awaited = awaited(floor);
        let release =
            |it: &mut Seat| it.awaited.take_if(|time| *time <= floor).map(|_| it.waker.clone());
        let released = Vec::from_iter(seats.iter_mut().filter_map(release));
        // A host's waker may run any code.
        drop(seats);
        released.iter().for_each(Waker::wake_by_ref);
        !released.is_empty()
    }
}
