//! Blocks a thread until another has done something, unless that one is waiting for it.
//!
//! Invariant: the waits that have not been woken form no circle. A thread wakes its waiter before it
//! can itself block, so a wait that is over never counts.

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

struct Wait {
    waiter: Thread,
    needs: ThreadId,
    woken: AtomicBool,
}

impl Wait {
    fn is_woken(&self) -> bool {
        self.woken.load(SeqCst)
    }

    fn closes_a_circle(&self, waits: &[Arc<Self>]) -> bool {
        let wait_of = |thread| waits.iter().find(|it| it.waiter.id() == thread && !it.is_woken());
        let mut needed = std::iter::successors(Some(self.needs), |&it| Some(wait_of(it)?.needs));
        !self.is_woken() && needed.any(|thread| thread == self.waiter.id())
    }
}

impl Wake for Wait {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, SeqCst);
        self.waiter.unpark();
    }
}

fn waits() -> MutexGuard<'static, Vec<Arc<Wait>>> {
    static WAITS: Mutex<Vec<Arc<Wait>>> = Mutex::new(Vec::new());
    WAITS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The id of this thread, without the reference counting of [`thread::current`].
pub(crate) fn this_thread() -> ThreadId {
    thread_local!(static ID: ThreadId = thread::current().id());
    ID.with(|id| *id)
}

/// Polls until ready, which takes the thread `needs`.
pub(crate) fn block_on_thread<T>(
    needs: ThreadId,
    mut poll: impl FnMut(&Waker) -> Poll<T>,
) -> Result<T, Deadlock> {
    let wait = Arc::new(Wait { waiter: thread::current(), needs, woken: AtomicBool::new(false) });
    let waker = Waker::from(Arc::clone(&wait));
    loop {
        if let Poll::Ready(value) = poll(&waker) {
            return Ok(value);
        }
        if needs == wait.waiter.id() {
            return Err(Deadlock::OwnThread);
        }
        (0..PAUSES).for_each(|_| pause_unless(|| wait.is_woken()));
        if !wait.is_woken() {
            park(&wait)?;
        }
        wait.woken.store(false, SeqCst);
    }
}

fn park(wait: &Arc<Wait>) -> Result<(), Deadlock> {
    let mut all = waits();
    if wait.closes_a_circle(&all) {
        return Err(Deadlock::Circle);
    }
    all.push(Arc::clone(wait));
    drop(all);
    while !wait.is_woken() {
        thread::park();
    }
    waits().retain(|other| !Arc::ptr_eq(other, wait));
    Ok(())
}
