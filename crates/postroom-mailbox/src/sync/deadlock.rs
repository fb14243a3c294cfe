//! Blocks a thread until others have done something, unless one of them is waiting for it.
//!
//! Invariant: the waits that have not been woken form no circle. A thread wakes its waiter before it
//! can itself block, so a wait that is over, or that needs less than it did, never counts.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread, ThreadId};

use super::park::{PAUSES, pause_unless};

/// Why a wait could never end.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Deadlock {
    OwnThread,
    Circle,
}

/// Tells a reply from every other that exists.
pub(crate) type ReplyId = usize;

/// What must keep running for a wait to end: a thread, and those that [hold up](holding_up) a reply.
pub(crate) struct Blockers {
    pub(crate) thread: Option<ThreadId>,
    pub(crate) reply: Option<ReplyId>,
}

thread_local!(static HELD_UP: RefCell<Vec<ReplyId>> = const { RefCell::new(Vec::new()) });

/// Runs `work`, before whose end none of the `replies` can come.
pub(crate) fn holding_up(replies: Vec<ReplyId>, work: impl FnOnce()) {
    HELD_UP.set(replies);
    work();
    HELD_UP.take();
}

struct Signal {
    waiter: Thread,
    woken: AtomicBool,
}

impl Signal {
    fn is_woken(&self) -> bool {
        self.woken.load(SeqCst)
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, SeqCst);
        self.waiter.unpark();
    }
}

struct Wait {
    signal: Arc<Signal>,
    blockers: Blockers,
    holds_up: Vec<ReplyId>,
}

impl Wait {
    fn needs(&self, other: &Self) -> bool {
        self.blockers.thread == Some(other.signal.waiter.id())
            || self.blockers.reply.is_some_and(|reply| other.holds_up.contains(&reply))
    }

    fn closes_a_circle(&self, others: &[Self]) -> bool {
        let mut unseen = Vec::from_iter(others.iter().filter(|it| !it.signal.is_woken()));
        let (mut next, mut reached) = (Some(self), Vec::new());
        while let Some(wait) = next {
            if wait.needs(self) {
                return !self.signal.is_woken();
            }
            reached.extend(unseen.extract_if(.., |it| wait.needs(it)));
            next = reached.pop();
        }
        false
    }
}

fn waits() -> MutexGuard<'static, Vec<Wait>> {
    static WAITS: Mutex<Vec<Wait>> = Mutex::new(Vec::new());
    WAITS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The id of this thread, without the reference counting of [`thread::current`].
pub(crate) fn this_thread() -> ThreadId {
    thread_local!(static ID: ThreadId = thread::current().id());
    ID.with(|id| *id)
}

/// Returns once `waiter`, which is about to block on this thread, has. A circle is then not its error.
pub(crate) fn yield_until_blocked(waiter: ThreadId) {
    while !waits().iter().any(|it| it.signal.waiter.id() == waiter) {
        thread::yield_now();
    }
}

/// Polls until ready, which takes `thread`.
pub(crate) fn block_on_thread<T>(
    thread: ThreadId,
    mut poll: impl FnMut(&Waker) -> Poll<T>,
) -> Result<T, Deadlock> {
    block_on_others(|waker| match poll(waker) {
        Poll::Ready(value) => Ok(value),
        Poll::Pending => Err(Blockers { thread: Some(thread), reply: None }),
    })
}

/// Polls until there is a value. Whoever changes the blockers must wake the waker.
pub(crate) fn block_on_others<T>(
    mut poll: impl FnMut(&Waker) -> Result<T, Blockers>,
) -> Result<T, Deadlock> {
    let signal = Arc::new(Signal { waiter: thread::current(), woken: AtomicBool::new(false) });
    let waker = Waker::from(Arc::clone(&signal));
    loop {
        let blockers = match poll(&waker) {
            Ok(value) => return Ok(value),
            Err(blockers) => blockers,
        };
        if blockers.thread == Some(signal.waiter.id()) {
            return Err(Deadlock::OwnThread);
        }
        (0..PAUSES).for_each(|_| pause_unless(|| signal.is_woken()));
        if !signal.is_woken() {
            park(&signal, blockers)?;
        }
        signal.woken.store(false, SeqCst);
    }
}

fn park(signal: &Arc<Signal>, blockers: Blockers) -> Result<(), Deadlock> {
    let holds_up = HELD_UP.try_with(|it| it.borrow().clone()).unwrap_or_default();
    let (wait, mut all) = (Wait { signal: Arc::clone(signal), blockers, holds_up }, waits());
    if wait.closes_a_circle(&all) {
        return Err(Deadlock::Circle);
    }
    all.push(wait);
    drop(all);
    while !signal.is_woken() {
        thread::park();
    }
    waits().retain(|other| !Arc::ptr_eq(&other.signal, signal));
    Ok(())
}
