//! Reads a CSV file's title, header and rows.

use std::task::Poll;

use serde::de::DeserializeOwned;

use super::cells::{Cells, Splitter};
use super::detect::{Lead, detect};
use super::header::{Header, MAX_COLUMNS, fields_of};
use super::hints::Hints;
use super::marks::column_marks;
use super::retry;
use crate::dialect::Dialect;
use crate::error::{Fault, ReadErrorKind};
use crate::file::{Format, Settings};
use crate::input::{Halt, Quoting, Rows};

/// The format of a [`CsvSource`](crate::CsvSource).
#[derive(Debug, Default)]
pub struct Csv {
    phase: Phase,
    splitter: Splitter,
    hints: Hints,
}

#[derive(Debug, Default)]
enum Phase {
    /// The dialect is not known.
    #[default]
    Start,
    Title,
    Header,
    Rows(Header),
}

fn quoting(dialect: &Dialect) -> Quoting {
    Quoting { delimiter: dialect.delimiter.unwrap_or(b','), trim: dialect.trim == Some(true) }
}

impl Format for Csv {
    fn has_begun(&self) -> bool {
        matches!(self.phase, Phase::Rows(_))
    }

    /// Finds and splits the row in one pass.
    #[inline(always)]
    fn try_next<T: DeserializeOwned>(
        &mut self,
        rows: &mut Rows,
        dialect: &mut Dialect,
        settings: &Settings,
    ) -> Option<T> {
        let Phase::Rows(header) = &self.phase else { return None };
        let (text, quoting) = (rows.peek()?, quoting(dialect));
        let (cells, len) = self.splitter.split_line(text, quoting, header.keys.len())?;
        let is_whole = len < text.len() && len <= settings.max_row_bytes;
        if !is_whole || is_blank(&text.as_bytes()[..len], quoting, settings) {
            return None;
        }
        let record = retry::read_once(header, &cells, &mut self.hints, dialect)?;
        rows.pass_line(len);
        Some(record)
    }

    fn next<T: DeserializeOwned>(
        &mut self,
        rows: &mut Rows,
        dialect: &mut Dialect,
        settings: &Settings,
    ) -> Result<Option<T>, Halt> {
        let Phase::Rows(header) = &self.phase else {
            self.splitter.removes_guards = !settings.is_verbatim;
            return match self.begin::<T>(rows, dialect, settings.has_header.then(fields_of::<T>)) {
                // A file that is rotated before anything was written to it lacks nothing.
                Err(Halt::Ended) if settings.has_header && !settings.follows => {
                    Err(ReadErrorKind::Empty.into())
                }
                result => result.map(|()| None).map_err(Halt::fatal),
            };
        };
        let quoting = quoting(dialect);
        rows.find(Some(quoting))?;
        if is_blank(rows.bytes(), quoting, settings) {
            rows.advance();
            return Ok(None);
        }
        let has_quotes = rows.has_quotes();
        let Self { splitter, hints, .. } = self;
        let decoded =
            rows.text().map(|text| decode(&text, has_quotes, header, splitter, hints, dialect));
        match decoded {
            Ok(Ok(record)) => {
                rows.advance();
                Ok(Some(record))
            }
            Ok(Err(Halt::Bad(fault))) => Err(rows.refuse(fault)),
            Ok(Err(halt)) => Err(halt),
            Err(kind) => Err(rows.refuse(blame_text(kind, &rows.lossy_text(), header, quoting))),
        }
    }
}

impl Csv {
    /// Takes one step towards the first record. There are `fields` to look for if there is a header.
    #[cold]
    fn begin<T: DeserializeOwned>(
        &mut self,
        rows: &mut Rows,
        dialect: &mut Dialect,
        fields: Option<&[&str]>,
    ) -> Result<(), Halt> {
        if matches!(self.phase, Phase::Header) {
            let quoting = quoting(dialect);
            // The sink writes only commas, so the apostrophes in any other file are text.
            self.splitter.removes_guards &= quoting.delimiter == b',';
            let mut header = match fields {
                Some(fields) => self.read_header(rows, quoting, fields)?,
                None => self.number_columns(rows, quoting)?,
            };
            let first_rows = if header.is_in_file { rows.after() } else { rows.ahead() };
            header.marks = column_marks::<T>(first_rows, quoting, &header, *dialect);
            if header.is_in_file {
                // The sink writes no needless quotes.
                self.splitter.removes_guards &= header.is_sparing_of_quotes;
                rows.advance();
            }
            self.phase = Phase::Rows(header);
            return Ok(());
        }
        rows.find(None)?;
        let is_above = dialect.header_line.is_some_and(|header| rows.line() < header);
        if is_above || rows.bytes().trim_ascii().is_empty() {
            rows.advance();
        } else if matches!(self.phase, Phase::Title) {
            self.phase = Phase::Header;
        } else {
            let (line, is_whole_file) = (rows.line(), rows.input.has_ended());
            let lead = Lead { bytes: rows.ahead(), line, is_whole_file };
            match detect(&lead, fields.unwrap_or_default(), fields.is_some(), *dialect)? {
                Poll::Ready(found) => (*dialect, self.phase) = (found, Phase::Title),
                Poll::Pending => rows.input.fill()?,
            }
        }
        Ok(())
    }

    fn read_header(
        &mut self,
        rows: &mut Rows,
        quoting: Quoting,
        fields: &[&str],
    ) -> Result<Header, Halt> {
        let quoting = Quoting { trim: true, ..quoting };
        rows.find(Some(quoting))?;
        let line = rows.line();
        let text = rows.text().map_err(|kind| Halt::Failed(Fault::new(kind).at_line(line)))?;
        let cells = self.columns(&text, quoting, line)?;
        let names = Vec::from_iter(cells.iter().map(|name| name.trim().to_owned()));
        let is_sparing_of_quotes = cells.is_sparing_of_quotes();
        Ok(Header { is_sparing_of_quotes, ..Header::new(names, line, fields)? })
    }

    /// Counts the cells of the first row, and stays before it.
    fn number_columns(&mut self, rows: &mut Rows, quoting: Quoting) -> Result<Header, Halt> {
        rows.find(Some(quoting))?;
        let width = self.columns(&rows.lossy_text(), quoting, rows.line())?.count;
        Ok(Header::numbered(width))
    }

    /// Splits the row that says which columns the file has.
    fn columns(&mut self, text: &str, quoting: Quoting, line: u64) -> Result<Cells<'_>, Halt> {
        let failed = |kind| Halt::Failed(Fault::new(kind).at_line(line));
        let cells = self.splitter.split(text, quoting, MAX_COLUMNS).map_err(|it| failed(it.0))?;
        if cells.count > MAX_COLUMNS {
            return Err(failed(ReadErrorKind::TooManyColumns { limit: MAX_COLUMNS }));
        }
        Ok(cells)
    }
}

#[inline(always)]
fn is_blank(row: &[u8], quoting: Quoting, settings: &Settings) -> bool {
    let is_filler = |&byte: &u8| byte == quoting.delimiter || byte == b' ' || byte == b'\t';
    row.iter().all(|byte| is_filler(byte) && !settings.keeps_empty_rows)
}

/// Turns a row into a record.
#[inline]
fn decode<T: DeserializeOwned>(
    text: &str,
    has_quotes: bool,
    header: &Header,
    splitter: &mut Splitter,
    hints: &mut Hints,
    dialect: &mut Dialect,
) -> Result<T, Halt> {
    let (quoting, expected) = (quoting(dialect), header.keys.len());
    let cells =
        if !has_quotes && let Some((cells, _)) = splitter.split_line(text, quoting, expected) {
            cells
        } else {
            let cells = splitter.split(text, quoting, expected);
            cells.map_err(|(kind, index)| Halt::Bad(header.blame(kind, index, None)))?
        };
    if cells.count != expected {
        let (found, has_header) = (cells.count, header.is_in_file);
        return Err(Halt::Bad(Fault::new(ReadErrorKind::FieldCount {
            expected,
            found,
            has_header,
        })));
    }
    retry::read(header, &cells, hints, dialect).map_err(|mismatch| header.explain(mismatch, &cells))
}

/// Finds the cell that kept a row from being text.
#[cold]
fn blame_text(kind: ReadErrorKind, lossy: &str, header: &Header, quoting: Quoting) -> Fault {
    let mut splitter = Splitter::default();
    let cells = match splitter.split(lossy, quoting, header.keys.len()) {
        Ok(cells) => cells,
        Err((kind, index)) => return header.blame(kind, index, None),
    };
    let malformed = cells.iter().position(|cell| cell.contains(char::REPLACEMENT_CHARACTER));
    match malformed.or_else(|| cells.iter().position(|cell| !cell.is_ascii())) {
        Some(index) => header.blame(kind, index, cells.get(index)),
        None => Fault::new(kind),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use serde::Deserialize;
    use serde_json::Value;

    use super::*;
    use crate::file::check_tries;

    #[derive(Debug, Deserialize)]
    #[serde(tag = "a")]
    #[expect(dead_code, reason = "it is compared as it prints")]
    enum Tagged {
        #[serde(rename = "x")]
        Text { b: String },
        #[serde(rename = "y")]
        Number { b: Option<f64> },
    }

    const ROW: &str = concat!(
        r#"(x|y|"x"|'=1| |é{0,50})?,"#,
        r#"(7|1\.5|"1,5"|""|"a\nb"|[", a\n]{1,3})?(\n|\n|\r\n|\r|\n\n)"#,
    );

    #[test]
    fn most_plain_rows_are_read_at_a_try() {
        let text = "a,b\r\n".to_owned() + &"\"é\",1\r\n".repeat(5000);
        assert!(check_tries::<Csv, (String, u8)>(&text, &Settings::default()) > 4950);
    }

    proptest! {
        #![proptest_config(crate::seeded(30))]

        #[test]
        fn a_try_changes_no_record_fault_or_position(
            rows in vec(ROW, 0..600),
            (is_verbatim, keeps_empty_rows) in any::<(bool, bool)>(),
            max_row_bytes in 40..200_usize,
        ) {
            let text = &("a,b\n".to_owned() + &rows.concat());
            let settings = Settings { is_verbatim, keeps_empty_rows, max_row_bytes, ..<_>::default() };
            check_tries::<Csv, (Option<String>, Option<f32>)>(text, &settings);
            check_tries::<Csv, BTreeMap<String, Value>>(text, &settings);
            check_tries::<Csv, Tagged>(text, &settings);
        }
    }
}
