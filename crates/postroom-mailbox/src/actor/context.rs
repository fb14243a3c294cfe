//! The [`Actor`] trait and the context that its hooks get, each of which names the other.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::{fmt, mem};

use super::children::Children;
use super::exit::{ActorError, StopReason};
use super::family::Family;
use super::futures::{FutureError, FutureId, Futures, Kind};
use super::inbox::Notice;
#[cfg(feature = "io")]
use super::reactor::{Readiness, ReadySources};
use super::scheduler::Scheduler;
use super::shared::Shared;
use crate::failure::BoxError;
use crate::lane::SendError;
use crate::reply::Reply;
use crate::time::{Clock, Schedule, TimerError, TimerId, TimerService, Timestamp};

/// State that handles one message, closure, timer or result at a time. It need not be `Send`.
///
/// An error or panic in any hook, closure or future fails the actor, and [`on_stop`](Self::on_stop)
/// runs. Unless it is [restarted](crate::Supervised), blocked senders and waiting replies then get
/// errors, and [`join`](crate::Address::join) returns the cause.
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

    /// Runs before anything else, after a restart too.
    ///
    /// # Errors
    /// An error fails the actor.
    fn on_start(&mut self, cx: &mut ActorContext<Self>) -> Result<(), BoxError> {
        let _ = cx;
        Ok(())
    }

    /// Runs once, last, for whatever [reason](ActorContext::stop_reason). Its timers and futures are
    /// gone by then, and its children are stopped afterwards.
    ///
    /// # Errors
    /// An error fails the actor, unless it has failed already.
    fn on_stop(&mut self, cx: &mut ActorContext<Self>) -> Result<(), BoxError> {
        let _ = cx;
        Ok(())
    }

    /// Runs when a child has failed for good. By default the parent fails with it.
    ///
    /// # Errors
    /// An error fails the actor.
    fn on_child_failure(
        &mut self,
        error: ActorError,
        cx: &mut ActorContext<Self>,
    ) -> Result<(), BoxError> {
        let _ = cx;
        Err(error.into())
    }

    /// Runs when the source that was [registered](ActorContext::register) with `token` may be ready.
    ///
    /// # Errors
    /// An error fails the actor.
    #[cfg(feature = "io")]
    fn on_ready(
        &mut self,
        token: usize,
        readiness: Readiness,
        cx: &mut ActorContext<Self>,
    ) -> Result<(), BoxError> {
        let _ = (token, readiness, cx);
        Err("a registered source is ready; implement `Actor::on_ready` to handle it".into())
    }

    /// What an [`ActorError`] calls the message that failed. The default is the name of its type.
    ///
    /// This runs before every message, and its result is formatted only after a failure. So return
    /// something cheap, such as an id.
    fn describe(message: &Self::Message) -> impl fmt::Display + 'static {
        let _ = message;
        std::any::type_name::<Self::Message>()
    }
}

pub(super) type Closure<A> =
    Box<dyn FnOnce(&mut A, &mut ActorContext<A>) -> Result<(), BoxError> + Send>;
type Continuation<A> = Box<dyn FnOnce(&mut A, &mut ActorContext<A>) -> Result<(), BoxError>>;
type Callback<A> = Box<dyn FnMut(&mut A, Timestamp, &mut ActorContext<A>) -> Result<(), BoxError>>;

/// What an address sends. One queue keeps each sender's envelopes in order.
pub(super) enum Envelope<A: Actor> {
    Message(A::Message),
    Closure(Closure<A>),
}

/// What an actor has started.
pub(super) struct Work<A: Actor> {
    pub(super) posted: RefCell<VecDeque<Closure<A>>>,
    pub(super) futures: Futures<Continuation<A>>,
    pub(super) children: Children,
    timers: Option<Box<TimerService<Callback<A>>>>,
    #[cfg(feature = "io")]
    pub(super) sockets: OnceCell<Rc<ReadySources>>,
}

/// An actor's own mailbox, and its timers, futures, children and sockets.
pub struct ActorContext<A: Actor> {
    pub(super) shared: Arc<Shared<Envelope<A>>>,
    pub(super) scheduler: Rc<Scheduler>,
    pub(super) parent: Option<Arc<Family>>,
    /// Made on first use, since many actors only answer messages.
    pub(super) work: OnceCell<Box<Work<A>>>,
    /// The kind of a future that is spawned now.
    pub(super) spawns: Kind,
    /// The actor has run its last message and its futures of [`Kind::Work`], and takes no more posts or
    /// timers.
    pub(super) is_quiesced: bool,
    pub(super) stop_reason: Option<StopReason>,
}

impl<A: Actor> ActorContext<A> {
    /// The current processing time.
    pub fn now(&self) -> Timestamp {
        self.clock().now()
    }

    /// The actor's clock, on which its futures can [sleep](Clock::sleep).
    pub fn clock(&self) -> &Clock {
        &self.shared.clock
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
        self.timers().set(schedule, Box::new(callback))
    }

    /// See [`TimerService::cancel`].
    pub fn cancel_timer(&mut self, id: TimerId) -> bool {
        self.timers().cancel(id)
    }

    /// See [`TimerService::quiesce`].
    pub fn quiesce_timers(&mut self) -> Reply<()> {
        self.timers().quiesce()
    }

    /// Runs `closure` in the actor's next turn. Never blocks, however full its mailbox is.
    ///
    /// # Errors
    /// If the actor is stopping, and is done with its last message and the futures begun by then.
    pub fn post(
        &self,
        closure: impl FnOnce(&mut A, &mut Self) -> Result<(), BoxError> + Send + 'static,
    ) -> Result<(), SendError<()>> {
        if self.is_quiesced || self.stop_reason.is_some() {
            return Err(SendError::Closed(()));
        }
        self.work().posted.borrow_mut().push_back(Box::new(closure));
        self.shared.inbox.notify(Notice::Posted);
        Ok(())
    }

    /// Polls `future` on the actor's thread, between its messages, and gives the output to `then`.
    ///
    /// An actor that stops waits for its futures, up to its [grace](crate::ActorOptions::grace). One
    /// that fails or is cancelled drops them.
    ///
    /// # Errors
    /// In `on_stop`, or if the actor has [too many](crate::ActorOptions::max_futures).
    pub fn spawn_future<F: Future + 'static>(
        &mut self,
        future: F,
        then: impl FnOnce(&mut A, F::Output, &mut Self) -> Result<(), BoxError> + 'static,
    ) -> Result<FutureId, FutureError> {
        if self.working_futures() >= self.shared.max_futures {
            return Err(FutureError::TooMany(self.working_futures()));
        }
        self.add_future(self.spawns, future, then)
    }

    /// Drops a future or a watch, whose callback then never runs. Returns whether it was under way.
    pub fn cancel_future(&mut self, id: FutureId) -> bool {
        self.work_mut().futures.cancel(id)
    }

    /// Refuses further messages. The actor runs those that it accepted, and then ends.
    pub fn stop(&self) {
        self.shared.inbox.close(StopReason::Stopped);
    }

    /// Why the actor is stopping. It is `None` outside [`on_stop`](Actor::on_stop).
    pub fn stop_reason(&self) -> Option<&StopReason> {
        self.stop_reason.as_ref()
    }

    pub(super) fn add_future<F: Future + 'static>(
        &mut self,
        kind: Kind,
        future: F,
        then: impl FnOnce(&mut A, F::Output, &mut Self) -> Result<(), BoxError> + 'static,
    ) -> Result<FutureId, FutureError> {
        if self.stop_reason.is_some() {
            return Err(FutureError::Stopped);
        }
        let future = Box::pin(async move {
            let output = future.await;
            Box::new(move |actor: &mut A, cx: &mut Self| then(actor, output, cx)) as Continuation<A>
        });
        let shared = Arc::clone(&self.shared);
        Ok(self.work_mut().futures.add(future, kind, |key| shared.notifier(Notice::Future(key))))
    }

    pub(super) fn working_futures(&self) -> usize {
        self.work.get().map_or(0, |work| work.futures.working())
    }

    pub(super) fn work(&self) -> &Work<A> {
        self.work.get_or_init(|| {
            Box::new(Work {
                posted: RefCell::default(),
                futures: Futures::new(),
                children: Children::default(),
                timers: None,
                #[cfg(feature = "io")]
                sockets: OnceCell::new(),
            })
        })
    }

    pub(super) fn work_mut(&mut self) -> &mut Work<A> {
        self.work();
        self.work.get_mut().expect("the work was just made")
    }

    pub(super) fn timers(&mut self) -> &mut TimerService<Callback<A>> {
        if self.work().timers.is_none() {
            let waker = self.shared.notifier(Notice::Timers);
            let mut timers = TimerService::new(self.clock().clone(), waker);
            if self.stop_reason.is_some() {
                timers.shutdown();
            } else if self.is_quiesced {
                timers.quiesce();
            }
            self.work_mut().timers = Some(Box::new(timers));
        }
        self.work_mut().timers.as_mut().expect("the timers were just made")
    }

    /// Follows the last message. Once no future needs them, this ends posts and timers.
    pub(super) fn wind_down(&mut self) {
        self.spawns = Kind::Late;
        self.is_quiesced = !self.has_work_from_mail();
        let timers = self.work.get_mut().and_then(|work| work.timers.as_mut());
        if let Some(timers) = timers.filter(|_| self.is_quiesced) {
            timers.quiesce();
        }
    }

    pub(super) fn has_work_from_mail(&self) -> bool {
        self.work.get().is_some_and(|work| work.futures.count(Kind::Work) > 0)
    }

    /// Makes the context fit for the state that a restart has built.
    pub(super) fn reopen(&mut self) {
        (self.spawns, self.is_quiesced, self.stop_reason) = (Kind::Work, false, None);
        if let Some(work) = self.work.get_mut() {
            work.children.disown();
            work.timers = None;
            #[cfg(feature = "io")]
            work.sockets.take();
        }
    }

    /// Takes the actor's posts, futures and timers, to be dropped, and counts the first two.
    pub(super) fn take_unfinished(&mut self) -> (usize, impl Sized + use<A>) {
        let taken = self.work.get_mut().map(|work| {
            (
                work.posted.take(),
                mem::replace(&mut work.futures, Futures::new()),
                work.timers.take(),
            )
        });
        (taken.as_ref().map_or(0, |(posted, futures, _)| posted.len() + futures.working()), taken)
    }
}

impl<A: Actor> fmt::Debug for ActorContext<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActorContext").field("actor", &self.shared.name).finish_non_exhaustive()
    }
}
