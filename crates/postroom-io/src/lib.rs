//! File and TCP sources, and a file sink, for [`postroom`].
//!
//! [`CsvSource`] and [`JsonLinesSource`] stream the rows of files, folders or pipes into a task. Each
//! file's position is part of every snapshot, so a restored task goes on with the next row.
//!
//! [`FileSink`] writes CSV, JSON Lines or, with the feature `parquet`, Parquet files that show only
//! when a checkpoint covers them. So from one to the other, each result is written once however often
//! the process is killed.
//!
//! [`TcpSource`] gives the lines that clients send, and cannot replay them. [`timestamp`] reads
//! times as people write them.

#![forbid(unsafe_code)]

mod bad_row;
mod block;
mod csv;
mod dialect;
mod error;
mod file;
mod formula;
mod guess;
mod input;
mod json;
mod limits;
mod sink;
mod tcp;
pub mod timestamp;
#[cfg(feature = "parquet")]
mod typed;
mod variants;

pub use self::bad_row::BadRow;
pub use self::csv::{Csv, CsvSource};
pub use self::dialect::{DecimalMark, Encoding};
pub use self::error::{ReadError, ReadErrorKind};
pub use self::file::FileSource;
pub use self::input::Progress;
pub use self::json::{JsonLines, JsonLinesSource};
pub use self::sink::{FileSink, PartFile, WriteError, WriteErrorKind};
pub use self::tcp::TcpSource;

/// The settings of a property test that tries the same cases in every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let cases = postroom_tests::effort(cases.div_ceil(8), cases);
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(cases) }
}
