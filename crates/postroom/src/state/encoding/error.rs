//! The error of encoding and decoding, and the depth at which both give up.

use std::fmt::Display;

use serde::{de, ser};

/// How many containers, options and newtypes may enclose a value. Serde recurses once for each,
/// so this bounds the stack. Lowering it would make old checkpoints unreadable.
pub(super) const MAX_DEPTH: usize = 256;

pub(super) type Result<T, E = EncodingError> = std::result::Result<T, E>;

/// Why a key or value could not be encoded or decoded, and what to do about it.
///
/// Boxed, because every field of every entry returns a `Result` that could hold one.
#[derive(Debug, thiserror::Error)]
#[error("{}; {}", .0.cause, .0.remedy)]
pub(crate) struct EncodingError(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: String,
    remedy: &'static str,
}

impl EncodingError {
    #[cold]
    pub(super) fn new(cause: impl Display, remedy: &'static str) -> Self {
        Self(Box::new(Details { cause: cause.to_string(), remedy }))
    }

    /// The message without its remedy, for a caller that knows a better one.
    pub(super) fn cause(&self) -> &str {
        &self.0.cause
    }
}

impl ser::Error for EncodingError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(
            format_args!("serializing failed: {message}"),
            "keep only what the type's `Serialize` accepts in state",
        )
    }
}

impl de::Error for EncodingError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(
            format_args!("the stored bytes do not fit the type: {message}"),
            "if the type has changed, raise the state's version and add a migration",
        )
    }
}

impl From<rmp::encode::ValueWriteError> for EncodingError {
    fn from(error: rmp::encode::ValueWriteError) -> Self {
        ser::Error::custom(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn error_is_one_pointer_that_crosses_threads() {
        fn crosses_threads<E: std::error::Error + Send + Sync>() {}
        crosses_threads::<EncodingError>();
        assert_eq!(size_of::<Result<(), EncodingError>>(), size_of::<usize>());
    }
}
