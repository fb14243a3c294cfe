//! How an actor ended.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use crate::failure::{BoxError, Panicked};

pub(super) type Exit = Result<ActorExit, ActorError>;

/// How an actor ended, when it did not fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ActorExit {
    /// It ran everything that it had accepted.
    Stopped,
    /// It was cancelled, or its futures outlasted its [grace](crate::ActorOptions::grace).
    #[non_exhaustive]
    Cancelled {
        /// How many accepted messages and closures never ran, and futures never finished.
        dropped: usize,
    },
}

/// Why an actor's [`on_stop`](crate::Actor::on_stop) is running.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum StopReason {
    /// It was asked to stop, by itself or through an address.
    Stopped,
    /// Its last address was dropped.
    Unreachable,
    /// Its parent ended, or is about to be restarted.
    ParentEnded,
    /// It was cancelled, or its futures outlasted its [grace](crate::ActorOptions::grace).
    Cancelled,
    /// It failed, and another will be built in its place.
    Restarting(ActorError),
    /// It failed for good.
    Failed(ActorError),
}

/// A failure of user code, and the message that it was handling, if any.
pub(super) struct Fault {
    pub(super) cause: BoxError,
    pub(super) message: Option<String>,
}

impl From<BoxError> for Fault {
    fn from(cause: BoxError) -> Self {
        Self { cause, message: None }
    }
}

/// Runs user code, whose panic is an error like any other.
#[inline]
pub(super) fn guarded<T, E: From<BoxError>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    Panicked::catch(work).unwrap_or_else(|panic| Err(BoxError::from(panic).into()))
}

/// Why an actor failed.
#[derive(Debug, Clone)]
pub struct ActorError(Arc<Failure>);

#[derive(Debug)]
struct Failure {
    actor: String,
    cause: BoxError,
    message: Option<String>,
    dropped: usize,
    restarts: u32,
}

impl ActorError {
    /// An error that cost no mail.
    pub(super) fn new(actor: &str, cause: impl Into<BoxError>) -> Self {
        Self::with(actor, cause.into().into(), 0, 0)
    }

    pub(super) fn with(actor: &str, fault: Fault, dropped: usize, restarts: u32) -> Self {
        let Fault { cause, message } = fault;
        Self(Arc::new(Failure { actor: actor.to_owned(), cause, message, dropped, restarts }))
    }

    /// The actor's name.
    pub fn actor(&self) -> &str {
        &self.0.actor
    }

    /// The error that user code returned, or a [`Panicked`].
    pub fn cause(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.0.cause
    }

    /// The message that the actor failed on, as it [describes](crate::Actor::describe) it.
    pub fn failed_message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    /// How many accepted messages and closures never ran, and futures never finished.
    pub fn dropped(&self) -> usize {
        self.0.dropped
    }

    /// How many restarts in a row came before this failure.
    pub fn restarts(&self) -> u32 {
        self.0.restarts
    }
}

impl fmt::Display for ActorError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "actor `{}` failed", self.actor())?;
        if let Some(message) = self.failed_message() {
            write!(f, " on the message `{message}`")?;
        }
        if self.restarts() > 0 {
            write!(f, " after restart {}", self.restarts())?;
        }
        write!(f, ": {}", self.cause())
    }
}

impl Error for ActorError {}
