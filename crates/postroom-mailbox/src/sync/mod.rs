//! The protocols by which threads wake and shut out one another.
//!
//! Each one has both sides do a read-modify-write on the same atomic word. Those are totally
//! ordered, so whichever side comes second sees all that the first did, and no wake-up is lost.

mod brief;
mod deadlock;
mod gate;
mod park;
mod primitives;
mod signal;
#[cfg(loom)]
mod spin_model;
mod wait_list;

use std::sync::PoisonError;

pub(crate) use brief::BriefLock;
pub(crate) use deadlock::{
    Blockers, Deadlock, ReplyId, block_on_others, block_on_thread, holding_up, this_thread,
    yield_until_blocked,
};
pub(crate) use gate::Gate;
pub(crate) use park::{PAUSES, block_on, block_until, pause_unless};
pub(crate) use primitives::{Condvar, Mutex, MutexGuard, atomic, channel, thread};
pub use signal::MailFlag;
pub(crate) use wait_list::{Ticket, WaitList};

/// No update under one of this crate's locks can stop halfway, so poison means nothing.
#[inline(always)]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
