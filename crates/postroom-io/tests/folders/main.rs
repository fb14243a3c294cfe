//! Folders as a source, and a sink's partitions and Parquet files.

mod changes;
#[cfg(feature = "parquet")]
mod duckdb;
mod jobs;
mod live;
#[cfg(feature = "parquet")]
mod parquet;
mod partitions;
mod source;
mod stored;
mod support;
