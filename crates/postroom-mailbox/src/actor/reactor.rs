//! One thread's mio `Poll`, and the readiness that it has found for each actor.
//!
//! Invariant: a source is in its actor's queue at most once, so readiness takes no more memory however
//! busy the source is, and the sources of an actor take turns.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use mio::event::{Event, Source};
use mio::{Events, Interest, Token};
use slab::Slab;

use super::run_queue::RunQueue;
use crate::time::{Clock, Sleep};

const WAKER: Token = Token(usize::MAX);
const EVENTS_IN_A_ROUND: usize = 1024;
/// How often a host that steps its actors is woken to look at their sockets.
const CHECK_PERIOD: Duration = Duration::from_millis(1);

/// What a source may now do without blocking. A source that is closed or broken counts as ready,
/// so that its next read or write tells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Readiness {
    readable: bool,
    writable: bool,
}

impl Readiness {
    pub(super) const READABLE: Self = Self { readable: true, writable: false };

    fn of(event: &Event) -> Self {
        Self {
            readable: event.is_readable() || event.is_read_closed() || event.is_error(),
            writable: event.is_writable() || event.is_write_closed() || event.is_error(),
        }
    }

    /// Whether there may be something to read or accept.
    pub fn is_readable(self) -> bool {
        self.readable
    }

    /// Whether there may be room to write.
    pub fn is_writable(self) -> bool {
        self.writable
    }
}

/// One actor's sources that are ready. One that is dropped meanwhile is skipped.
pub(super) struct ReadySources {
    queue: RefCell<VecDeque<Weak<Registration>>>,
    actor: Waker,
    /// The actor has been woken, and has not yet begun to serve the queue.
    is_announced: Cell<bool>,
}

impl ReadySources {
    pub(super) fn new(actor: Waker) -> Self {
        Self { queue: RefCell::default(), actor, is_announced: Cell::new(false) }
    }

    /// Passes up to `budget` of the sources that are ready now to `handle`. The rest get another turn.
    pub(super) fn serve<E>(
        &self,
        budget: usize,
        mut handle: impl FnMut(usize, Readiness) -> Result<(), E>,
    ) -> Result<(), E> {
        self.is_announced.set(false);
        let count = self.queue.borrow().len().min(budget);
        for (token, readiness) in (0..count).filter_map(|_| self.pop()) {
            handle(token, readiness)?;
        }
        if !self.queue.borrow().is_empty() {
            self.announce();
        }
        Ok(())
    }

    fn announce(&self) {
        if !self.is_announced.replace(true) {
            self.actor.wake_by_ref();
        }
    }

    /// Takes the first source, and returns its token and readiness unless those are out of date.
    fn pop(&self) -> Option<(usize, Readiness)> {
        let source = self.queue.borrow_mut().pop_front()?.upgrade()?;
        source.reads.set(0);
        let readiness = source.queued.take().filter(|it| *it != Readiness::default())?;
        Some((source.token, readiness))
    }
}

/// What is known of one source.
pub(super) struct Registration {
    token: usize,
    /// What the actor will be told, while the source is in its queue.
    queued: Cell<Option<Readiness>>,
    /// The reads since the actor was last told.
    pub(super) reads: Cell<u32>,
    ready: Rc<ReadySources>,
}

impl Registration {
    pub(super) fn new(token: usize, ready: Rc<ReadySources>) -> Self {
        Self { token, queued: Cell::new(None), reads: Cell::new(0), ready }
    }

    pub(super) fn raise(self: &Rc<Self>, more: Readiness) {
        let queued = self.queued.get();
        let Readiness { readable, writable } = queued.unwrap_or_default();
        let (readable, writable) = (readable || more.readable, writable || more.writable);
        self.queued.set(Some(Readiness { readable, writable }));
        if queued.is_none() {
            self.ready.queue.borrow_mut().push_back(Rc::downgrade(self));
            self.ready.announce();
        }
    }

    /// Notes that there is nothing more to read. The system reports whatever comes after this.
    pub(super) fn exhaust(&self) {
        self.queued.set(self.queued.get().map(|it| Readiness { readable: false, ..it }));
    }
}

struct Interrupt(mio::Waker);

impl Wake for Interrupt {
    fn wake(self: Arc<Self>) {
        // mio itself recovers from a full counter or pipe, and a waker has nobody to report to.
        let _ = self.0.wake();
    }
}

pub(super) struct Reactor {
    poll: RefCell<(mio::Poll, Events)>,
    waker: Waker,
    sources: RefCell<Slab<Rc<Registration>>>,
    next_check: RefCell<Option<Sleep>>,
}

impl Reactor {
    pub(super) fn new() -> io::Result<Self> {
        let poll = mio::Poll::new()?;
        let waker = Arc::new(Interrupt(mio::Waker::new(poll.registry(), WAKER)?)).into();
        let poll = RefCell::new((poll, Events::with_capacity(EVENTS_IN_A_ROUND)));
        Ok(Self { poll, waker, sources: RefCell::default(), next_check: RefCell::default() })
    }

    pub(super) fn has_sources(&self) -> bool {
        !self.sources.borrow().is_empty()
    }

    /// Returns the source's key.
    pub(super) fn register(
        &self,
        source: &mut impl Source,
        interest: Interest,
        registration: Rc<Registration>,
    ) -> io::Result<usize> {
        let key = self.sources.borrow().vacant_key();
        self.poll.borrow().0.registry().register(source, Token(key), interest)?;
        Ok(self.sources.borrow_mut().insert(registration))
    }

    pub(super) fn deregister(&self, source: &mut impl Source, key: usize) {
        // This fails only for a source that the system has forgotten already.
        let _ = self.poll.borrow().0.registry().deregister(source);
        self.sources.borrow_mut().remove(key);
    }

    /// Passes on what is ready, and first sleeps until something is if no actor is due a turn.
    pub(super) fn wait(&self, run_queue: &RunQueue) -> io::Result<()> {
        let is_busy = run_queue.poll_keys(&self.waker).is_ready();
        self.poll(is_busy.then_some(Duration::ZERO))?;
        run_queue.stay_awake();
        self.dispatch();
        Ok(())
    }

    /// Passes on what is ready now. No thread sleeps on the sockets, so a timer wakes the `host`.
    pub(super) fn check(&self, host: &Waker) -> io::Result<()> {
        self.poll(Some(Duration::ZERO))?;
        self.dispatch();
        let mut next_check = self.next_check.borrow_mut();
        loop {
            let sleep = next_check.get_or_insert_with(|| Clock::system().sleep(CHECK_PERIOD));
            let Poll::Ready(slept) = sleep.poll_elapsed(host) else { return Ok(()) };
            slept.map_err(io::Error::other)?;
            *next_check = None;
        }
    }

    fn poll(&self, timeout: Option<Duration>) -> io::Result<()> {
        let (poll, events) = &mut *self.poll.borrow_mut();
        match poll.poll(events, timeout) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
            polled => polled,
        }
    }

    fn dispatch(&self) {
        let sources = self.sources.borrow();
        for event in &self.poll.borrow().1 {
            if let Some(source) = sources.get(event.token().0) {
                source.raise(Readiness::of(event));
            }
        }
    }
}
