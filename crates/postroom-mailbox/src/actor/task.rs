//! The loop that runs an actor.

use std::fmt;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::address::Address;
use super::context::{Actor, ActorContext, Envelope, Mail, Shared};
use super::exit::{ActorError, ActorExit};
use crate::failure::{BoxError, Panicked};
use crate::lane::{Receiver, lane};
use crate::mailbox::Mailbox;
use crate::reply::{Responder, reply, reply_from};
use crate::time::{Clock, TimerService};

type Exit = Result<ActorExit, ActorError>;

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

/// Starts a thread that builds an actor and runs it. Built there, the actor need not be `Send`.
///
/// # Errors
/// If the thread cannot be started, or `build` fails or panics.
pub fn spawn_actor<A: Actor>(
    options: ActorOptions,
    build: impl FnOnce() -> Result<A, BoxError> + Send + 'static,
) -> Result<Address<A>, ActorError> {
    let name = options.name.clone();
    let failed = |cause: BoxError| ActorError::new(&name, cause, 0);
    let (built, address) = reply();
    let run = move || match Panicked::catch(build).unwrap_or_else(|panic| Err(panic.into())) {
        Ok(actor) => {
            let (task, address) = ActorTask::new(options, actor);
            built.send(Ok(address));
            // The outcome goes to whoever joins.
            let _ = task.run();
        }
        Err(cause) => built.send(Err(cause)),
    };
    let thread = std::thread::Builder::new().name(name.replace('\0', ""));
    thread.spawn(run).map_err(|error| failed(error.into()))?;
    address.wait().map_err(|error| failed(error.into()))?.map_err(failed)
}

enum Turn {
    Again,
    Stopped,
    Cancelled,
}

/// An actor and its mailbox, to run on this thread or step by step. Dropping it cancels the actor.
///
/// ```
/// use std::task::Waker;
/// use std::time::Duration;
/// use postroom_mailbox::{Actor, ActorContext, ActorOptions, ActorTask, BoxError, ManualClock, Schedule};
///
/// /// Whether the tea is ready.
/// struct Tea(bool);
///
/// impl Actor for Tea {
///     type Message = Duration;
///
///     fn on_message(&mut self, steep: Duration, cx: &mut ActorContext<Self>) -> Result<(), BoxError> {
///         cx.set_timer(Schedule::after(steep), |tea, _, _| Ok(tea.0 = true))?;
///         Ok(())
///     }
/// }
///
/// let (clock, steep) = (ManualClock::new(), Duration::from_secs(180));
/// let (mut task, tea) = ActorTask::new(ActorOptions::named("tea").clock(clock.clock()), Tea(false));
/// tea.send(steep)?;
/// assert!(task.step(Waker::noop()).is_pending());
/// clock.advance(steep);
/// let ready = tea.call(|tea, _| tea.0);
/// assert!(task.step(Waker::noop()).is_pending());
/// assert_eq!(ready.wait(), Ok(true));
/// # Ok::<(), postroom_mailbox::BoxError>(())
/// ```
pub struct ActorTask<A: Actor> {
    /// The actor, and where to report how it ended. `None` once it has.
    live: Option<(A, Responder<Exit>)>,
    started: bool,
    cx: ActorContext<A>,
    mailbox: Mailbox<Mail<A>>,
    envelopes: Receiver<Envelope<A>>,
}

impl<A: Actor> ActorTask<A> {
    /// Gives `actor` a mailbox. Nothing runs until [`run`](Self::run) or [`step`](Self::step).
    pub fn new(options: ActorOptions, actor: A) -> (Self, Address<A>) {
        let mut mailbox = Mailbox::new();
        let (sender, envelopes) = lane(options.capacity);
        mailbox.attach(envelopes.control());
        let poster = mailbox.poster();
        let thread = std::thread::current().id();
        let (on_exit, exit) = reply_from(Some(thread));
        let cx = ActorContext {
            timers: TimerService::new(options.clock, poster.waker(|| Mail::Timers)),
            lane: sender.downgrade(),
            shared: Arc::new(Shared { name: options.name, thread, poster, exit }),
        };
        let address = cx.address();
        (Self { live: Some((actor, on_exit)), started: false, cx, mailbox, envelopes }, address)
    }

    /// Runs the actor on this thread until it ends.
    ///
    /// # Errors
    /// If the actor fails.
    pub fn run(mut self) -> Result<ActorExit, ActorError> {
        loop {
            if let Poll::Ready(exit) = self.advance() {
                return exit;
            }
            self.mailbox.wait();
        }
    }

    /// Runs one turn, and never blocks. While the actor lives this is pending, and `waker` is
    /// woken when there is more to do, which may be at once.
    ///
    /// # Errors
    /// If the actor fails.
    pub fn step(&mut self, waker: &Waker) -> Poll<Result<ActorExit, ActorError>> {
        let exit = self.advance();
        if exit.is_pending() && self.mailbox.poll_wait(waker).is_ready() {
            waker.wake_by_ref();
        }
        exit
    }

    fn advance(&mut self) -> Poll<Exit> {
        match Panicked::catch(|| self.turn()).unwrap_or_else(|panic| Err(panic.into())) {
            Ok(Turn::Again) => return Poll::Pending,
            last => self.end(last),
        }
        Poll::Ready(self.cx.address().join())
    }

    fn turn(&mut self) -> Result<Turn, BoxError> {
        let Self { live, started, cx, mailbox, envelopes } = self;
        let Some((actor, _)) = live else { return Ok(Turn::Stopped) };
        if !std::mem::replace(started, true) {
            actor.on_start(cx)?;
        }
        let last = envelopes.is_exhausted();
        if last {
            cx.timers.quiesce();
            mailbox.quiesce();
        }
        mailbox.begin_turn();
        while let Some(mail) = mailbox.next_in_turn() {
            match mail {
                Mail::Closure(closure) => closure(actor, cx)?,
                Mail::Timers => fire_timers(actor, cx)?,
                Mail::Cancel => return Ok(Turn::Cancelled),
            }
        }
        for envelope in envelopes.drain() {
            match envelope {
                Envelope::Message(message) => actor.on_message(message, cx)?,
                Envelope::Closure(closure) => closure(actor, cx)?,
            }
            if mailbox.has_mail() {
                break;
            }
        }
        Ok(if last { Turn::Stopped } else { Turn::Again })
    }

    fn end(&mut self, last: Result<Turn, BoxError>) {
        let Some((mut actor, on_exit)) = self.live.take() else { return };
        self.cx.timers.shutdown();
        let dropped = self.drop_queued();
        let stopped = Panicked::catch(|| {
            let stopped = actor.on_stop(&mut self.cx);
            drop(actor);
            stopped
        });
        let stopped = stopped.unwrap_or_else(|panic| Err(panic.into()));
        on_exit.send(match last.and_then(|last| stopped.map(|()| last)) {
            Ok(Turn::Cancelled) => Ok(ActorExit::Cancelled { dropped }),
            Ok(_) => Ok(ActorExit::Stopped),
            Err(cause) => Err(ActorError::new(&self.cx.shared.name, cause, dropped)),
        });
    }

    /// Closes the mailbox, and counts the users' part of what it held.
    fn drop_queued(&mut self) -> usize {
        self.mailbox.quiesce();
        self.mailbox.begin_turn();
        let mail = std::iter::from_fn(|| self.mailbox.next_in_turn());
        mail.filter(|mail| matches!(mail, Mail::Closure(_))).count() + self.mailbox.close()
    }
}

fn fire_timers<A: Actor>(actor: &mut A, cx: &mut ActorContext<A>) -> Result<(), BoxError> {
    while let Some(mut firing) = cx.timers.next_firing() {
        let time = firing.time();
        firing.payload_mut()(actor, time, cx)?;
        cx.timers.complete(firing);
    }
    Ok(())
}

impl<A: Actor> Drop for ActorTask<A> {
    fn drop(&mut self) {
        self.end(Ok(Turn::Cancelled));
    }
}

impl<A: Actor> fmt::Debug for ActorTask<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActorTask").field("actor", &self.cx.shared.name).finish_non_exhaustive()
    }
}
