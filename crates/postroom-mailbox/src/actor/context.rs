//! The [`Actor`] trait and the context that its hooks get, each of which names the other.

use std::fmt;
use std::sync::Arc;
use std::thread::ThreadId;

use super::exit::{ActorError, ActorExit};
use crate::failure::BoxError;
use crate::lane::{SendError, WeakSender};
use crate::poster::Poster;
use crate::reply::Reply;
use crate::time::{Schedule, TimerError, TimerId, TimerService, Timestamp};

/// State that handles one message, closure or timer at a time. It need not be `Send`.
///
/// An error or panic in any hook or closure fails the actor: [`on_stop`](Self::on_stop) runs,
/// blocked senders and waiting replies get errors, and [`join`](crate::Address::join) returns the cause.
pub trait Actor: Sized + 'static {
    /// What [`send`](crate::Address::send) carries. For closures alone, use [`std::convert::Infallible`].
    type Message: Send + 'static;

    /// Handles one message.
    ///
    /// # Errors
    /// An error fails the actor.
    fn on_message(
        &mut self,
        message: Self::Message,
        cx: &mut ActorContext<Self>,
    ) -> Result<(), BoxError>;

    /// Runs before anything else.
    ///
    /// # Errors
    /// An error fails the actor.
    fn on_start(&mut self, cx: &mut ActorContext<Self>) -> Result<(), BoxError> {
        let _ = cx;
        Ok(())
    }

    /// Runs once, last, however the actor ends. Its mailbox and timers are closed by then.
    ///
    /// # Errors
    /// An error fails the actor, unless it has failed already.
    fn on_stop(&mut self, cx: &mut ActorContext<Self>) -> Result<(), BoxError> {
        let _ = cx;
        Ok(())
    }
}

type Closure<A> = Box<dyn FnOnce(&mut A, &mut ActorContext<A>) -> Result<(), BoxError> + Send>;

/// What travels in the actor's input lane. One lane keeps each sender's envelopes in order.
pub(super) enum Envelope<A: Actor> {
    Message(A::Message),
    Closure(Closure<A>),
}

/// What travels in the actor's control lane.
pub(super) enum Mail<A: Actor> {
    Closure(Closure<A>),
    Timers,
    Cancel,
}

/// What an actor's context and all of its addresses have in common.
pub(super) struct Shared<A: Actor> {
    pub(super) name: String,
    pub(super) thread: ThreadId,
    pub(super) poster: Poster<Mail<A>>,
    pub(super) exit: Reply<Result<ActorExit, ActorError>>,
}

type Callback<A> = Box<dyn FnMut(&mut A, Timestamp, &mut ActorContext<A>) -> Result<(), BoxError>>;

/// An actor's timers and its own mailbox.
pub struct ActorContext<A: Actor> {
    pub(super) timers: TimerService<Callback<A>>,
    pub(super) lane: WeakSender<Envelope<A>>,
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
}

impl<A: Actor> fmt::Debug for ActorContext<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActorContext").field("actor", &self.shared.name).finish_non_exhaustive()
    }
}
