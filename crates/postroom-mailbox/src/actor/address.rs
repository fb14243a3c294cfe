//! How an actor is reached.

use std::convert::identity;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::context::{Actor, ActorContext, Closure, Envelope};
use super::exit::{ActorError, ActorExit, StopReason};
use super::futures::{FutureError, FutureId, Kind};
use super::shared::{Control, Shared};
use crate::failure::BoxError;
use crate::lane::{SendError, SendTimeoutError, TrySendError};
use crate::reply::{Reply, ReplyError, reply_from_actor};
use crate::sync::{Deadlock, Ticket, block_on_thread, block_until};

/// Reaches an [`Actor`] from any thread, across its restarts. What one thread sends runs in the order
/// it was sent.
///
/// Dropping the last address [stops](Self::stop) the actor, unless it has a parent.
pub struct Address<A: Actor> {
    pub(super) shared: Arc<Shared<Envelope<A>>>,
}

impl<A: Actor> Address<A> {
    fn new(shared: &Arc<Shared<Envelope<A>>>) -> Self {
        shared.addresses.fetch_add(1, Relaxed);
        Self { shared: Arc::clone(shared) }
    }

    /// Sends a message, blocking while the actor's mailbox is full.
    ///
    /// # Errors
    /// If the actor is stopping, or if its mailbox is full and it cannot run while this thread waits.
    #[inline]
    pub fn send(&self, message: A::Message) -> Result<(), SendError<A::Message>> {
        self.try_send(message).or_else(|refused| {
            let sent = self.send_slowly(Envelope::Message(refused.into_inner()));
            sent.map_err(|error| error.map(into_message))
        })
    }

    #[cold]
    fn send_slowly(&self, envelope: Envelope<A>) -> Result<(), SendError<Envelope<A>>> {
        let mut sending = Sending::new(self, envelope);
        let sent = block_on_thread(self.shared.inbox.thread(), |waker| sending.poll(waker));
        sent.unwrap_or_else(|deadlock| match deadlock {
            Deadlock::OwnThread => Err(SendError::OwnThread(sending.withdraw())),
            Deadlock::Circle => Err(SendError::Deadlock(sending.withdraw())),
        })
    }

    /// Sends a message if there is room now.
    ///
    /// # Errors
    /// If the actor is stopping, or its mailbox is full.
    #[inline]
    pub fn try_send(&self, message: A::Message) -> Result<(), TrySendError<A::Message>> {
        self.shared.inbox.push(message, Envelope::Message)
    }

    /// Sends a message, blocking for at most `timeout` of real time.
    ///
    /// # Errors
    /// If the actor is stopping, or its mailbox stays full.
    pub fn send_timeout(
        &self,
        message: A::Message,
        timeout: Duration,
    ) -> Result<(), SendTimeoutError<A::Message>> {
        let Err(refused) = self.try_send(message) else { return Ok(()) };
        let mut sending = Sending::new(self, Envelope::Message(refused.into_inner()));
        let sent = match block_until(Instant::now().checked_add(timeout), |it| sending.poll(it)) {
            Some(sent) => sent.map_err(|closed| SendTimeoutError::Closed(closed.into_inner())),
            None => Err(SendTimeoutError::Timeout(sending.withdraw())),
        };
        sent.map_err(|error| error.map(into_message))
    }

    /// Sends a message, waiting on any executor while the actor's mailbox is full. If the future is
    /// dropped before it completes, the message is dropped unsent.
    ///
    /// # Errors
    /// If the actor is stopping.
    pub async fn send_async(&self, message: A::Message) -> Result<(), SendError<A::Message>> {
        let Err(refused) = self.try_send(message) else { return Ok(()) };
        let mut sending = Sending::new(self, Envelope::Message(refused.into_inner()));
        poll_fn(|cx| sending.poll(cx.waker())).await.map_err(|error| error.map(into_message))
    }

    /// Sends each message in turn.
    ///
    /// # Errors
    /// As [`send`](Self::send), with the first message refused.
    pub fn send_all(
        &self,
        messages: impl IntoIterator<Item = A::Message>,
    ) -> Result<(), SendError<A::Message>> {
        messages.into_iter().try_for_each(|message| self.send(message))
    }

    /// Has the actor run `closure`, whose error fails it. Blocks while the mailbox is full.
    ///
    /// # Errors
    /// As [`send`](Self::send). The closure is dropped.
    #[inline]
    pub fn post(
        &self,
        closure: impl FnOnce(&mut A, &mut ActorContext<A>) -> Result<(), BoxError> + Send + 'static,
    ) -> Result<(), SendError<()>> {
        self.post_boxed(Box::new(closure))
    }

    #[inline]
    fn post_boxed(&self, closure: Closure<A>) -> Result<(), SendError<()>> {
        self.shared.inbox.push(closure, Envelope::Closure).or_else(|refused| {
            self.send_slowly(Envelope::Closure(refused.into_inner())).map_err(|it| it.map(drop))
        })
    }

    /// Has the actor run `request`, and returns the reply to wait for. Blocks while the mailbox is
    /// full. An `Err` that the request returns is just its answer.
    pub fn call<R: Send + 'static>(
        &self,
        request: impl FnOnce(&mut A, &mut ActorContext<A>) -> R + Send + 'static,
    ) -> Reply<R> {
        let (closure, reply) = self.request(request);
        let error = match self.post_boxed(closure) {
            Ok(()) | Err(SendError::Closed(())) => return reply,
            Err(SendError::OwnThread(())) => ReplyError::OwnThread,
            Err(SendError::Deadlock(())) => ReplyError::Deadlock,
        };
        let (responder, reply) = reply_from_actor(self.shared.inbox.thread());
        responder.fail(error);
        reply
    }

    /// Like [`call`](Self::call), but waits for room and for the answer without blocking.
    ///
    /// # Errors
    /// If the actor stops or fails before it answers.
    pub async fn call_async<R: Send + 'static>(
        &self,
        request: impl FnOnce(&mut A, &mut ActorContext<A>) -> R + Send + 'static,
    ) -> Result<R, ReplyError> {
        let (closure, reply) = self.request(request);
        if let Err(refused) = self.shared.inbox.push(closure, Envelope::Closure) {
            let mut sending = Sending::new(self, Envelope::Closure(refused.into_inner()));
            poll_fn(|cx| sending.poll(cx.waker())).await.map_err(|_| ReplyError::Dropped)?;
        }
        reply.await
    }

    #[inline]
    fn request<R: Send + 'static>(
        &self,
        request: impl FnOnce(&mut A, &mut ActorContext<A>) -> R + Send + 'static,
    ) -> (Closure<A>, Reply<R>) {
        let (responder, reply) = reply_from_actor(self.shared.inbox.thread());
        let answer = move |actor: &mut A, cx: &mut ActorContext<A>| {
            responder.send(request(actor, cx));
            Ok(())
        };
        (Box::new(answer), reply)
    }

    /// Refuses further messages. The actor runs those that it accepted, and then ends.
    pub fn stop(&self) {
        self.shared.stop(StopReason::Stopped);
    }

    /// Ends the actor and its children ahead of all waiting messages and futures, which are dropped.
    pub fn cancel(&self) {
        self.shared.cancel();
    }

    /// Blocks until the actor and its children have ended. This does not ask them to: see
    /// [`stop`](Self::stop).
    ///
    /// # Errors
    /// If the actor failed, or if it or a descendant still runs and cannot while this thread waits.
    pub fn join(&self) -> Result<ActorExit, ActorError> {
        self.shared.join()
    }

    /// What [`join`](Self::join) returns, to await or to wait for with a timeout.
    pub fn exit(&self) -> Reply<Result<ActorExit, ActorError>> {
        self.shared.exit.clone()
    }
}

impl<A: Actor> ActorContext<A> {
    /// The actor's address. Like any other, it keeps the actor running while it exists.
    pub fn address(&self) -> Address<A> {
        Address::new(&self.shared)
    }

    /// Gives `then` what [`join`](Address::join) would return, once the `other` actor has ended for
    /// good, or promptly if it has already. A watch keeps neither actor from stopping.
    ///
    /// # Errors
    /// In `on_stop`.
    pub fn watch<B: Actor>(
        &mut self,
        other: &Address<B>,
        then: impl FnOnce(&mut A, Result<ActorExit, ActorError>, &mut Self) -> Result<(), BoxError>
        + 'static,
    ) -> Result<FutureId, FutureError> {
        let (exit, other) = (other.exit(), Arc::clone(&other.shared));
        let exit = async move { exit.await.map_err(|error| ActorError::new(&other.name, error))? };
        self.add_future(Kind::Watch, exit, then)
    }
}

/// An envelope that may have to wait for room.
pub(super) struct Sending<A: Actor> {
    pub(super) address: Address<A>,
    envelope: Option<Envelope<A>>,
    ticket: Ticket,
}

impl<A: Actor> Sending<A> {
    pub(super) fn new(address: &Address<A>, envelope: Envelope<A>) -> Self {
        Self { address: address.clone(), envelope: Some(envelope), ticket: Ticket::default() }
    }

    /// Ready once the envelope is sent or refused. Otherwise `waker` is woken when there may be room.
    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<Result<(), SendError<Envelope<A>>>> {
        let Some(envelope) = self.envelope.take() else { return Poll::Ready(Ok(())) };
        let inbox = &self.address.shared.inbox;
        let Err(refused) = inbox.push(envelope, identity) else { return Poll::Ready(Ok(())) };
        inbox.waiting_for_room.register(&mut self.ticket, waker);
        match inbox.push(refused.into_inner(), identity) {
            Ok(()) => Poll::Ready(Ok(())),
            Err(TrySendError::Closed(envelope)) => Poll::Ready(Err(SendError::Closed(envelope))),
            Err(TrySendError::Full(envelope)) => {
                self.envelope = Some(envelope);
                Poll::Pending
            }
        }
    }

    fn withdraw(&mut self) -> Envelope<A> {
        self.envelope.take().expect("only an envelope that is still waiting is withdrawn")
    }
}

impl<A: Actor> Drop for Sending<A> {
    fn drop(&mut self) {
        self.address.shared.inbox.waiting_for_room.withdraw(&mut self.ticket);
    }
}

fn into_message<A: Actor>(envelope: Envelope<A>) -> A::Message {
    match envelope {
        Envelope::Message(message) => message,
        Envelope::Closure(_) => unreachable!("an inbox hands back the envelope that it was given"),
    }
}

impl<A: Actor> Clone for Address<A> {
    fn clone(&self) -> Self {
        Self::new(&self.shared)
    }
}

impl<A: Actor> Drop for Address<A> {
    fn drop(&mut self) {
        if self.shared.addresses.fetch_sub(1, AcqRel) == 1 {
            self.shared.stop(StopReason::Unreachable);
        }
    }
}

impl<A: Actor> fmt::Debug for Address<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Address").field("actor", &self.shared.name).finish_non_exhaustive()
    }
}
