//! Why a value was refused. Each error hands the value back.

use std::fmt;

const CLOSED: &str = "the receiving task has stopped or is stopping; join it to learn why";

/// Why a send that waits for room did not happen.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError<T> {
    /// The receiver accepts nothing more.
    #[error("{CLOSED}")]
    Closed(T),
    /// The lane is full, and the thread that would have waited is the one that must empty it.
    #[error("the lane is full and this thread is its reader; use `try_send` or a larger lane")]
    OwnThread(T),
    /// An actor's mailbox is full, and its thread is waiting for this one.
    #[error("the mailbox is full and its actor is waiting for this thread; use `send_async`")]
    Deadlock(T),
}

/// Why a send that never waits did not happen.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TrySendError<T> {
    /// The receiver accepts nothing more.
    #[error("{CLOSED}")]
    Closed(T),
    /// The lane has no room now.
    #[error("the lane is full; try again later, or use `send` to wait for room")]
    Full(T),
}

/// Why a send that waits for a limited time did not happen.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendTimeoutError<T> {
    /// The receiver accepts nothing more.
    #[error("{CLOSED}")]
    Closed(T),
    /// The lane stayed full.
    #[error("the lane stayed full until the timeout; its reader is slow or blocked")]
    Timeout(T),
}

macro_rules! hands_back_the_value {
    ($error:ident: $($variant:ident),+) => {
        impl<T> $error<T> {
            /// The value that was refused.
            pub fn into_inner(self) -> T {
                match self {
                    $(Self::$variant(value))|+ => value,
                }
            }

            /// The same error around another value.
            pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> $error<U> {
                match self {
                    $(Self::$variant(value) => $error::$variant(convert(value))),+
                }
            }
        }

        // By hand, so that it is an error whether or not the value is `Debug`.
        impl<T> fmt::Debug for $error<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant(_) => write!(f, "{}(..)", stringify!($variant))),+
                }
            }
        }
    };
}

hands_back_the_value!(SendError: Closed, OwnThread, Deadlock);
hands_back_the_value!(TrySendError: Closed, Full);
hands_back_the_value!(SendTimeoutError: Closed, Timeout);
