//! Keeps a spreadsheet from running text as a formula, in a way that a reader can undo.
//!
//! A guard is an apostrophe. It goes wherever a cell may start, which is also after a semicolon, a
//! tab or a line break: a spreadsheet that does not split at commas honours no quote after one.
//! Text that seems guarded already gets a second guard, so that taking one away gives it back.
//!
//! Text in single quotes, such as `'-'`, is common in other programs' files and is left alone. So
//! text that one guard would make look like it, such as `-'`, gets two.

use crate::block::has_any;

pub(crate) const GUARD: char = '\'';
const BREAKS: [char; 4] = [';', '\t', '\r', '\n'];
/// What may come before a formula's sign.
const PADDING: [char; 3] = [' ', '"', GUARD];
/// These two are OWASP's list.
const SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
const CONTROLS: [char; 4] = ['\t', '\r', '\n', '\0'];
const OPERATORS: [char; 14] =
    ['(', '|', '+', '-', '*', '/', '^', '&', '%', '=', '<', '>', ':', '!'];

/// Whether [`guard`] is sure to leave `text` as it is.
#[inline]
pub(crate) fn is_plainly_safe(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric()) && !has_any(text, b";\t\r\n")
}

#[inline]
pub(crate) fn may_have_guards(text: &str) -> bool {
    memchr::memchr(GUARD as u8, text.as_bytes()).is_some()
}

/// Adds `text` to `out`, with its guards.
pub(crate) fn guard(text: &str, out: &mut String) {
    for (piece, is_formula) in pieces(text) {
        let added = match leading_guards(piece) {
            _ if !is_formula => 0,
            0 if has_closing_quote(piece) => 2,
            1 if has_closing_quote(piece) => 0,
            _ => 1,
        };
        out.extend(std::iter::repeat_n(GUARD, added));
        out.push_str(piece);
    }
}

/// Adds `text` to `out`, without the guards that [`guard`] would have given it.
pub(crate) fn unguard(text: &str, out: &mut String) {
    for (piece, is_formula) in pieces(text) {
        let added = match leading_guards(piece) {
            _ if !is_formula => 0,
            2 if has_closing_quote(piece) => 2,
            1 if has_closing_quote(piece) => 0,
            guards => guards.min(1),
        };
        out.push_str(&piece[added..]);
    }
}

fn leading_guards(piece: &str) -> usize {
    piece.len() - piece.trim_start_matches(GUARD).len()
}

/// Whether an apostrophe ends a word somewhere after the sign.
fn has_closing_quote(piece: &str) -> bool {
    let mut after_quotes = piece.trim_start_matches(PADDING).split(GUARD).skip(1);
    after_quotes.any(|rest| !rest.starts_with(char::is_alphanumeric))
}

/// Whether `cell` could be the rest of a formula that the start of its `row` begins. Where the comma
/// is a decimal mark, `-2,5+A1` is one cell.
#[inline]
pub(crate) fn could_continue(row: &str, cell: &str) -> bool {
    row.starts_with(['-', '+'])
        && cell.contains(OPERATORS)
        && !cell.parse().is_ok_and(f64::is_finite)
}

/// Cuts `text` where a cell may start, and says whether each piece needs a guard. That does not
/// depend on the guards that it has.
fn pieces(text: &str) -> impl Iterator<Item = (&str, bool)> {
    // Decided by the text and not the type, because decimal types serialise as text.
    let is_number = move || text.trim_start_matches(GUARD).parse().is_ok_and(f64::is_finite);
    let mut follows_control = false;
    text.split_inclusive(BREAKS).map(move |piece| {
        let start = piece.trim_start_matches(PADDING);
        // A guard between two line breaks would split a CRLF, and what follows them gets its own.
        let is_formula =
            start.starts_with(SIGNS) || !follows_control && start.starts_with(CONTROLS);
        follows_control = !piece.ends_with(';');
        (piece, is_formula && !(piece.len() == text.len() && is_number()))
    })
}
