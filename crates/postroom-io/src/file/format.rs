//! What a file source needs of a format.

use std::path::PathBuf;

use serde::de::DeserializeOwned;

use crate::dialect::Dialect;
use crate::error::ReadErrorKind;
use crate::input::{Halt, Rows};
use crate::limits::{MAX_NESTING, MAX_ROW_BYTES};

/// What the user has said about all of a source's files.
#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) dialect: Dialect,
    pub(crate) max_row_bytes: usize,
    pub(crate) max_nesting: usize,
    pub(crate) has_header: bool,
    pub(crate) keeps_empty_rows: bool,
    pub(crate) is_verbatim: bool,
    pub(crate) follows: bool,
    pub(crate) rotated_into: Option<PathBuf>,
    pub(crate) tolerates_changes: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            dialect: Dialect::default(),
            max_row_bytes: MAX_ROW_BYTES,
            max_nesting: MAX_NESTING,
            has_header: true,
            keeps_empty_rows: false,
            is_verbatim: false,
            follows: false,
            rotated_into: None,
            tolerates_changes: false,
        }
    }
}

/// Turns the rows of one file into records.
pub(crate) trait Format: Default + 'static {
    /// Whether it has read what comes before the records, which a restore must read again.
    fn has_begun(&self) -> bool;

    /// Reads at most one row, and gives its record if it has one. What the row shows of the file's
    /// dialect is added to `dialect`.
    fn next<T: DeserializeOwned>(
        &mut self,
        rows: &mut Rows,
        dialect: &mut Dialect,
        settings: &Settings,
    ) -> Result<Option<T>, Halt>;

    /// What is wrong with the whole file, if its bad `first` row and the bytes after it show that.
    fn blame_file(_first: &str, _after: &[u8]) -> Option<ReadErrorKind> {
        None
    }
}
