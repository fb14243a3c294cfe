//! Finds a field that has the name of a level of partitions, and another value.
//!
//! Readers replace such a column with the value in the path.

use std::fmt::Display;

use serde::ser::{Error as _, Serialize, SerializeMap, Serializer};
use serde_json::Error;

use super::json_nulls;
use super::macros::{compounds, serialize_alike};

type Done = Result<(), Error>;

/// The text of one value, as a folder's name has it before it is encoded.
pub(super) fn text_of<T: Serialize + ?Sized>(value: &T) -> Result<Option<String>, Error> {
    let mut json = Vec::new();
    json_nulls::write(&value, &mut json)?;
    match json.first() {
        Some(b'"' | b'n') => serde_json::from_slice(&json),
        Some(b'[' | b'{') => Err(Error::custom("it is several values, not one")),
        _ => String::from_utf8(json).map(Some).map_err(Error::custom),
    }
}

pub(super) fn check(record: &impl Serialize, level: &str, text: Option<&str>) -> Done {
    record.serialize(Search { level, text, key: None })
}

/// Walks as far as a record's columns, and writes nothing.
#[derive(Clone)]
struct Search<'a> {
    level: &'a str,
    text: Option<&'a str>,
    /// The last key of a map.
    key: Option<String>,
}

impl Search<'_> {
    fn nested<T: Serialize + ?Sized>(&self, field: Option<&str>, value: &T) -> Done {
        let Some(field) = field else { return value.serialize(self.clone()) };
        if !field.eq_ignore_ascii_case(self.level)
            || text_of(value).is_ok_and(|it| it.as_deref() == self.text)
        {
            return Ok(());
        }
        Err(Error::custom(format!(
            "a record has another value in its field `{field}`, which readers would replace with \
             the folder's; give the level another name"
        )))
    }
}

impl Serializer for Search<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    serialize_alike! {
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_f32(f32) serialize_f64(f64)
        serialize_none() serialize_unit() serialize_unit_struct(&str)
        serialize_unit_variant(&str, u32, &str)
        => |self| -> () { Ok(()) }
    }

    serialize_alike! {
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_struct(&str, usize) serialize_struct_variant(&str, u32, &str, usize)
        serialize_tuple_struct(&str, usize) serialize_tuple_variant(&str, u32, &str, usize)
        => |self| -> Self { Ok(self) }
    }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Done {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Done {
        self.nested(Some(variant), value)
    }
}

impl SerializeMap for Search<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        self.key = text_of(key)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.nested(self.key.as_deref(), value)
    }

    fn end(self) -> Done {
        Ok(())
    }
}

compounds! { Search<'_> =>
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeStruct { serialize_field(name) }
    SerializeStructVariant { serialize_field(name) }
}
