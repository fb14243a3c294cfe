//! Reads a row again where a guess at a cell's type was refused, or its field can be asked.
//!
//! A record whose fields all ask for a type is read once.

use serde::de::DeserializeOwned;

use super::cells::Cells;
use super::header::Header;
use super::hints::{Column, Hints, Trial, Wanted};
use super::mismatch::Mismatch;
use super::record::Record;
use crate::dialect::Dialect;
use crate::error::ReadErrorKind;

/// Each column that is asked about or tried again costs a reading of the whole row.
const MAX_COLUMNS: usize = 256;
/// A field is reached only once those before it are right, and flattened structs take turns.
const MAX_ROUNDS: usize = 4;

/// The record, if one reading is enough. If not, [`read`] will do just as it would have.
#[inline(always)]
pub(super) fn read_once<T: DeserializeOwned>(
    header: &Header,
    cells: &Cells<'_>,
    hints: &mut Hints,
    dialect: &mut Dialect,
) -> Option<T> {
    let before = (dialect.decimal_mark, hints.tag);
    match first_reading(header, cells, hints, dialect) {
        Ok(record) if !hints.has_news => Some(record),
        _ => {
            (dialect.decimal_mark, hints.tag) = before;
            None
        }
    }
}

#[inline(always)]
fn first_reading<T: DeserializeOwned>(
    header: &Header,
    cells: &Cells<'_>,
    hints: &mut Hints,
    dialect: &mut Dialect,
) -> Result<T, Mismatch> {
    hints.select(cells);
    hints.has_empty_text =
        cells.has_quotes() && header.is_sparing_of_quotes && cells.has_empty_text();
    T::deserialize(Record::new(header, cells, hints, dialect))
}

/// Only a good row is evidence of the `dialect`.
#[inline]
pub(super) fn read<T: DeserializeOwned>(
    header: &Header,
    cells: &Cells<'_>,
    hints: &mut Hints,
    dialect: &mut Dialect,
) -> Result<T, Mismatch> {
    let mark = dialect.decimal_mark;
    let first = first_reading(header, cells, hints, dialect);
    if first.is_ok() && !hints.has_news {
        return first;
    }
    dialect.decimal_mark = mark;
    if !hints.has_untyped && !hints.has_empty_text {
        return first;
    }
    let mut row = Row { header, cells, hints, dialect: *dialect };
    let (record, shown) = row.settle().or_else(|mismatch| {
        // To a number, `""` can only be `None`.
        if std::mem::take(&mut row.hints.has_empty_text) { row.settle() } else { Err(mismatch) }
    })?;
    *dialect = shown;
    Ok(record)
}

struct Row<'a> {
    header: &'a Header,
    cells: &'a Cells<'a>,
    hints: &'a mut Hints,
    dialect: Dialect,
}

impl Row<'_> {
    fn read<T: DeserializeOwned>(&mut self) -> Result<(T, Dialect), Mismatch> {
        let mut shown = self.dialect;
        self.hints.has_guessed_mark = self.hints.has_guessed_mark.and(Some(false));
        let record = T::deserialize(Record::new(self.header, self.cells, self.hints, &mut shown))?;
        Ok((record, shown))
    }

    #[cold]
    fn settle<T: DeserializeOwned>(&mut self) -> Result<(T, Dialect), Mismatch> {
        self.hints.columns().fill(Column::default());
        self.hints.is_probing = true;
        drop(self.read::<T>());
        for _ in 0..MAX_ROUNDS {
            let before = self.hints.columns().to_vec();
            let buffered = (0..before.len()).filter(|&index| before[index].wanted.is_some());
            buffered.take(MAX_COLUMNS).for_each(|index| self.ask::<T>(index));
            if self.hints.columns() == before {
                break;
            }
        }
        self.hints.is_probing = false;

        let result = self.try_other_guesses();
        for column in self.hints.columns() {
            // A bad cell keeps the fields after it from answering.
            *column =
                if result.is_ok() { Column { trial: None, ..*column } } else { <_>::default() };
        }
        self.hints.has_news = false;
        result
    }

    /// Learns what the field behind a buffered column takes.
    fn ask<T: DeserializeOwned>(&mut self, index: usize) {
        if self.hints.columns()[index].wanted != Some(Wanted::Unknown) {
            return;
        }
        let mut probe = |trial| {
            self.hints.columns()[index].trial = Some(trial);
            self.read::<T>().err()
        };
        let (wanted, is_optional) = match probe(Trial::NotText) {
            None => (Wanted::Nothing, false),
            // An empty cell is text to a field that takes anything.
            Some(Mismatch::Wants(Wanted::Anything)) => (Wanted::Anything, false),
            Some(Mismatch::Wants(wanted)) => {
                (wanted, !probe(Trial::Nothing).is_some_and(|it| it.is_refusal_of_nothing()))
            }
            Some(_) => (Wanted::Unknown, false),
        };
        if wanted == Wanted::Tag {
            self.hints.tag.get_or_insert(index);
        }
        self.hints.columns()[index] = Column { wanted: Some(wanted), is_optional, trial: None };
    }

    /// Gives each cell that is refused as any number that it spells, and then as text.
    fn try_other_guesses<T: DeserializeOwned>(&mut self) -> Result<(T, Dialect), Mismatch> {
        let mut result = self.read();
        for _ in 0..MAX_COLUMNS {
            let cell = match &result {
                Err(Mismatch::Row(kind, cell))
                    if matches!(**kind, ReadErrorKind::Invalid { .. }) =>
                {
                    *cell
                }
                _ => break,
            };
            let tried = [Trial::AnyNumber, Trial::Text].into_iter().find_map(|trial| {
                // What a flattened field refuses is blamed on no cell.
                for (index, column) in self.hints.columns().iter_mut().enumerate() {
                    let is_suspect = match cell {
                        Some(cell) => {
                            index == cell && column.wanted.is_none_or(|it| it == Wanted::Unknown)
                        }
                        None => column.wanted == Some(Wanted::Unknown),
                    };
                    column.trial = if is_suspect { Some(trial) } else { column.trial };
                }
                let result = self.read();
                (!matches!(result, Err(Mismatch::Row(_, at)) if at == cell)).then_some(result)
            });
            let Some(tried) = tried else { break };
            result = tried;
        }
        result
    }
}
