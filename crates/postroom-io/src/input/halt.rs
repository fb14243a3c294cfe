//! Why there is nothing to give just now.

use std::io;

use crate::ReadErrorKind;
use crate::bad_row::Fault;

/// Whatever a read gives in place of what was asked for.
#[derive(Debug)]
pub(crate) enum Halt {
    /// It has done enough for one poll, and can go on at once.
    Busy,
    /// More has to be written first.
    Waiting,
    Ended,
    /// One row is bad, and reading can go on after it.
    Bad(Box<Refused>),
    /// The input is of no further use. The number is the line at fault, if one is.
    Failed(Fault, Option<u64>),
}

#[derive(Debug)]
pub(crate) struct Refused {
    pub(crate) fault: Fault,
    pub(crate) line: u64,
    pub(crate) text: String,
}

impl Halt {
    /// Makes a bad row the end of the input.
    pub(crate) fn fatal(self) -> Self {
        match self {
            Self::Bad(row) => Self::Failed(row.fault, Some(row.line)),
            other => other,
        }
    }
}

impl From<ReadErrorKind> for Halt {
    fn from(kind: ReadErrorKind) -> Self {
        Self::Failed(Fault::new(kind), None)
    }
}

/// How a [`Halt`] gets through a decoder, which keeps its state when a read would block.
#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
pub(super) enum Interruption {
    Busy,
    Waiting,
    Failed(ReadErrorKind),
}

impl From<Interruption> for io::Error {
    fn from(interruption: Interruption) -> Self {
        let has_failed = matches!(interruption, Interruption::Failed(_));
        let kind = if has_failed { io::ErrorKind::Other } else { io::ErrorKind::WouldBlock };
        Self::new(kind, interruption)
    }
}

impl Interruption {
    pub(super) fn into_halt(self) -> Halt {
        match self {
            Self::Busy => Halt::Busy,
            Self::Waiting => Halt::Waiting,
            Self::Failed(kind) => kind.into(),
        }
    }
}
