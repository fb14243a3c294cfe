//! The flag that a task reads between records, and through which it is woken.
//!
//! The task clears the flag, drains its queues, rechecks them, and sleeps only if the flag is
//! still clear. Whoever adds work does so before raising the flag.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::task::{Wake, Waker};

use super::atomic::AtomicU8;
use super::{Mutex, lock};

const RAISED: u8 = 1;
const ASLEEP: u8 = 2;

#[derive(Debug, Default)]
#[repr(align(128))]
struct Signal {
    state: AtomicU8,
    sleeper: Mutex<Option<Waker>>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.fetch_or(RAISED, AcqRel) == ASLEEP {
            // Woken outside the lock, since a waker may run the task there and then.
            let sleeper = lock(&self.sleeper).take();
            sleeper.into_iter().for_each(Waker::wake);
        }
    }
}

/// Tells whether anything was posted to a [`Mailbox`](crate::Mailbox) since its turn began.
///
/// For code that must yield to mail but cannot borrow the mailbox. The default flag belongs to no
/// mailbox and is never raised.
#[doc(hidden)]
#[derive(Debug, Clone, Default)]
pub struct MailFlag(Arc<Signal>);

impl MailFlag {
    /// One relaxed load, cheap enough to do between any two records.
    #[inline]
    pub fn is_raised(&self) -> bool {
        self.0.state.load(Relaxed) & RAISED != 0
    }

    pub(crate) fn raise(&self) {
        self.0.wake_by_ref();
    }

    pub(crate) fn clear(&self) {
        self.0.state.swap(0, AcqRel);
    }

    /// Returns whether the task may sleep, in which case the next `raise` wakes `waker`.
    pub(crate) fn try_sleep(&self, waker: &Waker) -> bool {
        *lock(&self.0.sleeper) = Some(waker.clone());
        let fall_asleep = |state| (state & RAISED == 0).then_some(ASLEEP);
        self.0.state.fetch_update(AcqRel, Acquire, fall_asleep).is_ok()
    }

    pub(crate) fn waker(&self) -> Waker {
        Waker::from(Arc::clone(&self.0))
    }
}
