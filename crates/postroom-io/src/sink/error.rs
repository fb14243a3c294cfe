//! Why output could not be written.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why a [`FileSink`](crate::FileSink) failed. Its message has the file, the cause and the remedy.
///
/// When it fails a task, downcast [`TaskError::cause`](postroom::TaskError::cause) to get it.
#[derive(thiserror::Error)]
#[error("{}: {kind}", path.display())]
pub struct WriteError {
    path: PathBuf,
    kind: WriteErrorKind,
}

impl WriteError {
    #[cold]
    pub(super) fn new(path: &Path, kind: WriteErrorKind) -> Self {
        Self { path: path.to_owned(), kind }
    }

    /// For `map_err`.
    pub(super) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::new(path, WriteErrorKind::Io { action, cause })
    }

    /// What went wrong.
    pub fn kind(&self) -> &WriteErrorKind {
        &self.kind
    }

    /// The file at fault, or else the folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it might pass with nobody's help.
    pub(super) fn is_transient(&self) -> bool {
        use io::ErrorKind::{IsADirectory, NotADirectory, PermissionDenied, ReadOnlyFilesystem};
        let WriteErrorKind::Io { cause, .. } = &self.kind else { return false };
        !matches!(
            cause.kind(),
            IsADirectory | NotADirectory | PermissionDenied | ReadOnlyFilesystem
        )
    }
}

/// The message, since this is what `main` and `unwrap` print.
impl fmt::Debug for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The cause of a [`WriteError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteErrorKind {
    /// The file system refused or failed.
    #[error("cannot {action}: {cause}; {}, then run again", remedy(cause))]
    #[non_exhaustive]
    Io {
        /// What was being done.
        action: &'static str,
        /// What the file system said.
        cause: io::Error,
    },
    /// Something else has locked the folder.
    #[error(
        "the folder is in use by another process, sink or checkpoint store; stop that one, or \
         give this sink a folder of its own"
    )]
    Locked,
    /// The sink has no restored state, but the folder has committed output.
    #[error(
        "this is an earlier run's output, which a start with no checkpoint would duplicate; \
         restore that run's checkpoint, use an empty folder, or say `allow_existing_files()`"
    )]
    ExistingOutput,
    /// A file that the checkpoint counts on is neither unfinished nor committed.
    #[error(
        "the file is missing, and so is its unfinished form; put it back, or say \
         `allow_missing_files()` if a reader takes committed files away"
    )]
    Missing,
    /// An unfinished file was cut short or added to.
    #[error(
        "the file had {saved} bytes at the checkpoint but now has {found}; put the original \
         back, or start again with an empty folder and no checkpoint"
    )]
    #[non_exhaustive]
    Resized {
        /// Its size at the checkpoint.
        saved: u64,
        /// Its size now.
        found: u64,
    },
    /// A record could not be serialised. None of it was written.
    #[error("cannot serialise a record: {reason}; change its type, or filter it out")]
    #[non_exhaustive]
    Record {
        /// What its `Serialize`, or the format, said.
        reason: String,
    },
    /// A level of partitions has a name or a time zone that cannot be used, or would hide a field.
    #[error("cannot partition by `{name}`: {reason}")]
    #[non_exhaustive]
    Partition {
        /// The name of the level.
        name: String,
        /// What is wrong, and the remedy.
        reason: String,
    },
}

fn remedy(cause: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    match cause.kind() {
        StorageFull | QuotaExceeded => "free some space",
        FileTooLarge => "lower `roll_at_bytes`",
        PermissionDenied | ReadOnlyFilesystem => "make the folder writable",
        AlreadyExists | NotADirectory => "give the path of a folder",
        _ => "check the folder and its disk",
    }
}
