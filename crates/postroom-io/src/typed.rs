//! Lets a value tell that it is being written to a format with types of its own.
//!
//! Serde has no time type, and no way to ask a serializer what it is, but for its associated types.

use std::any::type_name;
use std::fmt::Display;

use serde::{Serializer, ser};

/// The error of such a format's serializer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Error(String);

impl ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self(message.to_string())
    }
}

#[inline]
pub(crate) fn has_types<S: Serializer>() -> bool {
    type_name::<S::Error>() == type_name::<Error>()
}
