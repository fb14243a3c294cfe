//! Reads numbers that have a decimal comma, or marks between their thousands.

use crate::dialect::DecimalMark;
use crate::error::ReadErrorKind;

/// What a cell says about the decimal mark of its file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Evidence {
    /// It is no number, or the same one with either mark.
    None,
    Only(DecimalMark),
    /// It is one number with a decimal point and another with a decimal comma, as `1,234` is.
    Either,
}

pub(super) fn evidence(text: &str) -> Evidence {
    match (respell(text, DecimalMark::Point), respell(text, DecimalMark::Comma)) {
        (Some(_), None) => Evidence::Only(DecimalMark::Point),
        (None, Some(_)) => Evidence::Only(DecimalMark::Comma),
        (point, comma) if point != comma => Evidence::Either,
        _ => Evidence::None,
    }
}

/// `text` as Rust parses numbers, if it is one. The first number that shows the `mark` settles it.
pub(super) fn read(
    text: &str,
    mark: &mut Option<DecimalMark>,
) -> Result<Option<String>, ReadErrorKind> {
    if let Some(plain) = mark.and_then(|mark| respell(text, mark)) {
        return Ok(Some(plain));
    }
    let doubt = match (evidence(text), *mark) {
        (Evidence::None, _) => return Ok(respell(text, DecimalMark::Point)),
        (Evidence::Only(shown), None) => return Ok(respell(text, *mark.insert(shown))),
        (Evidence::Either, _) => "the mark in this number may start a fraction or group thousands",
        (_, Some(DecimalMark::Point)) => {
            "the file has decimal points, but this number does not fit"
        }
        (_, Some(DecimalMark::Comma)) => {
            "the file has decimal commas, but this number does not fit"
        }
    };
    Err(ReadErrorKind::Ambiguous { doubt, setting: "decimal_mark" })
}

/// `text` as Rust parses numbers, if it is one with this `mark`.
pub(super) fn respell(text: &str, mark: DecimalMark) -> Option<String> {
    let (mark, group) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (sign, text) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(text) => ("-", text),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (text, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));

    let mut groups = whole.split([group, ' ', '\u{a0}', '\u{202f}', '\'', '’']);
    let first = groups.next()?;
    let may_be_grouped = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let mut plain = [sign, first].concat();
    for group in groups {
        plain.push_str(Some(group).filter(|group| may_be_grouped && group.len() == 3)?);
    }
    if !plain[sign.len()..].bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    plain.extend([if fraction.is_empty() { "" } else { "." }, fraction, exponent]);
    plain.parse::<f64>().is_ok().then_some(plain)
}

/// A respelled number without a fraction of zeros, as spreadsheets give whole numbers.
pub(super) fn without_zero_fraction(plain: &str) -> &str {
    match plain.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|byte| byte == b'0') => whole,
        _ => plain,
    }
}

#[cfg(test)]
mod tests {
    use DecimalMark::{Comma, Point};

    use super::*;

    #[test]
    fn a_number_is_read_with_each_mark_that_it_fits() {
        for (text, point, comma) in [
            ("12", Some("12"), Some("12")),
            ("\u{2212}1,5", None, Some("-1.5")),
            ("1,234", Some("1234"), Some("1.234")),
            ("0,234", None, Some("0.234")),
            ("1234.567", Some("1234.567"), None),
            ("1.234.567", None, Some("1234567")),
            ("1\u{a0}234,5", None, Some("1234.5")),
            ("1,5E-3", None, Some("1.5E-3")),
            ("31.01.2013", None, None),
            ("1,,2", None, None),
            ("-", None, None),
        ] {
            let read = |mark| respell(text, mark);
            assert_eq!((read(Point).as_deref(), read(Comma).as_deref()), (point, comma), "{text}");
        }
    }
}
