//! Makes the library's client for a location.

use std::sync::Arc;

use object_store::ObjectStore;

use crate::error::SetupError;
use crate::location::{Location, Service};

/// Where a client's settings come from.
pub(crate) enum Settings {
    Environment,
    Options(Vec<(String, String)>),
}

/// The services' builders have the same methods, but share no trait.
macro_rules! build {
    ($builder:ty, $settings:expr, $finish:expr) => {{
        let builder = match $settings {
            Settings::Environment => Ok(<$builder>::from_env()),
            Settings::Options(options) => {
                options.iter().try_fold(<$builder>::new(), |it, (key, value)| {
                    key.to_ascii_lowercase().parse().map(|key| it.with_config(key, value))
                })
            }
        };
        builder.map($finish).and_then(|it| it.build()).map(|it| Arc::new(it) as _)
    }};
}

pub(crate) fn connect(
    &Location { service, bucket, .. }: &Location,
    settings: &Settings,
) -> Result<Arc<dyn ObjectStore>, SetupError> {
    // The HTTP client panics unless the process has a provider. This fails if it has one already.
    #[allow(
        deprecated,
        reason = "it lacks post-quantum key exchange, but users can install another"
    )]
    drop(rustls::crypto::ring::default_provider().install_default());
    let client = match service {
        Service::S3 => {
            build!(object_store::aws::AmazonS3Builder, settings, |it| {
                // Files are deleted one at a time, and not every server has the request for several.
                it.with_bucket_name(bucket).with_disable_bulk_delete(true)
            })
        }
        #[cfg(feature = "gcp")]
        Service::Google => {
            build!(object_store::gcp::GoogleCloudStorageBuilder, settings, |it| it
                .with_bucket_name(bucket))
        }
        #[cfg(not(feature = "gcp"))]
        Service::Google => return Err(SetupError::Feature("gcp")),
        #[cfg(feature = "azure")]
        Service::Azure => {
            build!(object_store::azure::MicrosoftAzureBuilder, settings, |it| it
                .with_container_name(bucket))
        }
        #[cfg(not(feature = "azure"))]
        Service::Azure => return Err(SetupError::Feature("azure")),
    };
    client.map_err(|error| SetupError::Options(settings.hide_secrets(error.to_string())))
}

impl Settings {
    /// The library may quote a value that it cannot parse.
    fn hide_secrets(&self, message: String) -> String {
        let pairs = match self {
            Self::Options(options) => options.clone(),
            Self::Environment => std::env::vars_os()
                .map(|(key, value)| (key.display().to_string(), value.display().to_string()))
                .collect(),
        };
        let is_secret = |key: &str, value: &str| {
            let key = key.to_ascii_lowercase();
            value.contains('@') || ["key", "secret", "token"].iter().any(|it| key.contains(it))
        };
        let secrets = pairs.iter().filter(|(key, value)| value.len() > 3 && is_secret(key, value));
        secrets.fold(message, |message, (_, value)| message.replace(value, "[hidden]"))
    }
}
