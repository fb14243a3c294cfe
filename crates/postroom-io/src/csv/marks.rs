//! Tells from a file's first rows whether `1,234` has a fraction or groups thousands.

use std::iter;

use serde::de::DeserializeOwned;

use super::cells::{Cells, Splitter};
use super::detect::LEAD;
use super::header::Header;
use super::hints::Hints;
use super::number::{self, Evidence};
use super::retry;
use crate::dialect::DecimalMark::{self, Comma, Point};
use crate::dialect::Dialect;
use crate::input::{Quoting, Scan, after_line_breaks, guess_text};

/// For each column that has a number such as `1,234`, the mark that its other numbers show in `rows`.
pub(super) fn column_marks<T: DeserializeOwned>(
    rows: &[u8],
    quoting: Quoting,
    header: &Header,
    dialect: Dialect,
) -> Vec<Option<DecimalMark>> {
    let (width, rows) = (header.keys.len(), &rows[..rows.len().min(LEAD)]);
    let (mut splitter, mut hints) = (Splitter::default(), Hints::default());
    let mut columns = vec![Vec::new(); width];
    for rest in iter::once(rows).chain(after_line_breaks(rows)) {
        let Some(len) = Scan::default().find_end(rest, None, 0) else { break };
        let row = guess_text(&rest[..len]);
        let cells = splitter.split(&row, Quoting { trim: true, ..quoting }, width);
        let Some(cells) = cells.ok().filter(|it| it.count == width) else { continue };
        // A cell may be text that looks like a number, so it counts only if its row needs the mark.
        let mut needs = [None; 2];
        let mut counts = |mark| {
            *needs[mark as usize]
                .get_or_insert_with(|| needs_mark::<T>(header, &cells, &mut hints, dialect, mark))
        };
        for (cell, seen) in cells.iter().zip(&mut columns).filter(|it| it.0.contains(['.', ','])) {
            match number::evidence(cell) {
                evidence if seen.contains(&evidence) => {}
                Evidence::Only(mark) if !counts(mark) => {}
                evidence => seen.push(evidence),
            }
        }
    }
    let mark = |seen: Vec<Evidence>| {
        let mut marks = [Point, Comma].into_iter().filter(|&it| seen.contains(&Evidence::Only(it)));
        marks.next().filter(|_| marks.next().is_none() && seen.contains(&Evidence::Either))
    };
    columns.into_iter().map(mark).collect()
}

/// Whether the row has a number with this `mark`, and not just text that looks like one.
fn needs_mark<T: DeserializeOwned>(
    header: &Header,
    cells: &Cells<'_>,
    hints: &mut Hints,
    dialect: Dialect,
    mark: DecimalMark,
) -> bool {
    let fits = |mark, hints: &mut Hints| {
        let mut dialect = Dialect { decimal_mark: Some(mark), ..dialect };
        retry::read::<T>(header, cells, hints, &mut dialect).is_ok()
    };
    let other = if mark == Point { Comma } else { Point };
    // In a file with commas it may be text that the sink wrote from a field that takes any type.
    hints.has_guessed_mark = (dialect.delimiter != Some(b',')).then_some(false);
    fits(mark, hints) && (hints.has_guessed_mark == Some(true) || !fits(other, hints))
}
