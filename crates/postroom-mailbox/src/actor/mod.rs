//! A plain actor: state that one thread owns, reached through its mailbox.

mod address;
mod context;
mod exit;
mod task;

pub use address::Address;
pub use context::ActorContext;
pub use exit::{ActorError, ActorExit};
pub use task::{ActorTask, spawn_actor};

use crate::failure::BoxError;
use crate::time::Clock;

/// State that handles one message, closure or timer at a time. It need not be `Send`.
///
/// An error or panic in any hook or closure fails the actor: [`on_stop`](Self::on_stop) runs,
/// blocked senders and waiting replies get errors, and [`Address::join`] returns the cause.
pub trait Actor: Sized + 'static {
    /// What [`Address::send`] carries. For closures alone, use [`std::convert::Infallible`].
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

/// How an actor is set up.
#[derive(Debug, Clone)]
pub struct ActorOptions {
    name: String,
    capacity: usize,
    clock: Clock,
}

impl ActorOptions {
    /// The defaults, with the name that the actor's thread and errors carry.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), capacity: 4096, clock: Clock::system() }
    }

    /// How many messages and closures may wait before senders do. The default is 4,096.
    #[must_use]
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// The clock behind the actor's timers. The default is the system's.
    #[must_use]
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }
}

type Closure<A> = Box<dyn FnOnce(&mut A, &mut ActorContext<A>) -> Result<(), BoxError> + Send>;

/// What travels in the actor's input lane. One lane keeps each sender's letters in order.
enum Letter<A: Actor> {
    Message(A::Message),
    Closure(Closure<A>),
}

/// What travels in the actor's control lane.
enum Mail<A: Actor> {
    Closure(Closure<A>),
    Timers,
    Cancel,
}
