//! Why a row is not a record.

use std::fmt::Display;

use serde::de::{self, Expected, Unexpected};

use super::hints::{NOT_TEXT, Wanted};
use crate::error::ReadErrorKind;

#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
pub(super) enum Mismatch {
    /// The row is at fault, in this cell if that is known.
    Row(Box<ReadErrorKind>, Option<usize>),
    /// In these three, every row would be.
    MissingColumn(&'static str),
    DuplicateColumn(&'static str),
    UnknownColumn(String),
    /// A field refused a probe, and said what it takes.
    Wants(Wanted),
}

impl Mismatch {
    pub(super) fn in_cell(self, index: usize) -> Self {
        match self {
            Self::Row(kind, _) => Self::Row(kind, Some(index)),
            other => other,
        }
    }

    /// Whether a field was given nothing, and is no `Option`.
    pub(super) fn is_refusal_of_nothing(&self) -> bool {
        let Self::Row(kind, _) = self else { return false };
        let nothing = Unexpected::Unit.to_string();
        matches!(&**kind, ReadErrorKind::Invalid { reason } if reason.contains(&nothing))
    }
}

impl From<ReadErrorKind> for Mismatch {
    fn from(kind: ReadErrorKind) -> Self {
        Self::Row(Box::new(kind), None)
    }
}

impl de::Error for Mismatch {
    #[cold]
    fn custom<T: Display>(reason: T) -> Self {
        ReadErrorKind::Invalid { reason: reason.to_string() }.into()
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        match found {
            Unexpected::Bytes(NOT_TEXT) => Self::Wants(Wanted::described_as(&expected.to_string())),
            _ => Self::custom(de::value::Error::invalid_type(found, expected)),
        }
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        match found {
            Unexpected::Bytes(NOT_TEXT) => Self::invalid_type(found, expected),
            _ => Self::custom(de::value::Error::invalid_value(found, expected)),
        }
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        if variant == String::from_utf8_lossy(NOT_TEXT) {
            return Self::Wants(Wanted::Tag);
        }
        Self::custom(de::value::Error::unknown_variant(variant, expected))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::MissingColumn(field)
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::DuplicateColumn(field)
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::UnknownColumn(de::value::Error::unknown_field(field, expected).to_string())
    }
}
