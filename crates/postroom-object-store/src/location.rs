//! The URL of a location.

use object_store::path::Path;

use crate::error::SetupError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Service {
    S3,
    Google,
    Azure,
}

pub(crate) struct Location<'a> {
    pub(crate) service: Service,
    pub(crate) bucket: &'a str,
    pub(crate) path: Path,
}

impl<'a> Location<'a> {
    pub(crate) fn parse(url: &'a str) -> Result<Self, SetupError> {
        let (service, rest) = match url.split_once("://") {
            Some(("s3" | "s3a", rest)) => (Service::S3, rest),
            Some(("gs", rest)) => (Service::Google, rest),
            Some(("az", rest)) => (Service::Azure, rest),
            _ => return Err(SetupError::Url("does not start with s3://, gs:// or az://")),
        };
        // The URL is in every message, so it must hold no secret.
        if rest.contains(['@', '?', '#']) {
            return Err(SetupError::Url(
                "has `@`, `?` or `#`, but credentials and options go apart",
            ));
        }
        let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !bucket.starts_with(char::is_alphanumeric) || !bucket.chars().all(is_plain) {
            return Err(SetupError::Url("does not name a bucket"));
        }
        let bad_path = SetupError::Url("has `//`, `.`, `..` or a control character in its path");
        Ok(Self { service, bucket, path: Path::parse(path).or(Err(bad_path))? })
    }
}
