//! The retries that the library leaves to its caller.
//!
//! It repeats a request that was not sent, or that met a 5xx or a 429. It does not repeat a deletion
//! that timed out, nor a request whose reply broke off in a listing or in an error. All of ours can
//! safely be repeated.

use std::io;
use std::time::Instant;

use object_store::RetryConfig;
use object_store::client::{HttpError, HttpErrorKind};

use crate::error::{describe, find};

const MOST_RETRIES: usize = 3;

pub(crate) async fn retry<T, F>(request: impl Fn() -> F) -> io::Result<T>
where
    F: Future<Output = object_store::Result<T>>,
{
    let deadline = Instant::now() + RetryConfig::default().retry_timeout;
    for _ in 0..MOST_RETRIES {
        match request().await {
            Err(error) if broke_off(&error) && Instant::now() < deadline => {}
            result => return result.map_err(describe),
        }
    }
    request().await.map_err(describe)
}

fn broke_off(error: &object_store::Error) -> bool {
    use HttpErrorKind::{Connect, InvalidRequest, Request};
    find::<HttpError>(error)
        .is_some_and(|it| !matches!(it.kind(), Connect | InvalidRequest | Request))
}
