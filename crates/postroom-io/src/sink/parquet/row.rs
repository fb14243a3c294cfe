//! One record's cells as they wait for a row group, and the columns of all records so far.
//!
//! A cell is its length and then its bytes, with numbers big-endian. A null is only [`NULL`].

use serde::ser::Error as _;

use super::kind::Kind;
use crate::sink::csv_row::{Column, refusal};
use crate::sink::saved::Layout;
use crate::typed::Error;

const NULL: u32 = u32::MAX;
/// A page, which has at least one whole value, counts its bytes in an `i32`.
const MAX_CELL: usize = 1 << 30;

/// A column has no kind while it has had only nulls of an unknown type.
#[derive(Clone, Default)]
pub(in crate::sink) struct Columns(pub(super) Vec<(Column, Option<Kind>)>);

#[derive(Default)]
pub(in crate::sink) struct Row {
    pub(in crate::sink) cells: Vec<u8>,
    pub(in crate::sink) columns: Columns,
    /// It changes when a column gets its kind. It is empty until the first record has ended.
    pub(in crate::sink) layout: Layout,
    count: usize,
    /// This record gave a column its kind.
    pub(in crate::sink) has_new_kind: bool,
}

impl Row {
    pub(super) fn clear(&mut self) {
        self.cells.clear();
        (self.count, self.has_new_kind) = (0, false);
    }

    pub(super) fn push(
        &mut self,
        column: Column,
        kind: Option<Kind>,
        value: Option<&[u8]>,
    ) -> Result<(), Error> {
        if self.layout.header.is_empty() {
            self.columns.0.push((column, None));
        }
        let Some((_, known)) = self.columns.0.get_mut(self.count).filter(|it| it.0 == column)
        else {
            return Err(refusal(column, "not where the first record had it"));
        };
        match (*known, kind) {
            (None, Some(_)) => (*known, self.has_new_kind) = (kind, true),
            (Some(before), Some(now)) if before != now && value.is_some() => {
                let what = format_args!("{now:?} after {before:?}, but a column has one type");
                return Err(refusal(column, what));
            }
            _ => {}
        }
        if value.is_some_and(|it| it.len() > MAX_CELL) {
            return Err(refusal(column, "over 1 GiB long"));
        }
        self.count += 1;
        self.cells.extend(value.map_or(NULL, |it| it.len() as u32).to_be_bytes());
        self.cells.extend_from_slice(value.unwrap_or_default());
        Ok(())
    }

    pub(super) fn end(&mut self) -> Result<(), Error> {
        if self.count == 0 {
            return Err(Error::custom("it has no fields"));
        } else if self.count < self.columns.0.len() {
            return Err(Error::custom("it has fewer columns than the first record"));
        }
        if self.has_new_kind || self.layout.header.is_empty() {
            self.layout.header = format!("{:?}", self.columns.0);
        }
        Ok(())
    }
}

/// The cells of rows that lie end to end.
pub(super) fn cells_of(mut rows: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::from_fn(move || {
        let length = u32::from_be_bytes(*rows.split_off(..4)?.first_chunk()?);
        Some(if length == NULL { None } else { rows.split_off(..length as usize) })
    })
}
