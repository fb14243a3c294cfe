//! What an actor, its addresses and its wakers have in common.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};
use std::time::Duration;

use super::exit::{ActorError, Exit, StopReason};
use super::inbox::{Inbox, Notice};
use crate::reply::Reply;
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::time::Clock;

pub(super) struct Shared<T> {
    pub(super) inbox: Inbox<T>,
    pub(super) name: Box<str>,
    pub(super) clock: Clock,
    pub(super) max_futures: usize,
    pub(super) grace: Duration,
    pub(super) exit: Reply<Exit>,
    pub(super) addresses: AtomicUsize,
    pub(super) cancelled: AtomicBool,
}

impl<T: Send + 'static> Shared<T> {
    /// The inbox's lock orders this with the start of a turn.
    pub(super) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    pub(super) fn join(&self) -> Exit {
        let exit = self.exit.peek().map_or_else(|| self.exit.clone().wait(), Ok);
        exit.map_err(|error| ActorError::new(&self.name, error))?
    }

    /// A waker that gives the actor `notice`.
    pub(super) fn notifier(self: &Arc<Self>, notice: Notice) -> Waker {
        Arc::new(Notifier { shared: Arc::clone(self), notice }).into()
    }
}

/// Ends an actor, whatever the type of its messages.
pub(super) trait Control {
    fn stop(&self, reason: StopReason);
    fn cancel(&self);
}

impl<T> Control for Shared<T> {
    fn stop(&self, reason: StopReason) {
        self.inbox.close(reason);
    }

    fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
        self.inbox.interrupt();
    }
}

impl<T> Wake for Shared<T> {
    fn wake(self: Arc<Self>) {
        self.inbox.wake();
    }
}

struct Notifier<T> {
    shared: Arc<Shared<T>>,
    notice: Notice,
}

impl<T> Wake for Notifier<T> {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.shared.inbox.notify(self.notice);
    }
}
