//! The one thread of a process that waits for sockets. It reads nothing, and only wakes tasks.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use mio::event::Source;
use mio::{Events, Interest, Poll, Registry, Token};
use postroom::Panicked;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whom to tell that a socket can be read.
struct Bell {
    /// The token is in the queue already, which is so bounded however long the task is away.
    rung: AtomicBool,
    queue: Sender<Token>,
    task: Waker,
}

struct Reactor {
    registry: Registry,
    bells: Mutex<HashMap<Token, Arc<Bell>>>,
    tokens: AtomicUsize,
}

impl Reactor {
    fn shared() -> io::Result<Arc<Self>> {
        static SHARED: Mutex<Option<Arc<Reactor>>> = Mutex::new(None);
        let mut shared = lock(&SHARED);
        if let Some(reactor) = &*shared {
            return Ok(Arc::clone(reactor));
        }
        let poll = Poll::new()?;
        let registry = poll.registry().try_clone()?;
        let reactor = Arc::new(Self { registry, bells: Mutex::default(), tokens: 0.into() });
        let own = Arc::clone(&reactor);
        std::thread::Builder::new()
            .name("postroom-sockets".to_owned())
            .spawn(move || own.run(poll))?;
        Ok(Arc::clone(shared.insert(reactor)))
    }

    fn run(&self, mut poll: Poll) {
        let mut events = Events::with_capacity(256);
        loop {
            match poll.poll(&mut events, None) {
                Ok(()) => events.iter().for_each(|event| self.ring(event.token())),
                Err(error) => assert_eq!(error.kind(), io::ErrorKind::Interrupted, "{error}"),
            }
        }
    }

    fn ring(&self, token: Token) {
        let Some(bell) = lock(&self.bells).get(&token).cloned() else { return };
        if !bell.rung.swap(true, AcqRel) && bell.queue.send(token).is_ok() {
            // One host's broken waker must not stop every other task's sockets.
            drop(Panicked::catch(|| bell.task.wake_by_ref()));
        }
    }
}

/// A socket whose token is queued, and whose task is woken, when it becomes readable. It must then
/// be [acknowledged](Self::acknowledge), and read until it would block.
pub(super) struct Watched<S: Source> {
    pub(super) socket: S,
    pub(super) token: Token,
    bell: Arc<Bell>,
    reactor: Arc<Reactor>,
}

impl<S: Source> Watched<S> {
    pub(super) fn new(socket: S, queue: Sender<Token>, task: Waker) -> io::Result<Self> {
        let reactor = Reactor::shared()?;
        let token = Token(reactor.tokens.fetch_add(1, Relaxed));
        let bell = Arc::new(Bell { rung: AtomicBool::new(false), queue, task });
        lock(&reactor.bells).insert(token, Arc::clone(&bell));
        let mut watched = Self { socket, token, bell, reactor };
        watched.reactor.registry.register(&mut watched.socket, token, Interest::READABLE)?;
        Ok(watched)
    }

    pub(super) fn acknowledge(&self) {
        self.bell.rung.swap(false, AcqRel);
    }
}

impl<S: Source> Drop for Watched<S> {
    fn drop(&mut self) {
        // Closing the socket, which follows, ends its events in any case.
        drop(self.reactor.registry.deregister(&mut self.socket));
        let bell = lock(&self.reactor.bells).remove(&self.token);
        drop(bell);
    }
}
