//! Turns a row into a record, or finds the column that prevents it.

use csv::{ErrorKind, StringRecord};
use serde::de::DeserializeOwned;

use super::header::missing_column;
use super::rows::Rows;
use crate::{ReadError, ReadErrorKind};

pub(super) fn decode<T: DeserializeOwned>(rows: &Rows) -> Result<T, ReadError> {
    rows.row().deserialize(Some(rows.header())).map_err(|error| explain::<T>(rows, reason(&error)))
}

fn reason(error: &csv::Error) -> String {
    match error.kind() {
        ErrorKind::Deserialize { err, .. } => err.kind().to_string(),
        _ => error.to_string(),
    }
}

#[cold]
fn explain<T: DeserializeOwned>(rows: &Rows, reason: String) -> ReadError {
    // The `csv` crate keeps only the text of serde's errors about a struct's fields.
    let field_in = |prefix| reason.strip_prefix(prefix)?.split('`').next();
    if let Some(column) = field_in("missing field `") {
        return missing_column(rows, column);
    }
    if let Some(column) = field_in("duplicate field `") {
        return rows.input.error(ReadErrorKind::DuplicateColumn).in_column(Some(column));
    }
    if field_in("unknown field `").is_some() {
        return rows.input.error(ReadErrorKind::Invalid { reason });
    }

    let culprit = culprit::<T>(rows, &reason);
    let error = rows.error(ReadErrorKind::Invalid { reason });
    match culprit {
        Some(index) => error.in_column(rows.header().get(index)).with_value(&rows.row()[index]),
        None => error,
    }
}

/// The field that `T` refuses, which ends the shortest start of the row that has this `failure`.
///
/// The `csv` crate names no field for the errors of a custom `Deserialize`, and searching
/// afterwards costs good rows nothing.
fn culprit<T: DeserializeOwned>(rows: &Rows, failure: &str) -> Option<usize> {
    // With a column too many the row never completes, so a check of the whole blames no field.
    let mut header = rows.header().clone();
    header.push_field("");

    let indices: Vec<_> = (0..rows.row().len()).collect();
    let first = indices.partition_point(|&last| {
        let start: StringRecord = rows.row().iter().take(last + 1).collect();
        !start.deserialize::<T>(Some(&header)).is_err_and(|error| reason(&error) == failure)
    });
    indices.get(first).copied()
}
