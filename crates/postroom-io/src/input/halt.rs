//! Why a read gave no row.

use std::io;

use crate::error::{Fault, ReadErrorKind};

/// What a read gives in place of a row. It is an `Error` so that it can pass through a decoder.
#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
pub(crate) enum Halt {
    /// The reader has done enough for one poll, and can go on at once.
    Busy,
    /// More has to be written first.
    Waiting,
    Ended,
    /// One row is bad, and reading can go on after it.
    Bad(Fault),
    /// The input is of no further use.
    Failed(Fault),
}

impl Halt {
    /// Makes a bad row the end of the input.
    pub(crate) fn fatal(self) -> Self {
        if let Self::Bad(fault) = self { Self::Failed(fault) } else { self }
    }

    /// Whether the input failed because it was changed, so that its rows may be in another file.
    pub(crate) fn is_change(&self) -> bool {
        use ReadErrorKind::{Overwritten, Replaced, RowsMissed, Shortened, UnclearOrder};

        matches!(self, Self::Failed(fault) if matches!(
            fault.kind(),
            Overwritten | Replaced | RowsMissed { .. } | Shortened { .. } | UnclearOrder { .. }
        ))
    }
}

impl From<ReadErrorKind> for Halt {
    fn from(kind: ReadErrorKind) -> Self {
        Self::Failed(Fault::new(kind))
    }
}

/// A decoder keeps its state when a read would block, so a pause is passed on as that.
impl From<Halt> for io::Error {
    fn from(halt: Halt) -> Self {
        let is_pause = matches!(halt, Halt::Busy | Halt::Waiting);
        Self::new(if is_pause { io::ErrorKind::WouldBlock } else { io::ErrorKind::Other }, halt)
    }
}
