//! postroom's checkpoints in Amazon S3 or a server like it, through [`object_store`]. The features
//! `gcp` and `azure` add Google Cloud Storage and Azure Blob Storage.
//!
//! ```no_run
//! use postroom::{Checkpoints, EventTime, IterSource, Stream};
//! use postroom_object_store::BucketStore;
//!
//! let store = BucketStore::from_env("s3://bucket/jobs/count")?;
//! Stream::from_source(IterSource::new(1..=3), EventTime::given())
//!     .for_each("print", |n| Ok(println!("{n}")))
//!     .checkpoints(Checkpoints::in_store(store))
//!     .build()?
//!     .run()?;
//! # Ok::<(), postroom::BoxError>(())
//! ```

#![forbid(unsafe_code)]

mod client;
mod error;
mod location;
mod read;
mod retry;
mod runtime;
mod store;
mod upload;

pub use error::SetupError;
pub use object_store;
pub use store::BucketStore;
