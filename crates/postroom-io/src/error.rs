//! Why a file could not be read, and where.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// How many characters of a value or a column's name are shown.
pub(crate) const MAX_TEXT: usize = 60;
/// How many of a header's columns are listed.
const MAX_LISTED: usize = 30;
/// A parser's message may quote all of its input, so it is cut too.
const MAX_REASON: usize = 300;

/// Why a file or a client's line could not be read. Its message is one line, with the place and the cause.
///
/// When it fails a task, downcast [`TaskError::cause`](postroom::TaskError::cause) to get it.
pub struct ReadError {
    path: PathBuf,
    pub(crate) fault: Fault,
}

impl ReadError {
    pub(crate) fn new(path: impl Into<PathBuf>, kind: ReadErrorKind) -> Self {
        Fault::new(kind).into_error(path)
    }

    /// What went wrong.
    pub fn kind(&self) -> &ReadErrorKind {
        self.fault.kind()
    }

    /// The file as it was given, or the address of the client.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The line, counted from 1, if one is at fault. For a row of several lines it is the first.
    pub fn line(&self) -> Option<u64> {
        self.fault.0.line
    }

    /// The name of the column, if one is at fault.
    pub fn column(&self) -> Option<&str> {
        self.fault.0.column.as_deref()
    }

    /// The offending value, fit to print: shortened, and with control characters escaped.
    pub fn value(&self) -> Option<&str> {
        self.fault.0.value.as_deref()
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path().display())?;
        if let Some(line) = self.line() {
            write!(f, ", line {line}")?;
        }
        if let Some(column) = self.column() {
            write!(f, ", column {}", quoted(column))?;
        }
        if let Some(value) = self.value() {
            write!(f, ", value \"{value}\"")?;
        }
        write!(f, ": {}", self.kind())
    }
}

/// The message, since this is what `main` and `unwrap` print.
impl fmt::Debug for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ReadError {}

/// A [`ReadError`] without its path, for code that does not know which input it reads. It is boxed
/// to keep the `Result` of every row small.
#[derive(Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ReadErrorKind,
    line: Option<u64>,
    column: Option<String>,
    value: Option<String>,
    /// The text of the row, for a [`BadRow`](crate::BadRow).
    row: String,
}

impl Fault {
    #[cold]
    pub(crate) fn new(kind: ReadErrorKind) -> Self {
        Self(Box::new(Details { kind, line: None, column: None, value: None, row: String::new() }))
    }

    pub(crate) fn at_line(self, line: u64) -> Self {
        self.in_row(line, "")
    }

    pub(crate) fn in_row(mut self, line: u64, text: impl Into<String>) -> Self {
        (self.0.line, self.0.row) = (Some(line), text.into());
        self
    }

    pub(crate) fn in_column(mut self, column: Option<&str>, value: Option<&str>) -> Self {
        self.0.column = column.map(str::to_owned);
        self.0.value = value.map(|value| excerpt(value, MAX_TEXT));
        self
    }

    pub(crate) fn kind(&self) -> &ReadErrorKind {
        &self.0.kind
    }

    pub(crate) fn row(&self) -> &str {
        &self.0.row
    }

    pub(crate) fn into_error(self, path: impl Into<PathBuf>) -> ReadError {
        ReadError { path: path.into(), fault: self }
    }
}

/// The cause of a [`ReadError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadErrorKind {
    /// The operating system could not open or read the file.
    #[error("{0}")]
    Io(io::Error),
    /// The path is a directory.
    #[error("this is a directory; read it with `folder`, or give the paths of the files in it")]
    NotAFile,
    /// A glob is not well formed.
    #[error("this is no folder, and no valid glob: {reason}; write a literal `[` as `[[]`")]
    #[non_exhaustive]
    BadGlob {
        /// What the parser said.
        reason: &'static str,
    },
    /// A file in a folder begins with the row that it began with, but differs later in what was read.
    #[error(
        "the file begins as it did when it was read, but rows that were read have changed; \
         remove it and add any new rows under another name, or set `tolerate_changes` to read it \
         all again"
    )]
    Rewritten,
    /// The program skips records by their numbers, which in a folder differ from run to run.
    #[error(
        "a folder's records come in another order after a restore, so `skipping` would drop the \
         wrong ones; filter the record out instead"
    )]
    Unnumbered,
    /// The same file was given twice, by one path or by two.
    #[error("this input is given twice, so its rows would count twice; give it once")]
    GivenTwice,
    /// The gzip data is cut short or corrupt.
    #[error("the gzip data is cut short or corrupt ({0}); get an intact copy of the file")]
    Gzip(io::Error),
    /// The file is in an encoding, container or dialect that is not supported.
    #[error("the file seems to be {found}; {remedy}")]
    #[non_exhaustive]
    Unsupported {
        /// What it seems to be.
        found: &'static str,
        /// How to make it readable.
        remedy: &'static str,
    },
    /// The file, or a value in it, can be read in more than one way.
    #[error("{doubt}; set `{setting}` to settle it")]
    #[non_exhaustive]
    Ambiguous {
        /// What is in doubt.
        doubt: &'static str,
        /// The method of the source that settles it.
        setting: &'static str,
    },
    /// The file has no header.
    #[error("the file is empty; it needs at least a header that names the columns")]
    Empty,
    /// The header lacks a column that the record type needs.
    #[error(
        "the header has no such column; its columns are {}. Name one with `#[serde(alias)]`, or if this \
         is no input, leave it out with a glob such as `*.csv`",
        list(header)
    )]
    #[non_exhaustive]
    MissingColumn {
        /// The columns that it has.
        header: Vec<String>,
    },
    /// The header has a column that the record type reads more than once.
    #[error("the header has this column twice; rename or remove one")]
    DuplicateColumn,
    /// The header has more columns than any row may.
    #[error("the header has more than {limit} columns; check the file's line breaks")]
    #[non_exhaustive]
    TooManyColumns {
        /// The most that it may have.
        limit: usize,
    },
    /// A row has more or fewer fields than the header, or than the first row if there is none.
    #[error(
        "expected {expected} fields, as in the {model}, but found {found}; \
         fill in every field and quote any that has the delimiter, \
         set `header_line` or `delimiter` if the {model} was misread, or set such rows aside with `with_bad_rows`",
        model = if *has_header { "header" } else { "first row" }
    )]
    #[non_exhaustive]
    FieldCount {
        /// How many it should have.
        expected: usize,
        /// How many it has.
        found: usize,
        /// Whether the file has a header.
        has_header: bool,
    },
    /// A quoted field has no closing quote.
    #[error("the quote that opens this field is never closed")]
    UnclosedQuote,
    /// A quoted field goes on after its closing quote.
    #[error("text follows the closing quote; write a quote inside a field as two")]
    TextAfterQuote,
    /// A row is longer than the limit.
    #[error(
        "the row is longer than {limit} bytes; look for a missing line break or closing quote, \
         or raise `max_row_bytes`"
    )]
    #[non_exhaustive]
    RowTooLong {
        /// The limit, in bytes.
        limit: usize,
    },
    /// A JSON value's arrays and objects nest deeper than the limit.
    #[error("arrays and objects nest more than {limit} deep; flatten them, or raise `max_nesting`")]
    #[non_exhaustive]
    TooDeep {
        /// The limit.
        limit: usize,
    },
    /// A line is not one JSON value.
    #[error("{reason} at byte {byte}; each line must be one whole JSON value")]
    #[non_exhaustive]
    NotJson {
        /// What the parser said.
        reason: String,
        /// Where in the line, counted from 1.
        byte: usize,
    },
    /// A field is not UTF-8.
    #[error("the text is not valid UTF-8; save the file as UTF-8")]
    InvalidUtf8,
    /// A field of a UTF-16 file has half of a character.
    #[error("the text is not valid UTF-16; get an intact copy of the file")]
    InvalidUtf16,
    /// The record type refused a value, or the row as a whole.
    #[error("{}", excerpt(reason, MAX_REASON))]
    #[non_exhaustive]
    Invalid {
        /// What its `Deserialize` said.
        reason: String,
    },
    /// The file is smaller than it was at the snapshot.
    #[error(
        "the file had {saved} bytes at the snapshot but now has {found}; \
         put the original back, or start again without the snapshot"
    )]
    #[non_exhaustive]
    Shortened {
        /// Its size at the snapshot.
        saved: u64,
        /// Its size now.
        found: u64,
    },
    /// What was read before the snapshot is no longer how the file begins.
    #[error(
        "the file was replaced or edited since the snapshot, or a last row that was read with no \
         line break has been added to; put the original back, give `rotated_into` the folder \
         that it was rotated to, or start again without the snapshot"
    )]
    Replaced,
    /// The snapshot has a position in a file that the source was not given.
    #[error(
        "the snapshot has a position in this file, but the source was not given it; \
         give it under the same path, or start again without the snapshot"
    )]
    NotGiven,
    /// What had been read of a file changed while the job ran.
    #[error(
        "the file was truncated or overwritten while it was read, which may have cost rows; \
         follow it and keep a plain or gzip copy, in the folder given to `rotated_into` if it is \
         not beside it, or set `tolerate_changes`"
    )]
    Overwritten,
    /// A rotation or a deletion has put rows out of reach.
    #[error("rows were missed, because {cause}; set `tolerate_changes` to go on without them")]
    #[non_exhaustive]
    RowsMissed {
        /// What happened.
        cause: &'static str,
    },
    /// A followed file was rotated before a row had got its line break.
    #[error(
        "the file was rotated in the midst of this row, so it may be incomplete; \
         use `with_bad_rows` to set it aside"
    )]
    CutShort,
    /// The names and times of a followed file's generations do not show which comes next.
    #[error(
        "it is unclear whether {} was written before or after the other rotated files; \
         correct its modification time, move it away if it has been read, \
         or set `tolerate_changes` to go on without it",
        other.display()
    )]
    #[non_exhaustive]
    UnclearOrder {
        /// The generation that is out of place.
        other: PathBuf,
    },
    /// A new file has the rows of a finished one that has gone, but too few to show that it is a copy.
    #[error(
        "the file has the few rows that {} had, and may be a copy of it or a new file; if it is a \
         copy, give it the old name, and if it is new, give the source the old file too",
        original.display()
    )]
    #[non_exhaustive]
    MayBeCopy {
        /// The file that has gone.
        original: PathBuf,
    },
    /// A pipe was given to several tasks that each need all of its rows.
    #[error(
        "this input can be read only once, but each task needs all of it; read it in one task, and \
         send it by `Route::broadcast`"
    )]
    ReadableOnce,
    /// A client's line is not UTF-8.
    #[error("the line is not valid UTF-8; send it as UTF-8")]
    LineNotUtf8,
    /// A client's line is longer than the limit.
    #[error("the line is over {limit} bytes long; shorten it, or raise `max_row_bytes`")]
    #[non_exhaustive]
    LineTooLong {
        /// The limit, in bytes.
        limit: usize,
    },
    /// A client's connection failed before the end of a line.
    #[error("the connection broke in this line ({0}); send it again")]
    ConnectionBroke(io::Error),
}

/// Makes text from a file safe for a message: short, on one line, and with no terminal codes.
pub(crate) fn excerpt(text: &str, max_chars: usize) -> String {
    let (mut chars, mut shown) = (text.chars(), String::new());
    for char in chars.by_ref().take(max_chars) {
        if char.is_control() {
            shown.extend(char.escape_default());
        } else {
            shown.push(char);
        }
    }
    shown.extend(chars.next().map(|_| '…'));
    shown
}

/// A column's name as messages show it.
pub(crate) fn quoted(column: &str) -> String {
    format!("`{}`", excerpt(column, MAX_TEXT))
}

fn list(columns: &[String]) -> String {
    let names: Vec<_> = columns.iter().take(MAX_LISTED).map(|column| quoted(column)).collect();
    match columns.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
