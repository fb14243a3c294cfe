//! Checks that a header suits the record type.
//!
//! Serde ignores unknown columns and fills in optional ones. Left to it, a file of another dialect,
//! or with a column spelled another way, would be read as rows of defaults.

use std::collections::HashSet;

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

use super::rows::Rows;
use crate::{ReadError, ReadErrorKind};

pub(super) fn check<T: DeserializeOwned>(rows: &Rows) -> Result<(), ReadError> {
    let (header, fields) = (rows.header(), fields_of::<T>());

    if header.len() == 1
        && !fields.contains(&&header[0])
        && let Some(dialect) = header[0].bytes().find_map(foreign_delimiter)
    {
        return Err(rows.error(dialect));
    }

    let mut seen = HashSet::new();
    let is_read = |column| fields.is_empty() || fields.contains(&column);
    if let Some(twice) = header.iter().find(|&column| !seen.insert(column) && is_read(column)) {
        return Err(rows.error(ReadErrorKind::DuplicateColumn).in_column(Some(twice)));
    }

    let unread: HashSet<_> = header.iter().filter(|column| !is_read(column)).map(fold).collect();
    let misspelled =
        fields.iter().find(|field| !seen.contains(*field) && unread.contains(&fold(field)));
    let none_found = fields.first().filter(|_| !header.iter().any(is_read));
    misspelled.or(none_found).map_or(Ok(()), |field| Err(missing_column(rows, field)))
}

pub(super) fn missing_column(rows: &Rows, column: &str) -> ReadError {
    let header = rows.header().iter().map(str::to_owned).collect();
    rows.input.error(ReadErrorKind::MissingColumn { header }).in_column(Some(column))
}

/// The refusal for a file whose fields are separated by `byte`, if some dialect does that.
pub(super) fn foreign_delimiter(byte: u8) -> Option<ReadErrorKind> {
    let found = match byte {
        b';' => "separated by semicolons",
        b'\t' => "separated by tabs",
        b'|' => "separated by vertical bars",
        _ => return None,
    };
    Some(ReadErrorKind::Unsupported { found, remedy: "save it with commas between the fields" })
}

/// A name without its case, spaces and punctuation.
fn fold(name: &str) -> String {
    name.chars().filter(|char| char.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The names and aliases of a struct's fields. Maps, tuples and flattened structs have none.
fn fields_of<T: DeserializeOwned>() -> &'static [&'static str] {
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

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
