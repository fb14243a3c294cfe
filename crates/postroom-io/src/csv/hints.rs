//! What is known of the fields that do not ask for a type.
//!
//! Serde reads a flattened struct or a tagged enum into a buffer first, so a cell must become a
//! number or text before its field is known. But a field that refuses a value says what it takes.

use super::cells::Cells;
use crate::variants::Variants;

/// A probe that fields refuse, even those of text.
pub(super) const NOT_TEXT: &[u8] = b"\xff";

/// What the field behind a column takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    /// It did not say, as an untagged enum does not.
    Unknown,
    /// No field reads the column.
    Nothing,
    Anything,
    Text,
    /// The name of the variant that the other columns belong to.
    Tag,
    Truth,
    Unsigned,
    Signed,
    F32,
    F64,
    Decimal,
}

impl Wanted {
    /// Goes by what a visitor says that it is `expecting`.
    pub(super) fn described_as(expected: &str) -> Self {
        match expected {
            "a string" | "a character" | "string or map" => Self::Text,
            "a boolean" => Self::Truth,
            "u8" | "u16" | "u32" | "u64" | "usize" => Self::Unsigned,
            "i8" | "i16" | "i32" | "i64" | "isize" => Self::Signed,
            "f32" => Self::F32,
            "f64" => Self::F64,
            _ if expected.starts_with("any ") => Self::Anything,
            _ if expected.split(' ').any(|it| it.eq_ignore_ascii_case("decimal")) => Self::Decimal,
            _ => Self::Unknown,
        }
    }
}

/// What a cell is given as, in place of its value or of a guess at it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Trial {
    NotText,
    Nothing,
    AnyNumber,
    Text,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Column {
    /// `None` unless the column goes into a buffer.
    pub(super) wanted: Option<Wanted>,
    pub(super) is_optional: bool,
    pub(super) trial: Option<Trial>,
}

#[derive(Debug, Default)]
pub(super) struct Hints {
    variants: Variants<Column>,
    /// The index of the column that names a row's variant.
    pub(super) tag: Option<usize>,
    pub(super) has_untyped: bool,
    /// A column has gone into a buffer whose field has not been asked yet.
    pub(super) has_news: bool,
    pub(super) is_probing: bool,
    /// Whether a field that takes any type got a number that shows a decimal mark. `None` unless
    /// that is asked.
    pub(super) has_guessed_mark: Option<bool>,
    /// In this row, `""` is `Some("")`.
    pub(super) has_empty_text: bool,
}

impl Hints {
    /// Turns to the columns of the variant that this row has.
    #[inline(always)]
    pub(super) fn select(&mut self, cells: &Cells<'_>) {
        if self.tag.is_some() || self.variants.is_empty() {
            let tag = self.tag.and_then(|tag| cells.get(tag));
            self.variants.select(tag.unwrap_or_default(), cells.count);
        }
    }

    #[inline]
    pub(super) fn columns(&mut self) -> &mut [Column] {
        self.variants.columns()
    }
}
