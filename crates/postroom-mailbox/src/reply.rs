//! One answer, handed from a task to whoever asked.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use crate::sync::{
    Blockers, BriefLock, Deadlock, ReplyId, Ticket, WaitList, block_on, block_on_others,
    block_until,
};

/// Why a [`Reply`] has no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplyError {
    /// The request was dropped unanswered.
    #[error("the task stopped before it answered; join it to learn why")]
    Dropped,
    /// The request was turned down, for the reason given.
    #[error("{0}")]
    Refused(String),
    /// The answer did not come in time. It may still come.
    #[error("no answer came in time; the task is busy or blocked")]
    TimedOut,
    /// No answer could come while this thread waited.
    #[error(
        "this thread runs a task that the answer depends on; wait on another thread, step the task, \
         or await the reply"
    )]
    OwnThread,
    /// The actor's thread is waiting for this one, directly or through others.
    #[error(
        "the actor is waiting for this thread, so neither could go on; await the reply instead"
    )]
    Deadlock,
}

impl From<Deadlock> for ReplyError {
    fn from(deadlock: Deadlock) -> Self {
        match deadlock {
            Deadlock::OwnThread => Self::OwnThread,
            Deadlock::Circle => Self::Deadlock,
        }
    }
}

/// Makes the two ends of one answer.
///
/// ```
/// let (responder, reply) = postroom_mailbox::reply();
/// std::thread::spawn(move || responder.send(42));
/// assert_eq!(reply.wait(), Ok(42));
/// ```
pub fn reply<T>() -> (Responder<T>, Reply<T>) {
    reply_from(None)
}

/// Like [`reply`], for an answer that `thread` will give, if that is known. Blocking for it on
/// that thread is then an error instead of a deadlock.
#[doc(hidden)]
pub fn reply_from<T>(thread: Option<ThreadId>) -> (Responder<T>, Reply<T>) {
    reply_with(Needs::One(thread))
}

/// Like [`reply_from`], for an answer that depends on several threads, or on one that is not known
/// yet. `needs` is asked about a thread that is about to block.
#[doc(hidden)]
pub fn reply_needing<T>(
    needs: impl Fn(ThreadId) -> bool + Send + Sync + RefUnwindSafe + 'static,
) -> (Responder<T>, Reply<T>) {
    reply_with(Needs::Those(Box::new(needs)))
}

/// Like [`reply_from`], for an actor, whose thread may itself be waiting for the one that asks.
#[inline]
pub(crate) fn reply_from_actor<T>(thread: ThreadId) -> (Responder<T>, Reply<T>) {
    reply_with(Needs::Actor(thread))
}

#[inline(always)]
fn reply_with<T>(needs: Needs) -> (Responder<T>, Reply<T>) {
    let answer = BriefLock::new(Answer {
        value: None,
        copy: None,
        first: None,
        is_detached: false,
        is_taken: false,
    });
    let slot = Arc::new(Slot { answer, waiters: OnceLock::new(), needs });
    (Responder(Some(Arc::clone(&slot))), Reply::new(slot))
}

struct Slot<T> {
    answer: BriefLock<Answer<T>>,
    /// Those who wait beside the first, which only clones can. Made before the first of them looks at
    /// the answer again, so whoever changes that afterwards finds it.
    waiters: OnceLock<Box<WaitList>>,
    needs: Needs,
}

impl<T> Slot<T> {
    /// Has all who wait look at the answer again, after a `change` that returns the first of them.
    #[inline]
    fn update(&self, change: impl FnOnce(&mut Answer<T>) -> Option<Waker>) {
        let first = change(&mut self.answer.lock());
        first.into_iter().for_each(Waker::wake);
        self.waiters.get().into_iter().for_each(|waiters| waiters.wake_all());
    }
}

/// The threads that must keep running for the answer to come.
enum Needs {
    One(Option<ThreadId>),
    Actor(ThreadId),
    Those(Box<dyn Fn(ThreadId) -> bool + Send + Sync + RefUnwindSafe>),
}

struct Answer<T> {
    value: Option<Result<T, ReplyError>>,
    /// Set once the reply has been cloned: each clone then gets a copy of the value.
    copy: Option<fn(&T) -> T>,
    /// The first to wait. Most replies have no other, and so need no list.
    first: Option<Waker>,
    /// The answer no longer needs its actor's thread.
    is_detached: bool,
    /// The only reply has moved the value out.
    is_taken: bool,
}

/// Gives the answer to a [`Reply`], from any thread. Dropping it fails the reply.
pub struct Responder<T>(Option<Arc<Slot<T>>>);

impl<T> Responder<T> {
    /// Answers.
    pub fn send(mut self, value: T) {
        self.settle(Ok(value));
    }

    /// Whether anyone still holds the [`Reply`].
    pub fn is_wanted(&self) -> bool {
        self.0.as_ref().is_some_and(|slot| Arc::strong_count(slot) > 1)
    }

    /// Fails the reply.
    pub fn fail(mut self, error: ReplyError) {
        self.settle(Err(error));
    }

    /// Says that the answer may now come from another thread than its actor's.
    pub(crate) fn detach(&self) {
        if let Some(slot) = &self.0 {
            slot.update(|answer| {
                answer.is_detached = true;
                // It goes on waiting, so it keeps its place.
                answer.first.clone()
            });
        }
    }

    #[inline]
    fn settle(&mut self, value: Result<T, ReplyError>) {
        if let Some(slot) = self.0.take() {
            slot.update(|answer| {
                answer.value = Some(value);
                answer.first.take()
            });
        }
    }
}

impl<T> Drop for Responder<T> {
    fn drop(&mut self) {
        if self.0.is_some() {
            self.settle(Err(ReplyError::Dropped));
        }
    }
}

impl<T> fmt::Debug for Responder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}

/// An answer to come: [`wait`](Self::wait) for it, or await it on any executor.
///
/// Dropping it does not withdraw the request. Clones all get the answer.
pub struct Reply<T> {
    slot: Arc<Slot<T>>,
    ticket: Ticket,
    /// Whether the slot's first waiter is this one.
    is_first: bool,
}

impl<T> Reply<T> {
    fn new(slot: Arc<Slot<T>>) -> Self {
        Self { slot, ticket: Ticket::default(), is_first: false }
    }

    /// Blocks until the answer comes.
    ///
    /// # Errors
    /// If the request was dropped or refused, or if this thread is the one that must answer, or if
    /// the actor that must is waiting for this thread.
    pub fn wait(mut self) -> Result<T, ReplyError> {
        match self.slot.needs {
            Needs::Actor(_) => block_on_others(|waker| match self.poll_answer(waker) {
                Poll::Ready(answer) => Ok(answer),
                Poll::Pending => Err(self.blockers()),
            })?,
            _ => block_on(|waker| self.poll_blocking(waker)),
        }
    }

    /// Blocks for at most `timeout` of real time.
    ///
    /// # Errors
    /// As [`wait`](Self::wait), or if time runs out, after which it can be waited for again.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<T, ReplyError> {
        block_until(Instant::now().checked_add(timeout), |waker| self.poll_blocking(waker))
            .unwrap_or(Err(ReplyError::TimedOut))
    }

    /// Whether waiting would return at once.
    pub fn is_ready(&self) -> bool {
        self.slot.answer.lock().value.is_some()
    }

    pub(crate) fn id(&self) -> ReplyId {
        Arc::as_ptr(&self.slot).addr()
    }

    /// What an actor's answer is waiting for.
    pub(crate) fn blockers(&self) -> Blockers {
        let thread = match self.slot.needs {
            Needs::Actor(thread) if !self.slot.answer.lock().is_detached => Some(thread),
            _ => None,
        };
        Blockers { thread, reply: Some(self.id()) }
    }

    fn needs_this_thread(&self) -> bool {
        let this = std::thread::current().id();
        match &self.slot.needs {
            Needs::One(thread) => *thread == Some(this),
            Needs::Actor(_) => self.blockers().thread == Some(this),
            Needs::Those(needs) => needs(this),
        }
    }

    fn poll_blocking(&mut self, waker: &Waker) -> Poll<Result<T, ReplyError>> {
        match self.poll_answer(waker) {
            Poll::Pending if self.needs_this_thread() => Poll::Ready(Err(ReplyError::OwnThread)),
            answer => answer,
        }
    }

    #[inline]
    pub(crate) fn poll_answer(&mut self, waker: &Waker) -> Poll<Result<T, ReplyError>> {
        let mut answer = self.slot.answer.lock();
        self.is_first = answer.value.is_none() && (self.is_first || answer.first.is_none());
        if self.is_first {
            // A waker may own a clone of this reply, so none is dropped under the lock.
            let _replaced = answer.first.replace(waker.clone());
            drop(answer);
            return Poll::Pending;
        }
        if answer.value.is_none() {
            drop(answer);
            self.slot.waiters.get_or_init(Box::default).register(&mut self.ticket, waker);
            answer = self.slot.answer.lock();
        }
        let Answer { value, copy, is_taken, .. } = &mut *answer;
        Poll::Ready(match (value, copy) {
            (None, _) => return Poll::Pending,
            _ if *is_taken => Err(ReplyError::Refused("the answer has been taken already".into())),
            (Some(value), Some(copy)) => value.as_ref().map(copy).map_err(Clone::clone),
            (Some(value), None) => {
                *is_taken = true;
                std::mem::replace(value, Err(ReplyError::Dropped))
            }
        })
    }
}

impl<T> Future for Reply<T> {
    type Output = Result<T, ReplyError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.get_mut().poll_answer(cx.waker())
    }
}

impl<T: Clone> Reply<T> {
    /// A copy of the value, if one has been sent.
    pub(crate) fn peek(&self) -> Option<T> {
        self.slot.answer.lock().value.as_ref()?.as_ref().ok().cloned()
    }
}

impl<T: Clone> Clone for Reply<T> {
    fn clone(&self) -> Self {
        self.slot.answer.lock().copy = Some(T::clone);
        Self::new(Arc::clone(&self.slot))
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        if let Some(waiters) = self.slot.waiters.get() {
            waiters.withdraw(&mut self.ticket);
        }
        if self.is_first {
            let _withdrawn = self.slot.answer.lock().first.take();
        }
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("ready", &self.is_ready()).finish()
    }
}
