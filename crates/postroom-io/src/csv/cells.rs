//! Splits a row into cells, as RFC 4180 has them.
//!
//! The `csv` crate's reader accepts any input and any size of row, so one stray quote silently
//! swallows the rows after it. This refuses it.

use std::ops::Range;

use memchr::{memchr, memchr_iter};

use crate::ReadErrorKind;
use crate::input::Quoting;

/// Room for the cells of one row, used again for the next.
#[derive(Debug, Default)]
pub(super) struct Splitter {
    spans: Vec<Range<usize>>,
    unquoted: String,
}

pub(super) struct Cells<'a> {
    text: &'a str,
    spans: &'a [Range<usize>],
    /// How many the row has, kept or not.
    pub(super) count: usize,
}

impl<'a> Cells<'a> {
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&'a str> {
        self.spans.get(index).map(|span| &self.text[span.clone()])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &'a str> {
        self.spans.iter().map(|span| &self.text[span.clone()])
    }
}

/// What is wrong with a cell's quotes, and which cell it is.
pub(super) type BadQuote = (ReadErrorKind, usize);

impl Splitter {
    /// Splits a row that has no quote, and keeps its first `keep` cells.
    #[inline]
    pub(super) fn split_plain<'a>(
        &'a mut self,
        row: &'a str,
        delimiter: u8,
        keep: usize,
    ) -> Cells<'a> {
        self.spans.clear();
        let (mut count, mut start) = (0, 0);
        for end in memchr_iter(delimiter, row.as_bytes()).chain([row.len()]) {
            if count < keep {
                self.spans.push(start..end);
            }
            (count, start) = (count + 1, end + 1);
        }
        Cells { text: row, spans: &self.spans, count }
    }

    /// Splits any row, and keeps its first `keep` cells.
    pub(super) fn split(
        &mut self,
        mut row: &str,
        quoting: Quoting,
        keep: usize,
    ) -> Result<Cells<'_>, BadQuote> {
        self.spans.clear();
        self.unquoted.clear();
        let mut count = 0;
        loop {
            let start = self.unquoted.len();
            row = self.take_cell(row, quoting).map_err(|kind| (kind, count))?;
            if count < keep {
                self.spans.push(start..self.unquoted.len());
            }
            count += 1;
            match row.strip_prefix(char::from(quoting.delimiter)) {
                Some(rest) => row = rest,
                None if row.is_empty() => break,
                None => return Err((ReadErrorKind::TextAfterQuote, count - 1)),
            }
        }
        Ok(Cells { text: &self.unquoted, spans: &self.spans, count })
    }

    /// Adds the first cell of `row` to the unquoted text, and returns what follows it.
    fn take_cell<'a>(&mut self, row: &'a str, quoting: Quoting) -> Result<&'a str, ReadErrorKind> {
        let is_padding = |char| quoting.trim && char == ' ' && quoting.delimiter != b' ';
        let row = row.trim_start_matches(is_padding);
        let Some(mut rest) = row.strip_prefix('"') else {
            let len = memchr(quoting.delimiter, row.as_bytes()).unwrap_or(row.len());
            self.unquoted.push_str(row[..len].trim_end_matches(is_padding));
            return Ok(&row[len..]);
        };
        loop {
            let (text, after) = rest.split_once('"').ok_or(ReadErrorKind::UnclosedQuote)?;
            self.unquoted.push_str(text);
            let Some(after) = after.strip_prefix('"') else {
                return Ok(after.trim_start_matches(is_padding));
            };
            self.unquoted.push('"');
            rest = after;
        }
    }
}
