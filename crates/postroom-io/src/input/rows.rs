//! Cuts an input into rows, each of which is whole before anything looks at it.
//!
//! Invariant: a row is consumed together with the line break before it, and only once the one
//! after it has come. So a position is never inside a row that will be given, or inside a CRLF.

use std::borrow::Cow;

use memchr::memchr2;
use serde::{Deserialize, Serialize};

use super::scan::{Quoting, Scan, after_line_breaks, line_break_len};
use super::{Disk, Halt, Input};
use crate::dialect::Encoding;
use crate::error::{Fault, ReadErrorKind};
use crate::limits::KEPT_OF_LONG_ROW;

/// The last row of a followed file, which never got its line break.
///
/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Torn {
    line: u64,
    text: String,
}

impl From<Torn> for Halt {
    fn from(Torn { line, text }: Torn) -> Self {
        Self::Bad(Fault::new(ReadErrorKind::CutShort).in_row(line, text))
    }
}

pub(crate) struct Rows {
    pub(crate) input: Input,
    max_bytes: usize,
    scan: Scan,
    /// The first line of the row that was consumed last.
    pub(crate) last_line: u64,
    /// The row that was found last: the length of the line break before it, and its own.
    gap: usize,
    len: usize,
    has_quotes: bool,
    /// No record has come yet. Before the first, a log may have the zeros that truncation leaves.
    pub(crate) may_have_zeros: bool,
    is_amid_zeros: bool,
}

impl Rows {
    pub(crate) fn new(input: Input, max_bytes: usize) -> Self {
        Self {
            input,
            max_bytes,
            scan: Scan::default(),
            last_line: 0,
            gap: 0,
            len: 0,
            has_quotes: false,
            may_have_zeros: true,
            is_amid_zeros: false,
        }
    }

    /// Finds the next row, and stays before it. A followed file ends before a [`Torn`] row.
    #[inline]
    pub(crate) fn find(&mut self, quoting: Option<Quoting>) -> Result<(), Halt> {
        if self.input.is_mid_row {
            self.skip_rest_of_line()?;
        }
        loop {
            if self.may_have_zeros {
                self.skip_zeros()?;
            }
            let (bytes, ended) = (self.input.unread(), self.input.has_ended());
            self.gap = line_break_len(bytes);
            let row = &bytes[self.gap..];
            if row.is_empty() && ended {
                return Err(Halt::Ended);
            }
            let hidden_from = self.input.stray_until.saturating_sub(self.row_offset()) as usize;
            let end = self.scan.find_end(row, quoting, hidden_from);
            self.len = end.unwrap_or(row.len());
            if end.is_some() || ended || self.len > self.max_bytes {
                self.has_quotes = std::mem::take(&mut self.scan).has_quotes;
                return if self.len > self.max_bytes {
                    Err(self.refuse_long_row())
                } else if end.is_none() && self.input.disk().is_some_and(Disk::is_followed) {
                    Err(Halt::Ended)
                } else {
                    Ok(())
                };
            }
            self.input.fill()?;
        }
    }

    /// Text that starts with the next row, if some is at hand. It may stop short of the row's end.
    #[inline]
    pub(crate) fn peek(&mut self) -> Option<&str> {
        if self.input.is_mid_row || self.may_have_zeros || self.scan.has_begun() {
            return None;
        }
        let text = self.input.text.from(self.input.offset())?;
        self.gap = line_break_len(text.as_bytes());
        text.get(self.gap..)
    }

    /// Moves past a row that is the first `len` bytes of a [`peek`](Self::peek), up to its first
    /// line break.
    #[inline]
    pub(crate) fn pass_line(&mut self, len: usize) {
        debug_assert!(len <= self.max_bytes && line_break_len(&self.ahead()[len..]) > 0);
        (self.len, self.has_quotes) = (len, false);
        self.advance();
    }

    /// Moves past what is left once the input has ended, and returns it unless it is blank.
    pub(crate) fn take_torn(&mut self) -> Option<Torn> {
        self.len = self.ahead().len();
        if self.bytes().trim_ascii().is_empty() {
            return None;
        }
        let torn = Torn { line: self.line(), text: self.lossy_text().into_owned() };
        self.advance();
        self.input.is_mid_row = true;
        Some(torn)
    }

    /// The row that was consumed last, for as long as no other has been looked for.
    pub(crate) fn last_text(&self) -> String {
        let Input { buffer, start, charset, .. } = &self.input;
        charset.lossy(&buffer[start - self.len..*start]).into_owned()
    }

    /// All that has been read after the row.
    pub(crate) fn after(&self) -> &[u8] {
        &self.ahead()[self.len..]
    }

    /// The row, and all that has been read after it.
    #[inline]
    pub(crate) fn ahead(&self) -> &[u8] {
        &self.input.unread()[self.gap..]
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.ahead()[..self.len]
    }

    #[inline]
    pub(crate) fn text(&mut self) -> Result<Cow<'_, str>, ReadErrorKind> {
        self.input.decode(self.gap..self.gap + self.len)
    }

    pub(crate) fn lossy_text(&self) -> Cow<'_, str> {
        self.input.charset.lossy(self.bytes())
    }

    pub(crate) fn encoding(&self) -> Option<Encoding> {
        self.input.charset.encoding
    }

    /// Whether the row has a quote, if it was found with a [`Quoting`].
    #[inline]
    pub(crate) fn has_quotes(&self) -> bool {
        self.has_quotes
    }

    /// The row's first line.
    #[inline]
    pub(crate) fn line(&self) -> u64 {
        self.input.line + u64::from(self.gap > 0)
    }

    #[inline]
    fn row_offset(&self) -> u64 {
        self.input.offset() + self.gap as u64
    }

    /// Moves past the row.
    #[inline(always)]
    pub(crate) fn advance(&mut self) {
        let inner = if self.has_quotes { self.line_breaks_within() } else { 0 };
        self.last_line = self.line();
        self.input.line = self.last_line + inner as u64;
        self.input.consume(self.gap + self.len);
    }

    fn line_breaks_within(&self) -> usize {
        after_line_breaks(self.bytes()).count()
    }

    /// Moves past the row, as a bad one. If its quotes are in doubt then so is its end, and only
    /// its first line is given up.
    #[cold]
    pub(crate) fn refuse(&mut self, fault: Fault) -> Halt {
        use ReadErrorKind::{RowTooLong, TextAfterQuote, UnclosedQuote};

        if matches!(fault.kind(), RowTooLong { .. } | TextAfterQuote | UnclosedQuote)
            && let Some(first_line) = memchr2(b'\n', b'\r', self.bytes())
        {
            self.input.stray_until = self.row_offset() + self.len as u64;
            self.len = first_line;
        }
        let kept =
            if matches!(fault.kind(), RowTooLong { .. }) { KEPT_OF_LONG_ROW } else { self.len };
        let text = self.input.charset.lossy(&self.bytes()[..self.len.min(kept)]);
        let fault = fault.in_row(self.line(), text);
        self.advance();
        Halt::Bad(fault)
    }

    #[cold]
    fn refuse_long_row(&mut self) -> Halt {
        self.input.is_mid_row = true;
        self.refuse(Fault::new(ReadErrorKind::RowTooLong { limit: self.max_bytes }))
    }

    /// A writer that does not append goes on at its old offset after a truncation, and what is
    /// before that reads as zeros. They may follow a header that was written meanwhile.
    #[cold]
    fn skip_zeros(&mut self) -> Result<(), Halt> {
        let gap = line_break_len(self.input.unread());
        let is_log = self.input.disk().is_some_and(Disk::is_followed);
        if self.input.unread()[gap..].starts_with(&[0, 0]) && (is_log || self.input.offset() == 0) {
            self.input.line += u64::from(gap > 0);
            self.input.consume(gap);
            (self.is_amid_zeros, self.scan) = (true, Scan::default());
        }
        while self.is_amid_zeros {
            // A file that has only zeros was allocated ahead, or has lost its rows.
            if !self.input.has_unread()? {
                if self.input.disk().is_none() && !self.input.has_ended() {
                    return Err(Halt::Waiting);
                }
                let (found, remedy) = ("filled with zeros", "get a copy that has its rows");
                return Err(ReadErrorKind::Unsupported { found, remedy }.into());
            }
            let text = self.input.unread().iter().position(|&byte| byte != 0);
            self.input.consume(text.unwrap_or(self.input.unread().len()));
            self.is_amid_zeros = text.is_none();
        }
        Ok(())
    }

    #[cold]
    fn skip_rest_of_line(&mut self) -> Result<(), Halt> {
        loop {
            let bytes = self.input.unread();
            let end = memchr2(b'\n', b'\r', bytes);
            self.input.consume(end.unwrap_or(bytes.len()));
            if end.is_some() || self.input.has_ended() {
                self.input.is_mid_row = end.is_none();
                return Ok(());
            }
            self.input.fill()?;
        }
    }
}
