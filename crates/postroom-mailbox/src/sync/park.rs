//! Blocks a thread on anything that wakes through a [`Waker`].

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::{Duration, Instant};

use super::primitives::thread::{self, Thread};
use super::primitives::thread_local;

/// How often a thread that has caught up with its peer pauses before it sleeps.
pub(crate) const PAUSES: usize = if cfg!(loom) { 1 } else { 5 };
/// How long one pause spins. It is zero under loom, which cannot replay real time.
const PAUSE: Duration = Duration::from_micros(if cfg!(loom) { 0 } else { 2 });

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

fn new_waker() -> Waker {
    Waker::from(Arc::new(Unpark(thread::current())))
}

thread_local! {
    static WAKER: Waker = new_waker();
}

/// Polls until ready, or until the deadline has passed.
pub(crate) fn block_until<T>(
    deadline: Option<Instant>,
    mut poll: impl FnMut(&Waker) -> Poll<T>,
) -> Option<T> {
    // The cached waker is gone when a thread-local's destructor is the caller.
    let waker = WAKER.try_with(Waker::clone).unwrap_or_else(|_| new_waker());
    loop {
        if let Poll::Ready(value) = poll(&waker) {
            return Some(value);
        }
        match deadline {
            None => thread::park(),
            Some(deadline) => {
                thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
            }
        }
    }
}

pub(crate) fn block_on<T>(poll: impl FnMut(&Waker) -> Poll<T>) -> T {
    block_until(None, poll).expect("a wait with no deadline cannot time out")
}

/// Spins for a moment without touching a lane, so that the peer can send or take many values
/// instead of the two trading cache lines for each.
pub(crate) fn pause_unless(interrupted: impl Fn() -> bool) {
    let start = Instant::now();
    while !interrupted() && start.elapsed() < PAUSE {
        std::hint::spin_loop();
    }
}
