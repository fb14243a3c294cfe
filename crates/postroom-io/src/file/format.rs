//! What a file source needs of a format.

use std::path::PathBuf;

use serde::de::DeserializeOwned;

use crate::dialect::Dialect;
use crate::error::ReadErrorKind;
use crate::input::{Halt, Rows};
use crate::limits::{MAX_NESTING, MAX_ROW_BYTES};

/// What the user has said about all of a source's files.
#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) dialect: Dialect,
    pub(crate) max_row_bytes: usize,
    pub(crate) max_nesting: usize,
    pub(crate) has_header: bool,
    pub(crate) keeps_empty_rows: bool,
    pub(crate) is_verbatim: bool,
    pub(crate) follows: bool,
    pub(crate) rotated_into: Option<PathBuf>,
    pub(crate) tolerates_changes: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            dialect: Dialect::default(),
            max_row_bytes: MAX_ROW_BYTES,
            max_nesting: MAX_NESTING,
            has_header: true,
            keeps_empty_rows: false,
            is_verbatim: false,
            follows: false,
            rotated_into: None,
            tolerates_changes: false,
        }
    }
}

/// Turns the rows of one file into records.
pub(crate) trait Format: Default + 'static {
    /// Whether it has read what comes before the records, which a restore must read again.
    fn has_begun(&self) -> bool;

    /// Reads at most one row, and gives its record if it has one. What the row shows of the file's
    /// dialect is added to `dialect`.
    fn next<T: DeserializeOwned>(
        &mut self,
        rows: &mut Rows,
        dialect: &mut Dialect,
        settings: &Settings,
    ) -> Result<Option<T>, Halt>;

    /// The record that [`next`](Self::next) would give, if that is at hand and has nothing unusual.
    /// If not, it changes nothing that `next` goes by.
    ///
    /// It spares most records the layers that deal with pauses and faults, each of which copies them.
    fn try_next<T: DeserializeOwned>(
        &mut self,
        rows: &mut Rows,
        dialect: &mut Dialect,
        settings: &Settings,
    ) -> Option<T>;

    /// Whether a last row is plainly complete, although it has no line break.
    fn is_whole(_row: &[u8]) -> bool {
        false
    }

    /// What is wrong with the whole file, if its bad `first` row and the bytes after it show that.
    fn blame_file(_first: &str, _after: &[u8]) -> Option<ReadErrorKind> {
        None
    }
}

/// Asserts that [`Format::try_next`] changes no record, fault or position in `text`, and returns how
/// many records it gave.
#[cfg(test)]
pub(crate) fn check_tries<F: Format, T: DeserializeOwned + std::fmt::Debug>(
    text: &str,
    settings: &Settings,
) -> usize {
    let mut hits = 0;
    let [tried, general] = [true, false].map(|tries| {
        let input = crate::input::Input::of_text(text.to_owned());
        let rows = &mut Rows::new(input, settings.max_row_bytes);
        let (mut format, dialect, mut outcomes) =
            (F::default(), &mut Dialect::default(), Vec::new());
        rows.may_have_zeros = false;
        loop {
            let record = tries.then(|| format.try_next::<T>(rows, dialect, settings)).flatten();
            hits += usize::from(record.is_some());
            let next =
                record.map_or_else(|| format.next(rows, dialect, settings), |it| Ok(Some(it)));
            outcomes.push(format!("{:?}", (&next, rows.last_line, rows.input.offset(), &dialect)));
            if let Err(Halt::Ended | Halt::Failed(_)) = next {
                return outcomes;
            }
        }
    });
    assert_eq!(tried, general);
    hits
}
