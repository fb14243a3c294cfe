//! The settings of async calls, and the error of a call that failed.

use std::fmt;
use std::time::Duration;

use postroom_mailbox::BoxError;

/// How many calls of [`Stream::map_async`](crate::Stream::map_async) run at once, in which order
/// their results go on, and what is done about those that are slow or fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct AsyncCalls {
    pub(super) ordered: bool,
    pub(super) capacity: usize,
    pub(super) timeout: Option<Duration>,
    retries: u32,
    first_pause: Duration,
}

impl AsyncCalls {
    /// Results go on in the order of their records. The task reads no input while `capacity`
    /// records are waiting for a result, or for their turn.
    pub fn ordered(capacity: usize) -> Self {
        Self { ordered: true, capacity, timeout: None, retries: 0, first_pause: Duration::ZERO }
    }

    /// Like [`ordered`](Self::ordered), but results go on as they come, though never across a
    /// watermark. So this gains little unless watermarks are
    /// [periodic](crate::EventTime::periodic), or there are none.
    pub fn unordered(capacity: usize) -> Self {
        Self { ordered: false, ..Self::ordered(capacity) }
    }

    /// Fails a call that has no result this long after its first try began, and drops its future.
    /// There is no limit by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Tries a call that fails up to `retries` more times. The pause before each is twice the one
    /// before. To keep an error from being retried, make it part of the call's `Ok` value.
    pub fn retry(self, retries: u32, first_pause: Duration) -> Self {
        Self { retries, first_pause, ..self }
    }

    /// How long to wait after this many tries have failed, if there is to be another.
    pub(super) fn pause_after(&self, tries: u32) -> Option<Duration> {
        let factor = 2_u32.saturating_pow(tries - 1);
        (tries <= self.retries).then(|| self.first_pause.saturating_mul(factor))
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        match self {
            Self { capacity: 0, .. } => Err("its capacity is zero; allow at least one call"),
            Self { timeout: Some(Duration::ZERO), .. } => {
                Err("its timeout is zero; give a longer one, or leave it out")
            }
            _ => Ok(()),
        }
    }
}

/// A record whose call timed out, or failed on its last try.
///
/// When a call fails its task, the [cause](crate::TaskError::cause) is a `FailedCall<()>`.
#[derive(Debug)]
#[non_exhaustive]
pub struct FailedCall<T> {
    /// The record.
    pub record: T,
    /// How many tries were begun.
    pub tries: u32,
    /// Whether the [timeout](AsyncCalls::timeout) ended it.
    pub timed_out: bool,
    /// The error of the last try that failed, if one did.
    pub cause: Option<BoxError>,
    /// Whether this fails the task, in which case the message also says how to avoid that.
    pub(super) is_fatal: bool,
}

impl<T> fmt::Display for FailedCall<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = if self.timed_out { "timed out" } else { "failed" };
        write!(f, "a call {how} on try {}", self.tries)?;
        self.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))?;
        let remedy =
            "see `AsyncCalls` for retries and the timeout, or `try_map_async` to go on without it";
        if self.is_fatal { write!(f, "; {remedy}") } else { Ok(()) }
    }
}

impl<T: fmt::Debug> std::error::Error for FailedCall<T> {}
