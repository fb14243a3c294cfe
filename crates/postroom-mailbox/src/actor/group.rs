//! Many actors on one thread.

use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::{fmt, io};

use super::address::Address;
use super::context::Actor;
use super::exit::{ActorError, guarded};
use super::family::Family;
use super::life::Life;
use super::options::ActorOptions;
use super::scheduler::Scheduler;
use super::supervisor::Build;
use crate::sync::pause_unless;
use crate::time::Clock;

/// Actors that take turns on this thread, each with a mailbox of its own. Dropping it cancels them,
/// and does not wait for children on other threads: to do that, [join](Address::join) their parent.
///
/// A turn is at most 128 messages, after which every other actor that has work gets one. An idle
/// actor costs no time.
pub struct ActorGroup {
    pub(super) scheduler: Rc<Scheduler>,
    clock: Clock,
}

impl ActorGroup {
    /// A group with no actors, on the system's clock.
    pub fn new() -> Self {
        Self::with_clock(Clock::system())
    }

    /// A group whose actors are on `clock`, unless their options name another.
    pub fn with_clock(clock: Clock) -> Self {
        Self { scheduler: Rc::new(Scheduler::new()), clock }
    }

    /// Builds an actor now. It starts in the next round of [`run`](Self::run) or [`step`](Self::step).
    ///
    /// # Errors
    /// If `build` fails or panics.
    pub fn spawn<A: Actor>(
        &self,
        options: ActorOptions,
        build: impl Build<A>,
    ) -> Result<Address<A>, ActorError> {
        spawn_on(&self.scheduler, options.inherit(&self.clock), build, None)
    }

    /// Runs the actors until all have ended. One that fails does not end the others.
    ///
    /// # Errors
    /// The first failure for good of an actor with no parent, or if sockets cannot be polled.
    pub fn run(self) -> Result<(), ActorError> {
        loop {
            if self.scheduler.round() {
                pause_unless(|| false);
            }
            if let Poll::Ready(outcome) = self.outcome() {
                return outcome;
            }
            self.scheduler.wait().map_err(|error| self.abort(error))?;
        }
    }

    /// Gives a turn to each actor that has work, and never blocks. While any lives this is pending,
    /// and `waker` is woken when there is more to do, which may be at once. While any has a socket, it
    /// is also woken every millisecond.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn step(&mut self, waker: &Waker) -> Poll<Result<(), ActorError>> {
        self.scheduler.round();
        let outcome = self.outcome();
        self.scheduler.wake_when_due(waker).map_err(|error| self.abort(error))?;
        outcome
    }

    /// Runs rounds until no actor has work. With a [`ManualClock`](crate::ManualClock) and no other
    /// thread, the same program then runs in the same order every time.
    ///
    /// # Errors
    /// As [`run`](Self::run), without waiting for the other actors to end.
    pub fn run_until_idle(&mut self) -> Result<(), ActorError> {
        while self.step(Waker::noop())?.is_pending() && self.scheduler.run_queue.has_keys() {}
        self.scheduler.failure.take().map_or(Ok(()), Err)
    }

    fn outcome(&self) -> Poll<Result<(), ActorError>> {
        match self.scheduler.len() {
            0 => Poll::Ready(self.scheduler.failure.take().map_or(Ok(()), Err)),
            _ => Poll::Pending,
        }
    }

    fn abort(&self, error: io::Error) -> ActorError {
        self.scheduler.abort_all();
        ActorError::new("group", format!("cannot poll the thread's sockets: {error}"))
    }
}

pub(super) fn spawn_on<A: Actor>(
    scheduler: &Rc<Scheduler>,
    options: ActorOptions,
    build: impl Build<A>,
    parent: Option<Arc<Family>>,
) -> Result<Address<A>, ActorError> {
    let built = guarded(|| build.build()).map_err(|cause| ActorError::new(&options.name, cause))?;
    Ok(Life::begin(scheduler, options, built, parent))
}

impl Default for ActorGroup {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for ActorGroup {
    fn drop(&mut self) {
        self.scheduler.abort_all();
    }
}

impl fmt::Debug for ActorGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActorGroup").field("actors", &self.scheduler.len()).finish_non_exhaustive()
    }
}
