//! How an actor is built, and when it is built again. Reads no clock.

use std::fmt;
use std::time::Duration;

use crate::failure::BoxError;

/// An actor's first state, and what builds the later ones.
pub(super) type Built<A> = (A, Option<Box<Supervisor<A>>>);

/// What builds an actor: a closure that returns `Result<A, BoxError>`, or a [`Supervised`] one.
#[diagnostic::on_unimplemented(
    note = "pass a closure such as `|| Ok(actor)`, or `Supervised::new(|| Ok(actor))`"
)]
pub trait Build<A> {
    #[doc(hidden)]
    fn build(self) -> Result<Built<A>, BoxError>;
}

impl<A, F: FnOnce() -> Result<A, BoxError>> Build<A> for F {
    fn build(self) -> Result<Built<A>, BoxError> {
        Ok((self()?, None))
    }
}

/// A factory from which an actor is built anew when it fails, behind the same address.
///
/// The mail that was queued is kept, and senders wait for room as ever. The message that failed is
/// not run again: it is logged, and given to `on_stop` in [`StopReason::Restarting`](crate::StopReason).
/// If the factory fails the first time, spawning does. Later that counts as a failure of the actor.
pub struct Supervised<F> {
    factory: F,
    policy: Policy,
}

#[derive(Debug, Clone, Copy)]
struct Policy {
    limit: u32,
    first_backoff: Duration,
    longest_backoff: Duration,
    reset_after: Duration,
}

impl<F> Supervised<F> {
    /// Restarts up to 10 times in a row, after 10 ms at first and 5 s at most.
    pub fn new<A>(factory: F) -> Self
    where
        F: FnMut() -> Result<A, BoxError>,
    {
        let policy = Policy {
            limit: 10,
            first_backoff: Duration::from_millis(10),
            longest_backoff: Duration::from_secs(5),
            reset_after: Duration::from_secs(60),
        };
        Self { factory, policy }
    }

    /// How many restarts there may be in a row. The failure after them is final.
    #[must_use]
    pub fn limit(mut self, restarts: u32) -> Self {
        self.policy.limit = restarts;
        self
    }

    /// Waits `first` before the first restart of a row, and twice as long each time up to `longest`.
    #[must_use]
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        (self.policy.first_backoff, self.policy.longest_backoff) = (first, longest);
        self
    }

    /// How long the actor must run without failing for a row of restarts to end. The default is a minute.
    #[must_use]
    pub fn reset_after(mut self, healthy: Duration) -> Self {
        self.policy.reset_after = healthy;
        self
    }
}

impl<A, F: FnMut() -> Result<A, BoxError> + 'static> Build<A> for Supervised<F> {
    fn build(self) -> Result<Built<A>, BoxError> {
        let Self { mut factory, policy } = self;
        let (actor, factory) = (factory()?, Box::new(factory));
        Ok((
            actor,
            Some(Box::new(Supervisor { factory, policy, restarts: 0, running_since: None })),
        ))
    }
}

impl<F> fmt::Debug for Supervised<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Supervised").field("policy", &self.policy).finish_non_exhaustive()
    }
}

/// One actor's factory, and its row of restarts. Times are on the clock's monotonic scale.
pub struct Supervisor<A> {
    factory: Box<dyn FnMut() -> Result<A, BoxError>>,
    policy: Policy,
    restarts: u32,
    /// When the last restart was through `on_start`. A start that is slow to fail is not health.
    running_since: Option<Duration>,
}

impl<A> Supervisor<A> {
    /// Returns the restarts in a row before this failure, and the wait before another if there is one.
    pub(super) fn on_failure(&mut self, now: Duration) -> (u32, Option<Duration>) {
        let Policy { limit, first_backoff, longest_backoff, reset_after } = self.policy;
        if self.running_since.take().is_some_and(|since| now - since >= reset_after) {
            self.restarts = 0;
        }
        let backoff = first_backoff.saturating_mul(2u32.saturating_pow(self.restarts));
        (self.restarts, (self.restarts < limit).then_some(backoff.min(longest_backoff)))
    }

    pub(super) fn restart(&mut self) -> Result<A, BoxError> {
        self.restarts += 1;
        (self.factory)()
    }

    pub(super) fn on_started(&mut self, now: Duration) {
        self.running_since = Some(now);
    }
}

impl<A> fmt::Debug for Supervisor<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Supervisor").field("restarts", &self.restarts).finish_non_exhaustive()
    }
}
