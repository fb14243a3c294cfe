//! How other threads reach an actor.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::context::{Actor, ActorContext, Envelope, Mail, Shared};
use super::exit::{ActorError, ActorExit};
use crate::failure::BoxError;
use crate::lane::{SendError, SendTimeoutError, Sender, TrySendError};
use crate::reply::{Reply, ReplyError, reply_from};

/// Reaches an [`Actor`] from any thread. What one thread sends runs in the order it was sent.
///
/// Dropping the last address [stops](Self::stop) the actor.
pub struct Address<A: Actor> {
    lane: Sender<Envelope<A>>,
    shared: Arc<Shared<A>>,
}

impl<A: Actor> Address<A> {
    /// Sends a message, blocking while the actor's lane is full.
    ///
    /// # Errors
    /// As [`Sender::send`].
    #[inline]
    pub fn send(&self, message: A::Message) -> Result<(), SendError<A::Message>> {
        self.lane.send(Envelope::Message(message)).map_err(|error| error.map(into_message))
    }

    /// Sends a message if there is room now.
    ///
    /// # Errors
    /// As [`Sender::try_send`].
    #[inline]
    pub fn try_send(&self, message: A::Message) -> Result<(), TrySendError<A::Message>> {
        self.lane.try_send(Envelope::Message(message)).map_err(|error| error.map(into_message))
    }

    /// Sends a message, blocking for at most `timeout`.
    ///
    /// # Errors
    /// As [`Sender::send_timeout`].
    pub fn send_timeout(
        &self,
        message: A::Message,
        timeout: Duration,
    ) -> Result<(), SendTimeoutError<A::Message>> {
        let sent = self.lane.send_timeout(Envelope::Message(message), timeout);
        sent.map_err(|error| error.map(into_message))
    }

    /// Sends a message, waiting on any executor while the actor's lane is full.
    ///
    /// # Errors
    /// As [`Sender::send_async`].
    pub async fn send_async(&self, message: A::Message) -> Result<(), SendError<A::Message>> {
        let sent = self.lane.send_async(Envelope::Message(message)).await;
        sent.map_err(|error| error.map(into_message))
    }

    /// Sends each message in turn.
    ///
    /// # Errors
    /// As [`Sender::send_all`].
    pub fn send_all(
        &self,
        messages: impl IntoIterator<Item = A::Message>,
    ) -> Result<(), SendError<A::Message>> {
        messages.into_iter().try_for_each(|message| self.send(message))
    }

    /// Has the actor run `closure`, whose error fails it. Blocks while the lane is full.
    ///
    /// # Errors
    /// As [`Sender::send`]. The closure is dropped.
    #[inline]
    pub fn post(
        &self,
        closure: impl FnOnce(&mut A, &mut ActorContext<A>) -> Result<(), BoxError> + Send + 'static,
    ) -> Result<(), SendError<()>> {
        self.lane.send(Envelope::Closure(Box::new(closure))).map_err(|error| error.map(drop))
    }

    /// Has the actor run `request`, and returns the reply to wait for. Blocks while the lane is
    /// full. An `Err` that the request returns is just its answer.
    pub fn call<R: Send + 'static>(
        &self,
        request: impl FnOnce(&mut A, &mut ActorContext<A>) -> R + Send + 'static,
    ) -> Reply<R> {
        let (envelope, reply) = self.request(request);
        if let Err(SendError::OwnThread(_)) = self.lane.send(envelope) {
            let (responder, reply) = reply_from(Some(self.shared.thread));
            responder.fail(ReplyError::OwnThread);
            return reply;
        }
        reply
    }

    /// Like [`call`](Self::call), but waits for room and for the answer without blocking.
    ///
    /// # Errors
    /// If the actor stops before it answers.
    pub async fn call_async<R: Send + 'static>(
        &self,
        request: impl FnOnce(&mut A, &mut ActorContext<A>) -> R + Send + 'static,
    ) -> Result<R, ReplyError> {
        let (envelope, reply) = self.request(request);
        self.lane.send_async(envelope).await.map_err(|_| ReplyError::Dropped)?;
        reply.await
    }

    fn request<R: Send + 'static>(
        &self,
        request: impl FnOnce(&mut A, &mut ActorContext<A>) -> R + Send + 'static,
    ) -> (Envelope<A>, Reply<R>) {
        let (responder, reply) = reply_from(Some(self.shared.thread));
        let answer = move |actor: &mut A, cx: &mut ActorContext<A>| {
            responder.send(request(actor, cx));
            Ok(())
        };
        (Envelope::Closure(Box::new(answer)), reply)
    }

    /// Refuses further messages. The actor runs those that it accepted, and then ends.
    pub fn stop(&self) {
        self.lane.close();
    }

    /// Ends the actor ahead of all waiting mail and messages, which are dropped.
    pub fn cancel(&self) {
        // An actor that takes no more mail is in its last turn anyway.
        let _ = self.shared.poster.post_urgent(Mail::Cancel);
    }

    /// Blocks until the actor has ended. This does not ask it to: see [`stop`](Self::stop).
    ///
    /// # Errors
    /// If the actor failed, or if it still runs and this is its own thread.
    pub fn join(&self) -> Result<ActorExit, ActorError> {
        self.exit().wait().map_err(|error| ActorError::new(&self.shared.name, error.into(), 0))?
    }

    /// What [`join`](Self::join) returns, to await or to wait for with a timeout.
    pub fn exit(&self) -> Reply<Result<ActorExit, ActorError>> {
        self.shared.exit.clone()
    }
}

impl<A: Actor> ActorContext<A> {
    /// The actor's address. Like any other, it keeps the actor running while it exists.
    pub fn address(&self) -> Address<A> {
        Address { lane: self.lane.upgrade(), shared: Arc::clone(&self.shared) }
    }

    /// See [`Address::stop`].
    pub fn stop(&self) {
        self.address().stop();
    }
}

fn into_message<A: Actor>(envelope: Envelope<A>) -> A::Message {
    match envelope {
        Envelope::Message(message) => message,
        Envelope::Closure(_) => unreachable!("a lane hands back the envelope that it was given"),
    }
}

impl<A: Actor> Clone for Address<A> {
    fn clone(&self) -> Self {
        Self { lane: self.lane.clone(), shared: Arc::clone(&self.shared) }
    }
}

impl<A: Actor> fmt::Debug for Address<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Address").field("actor", &self.shared.name).finish_non_exhaustive()
    }
}
