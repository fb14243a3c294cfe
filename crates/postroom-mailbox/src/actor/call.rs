//! A call whose wait for room and wait for the answer are one, under one deadline.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::address::{Address, Sending};
use super::context::{Actor, ActorContext, Envelope};
use super::responder::LocalResponder;
use crate::failure::BoxError;
use crate::reply::{Reply, ReplyError, reply_from_actor};
use crate::sync::block_on_others;
use crate::time::Sleep;

impl<A: Actor> Address<A> {
    /// A [`call`](Self::call) that is sent when it is awaited or waited for, and can have a
    /// [deadline](Call::within).
    pub fn ask<R: Send + 'static>(
        &self,
        request: impl FnOnce(&mut A, &mut ActorContext<A>) -> R + Send + 'static,
    ) -> Call<A, R> {
        self.ask_later(move |actor, responder, cx| {
            responder.send(request(actor, cx));
            Ok(())
        })
    }

    /// Like [`ask`](Self::ask), but `request` gets a [`LocalResponder`], to answer now or to keep.
    /// Its error fails the actor.
    pub fn ask_later<R: Send + 'static>(
        &self,
        request: impl FnOnce(&mut A, LocalResponder<R>, &mut ActorContext<A>) -> Result<(), BoxError>
        + Send
        + 'static,
    ) -> Call<A, R> {
        let (responder, reply) = reply_from_actor(self.shared.inbox.thread());
        let envelope = Envelope::Closure(Box::new(move |actor, cx| {
            request(actor, LocalResponder::new(responder), cx)
        }));
        Call { sending: Sending::new(self, envelope), reply, deadline: None }
    }
}

/// A call to an actor: [`wait`](Self::wait) for it, or await it on any executor.
///
/// Dropping it withdraws a request that has not been sent yet, and no other.
#[must_use = "a call is not sent until it is awaited or waited for"]
pub struct Call<A: Actor, R> {
    sending: Sending<A>,
    reply: Reply<R>,
    deadline: Option<Sleep>,
}

impl<A: Actor, R> Call<A, R> {
    /// Gives up with [`ReplyError::TimedOut`] once `limit` has passed from now on the actor's clock,
    /// whether the call is then waiting for room or for its answer.
    pub fn within(mut self, limit: Duration) -> Self {
        self.deadline = Some(self.sending.address.shared.clock.sleep(limit));
        self
    }

    /// Sends the call and blocks until the answer comes.
    ///
    /// # Errors
    /// As [`Reply::wait`], or if the deadline passes.
    pub fn wait(mut self) -> Result<R, ReplyError> {
        block_on_others(|waker| match self.poll_answer(waker) {
            Poll::Ready(answer) => Ok(answer),
            Poll::Pending => Err(self.reply.blockers()),
        })?
    }

    fn poll_answer(&mut self, waker: &Waker) -> Poll<Result<R, ReplyError>> {
        let elapsed = self.deadline.as_mut().map_or(Poll::Pending, |it| it.poll_elapsed(waker));
        if elapsed.is_pending() {
            // A refused envelope is dropped here, which fails the reply.
            let _refused = ready!(self.sending.poll(waker));
        }
        if let Poll::Ready(answer) = self.reply.poll_answer(waker) {
            return Poll::Ready(answer);
        }
        Poll::Ready(Err(match ready!(elapsed) {
            Ok(()) => ReplyError::TimedOut,
            Err(error) => ReplyError::Refused(error.to_string()),
        }))
    }
}

impl<A: Actor, R> Future for Call<A, R> {
    type Output = Result<R, ReplyError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.get_mut().poll_answer(cx.waker())
    }
}

// Nothing in it is ever pinned.
impl<A: Actor, R> Unpin for Call<A, R> {}

impl<A: Actor, R> fmt::Debug for Call<A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("to", &self.sending.address).finish_non_exhaustive()
    }
}
