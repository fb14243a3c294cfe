//! File sources and sinks for [`postroom`].
//!
//! [`CsvSource`] streams the rows of a plain or gzip file into a task. Its position is part of
//! every snapshot, so a restored task goes on with the next row.
//!
//! [`FileSink`] writes CSV or JSON Lines files that show only when a checkpoint covers them. So
//! from one to the other, each result is written once however often the process is killed.

#![forbid(unsafe_code)]

mod csv;
mod error;
mod input;
mod sink;
pub mod timestamp;

pub use self::csv::CsvSource;
pub use self::error::{ReadError, ReadErrorKind};
pub use self::input::Progress;
pub use self::sink::{FileSink, PartFile, WriteError, WriteErrorKind};
