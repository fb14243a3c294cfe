//! One row of CSV, and the names of its columns.
//!
//! The `csv` crate's writer cannot escape formulas, allocates for each value that is written
//! through `Display`, and shifts a row's columns when a field is skipped.

use std::fmt::{Display, Write};

use serde::de::value::Error;
use serde::ser::Error as _;

/// The name of a struct's field. A value outside a struct has none.
pub(super) type Column = Option<&'static str>;

#[derive(Default)]
pub(super) struct CsvRow {
    pub(super) escape_formulas: bool,
    line: String,
    columns: Vec<Column>,
    cell: String,
}

impl CsvRow {
    pub(super) fn line(&self) -> &str {
        &self.line
    }

    pub(super) fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(super) fn clear(&mut self) {
        self.line.clear();
        self.columns.clear();
    }

    pub(super) fn end(&mut self) -> Result<(), Error> {
        if self.columns.is_empty() {
            return Err(Error::custom("it has no fields"));
        }
        // Readers skip a blank line.
        self.line.push_str(if self.line.is_empty() { "\"\"\n" } else { "\n" });
        Ok(())
    }

    /// The line that names this row's columns.
    pub(super) fn header(&self) -> Result<String, Error> {
        let mut header = Self { escape_formulas: self.escape_formulas, ..Self::default() };
        for (column, place) in self.columns.iter().zip(1..) {
            header.push(None, column.map_or_else(|| format!("column_{place}"), str::to_owned))?;
        }
        header.end()?;
        Ok(header.line)
    }

    pub(super) fn push(&mut self, column: Column, value: impl Display) -> Result<(), Error> {
        let Self { line, columns, cell, .. } = self;
        cell.clear();
        write!(cell, "{value}").map_err(Error::custom)?;
        if self.escape_formulas && is_formula(cell) {
            cell.insert(0, '\'');
        }

        if !columns.is_empty() {
            line.push(',');
        }
        columns.push(column);
        if cell.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
            // Each piece brings the quotes on both of its sides, which doubles those in between.
            cell.split('"').for_each(|piece| line.extend(["\"", piece, "\""]));
        } else {
            line.push_str(cell);
        }
        Ok(())
    }
}

/// Decided by the text and not the type, because decimal types serialise as text.
fn is_formula(cell: &str) -> bool {
    cell.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
        && !cell.parse().is_ok_and(f64::is_finite)
}
