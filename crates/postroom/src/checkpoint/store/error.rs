//! Why a checkpoint could not be taken or found.

use std::io;
use std::time::Duration;

use postroom_mailbox::{BoxError, Panicked};

use crate::checkpoint::format::{CheckpointName, FormatError};

/// Why a checkpoint could not be taken or read. Earlier checkpoints are unharmed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// The store returned an error, or panicked.
    #[error("cannot {action} {file}: {cause}; {}, then run again", remedy(.cause))]
    #[non_exhaustive]
    Store {
        /// What was being done.
        action: &'static str,
        /// The file or store that it was done to.
        file: String,
        /// An [`std::io::Error`] or a [`Panicked`](crate::Panicked).
        cause: BoxError,
    },
    /// Another task writes to the store.
    #[error(
        "{location} is in use by another process or task; stop that one, or use another location"
    )]
    #[non_exhaustive]
    Locked {
        /// Where the store is.
        location: String,
    },
    /// Another process has taken the store over. This is never tolerated, and a job does not restart.
    #[error(
        "{location} was taken over by another process, or emptied, so this one has stopped; start it \
         again only if no other should be running"
    )]
    #[non_exhaustive]
    Fenced {
        /// Where the store is.
        location: String,
    },
    /// The store did not answer in time.
    #[error(
        "{file} was not {action} within {timeout:?}; check the store, or raise \
         `Checkpoints::timeout`, then run again"
    )]
    #[non_exhaustive]
    StoreTimedOut {
        /// What was being waited for.
        action: &'static str,
        /// The file or store.
        file: String,
        /// The time allowed.
        timeout: Duration,
    },
    /// An operator kept the barrier waiting for too long.
    #[error(
        "the barrier of {checkpoint} did not get past `{operator}` within {timeout:?}; unblock it \
         or what follows it, or raise `Checkpoints::timeout`"
    )]
    #[non_exhaustive]
    BarrierTimedOut {
        /// The checkpoint.
        checkpoint: CheckpointName,
        /// The operator at which the barrier waited.
        operator: String,
        /// The time allowed.
        timeout: Duration,
    },
    /// A [`Committer`](crate::host::Committer) returned an error, or panicked.
    #[error("the committer failed: {cause}")]
    #[non_exhaustive]
    Committer {
        /// Its error, or a [`Panicked`](crate::Panicked).
        cause: BoxError,
    },
    /// A [`Committer`](crate::host::Committer) is new to the store, or has lost commits. Going by
    /// its answer would write committed output again.
    #[error(
        "the committer does not know {checkpoint} or the one before it; start once with \
         `RestoreFrom::Rewind` and the checkpoint to carry on from"
    )]
    #[non_exhaustive]
    CommitterBehind {
        /// The newest checkpoint that it does not account for.
        checkpoint: CheckpointName,
    },
    /// The commit failed, but may have taken effect. The task must not guess, so it fails, unless
    /// this was a savepoint.
    #[error("{checkpoint} may or may not have been published, so nothing was deleted: {cause}")]
    #[non_exhaustive]
    OutcomeUnknown {
        /// The checkpoint.
        checkpoint: CheckpointName,
        /// What went wrong.
        cause: Box<CheckpointError>,
    },
    /// The checkpoint that was asked for is not in the store.
    #[error("{location} has no {wanted}; check the location, or choose another `RestoreFrom`")]
    #[non_exhaustive]
    NotFound {
        /// Where the store is.
        location: String,
        /// What was asked for.
        wanted: String,
    },
    /// A savepoint has this name already.
    #[error("{file} exists already; choose another name, or delete that savepoint's two files")]
    #[non_exhaustive]
    SavepointExists {
        /// Its manifest.
        file: String,
    },
    /// An earlier process began a savepoint of this name, and could still write to it.
    #[error(
        "an earlier process began a savepoint of this name; choose another, or delete {file} once \
         that process has ended"
    )]
    #[non_exhaustive]
    SavepointBegun {
        /// The file by which it holds the name.
        file: String,
    },
    /// A savepoint cannot have this name.
    #[error("{name:?} cannot name a savepoint; use 1 to 100 of a-z, 0-9, `-`, `_` and `.`")]
    #[non_exhaustive]
    BadName {
        /// The name.
        name: String,
    },
    /// The checkpoint has state that no operator took.
    #[error(
        "the snapshot has state for `{operator}`, but no operator has that name; if it was renamed say \
         `formerly(\"{operator}\")` after it, and if it was removed say \
         `without_state_of(\"{operator}\")`"
    )]
    #[non_exhaustive]
    Unclaimed {
        /// The name that it was saved under.
        operator: String,
    },
    /// What was given to a [`Publisher`](crate::host::Publisher) could not have been restored.
    #[error("the checkpoint was not published, because {problem}")]
    #[non_exhaustive]
    Parts {
        /// What is wrong, and what to do.
        problem: String,
    },
    /// A [`TwoPhaseSink`](crate::TwoPhaseSink) still could not commit on its last retry.
    #[error(
        "a commit failed {tries} times, and is tried again when the task is restarted: {cause}"
    )]
    #[non_exhaustive]
    CommitFailed {
        /// How often it was tried.
        tries: u32,
        /// The error of the last try.
        cause: BoxError,
    },
    /// A file is damaged, or too new.
    #[error(transparent)]
    Format(#[from] FormatError),
}

impl CheckpointError {
    pub(crate) fn is_fenced(&self) -> bool {
        matches!(self, Self::Fenced { .. })
    }
}

fn remedy(cause: &BoxError) -> &'static str {
    match cause.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
            "free space or mend the store"
        }
        _ => "mend the store",
    }
}

/// Where a store is, for errors.
#[derive(Debug, Clone)]
pub(crate) struct Location(pub(super) String);

impl Location {
    /// The full name of a file, or with `None` that of the store itself.
    pub(crate) fn of(&self, file: Option<&str>) -> String {
        file.map_or_else(
            || self.0.clone(),
            |file| format!("{}/{file}", self.0.trim_end_matches('/')),
        )
    }

    /// Runs the store's code, whose panic is an error like any other.
    pub(super) fn attempt<T>(
        &self,
        action: &'static str,
        file: Option<&str>,
        work: impl FnOnce() -> io::Result<T>,
    ) -> Result<T, CheckpointError> {
        let cause: BoxError = match Panicked::catch(work) {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error.into(),
            Err(panic) => panic.into(),
        };
        Err(CheckpointError::Store { action, file: self.of(file), cause })
    }
}
