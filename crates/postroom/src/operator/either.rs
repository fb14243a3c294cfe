//! A record of one of two types.

use serde::{Deserialize, Serialize};

/// A record from one of two [connected](crate::Stream::connect) streams, or for one of two outputs.
///
/// An operator with a side output gives its main output as `Left`, and the side output as `Right`
/// for [`divert`](crate::Stream::divert).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Either<L, R> {
    /// From the first stream, or for the main output.
    Left(L),
    /// From the second stream, or for the side output.
    Right(R),
}

impl<L, R> Either<L, R> {
    /// The record, if it is a left one.
    pub fn left(self) -> Option<L> {
        match self {
            Self::Left(left) => Some(left),
            Self::Right(_) => None,
        }
    }

    /// The record, if it is a right one.
    pub fn right(self) -> Option<R> {
        match self {
            Self::Left(_) => None,
            Self::Right(right) => Some(right),
        }
    }

    /// Borrows the record.
    pub fn as_ref(&self) -> Either<&L, &R> {
        match self {
            Self::Left(left) => Either::Left(left),
            Self::Right(right) => Either::Right(right),
        }
    }

    /// Hands the record to the closure for its side.
    pub fn either<T>(self, on_left: impl FnOnce(L) -> T, on_right: impl FnOnce(R) -> T) -> T {
        match self {
            Self::Left(left) => on_left(left),
            Self::Right(right) => on_right(right),
        }
    }
}
