//! What an actor's hooks can reach.

use std::fmt;
use std::sync::Arc;

use super::address::Shared;
use super::{Actor, Address, Letter, Mail};
use crate::failure::BoxError;
use crate::lane::{SendError, WeakSender};
use crate::reply::Reply;
use crate::time::{Schedule, TimerError, TimerId, TimerService, Timestamp};

type Callback<A> = Box<dyn FnMut(&mut A, Timestamp, &mut ActorContext<A>) -> Result<(), BoxError>>;

/// An actor's timers and its own mailbox.
pub struct ActorContext<A: Actor> {
    pub(super) timers: TimerService<Callback<A>>,
    pub(super) lane: WeakSender<Letter<A>>,
    pub(super) shared: Arc<Shared<A>>,
}

impl<A: Actor> ActorContext<A> {
    /// The current processing time.
    pub fn now(&self) -> Timestamp {
        self.timers.now()
    }

    /// Sets a timer. Its callback runs on the actor's thread, and is given the time it was due.
    ///
    /// # Errors
    /// As [`TimerService::set`].
    pub fn set_timer(
        &mut self,
        schedule: Schedule,
        callback: impl FnMut(&mut A, Timestamp, &mut Self) -> Result<(), BoxError> + 'static,
    ) -> Result<TimerId, TimerError> {
        self.timers.set(schedule, Box::new(callback))
    }

    /// See [`TimerService::cancel`].
    pub fn cancel_timer(&mut self, id: TimerId) -> bool {
        self.timers.cancel(id)
    }

    /// See [`TimerService::quiesce`].
    pub fn quiesce_timers(&mut self) -> Reply<()> {
        self.timers.quiesce()
    }

    /// Runs `closure` in the actor's next turn. Never blocks, however full its lane is.
    ///
    /// # Errors
    /// If the actor is stopping and has run its last message.
    pub fn post(
        &self,
        closure: impl FnOnce(&mut A, &mut Self) -> Result<(), BoxError> + Send + 'static,
    ) -> Result<(), SendError<()>> {
        self.shared.poster.post(Mail::Closure(Box::new(closure))).map_err(|error| error.map(drop))
    }

    /// The actor's address. Like any other, it keeps the actor running while it exists.
    pub fn address(&self) -> Address<A> {
        Address { lane: self.lane.upgrade(), shared: Arc::clone(&self.shared) }
    }

    /// See [`Address::stop`].
    pub fn stop(&self) {
        self.address().stop();
    }
}

impl<A: Actor> fmt::Debug for ActorContext<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActorContext").field("actor", &self.shared.name).finish_non_exhaustive()
    }
}
