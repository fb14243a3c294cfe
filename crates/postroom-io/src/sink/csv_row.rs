//! One row of CSV, and the names of its columns.
//!
//! The `csv` crate's writer cannot guard formulas, allocates for each value that is written
//! through `Display`, and shifts a row's columns when a field is skipped.

use std::fmt::{Display, Write};
use std::mem;

use serde::de::value::Error;
use serde::ser::{self, Error as _};

use crate::block::has_any;
use crate::formula;
use crate::guess::{guess, is_plainly_text};
use crate::variants::Variants;

/// The name of a struct's field. A value outside a struct has none.
pub(super) type Column = Option<&'static str>;

/// The error for a value that is `what`.
#[cold]
pub(super) fn refusal<E: ser::Error>(column: Column, what: impl Display) -> E {
    let place = column.map_or("it".to_owned(), |column| format!("its field `{column}`"));
    E::custom(format!("{place} is {what}"))
}

/// What a column has held, of two things that are written alike.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    Neither,
    Scalars,
    TextLikeScalars,
}

/// How a field has been used so far. Serde gives only the name of a field that it skips, so its type
/// is learnt from other records.
#[derive(Clone, Default)]
struct Usage {
    is_skipped: bool,
    /// The field had a value that was no `Option`.
    is_required: bool,
}

#[derive(Default)]
pub(super) struct CsvRow {
    pub(super) is_verbatim: bool,
    line: String,
    columns: Vec<Column>,
    /// How many of its cells are `Some("")`.
    empty_texts: usize,
    /// With the type that gave it, since a tagged enum's variants may each have their own.
    held: Vec<(Held, &'static str)>,
    /// The name of the next cell's type.
    pub(super) cell_type: &'static str,
    /// The last cell came from an `Option`.
    pub(super) is_optional: bool,
    usage: Variants<Usage>,
    /// Room for a cell's text, before and after it is guarded.
    shown: String,
    guarded: String,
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
        self.empty_texts = 0;
    }

    pub(super) fn end(&mut self) -> Result<(), Error> {
        if self.columns.is_empty() {
            return Err(Error::custom("it has no fields"));
        }
        if self.empty_texts == self.columns.len() {
            const WHAT: &str = "nothing but `Some(\"\")`, which JSON Lines can tell from `None` \
                                but CSV cannot";
            return Err(refusal(None, WHAT));
        }
        // Readers would skip it as a blank row.
        if self.line.bytes().all(|byte| matches!(byte, b',' | b' ' | b'\t')) {
            self.shown.clone_from(&self.line);
            self.line.clear();
            self.shown.split(',').for_each(|cell| self.line.extend(["\"", cell, "\","]));
            self.line.pop();
        }
        self.line.push('\n');
        Ok(())
    }

    /// The line that names this row's columns.
    pub(super) fn header(&self) -> Result<String, Error> {
        let mut header = Self { is_verbatim: self.is_verbatim, ..Self::default() };
        for (column, place) in self.columns.iter().zip(1..) {
            header.push_text(None, column.unwrap_or(&format!("column_{place}")), false)?;
        }
        header.end()?;
        Ok(header.line)
    }

    #[inline]
    pub(super) fn push_empty(&mut self, column: Column) {
        if !self.columns.is_empty() {
            self.line.push(',');
        }
        self.columns.push(column);
        if self.held.len() < self.columns.len() {
            self.held.push((Held::Neither, ""));
        }
    }

    /// Adds a finite number or a truth, which needs neither quotes nor a guard.
    pub(super) fn push_scalar(&mut self, column: Column, value: impl Display) -> Result<(), Error> {
        self.push_empty(column);
        self.hold(Held::Scalars)?;
        write!(self.line, "{value}").map_err(Error::custom)
    }

    /// As [`push_scalar`](Self::push_scalar), without the cost of a formatter.
    pub(super) fn push_integer(
        &mut self,
        column: Column,
        value: impl itoa::Integer,
    ) -> Result<(), Error> {
        self.push_empty(column);
        self.line.push_str(itoa::Buffer::new().format(value));
        self.hold(Held::Scalars)
    }

    pub(super) fn push_shown(
        &mut self,
        column: Column,
        value: impl Display,
        is_some: bool,
    ) -> Result<(), Error> {
        let mut text = mem::take(&mut self.shown);
        text.clear();
        write!(text, "{value}").map_err(Error::custom)?;
        let pushed = self.push_text(column, &text, is_some);
        self.shown = text;
        pushed
    }

    /// If it `is_some`, empty text gets quotes to tell it from `None`.
    pub(super) fn push_text(
        &mut self,
        column: Column,
        text: &str,
        is_some: bool,
    ) -> Result<(), Error> {
        self.push_empty(column);
        if self.held[self.columns.len() - 1].0 != Held::TextLikeScalars
            && !is_plainly_text(text)
            && guess(text).is_some()
        {
            self.hold(Held::TextLikeScalars)?;
        }
        let Self { line, guarded, .. } = self;
        let mut cell = text;
        if !self.is_verbatim && !formula::is_plainly_safe(text) {
            guarded.clear();
            formula::guard(text, guarded);
            cell = guarded;
        }

        let is_empty_text = is_some && cell.is_empty();
        self.empty_texts += usize::from(is_empty_text);
        if is_empty_text
            || has_any(cell, b",\"\n\r")
            || !self.is_verbatim && formula::could_continue(line, cell)
        {
            // Each piece brings the quotes on both of its sides, which doubles those in between.
            cell.split('"').for_each(|piece| line.extend(["\"", piece, "\""]));
        } else {
            line.push_str(cell);
        }
        Ok(())
    }

    /// Takes the cells so far for the name of the record's variant.
    pub(super) fn end_tag(&mut self) {
        self.usage.select(&self.line, 0);
    }

    /// Ends a struct's field. An empty cell reads back as a skipped value only if that is `None`.
    #[inline]
    pub(super) fn end_field(&mut self, is_skipped: bool) -> Result<(), Error> {
        let index = self.columns.len() - 1;
        if self.usage.is_empty() {
            self.usage.select("", 0);
        }
        let columns = self.usage.columns();
        if columns.len() <= index {
            columns.resize(index + 1, Usage::default());
        }
        let seen = &mut columns[index];
        seen.is_skipped |= is_skipped;
        seen.is_required |= !self.is_optional;
        if seen.is_skipped && seen.is_required {
            const WHAT: &str = "skipped in some records but is no `Option`, so its empty cell \
                                would not read back unless `skip_serializing_if` is removed";
            return Err(refusal(self.columns[index], WHAT));
        }
        Ok(())
    }

    #[inline]
    fn hold(&mut self, now: Held) -> Result<(), Error> {
        let index = self.columns.len() - 1;
        let (before, of) = mem::replace(&mut self.held[index], (now, self.cell_type));
        if before == now || before == Held::Neither || of != self.cell_type {
            return Ok(());
        }
        const WHAT: &str = "a number or truth in one record and text that reads as one in another, \
                            which JSON Lines can tell apart but CSV cannot";
        Err(refusal(self.columns[index], WHAT))
    }
}
