//! File sources for [`postroom`].
//!
//! [`CsvSource`] streams the rows of a plain or gzip file into a task. Its position is part of
//! every snapshot, so a restored task goes on with the next row.

#![forbid(unsafe_code)]

mod csv;
mod error;
mod input;

pub use self::csv::CsvSource;
pub use self::error::{ReadError, ReadErrorKind};
pub use self::input::Progress;
