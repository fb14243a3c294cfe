//! Matches a header's columns to the record type's fields.
//!
//! Serde ignores unknown columns and fills in optional ones. Left to it, a file with no header, or
//! with a column spelled another way, would be read as rows of defaults.

use std::collections::HashSet;

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

use super::cells::Cells;
use super::macros::deserialize_alike;
use super::mismatch::Mismatch;
use crate::dialect::DecimalMark;
use crate::error::{Fault, ReadErrorKind};
use crate::input::Halt;

/// A cell costs memory even when empty, so the limit on a row's bytes is not enough.
pub(super) const MAX_COLUMNS: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Header {
    /// The columns as the file has them.
    pub(super) names: Vec<String>,
    /// The same, as the record type has them.
    pub(super) keys: Vec<String>,
    /// The decimal mark that a column's first rows suggest.
    pub(super) marks: Vec<Option<DecimalMark>>,
    /// If not, the names are the columns' numbers.
    pub(super) is_in_file: bool,
    /// If not, the file's writer may quote all text, and means nothing by `""`.
    pub(super) is_sparing_of_quotes: bool,
}

impl Header {
    /// Stands in for the header of a file that has none.
    pub(super) fn numbered(width: usize) -> Self {
        let names = Vec::from_iter((1..=width).map(|number| number.to_string()));
        Self { keys: names.clone(), names, ..Self::default() }
    }

    /// Matches the `names` on this `line` to `fields`.
    pub(super) fn new(names: Vec<String>, line: u64, fields: &[&str]) -> Result<Self, Halt> {
        let is_field = |name: &String| fields.contains(&name.as_str());
        let exact: HashSet<_> =
            names.iter().filter(|name| is_field(name)).map(|it| fold(it)).collect();
        let unmatched: Vec<_> = (fields.iter().map(|&field| (fold(field), field)))
            .filter(|(folded, _)| !folded.is_empty() && !exact.contains(folded))
            .collect();
        let key = |name: &String| {
            let folded = fold(name);
            let field = unmatched.iter().find(|(field, _)| *field == folded);
            field.map_or(name.as_str(), |(_, field)| field).to_owned()
        };
        let keys = names.iter().map(key).collect();
        let header = Self { keys, names, is_in_file: true, ..Self::default() };

        let mut seen = HashSet::new();
        let is_read =
            |key: &String| if fields.is_empty() { !key.is_empty() } else { is_field(key) };
        if let Some(twice) = header.keys.iter().find(|&key| is_read(key) && !seen.insert(key)) {
            return Err(Halt::Failed(duplicate(twice).at_line(line)));
        }
        match fields.first() {
            Some(field) if seen.is_empty() => Err(header.missing(field)),
            _ => Ok(header),
        }
    }

    fn missing(&self, column: &str) -> Halt {
        let kind = ReadErrorKind::MissingColumn { header: self.names.clone() };
        Halt::Failed(Fault::new(kind).in_column(Some(column), None))
    }

    /// Names the column at fault, and tells a bad row from a header that no row can fit.
    #[cold]
    pub(super) fn explain(&self, mismatch: Mismatch, cells: &Cells<'_>) -> Halt {
        match mismatch {
            Mismatch::Row(kind, Some(index)) => {
                Halt::Bad(self.blame(*kind, index, cells.get(index)))
            }
            Mismatch::Row(kind, None) => Halt::Bad(Fault::new(*kind)),
            Mismatch::Wants(_) => {
                self.explain(de::Error::custom("a field cannot be read from text"), cells)
            }
            Mismatch::MissingColumn(column) => self.missing(column),
            Mismatch::DuplicateColumn(column) => Halt::Failed(duplicate(column)),
            Mismatch::UnknownColumn(reason) => ReadErrorKind::Invalid { reason }.into(),
        }
    }

    /// A fault of the cell at `index`.
    pub(super) fn blame(&self, kind: ReadErrorKind, index: usize, value: Option<&str>) -> Fault {
        Fault::new(kind).in_column(self.names.get(index).map(String::as_str), value)
    }
}

fn duplicate(column: &str) -> Fault {
    Fault::new(ReadErrorKind::DuplicateColumn).in_column(Some(column), None)
}

/// A name without its case, spaces and punctuation.
pub(super) fn fold(name: &str) -> String {
    name.chars().filter(|char| char.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The names and aliases of a struct's fields. Maps, tuples and flattened structs have none.
pub(super) fn fields_of<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut fields = &[][..];
    drop(T::deserialize(Probe(&mut fields)));
    fields
}

/// Notes the fields that a type asks for, and gives it nothing.
struct Probe<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("a probe has no value"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    deserialize_alike!(deserialize_newtype_struct(&str) => |self, it| it.visit_newtype_struct(self));

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
