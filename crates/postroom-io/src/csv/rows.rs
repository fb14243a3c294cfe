//! Splits text into rows and fields, as RFC 4180 has them.
//!
//! The `csv` crate's reader accepts any input and any size of row, so one stray quote silently
//! swallows the rows after it. This one refuses both.

use std::task::{Poll, ready};

use csv::StringRecord;
use memchr::{memchr_iter, memchr3};

use super::header::foreign_delimiter;
use crate::input::{Input, is_line_break};
use crate::{ReadError, ReadErrorKind};

/// A field costs a word of memory even when empty, so the limit on bytes is not enough.
const MAX_COLUMNS: usize = 1 << 16;
/// How many line breaks one call skips. A small gzip file can hold billions.
const MAX_SKIPPED: usize = 4096;

/// Reads a header and then rows of the same width. It stops before each row's line break.
///
/// A read is pending if it has found only blank lines so far, and can be repeated at once.
pub(super) struct Rows {
    pub(super) input: Input,
    pub(super) max_row_bytes: usize,
    /// Has no columns until it has been read.
    header: StringRecord,
    row: StringRecord,
    /// Where the row starts.
    line: u64,
    offset: u64,
    field: Vec<u8>,
}

impl Rows {
    pub(super) fn new(input: Input) -> Self {
        Self {
            input,
            max_row_bytes: crate::limits::MAX_ROW_BYTES,
            header: StringRecord::new(),
            row: StringRecord::new(),
            line: 1,
            offset: 0,
            field: Vec::new(),
        }
    }

    pub(super) fn header(&self) -> &StringRecord {
        &self.header
    }

    pub(super) fn row(&self) -> &StringRecord {
        &self.row
    }

    /// An error in the row that was read last.
    pub(super) fn error(&self, kind: ReadErrorKind) -> ReadError {
        self.input.error(kind).at_line(self.line)
    }

    /// An error in the field that is being read.
    fn field_error(&self, kind: ReadErrorKind) -> ReadError {
        let error = self.error(kind).in_column(self.header.get(self.row.len()));
        error.with_value(&String::from_utf8_lossy(&self.field))
    }

    pub(super) fn read_header(&mut self) -> Poll<Result<(), ReadError>> {
        ready!(self.skip_line_breaks())?;
        Poll::Ready(match self.read_fields(MAX_COLUMNS)? {
            0 => Err(self.input.error(ReadErrorKind::Empty)),
            1..=MAX_COLUMNS => {
                self.header = std::mem::take(&mut self.row);
                Ok(())
            }
            _ => Err(self.error(ReadErrorKind::TooManyColumns { limit: MAX_COLUMNS })),
        })
    }

    /// Reads the next [row](Self::row), and returns whether there was one.
    pub(super) fn advance(&mut self) -> Poll<Result<bool, ReadError>> {
        ready!(self.skip_line_breaks())?;
        let expected = self.header.len();
        Poll::Ready(match self.read_fields(expected)? {
            0 => Ok(false),
            found if found == expected => Ok(true),
            found => Err(self.error(ReadErrorKind::FieldCount { expected, found })),
        })
    }

    /// It pauses only before a line break, which is where a position may be saved.
    #[inline]
    fn skip_line_breaks(&mut self) -> Poll<Result<(), ReadError>> {
        for _ in 0..MAX_SKIPPED {
            self.input.take_line_break()?;
            if !self.input.peek()?.is_some_and(is_line_break) {
                return Poll::Ready(Ok(()));
            }
        }
        Poll::Pending
    }

    /// Reads a row, and keeps its first `keep` fields. Returns how many it has, or 0 at the end.
    fn read_fields(&mut self, keep: usize) -> Result<usize, ReadError> {
        if self.input.peek()?.is_none() {
            return Ok(0);
        }
        (self.line, self.offset) = (self.input.line(), self.input.offset());
        self.row.clear();
        match self.split_simple(keep)? {
            Some(count) => Ok(count),
            None => self.split_any(keep),
        }
    }

    /// The fast path, for a valid row that is wholly in the buffer and has no quote.
    fn split_simple(&mut self, keep: usize) -> Result<Option<usize>, ReadError> {
        let bytes = self.input.fill()?;
        let line = memchr3(b'\n', b'\r', b'"', bytes)
            .filter(|&len| bytes[len] != b'"' && len <= self.max_row_bytes)
            .and_then(|len| str::from_utf8(&bytes[..len]).ok());
        let Some(line) = line else { return Ok(None) };

        let (mut count, mut start, len) = (0, 0, line.len());
        for end in memchr_iter(b',', line.as_bytes()).chain([len]) {
            if count < keep {
                self.row.push_field(&line[start..end]);
            }
            (count, start) = (count + 1, end + 1);
        }
        self.input.consume(len);
        Ok(Some(count))
    }

    fn split_any(&mut self, keep: usize) -> Result<usize, ReadError> {
        let mut count = 0;
        loop {
            self.field.clear();
            if self.input.take(b'"')? {
                self.read_quoted()?;
            } else {
                self.read_until(b',')?;
            }
            count += 1;
            if count <= keep {
                let text = str::from_utf8(&self.field);
                self.row
                    .push_field(text.map_err(|_| self.field_error(ReadErrorKind::InvalidUtf8))?);
            }
            if !self.input.take(b',')? {
                return Ok(count);
            }
        }
    }

    /// Reads a field from after its opening quote.
    fn read_quoted(&mut self) -> Result<(), ReadError> {
        loop {
            self.read_until(b'"')?;
            if let Some(line_break) = self.input.take_line_break()? {
                self.field.extend_from_slice(line_break.as_bytes());
            } else if !self.input.take(b'"')? {
                return Err(self.field_error(ReadErrorKind::UnclosedQuote));
            } else if self.input.take(b'"')? {
                self.field.push(b'"');
            } else {
                break;
            }
        }
        match self.input.peek()? {
            None | Some(b',' | b'\n' | b'\r') => self.check_length(),
            Some(next) => {
                let dialect = foreign_delimiter(next).filter(|_| self.header.is_empty());
                Err(self.field_error(dialect.unwrap_or(ReadErrorKind::TextAfterQuote)))
            }
        }
    }

    /// Adds to the field all that comes before `stop`, a line break or the end.
    #[inline]
    fn read_until(&mut self, stop: u8) -> Result<(), ReadError> {
        loop {
            let bytes = self.input.fill()?;
            let found = bytes.iter().position(|&byte| byte == stop || is_line_break(byte));
            let len = found.unwrap_or(bytes.len());
            self.field.extend_from_slice(&bytes[..len]);
            self.input.consume(len);
            self.check_length()?;
            if found.is_some() || len == 0 {
                return Ok(());
            }
        }
    }

    #[inline]
    fn check_length(&self) -> Result<(), ReadError> {
        let limit = self.max_row_bytes;
        if self.input.offset() - self.offset > limit as u64 {
            return Err(self.field_error(ReadErrorKind::RowTooLong { limit }));
        }
        Ok(())
    }
}
