//! How an actor is set up.

use std::time::Duration;

use crate::time::Clock;

/// How an actor is set up.
#[derive(Debug, Clone)]
pub struct ActorOptions {
    pub(super) name: String,
    pub(super) capacity: usize,
    pub(super) clock: Option<Clock>,
    pub(super) max_futures: usize,
    pub(super) grace: Duration,
}

impl ActorOptions {
    /// The defaults, with the name that the actor's errors carry, and its thread if it has its own.
    pub fn named(name: impl Into<String>) -> Self {
        let (name, grace) = (name.into(), Duration::from_secs(10));
        Self { name, capacity: 4096, clock: None, max_futures: 65_536, grace }
    }

    /// How many messages and closures may wait before senders do. The default is 4,096. Those that
    /// are about to run, up to a 32nd of this, no longer count.
    #[must_use]
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// The clock behind the actor's timers, its backoff and the deadlines of calls to it. The default
    /// is its parent's or its group's, or else the system's.
    #[must_use]
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock: Some(clock), ..self }
    }

    /// How many futures the actor may have under way. The default is 65,536.
    #[must_use]
    pub fn max_futures(self, max_futures: usize) -> Self {
        Self { max_futures, ..self }
    }

    /// How long a stopping actor waits for its futures, once it has run its last message. It then
    /// ends as cancelled. The default is 10 seconds.
    #[must_use]
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    pub(super) fn inherit(mut self, clock: &Clock) -> Self {
        self.clock.get_or_insert_with(|| clock.clone());
        self
    }
}
