//! The senders that this thread has made room for, and not yet woken.
//!
//! An actor wakes them once in a turn, since once for each message is slow. Invariant: it also does
//! before it blocks, so a sender that has room never counts as waiting for it.

use std::cell::RefCell;
use std::sync::Arc;

use super::WaitList;

/// A mailbox whose senders may wait.
pub(crate) trait Room {
    fn senders(&self) -> &WaitList;
}

thread_local!(static READING: RefCell<Option<Arc<dyn Room>>> = const { RefCell::new(None) });

/// Runs `read`, which takes values from `room` and must not panic, and wakes the senders.
#[inline]
pub(crate) fn making_room<T>(room: Arc<dyn Room>, read: impl FnOnce() -> T) -> T {
    // A hook may run a group of its own.
    wake_senders();
    let outer = READING.try_with(|it| it.replace(Some(Arc::clone(&room))));
    let result = read();
    let _ = outer.map(|outer| READING.set(outer));
    room.senders().wake_all();
    result
}

/// Wakes the senders of the mailbox that this thread is reading, if there is one.
pub(super) fn wake_senders() {
    if let Ok(Some(room)) = READING.try_with(|it| it.borrow().clone()) {
        room.senders().wake_all();
    }
}
