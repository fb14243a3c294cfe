//! A row's cells.
//!
//! `csv_core` accepts any input, so one stray quote silently swallows the rows after it. This
//! refuses it.

use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder, Terminator};

use crate::block::{Block, ones};
use crate::error::ReadErrorKind;
use crate::formula;
use crate::input::Quoting;

/// Ends a row. It is in no UTF-8 text.
const END: u8 = 0xff;

/// Room for the cells of one row, used again for the next.
#[derive(Debug, Default)]
pub(super) struct Splitter {
    pub(super) removes_guards: bool,
    /// With the delimiter that it was built for.
    reader: Option<(u8, Box<Reader>)>,
    cell: Vec<u8>,
    text: String,
    spans: Vec<Range<usize>>,
    quoted: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    text: &'a str,
    spans: &'a [Range<usize>],
    /// The indexes of those that had quotes, in order.
    quoted: &'a [usize],
    /// How many the row has, kept or not.
    pub(super) count: usize,
}

impl<'a> Cells<'a> {
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&'a str> {
        self.text.get(self.spans.get(index)?.clone())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &'a str> {
        self.spans.iter().map(|span| &self.text[span.clone()])
    }

    #[inline]
    pub(super) fn has_quotes(&self) -> bool {
        !self.quoted.is_empty()
    }

    pub(super) fn is_quoted(&self, index: usize) -> bool {
        self.quoted.binary_search(&index).is_ok()
    }

    /// Whether the row has a cell that is `""`, and its writer seems to mean something by it.
    #[inline]
    pub(super) fn has_empty_text(&self) -> bool {
        let empty = self.quoted.iter().filter(|&&index| self.spans[index].is_empty()).count();
        (1..self.count).contains(&empty) && self.is_sparing_of_quotes()
    }

    /// Whether no cell has quotes that the sink would not have given it.
    pub(super) fn is_sparing_of_quotes(&self) -> bool {
        let first = self.get(0).unwrap_or_default();
        self.quoted.iter().filter_map(|&index| self.get(index)).all(|cell| {
            cell.is_empty()
                || cell.contains([',', '"', '\r', '\n'])
                || formula::could_continue(first, cell)
        })
    }
}

/// What is wrong with a cell's quotes, and which cell it is.
pub(super) type BadQuote = (ReadErrorKind, usize);

impl Splitter {
    /// Points at the cells of the line that starts `text`, if they need no parser: there are `width`
    /// of them, with no guard or padding, and any quotes only enclose a whole cell. Also gives the
    /// line's length.
    #[inline(always)]
    pub(super) fn split_line<'a>(
        &'a mut self,
        text: &'a str,
        Quoting { delimiter, trim }: Quoting,
        width: usize,
    ) -> Option<(Cells<'a>, usize)> {
        if trim {
            return None;
        }
        let len = self.point_at_cells(text.as_bytes(), delimiter, width)?;
        Some((Cells { text, spans: &self.spans, quoted: &self.quoted, count: width }, len))
    }

    fn point_at_cells(&mut self, bytes: &[u8], delimiter: u8, width: usize) -> Option<usize> {
        if self.spans.len() != width {
            self.spans.resize(width, 0..0);
        }
        self.quoted.clear();
        let mut spans = self.spans.iter_mut();
        let (mut base, mut start, mut quotes, mut len) = (0, 0, 0, bytes.len());
        while base < len {
            let block = Block::of(&bytes[base..]);
            let mut delimiters = block.find([delimiter]);
            for at in ones(block.find([b'\n', b'\r', b'"', formula::GUARD as u8])) {
                match bytes[base + at] {
                    b'\n' | b'\r' => {
                        (len, delimiters) = (base + at, delimiters & ((1 << at) - 1));
                        break;
                    }
                    b'"' => quotes += 1,
                    _ if self.removes_guards => return None,
                    _ => {}
                }
            }
            for at in ones(delimiters) {
                *spans.next()? = start..base + at;
                start = base + at + 1;
            }
            base += Block::LEN;
        }
        let [last] = spans.into_slice() else { return None };
        *last = start..len;

        // Any other quote may hide a delimiter or a line break.
        (quotes == 0 || quotes == drop_quotes(bytes, &mut self.spans, &mut self.quoted))
            .then_some(len)
    }

    /// Splits any row, and keeps its first `keep` cells.
    pub(super) fn split(
        &mut self,
        row: &str,
        quoting: Quoting,
        keep: usize,
    ) -> Result<Cells<'_>, BadQuote> {
        let Self { reader, cell, text, spans, quoted, .. } = self;
        let reader = ready(reader, quoting.delimiter);
        let removes_guards = self.removes_guards && formula::may_have_guards(row);
        cell.resize(cell.len().max(row.len() + 1), 0);
        text.clear();
        spans.clear();
        quoted.clear();

        let (mut rest, mut count) = (Some(row), 0);
        while let Some(row) = rest {
            let read = read_cell(reader, row, quoting, cell).map_err(|kind| (kind, count))?;
            if count < keep {
                let start = text.len();
                if removes_guards {
                    formula::unguard(read.text, text)
                } else {
                    *text += read.text
                }
                spans.push(start..text.len());
                quoted.extend(read.is_quoted.then_some(count));
            }
            (rest, count) = (read.rest, count + 1);
        }
        Ok(Cells { text, spans, quoted, count })
    }
}

/// Narrows each span that starts and ends with a quote, and returns how many quotes that drops.
#[inline(never)]
fn drop_quotes(row: &[u8], spans: &mut [Range<usize>], quoted: &mut Vec<usize>) -> usize {
    for (index, span) in spans.iter_mut().enumerate() {
        if let [b'"', .., b'"'] = row[span.clone()] {
            *span = span.start + 1..span.end - 1;
            quoted.push(index);
        }
    }
    2 * quoted.len()
}

/// The reader for this `delimiter`, at the start of a row.
fn ready(reader: &mut Option<(u8, Box<Reader>)>, delimiter: u8) -> &mut Reader {
    reader.take_if(|(built_for, _)| *built_for != delimiter);
    let (_, reader) = reader.get_or_insert_with(|| {
        let mut builder = ReaderBuilder::new();
        (delimiter, Box::new(builder.delimiter(delimiter).terminator(Terminator::Any(END)).build()))
    });
    reader.reset();
    // It would take a U+FEFF at the start of its first input for a byte-order mark.
    reader.read_field(&[END], &mut [0]);
    reader
}

struct Cell<'row, 'room> {
    text: &'room str,
    is_quoted: bool,
    /// What follows its delimiter, if it has one.
    rest: Option<&'row str>,
}

/// Reads the first cell of `row` into `room`, which is longer than the row.
#[inline]
fn read_cell<'row: 'room, 'room>(
    reader: &mut Reader,
    row: &'row str,
    quoting: Quoting,
    room: &'room mut [u8],
) -> Result<Cell<'row, 'room>, ReadErrorKind> {
    let trims = quoting.trim && quoting.delimiter != b' ';
    let row = if trims { row.trim_start_matches(' ') } else { row };
    // With room for one end it reads one cell, and sooner than `read_field` does.
    let (_, read, written, ended) = reader.read_record(row.as_bytes(), room, &mut [0]);
    let is_last = row.is_empty() || ended == 0;
    let (raw, rest) = if is_last { (row, None) } else { (&row[..read - 1], Some(&row[read..])) };
    let unpadded = if trims { raw.trim_end_matches(' ') } else { raw };
    let Some(opened) = unpadded.strip_prefix('"') else {
        return Ok(Cell { text: unpadded, is_quoted: false, rest });
    };

    if is_last && reader.read_field(&[END], &mut [0]).0 == ReadFieldResult::InputEmpty {
        return Err(ReadErrorKind::UnclosedQuote);
    }
    // Between its quotes, a sound cell is its text with each quote doubled.
    let text = &room[..written - (raw.len() - unpadded.len())];
    let quotes = || text.iter().filter(|&&byte| byte == b'"').count();
    let text = match opened.strip_suffix('"') {
        Some(inner) if inner.as_bytes() == text => inner,
        Some(inner) if inner.len() == text.len() + quotes() => {
            str::from_utf8(text).map_err(|_| ReadErrorKind::InvalidUtf8)?
        }
        _ => return Err(ReadErrorKind::TextAfterQuote),
    };
    Ok(Cell { text, is_quoted: true, rest })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shown(cells: Cells<'_>) -> (Vec<&str>, &[usize], usize) {
        (cells.iter().collect(), cells.quoted, cells.count)
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn a_line_that_needs_no_parser_is_split_as_the_parser_would(
            cells in prop::collection::vec(r#"[aé]{0,40}|"[aé]{0,40}"|["',;= \x00]{0,3}"#, 1..6),
            delimiter in prop::sample::select(b",; '\0"),
            after in "([\r\n][a,\"'\n]{0,70})?",
            removes_guards: bool,
        ) {
            let row = cells.join(&char::from(delimiter).to_string());
            let quoting = Quoting { delimiter, trim: false };
            let splitter = || Splitter { removes_guards, ..<_>::default() };
            let (mut quick, mut parser) = (splitter(), splitter());
            let text = format!("{row}{after}");
            for width in 1..7 {
                if let Some((found, len)) = quick.split_line(&text, quoting, width) {
                    let parsed = parser.split(&row, quoting, width).unwrap();
                    prop_assert_eq!((shown(found), len), (shown(parsed), row.len()));
                } else {
                    let count = row.split(char::from(delimiter)).count();
                    prop_assert!(row.contains(['"', '\'']) || count != width);
                }
            }
        }
    }
}
