//! Tells a CSV file's dialect from its leading bytes. It reads nothing, and keeps nothing.
//!
//! The header and delimiter do not depend on how the bytes arrived: it asks for more until more
//! could not change them, and no longer, since a live input may be slow.

use std::collections::HashSet;
use std::iter;
use std::task::{Poll, ready};

use super::cells::Splitter;
use super::header::{MAX_COLUMNS, fold};
use crate::dialect::Dialect;
use crate::error::ReadErrorKind;
use crate::input::{Quoting, Scan, after_line_breaks, guess_text};

/// How many bytes are looked at.
pub(super) const LEAD: usize = 64 * 1024;
/// How many lines the header is looked for in.
const MAX_LINES: usize = 32;
const DELIMITERS: [u8; 4] = *b",;\t|";

pub(super) fn can_delimit(byte: u8) -> bool {
    byte.is_ascii() && !matches!(byte, b'"' | b'\r' | b'\n')
}

/// The start of a file, from its first line that is not blank.
pub(super) struct Lead<'a> {
    pub(super) bytes: &'a [u8],
    /// The number of that line.
    pub(super) line: u64,
    pub(super) is_whole_file: bool,
}

/// Fills in what `given` lacks, for a record type with these `fields`. If the header's line is
/// given, the lead must start there. With no header, the first row takes its place. It is pending
/// if it needs more bytes.
pub(super) fn detect(
    lead: &Lead<'_>,
    fields: &[&str],
    has_header: bool,
    mut given: Dialect,
) -> Poll<Result<Dialect, ReadErrorKind>> {
    let bytes = &lead.bytes[..lead.bytes.len().min(LEAD)];
    let mut lines = iter::once(bytes).chain(after_line_breaks(bytes)).zip(lead.line..);
    // Excel's way of stating the delimiter.
    if let [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] = *bytes
        && can_delimit(delimiter)
    {
        given.delimiter.get_or_insert(delimiter);
        lines.next();
    }

    let search = Search {
        fields: fields.iter().map(|field| fold(field)).collect(),
        given,
        has_header,
        is_all: lead.is_whole_file || bytes.len() == LEAD,
    };
    let rows = lines.take(MAX_LINES).map(|(rest, line)| search.best_reading(rest, line));
    let Some(header) = ready!(search.choose_header(rows)) else {
        return Poll::Ready(Err(ReadErrorKind::Empty));
    };
    if header.is_tied {
        let doubt = if has_header {
            "the header splits equally well at two different characters"
        } else {
            "the first row splits at two different characters"
        };
        return Poll::Ready(Err(ReadErrorKind::Ambiguous { doubt, setting: "delimiter" }));
    }
    let found = Dialect {
        encoding: None,
        delimiter: Some(header.delimiter),
        decimal_mark: None,
        header_line: Some(header.line),
        trim: Some(header.is_padded),
    };
    Poll::Ready(Ok(given.or(found)))
}

struct Search {
    /// Folded.
    fields: HashSet<String>,
    given: Dialect,
    has_header: bool,
    /// No more bytes will be looked at.
    is_all: bool,
}

/// A row as one delimiter splits it.
#[derive(Clone, Copy, Default)]
struct Reading {
    line: u64,
    delimiter: u8,
    /// How many cells it has, how many of those are not blank, and how many fields they name.
    width: usize,
    filled: usize,
    named: usize,
    /// A space follows every delimiter.
    is_padded: bool,
    /// Another delimiter does as well.
    is_tied: bool,
}

impl Search {
    /// A title is skipped only on good evidence, since skipping a row of data would go unnoticed.
    fn choose_header(&self, rows: impl Iterator<Item = Poll<Reading>>) -> Poll<Option<Reading>> {
        let (mut top, mut above) = (None, Vec::<Reading>::new());
        for row in rows {
            let row = ready!(row);
            top.get_or_insert(row);
            let header = match above.first() {
                _ if row.filled == 0 => None,
                _ if self.given.header_line.is_some() || !self.has_header => Some(row),
                _ if !self.fields.is_empty() => {
                    (row.named >= self.fields.len().min(2)).then_some(row)
                }
                // With no names to go by, a title is a lone cell with a blank line under it.
                None => (row.filled > 1).then_some(row),
                Some(first) if row.line > first.line + 1 && row.filled > 1 => Some(row),
                Some(first) => Some(*first),
            };
            if header.is_some() {
                return Poll::Ready(header);
            }
            above.extend((row.filled > 0).then_some(row));
        }
        Poll::Ready(above.iter().find(|row| row.named > 0).or(above.first()).copied().or(top))
    }

    /// The row that starts `bytes`, split so as to name the most fields, or else the most cells.
    fn best_reading(&self, bytes: &[u8], line: u64) -> Poll<Reading> {
        let delimiters =
            self.given.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        // In a row of data the most cells prove nothing: `1,5;2,5` has more commas than semicolons.
        let widest = if self.has_header { usize::MAX } else { 2 };
        let score = |reading: &Reading| (reading.named, reading.width.min(widest));
        let mut best = ready!(self.reading(bytes, line, delimiters[0]));
        for &delimiter in &delimiters[1..] {
            let other = ready!(self.reading(bytes, line, delimiter));
            if score(&other) > score(&best) {
                best = other;
            } else if score(&other) == score(&best) && best.width > 1 {
                best.is_tied = true;
            }
        }
        Poll::Ready(best)
    }

    fn reading(&self, bytes: &[u8], line: u64, delimiter: u8) -> Poll<Reading> {
        let quoting = Quoting { delimiter, trim: true };
        let row = match Scan::default().find_end(bytes, Some(quoting), 0) {
            Some(len) => &bytes[..len],
            None if self.is_all => bytes,
            None => return Poll::Pending,
        };
        let mut reading = Reading { line, delimiter, filled: 1, ..Reading::default() };
        if let Ok(cells) = Splitter::default().split(&guess_text(row), quoting, MAX_COLUMNS) {
            let names: HashSet<_> = cells.iter().map(fold).collect();
            let mut after_delimiters = row.split(|&byte| byte == delimiter).skip(1);
            reading.width = cells.count;
            reading.filled = cells.iter().filter(|cell| !cell.trim().is_empty()).count();
            reading.named = names.intersection(&self.fields).count();
            reading.is_padded = cells.count > 1 && after_delimiters.all(|it| it.starts_with(b" "));
        }
        Poll::Ready(reading)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: &[&str] =
        &["id", "Name", "sep=", "1.234", "é", " ", ",", ";", "\t", "\"", "\n", "\n", "\r"];

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn what_is_decided_early_is_what_the_whole_file_gives(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 1..24),
            fields in prop::sample::select(vec![&[][..], &["id"], &["id", "name"]]),
        ) {
            let text = pieces.concat();
            let layout = |bytes, is_whole_file| {
                detect(&Lead { bytes, line: 1, is_whole_file }, fields, true, Dialect::default())
                    .map(|found| found.ok().map(|it| (it.header_line, it.delimiter, it.trim)))
            };
            let whole = layout(text.as_bytes(), true);
            prop_assert!(whole.is_ready());
            for len in 0..=text.len() {
                let early = layout(&text.as_bytes()[..len], false);
                prop_assert!(early.is_pending() || early == whole, "at {len}: {early:?}, {whole:?}");
            }
        }
    }
}
