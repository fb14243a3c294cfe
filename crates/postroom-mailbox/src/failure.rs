//! How user code fails: by returning an error or by panicking.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The error that user code returns from a hook. `?` converts any other error into it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A panic in user code, reported as an error.
#[derive(Debug, Clone, thiserror::Error)]
#[error("panicked: {message}")]
pub struct Panicked {
    message: String,
}

impl Panicked {
    /// Runs `work` and catches its panic. Whatever it was changing may be left half-changed, so
    /// the caller should only clean up afterwards.
    ///
    /// # Errors
    /// If `work` panicked.
    #[inline]
    pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Panicked> {
        catch_unwind(AssertUnwindSafe(work)).map_err(|payload| Self::from_payload(&*payload))
    }

    #[cold]
    fn from_payload(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<&str>().copied();
        let text = text.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Self { message: text.unwrap_or("(the payload is not text)").to_owned() }
    }

    /// The text that was given to `panic!`.
    pub fn message(&self) -> &str {
        &self.message
    }
}
