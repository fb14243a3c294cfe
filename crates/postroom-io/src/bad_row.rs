//! A row that could not be read, as a record.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{MAX_TEXT, excerpt};
use crate::limits::KEPT_OF_LONG_ROW;
use crate::{ReadError, ReadErrorKind};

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
            write!(f, ", column `{}`", excerpt(column, MAX_TEXT))?;
        }
        write!(f, ": {}", self.reason)
    }
}

/// What is wrong with a row, as told by code that does not know where the row is from.
#[derive(Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ReadErrorKind,
    column: Option<String>,
    value: Option<String>,
}

impl Fault {
    #[cold]
    pub(crate) fn new(kind: ReadErrorKind) -> Self {
        Self(Box::new(Details { kind, column: None, value: None }))
    }

    pub(crate) fn in_column(mut self, column: Option<&str>) -> Self {
        self.0.column = column.map(str::to_owned);
        self
    }

    pub(crate) fn with_value(mut self, value: Option<&str>) -> Self {
        self.0.value = value.map(|value| excerpt(value, MAX_TEXT));
        self
    }

    pub(crate) fn kind(&self) -> &ReadErrorKind {
        &self.0.kind
    }

    /// As much of its row as is worth keeping.
    pub(crate) fn kept_of<'a>(&self, row: &'a [u8]) -> &'a [u8] {
        match self.kind() {
            ReadErrorKind::RowTooLong { .. } => &row[..row.len().min(KEPT_OF_LONG_ROW)],
            _ => row,
        }
    }

    /// Places it in the row `text`, at `line` of `input`.
    pub(crate) fn into_bad_row(self, input: &str, line: u64, text: &[u8]) -> BadRow {
        let text = String::from_utf8_lossy(self.kept_of(text));
        let Details { kind, column, .. } = *self.0;
        BadRow { column, ..BadRow::new(input, line, kind.to_string(), text) }
    }

    pub(crate) fn into_error(self, path: &Path, line: Option<u64>) -> ReadError {
        let Details { kind, column, value } = *self.0;
        ReadError::new(path, kind).at(line, column, value)
    }
}
