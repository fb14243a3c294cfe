//! A row that could not be read, as a record.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{ReadError, quoted};

/// A row that a source could not read, with its place and the reason.
///
/// It serializes as the fields `input`, `line`, `column`, `reason` and `text`, so a
/// [`FileSink`](crate::FileSink) can keep it for someone to mend.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BadRow {
    input: String,
    line: u64,
    column: Option<String>,
    reason: String,
    text: String,
}

impl BadRow {
    /// Describes the row `text`, found at `line` of `input`.
    pub fn new(
        input: impl Into<String>,
        line: u64,
        reason: impl Into<String>,
        text: impl Into<String>,
    ) -> Self {
        Self { input: input.into(), line, column: None, reason: reason.into(), text: text.into() }
    }

    pub(crate) fn of(error: ReadError) -> Self {
        let (input, line) = (error.path().to_string_lossy(), error.line().unwrap_or_default());
        let row = Self::new(input, line, error.kind().to_string(), error.fault.row());
        Self { column: error.column().map(str::to_owned), ..row }
    }

    /// Blames one column.
    #[must_use]
    pub fn in_column(mut self, column: impl Into<String>) -> Self {
        self.column = Some(column.into());
        self
    }

    /// Where it came from, such as a file's path or a peer's address.
    pub fn input(&self) -> &str {
        &self.input
    }

    /// The line, counted from 1. For a row of several lines it is the first.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The name of the column or key, if one is at fault.
    pub fn column(&self) -> Option<&str> {
        self.column.as_deref()
    }

    /// What is wrong with it.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The row without its line break, or only its start if it was too long. Bytes that are not
    /// text show as U+FFFD.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// The place and the reason, without the text.
impl fmt::Display for BadRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.input, self.line)?;
        if let Some(column) = &self.column {
            write!(f, ", column {}", quoted(column))?;
        }
        write!(f, ": {}", self.reason)
    }
}
