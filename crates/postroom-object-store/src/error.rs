//! Errors that are safe to log.
//!
//! The library's own messages quote the server's reply, in which S3 repeats the session token of a
//! request that it refuses. So a failed request is described afresh, and its source is not kept.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::iter::successors;

use object_store::RetryError;
use object_store::client::{HttpError, HttpErrorKind};

/// Why a [`BucketStore`](crate::BucketStore) could not be made. No request has been sent.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The URL does not name a location. It is not quoted, as it may hold a password.
    #[error("the URL of the checkpoints {0}; write it like s3://bucket/path")]
    Url(&'static str),
    /// The URL needs this feature of the crate.
    #[error(
        "the URL of the checkpoints needs the feature `{0}` of postroom-object-store; turn it on"
    )]
    Feature(&'static str),
    /// An option or an environment variable is unknown, missing or malformed.
    #[error("cannot set up the object store: {0}; correct its options or environment variables")]
    Options(String),
    /// The client's thread could not be started.
    #[error("cannot start the object store's thread ({0}); raise the limits on threads and files")]
    NoThread(io::Error),
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    successors(Some(error), |error| (*error).source())
}

pub(crate) fn find<T: Error + 'static>(error: &object_store::Error) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

pub(crate) fn describe(error: object_store::Error) -> io::Error {
    let kind = match error {
        object_store::Error::NotFound { .. } => ErrorKind::NotFound,
        _ => ErrorKind::Other,
    };
    let refusal = find::<RetryError>(&error).and_then(describe_refusal);
    let failure = || find(&error).map(describe_failure);
    io::Error::new(kind, refusal.or_else(failure).unwrap_or_else(|| error.to_string()))
}

fn describe_refusal(error: &RetryError) -> Option<String> {
    let status = error.status()?;
    let code = error.body().and_then(|body| body.split_once("<Code>")?.1.split_once('<'));
    let code = code.map_or_else(String::new, |(code, _)| format!(", {code:.64}"));
    let advice = match status.as_u16() {
        400 => " (check the region and the credentials)",
        401 | 403 => " (check the credentials, and that they may list, read, write and delete)",
        404 => " (check that the bucket exists)",
        _ => "",
    };
    Some(format!("the server answered {status}{code}{advice}"))
}

fn describe_failure(error: &HttpError) -> String {
    let root = causes(error).last().unwrap_or(error);
    let advice = match error.kind() {
        HttpErrorKind::InvalidRequest => "check the endpoint; for http://, set AWS_ALLOW_HTTP=true",
        _ => "check the endpoint and the network, and that credentials are set",
    };
    format!("the request failed: {root} ({advice})")
}
