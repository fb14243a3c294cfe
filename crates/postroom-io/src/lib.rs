//! File sources and sinks for [`postroom`].
//!
//! [`CsvSource`] streams the rows of a plain or gzip file into a task. Its position is part of
//! every snapshot, so a restored task goes on with the next row.
//!
//! [`FileSink`] writes CSV or JSON Lines files that show only when a checkpoint covers them. So
//! from one to the other, each result is written once however often the process is killed.

#![forbid(unsafe_code)]

#[allow(dead_code)]
mod bad_row;
mod csv;
mod error;
mod input;
#[allow(dead_code)]
mod json_line;
#[allow(dead_code)]
mod limits;
mod sink;
mod tcp;
pub mod timestamp;

pub use self::bad_row::BadRow;
pub use self::csv::CsvSource;
pub use self::error::{ReadError, ReadErrorKind};
pub use self::input::Progress;
pub use self::sink::{FileSink, PartFile, WriteError, WriteErrorKind};
pub use self::tcp::TcpSource;
