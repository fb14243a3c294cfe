//! The contract of a checkpoint store, on every store, and a bucket behind a bad network.
//!
//! Those that are ignored need an S3 server: `.ci/with-s3 cargo test --test stores -- --ignored`.

mod contract;
mod proxy;
mod s3;
mod setup;
