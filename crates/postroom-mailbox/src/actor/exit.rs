//! How an actor ended.

use std::error::Error;
use std::sync::Arc;

use crate::failure::BoxError;

/// How an actor ended, when it did not fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ActorExit {
    /// It ran everything that it had accepted.
    Stopped,
    /// It was cancelled.
    #[non_exhaustive]
    Cancelled {
        /// How many accepted messages and closures never ran.
        dropped: usize,
    },
}

/// Why an actor failed.
#[derive(Debug, Clone, thiserror::Error)]
#[error("actor `{actor}` failed: {cause}")]
pub struct ActorError {
    actor: String,
    cause: Arc<dyn Error + Send + Sync>,
    dropped: usize,
}

impl ActorError {
    pub(super) fn new(actor: &str, cause: BoxError, dropped: usize) -> Self {
        Self { actor: actor.to_owned(), cause: cause.into(), dropped }
    }

    /// The actor's name.
    pub fn actor(&self) -> &str {
        &self.actor
    }

    /// The error that user code returned, or a [`Panicked`](crate::Panicked).
    pub fn cause(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.cause
    }

    /// How many accepted messages and closures never ran.
    pub fn dropped(&self) -> usize {
        self.dropped
    }
}
