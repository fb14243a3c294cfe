//! Turns records into lines, away from the file, so that one which fails leaves nothing behind.

use postroom::BoxError;
use serde::Serialize;

use super::csv_cells::flatten;
use super::csv_row::{Column, CsvRow};
use super::json_nulls;
#[cfg(feature = "parquet")]
use super::parquet::{Row, Table};
use super::saved::Layout;

pub(super) enum Encoder {
    /// The columns are those of the run's first record.
    Csv {
        row: CsvRow,
        columns: Vec<Column>,
        layout: Layout,
    },
    JsonLines {
        line: Vec<u8>,
        layout: Layout,
    },
    #[cfg(feature = "parquet")]
    Parquet(Row),
}

impl Encoder {
    pub(super) fn csv() -> Self {
        let layout = Layout { header: String::new(), escapes_formulas: true };
        Self::Csv { row: CsvRow::default(), columns: Vec::new(), layout }
    }

    pub(super) fn json_lines() -> Self {
        Self::JsonLines { line: Vec::new(), layout: Layout::default() }
    }

    pub(super) fn verbatim(&mut self) {
        if let Self::Csv { row, layout, .. } = self {
            (row.is_verbatim, layout.escapes_formulas) = (true, false);
        }
    }

    pub(super) fn extension(&self) -> &'static str {
        match self {
            Self::Csv { .. } => "csv",
            Self::JsonLines { .. } => "jsonl",
            #[cfg(feature = "parquet")]
            Self::Parquet(_) => "parquet",
        }
    }

    /// The layout of the records so far.
    pub(super) fn layout(&self) -> &Layout {
        match self {
            Self::Csv { layout, .. } | Self::JsonLines { layout, .. } => layout,
            #[cfg(feature = "parquet")]
            Self::Parquet(row) => &row.layout,
        }
    }

    /// What turns the records so far into a file's bytes, unless they are written as they are.
    #[cfg(feature = "parquet")]
    pub(super) fn table(&self) -> Option<Box<Table>> {
        let Self::Parquet(row) = self else { return None };
        Some(Box::new(Table::new(row.columns.clone())))
    }

    /// The last record, with its line break.
    pub(super) fn line(&self) -> &[u8] {
        match self {
            Self::Csv { row, .. } => row.line().as_bytes(),
            Self::JsonLines { line, .. } => line,
            #[cfg(feature = "parquet")]
            Self::Parquet(row) => &row.cells,
        }
    }

    pub(super) fn encode(&mut self, record: &impl Serialize) -> Result<(), BoxError> {
        match self {
            Self::Csv { row, columns, layout } => {
                flatten(record, row)?;
                if columns.is_empty() {
                    (*columns, layout.header) = (row.columns().to_vec(), row.header()?);
                } else if columns != row.columns() {
                    let header = row.header()?;
                    let (found, first) = (header.trim_end(), layout.header.trim_end());
                    return Err(format!("its columns are `{found}`, not `{first}`").into());
                }
            }
            Self::JsonLines { line, .. } => {
                line.clear();
                json_nulls::write(record, line)?;
                line.push(b'\n');
            }
            #[cfg(feature = "parquet")]
            Self::Parquet(row) => row.encode(record)?,
        }
        Ok(())
    }
}
