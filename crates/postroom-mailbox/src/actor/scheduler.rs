//! Gives turns to the actors of one thread, and is the one place where that thread sleeps.
//!
//! Invariant: a round gives one turn to each actor that was due one when it began, in the order in
//! which they became so. Sockets are looked at between any two rounds.

use std::cell::RefCell;
#[cfg(feature = "io")]
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::{io, mem};

use slab::Slab;

use super::exit::ActorError;
use super::inbox::NextTurn;
#[cfg(feature = "io")]
use super::reactor::Reactor;
use super::run_queue::RunQueue;
use crate::sync::{PAUSES, block_on, pause_unless};

/// With more actors than this, their memory matters more than that a burst allocates nothing.
const FEW_ACTORS: usize = 16;

/// An actor as its scheduler sees it.
pub(super) trait Run {
    /// Takes a turn. Returns `None` if the actor has ended.
    fn turn(&mut self, one_of_many: bool) -> Option<NextTurn>;
    /// Stops the actor at once, and cancels its children.
    fn abort(&mut self);
    /// Leaves it to the children of an aborted actor to report its end.
    fn leave(self: Box<Self>);
}

pub(super) struct Scheduler {
    /// An actor is out of its slot during its turn, so that it can add others.
    actors: RefCell<Slab<Option<Box<dyn Run>>>>,
    pub(super) run_queue: Arc<RunQueue>,
    /// The first failure of an actor that has no parent to tell.
    pub(super) failure: RefCell<Option<ActorError>>,
    #[cfg(feature = "io")]
    reactor: RefCell<Option<Rc<Reactor>>>,
}

impl Scheduler {
    pub(super) fn new() -> Self {
        Self {
            actors: RefCell::default(),
            run_queue: Arc::new(RunQueue::new()),
            failure: RefCell::default(),
            #[cfg(feature = "io")]
            reactor: RefCell::default(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.actors.borrow().len()
    }

    /// The key of the actor that is added next.
    pub(super) fn next_key(&self) -> usize {
        self.actors.borrow().vacant_key()
    }

    pub(super) fn add(&self, actor: Box<dyn Run>) {
        let key = self.actors.borrow_mut().insert(Some(actor));
        self.run_queue.push(key);
    }

    /// Runs a round. Returns whether it is better to pause before the next.
    #[inline]
    pub(super) fn round(&self) -> bool {
        let (count, mut pauses) = (self.run_queue.len(), false);
        for _ in 0..count {
            let Some(key) = self.run_queue.pop() else { break };
            // A key outlives its actor only if that was aborted.
            let actor = self.actors.borrow_mut().get_mut(key).and_then(Option::take);
            let Some(mut actor) = actor else { continue };
            let Some(next) = actor.turn(self.len() > FEW_ACTORS) else {
                self.actors.borrow_mut().remove(key);
                continue;
            };
            self.actors.borrow_mut()[key] = Some(actor);
            if next != NextTurn::WhenWoken {
                pauses = count == 1 && next == NextTurn::Soon && !self.run_queue.has_keys();
                self.run_queue.push(key);
            }
        }
        pauses
    }

    /// Blocks until an actor is due a turn, for mail, a timer or a socket.
    #[inline]
    pub(super) fn wait(&self) -> io::Result<()> {
        #[cfg(feature = "io")]
        if let Some(reactor) = self.reactor_in_use() {
            return reactor.wait(&self.run_queue);
        }
        if !self.run_queue.has_keys() {
            self.sleep();
        }
        Ok(())
    }

    fn sleep(&self) {
        // A busy sender is about to send again, and waking a thread costs both more than a spin.
        for _ in 0..PAUSES {
            pause_unless(|| self.run_queue.has_keys());
            if self.run_queue.has_keys() {
                return;
            }
        }
        block_on(|waker| self.run_queue.poll_keys(waker));
    }

    /// Has `waker` woken when an actor is due a turn, which may be at once.
    pub(super) fn wake_when_due(&self, waker: &Waker) -> io::Result<()> {
        #[cfg(feature = "io")]
        if let Some(reactor) = self.reactor_in_use() {
            reactor.check(waker)?;
        }
        if self.run_queue.poll_keys(waker).is_ready() {
            waker.wake_by_ref();
        }
        Ok(())
    }

    pub(super) fn abort_all(&self) {
        let mut actors = mem::take(&mut *self.actors.borrow_mut());
        // Until every hook has run, whoever joins a parent is still waiting for this thread.
        actors.iter_mut().filter_map(|(_, actor)| actor.as_mut()).for_each(|actor| actor.abort());
        actors.drain().flatten().for_each(Run::leave);
    }
}

#[cfg(feature = "io")]
impl Scheduler {
    /// The thread's reactor, which is made when it is first needed.
    pub(super) fn reactor(&self) -> io::Result<Rc<Reactor>> {
        Ok(Rc::clone(match &mut *self.reactor.borrow_mut() {
            Some(reactor) => reactor,
            none => none.insert(Rc::new(Reactor::new()?)),
        }))
    }

    #[inline]
    fn reactor_in_use(&self) -> Option<Rc<Reactor>> {
        self.reactor.borrow().as_ref().filter(|reactor| reactor.has_sources()).cloned()
    }
}
