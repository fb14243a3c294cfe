//! Writes JSON in which `null` stands for nothing else.
//!
//! `serde_json` also writes it for infinity, NaN and `Some(None)`, which read back as `None`.

use std::fmt::Display;
use std::io;

use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::Error;
use serde_json::ser::{CompactFormatter, Formatter};

use super::macros::{compounds, serialize_alike};

type Done = Result<(), Error>;

/// Adds `record` to `line`. Only one that has a `null` pays for a second look.
pub(super) fn write(record: &impl Serialize, line: &mut Vec<u8>) -> Done {
    let mut has_null = false;
    record.serialize(&mut serde_json::Serializer::with_formatter(line, Watch(&mut has_null)))?;
    if has_null { record.serialize(Check { field: None, is_some: false }) } else { Ok(()) }
}

struct Watch<'a>(&'a mut bool);

impl Formatter for Watch<'_> {
    fn write_null<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        *self.0 = true;
        CompactFormatter.write_null(writer)
    }
}

/// Walks a value and writes nothing.
#[derive(Clone, Copy)]
struct Check {
    /// The innermost that it is in.
    field: Option<&'static str>,
    /// Only `Some` and newtypes, which JSON does not show, stand between it and an `Option`.
    is_some: bool,
}

impl Check {
    fn inside(self) -> Self {
        Self { is_some: false, ..self }
    }

    fn nested<T: Serialize + ?Sized>(self, field: Option<&'static str>, value: &T) -> Done {
        value.serialize(Self { field: field.or(self.field), ..self })
    }

    #[cold]
    fn refuse(self, what: impl Display) -> Done {
        let place = self.field.map_or("a value".to_owned(), |it| format!("its field `{it}`"));
        Err(Error::custom(format!("{place} is {what}, which JSON would write as it does `None`")))
    }
}

impl Serializer for Check {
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
        serialize_i128(i128) serialize_u128(u128) serialize_unit_variant(&str, u32, &str)
        => |self| -> () { Ok(()) }
    }

    serialize_alike! {
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_struct(&str, usize) serialize_struct_variant(&str, u32, &str, usize)
        serialize_tuple_struct(&str, usize) serialize_tuple_variant(&str, u32, &str, usize)
        => |self| -> Self { Ok(self.inside()) }
    }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Done {
        Ok(())
    }

    fn serialize_f32(self, float: f32) -> Done {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Done {
        if float.is_finite() { Ok(()) } else { self.refuse(float) }
    }

    serialize_alike! { serialize_none() serialize_unit() serialize_unit_struct(&str) => |self| -> () {
        if self.is_some { self.refuse("`Some` of nothing") } else { Ok(()) }
    }}

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(Self { is_some: true, ..self })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        _: &str,
        value: &T,
    ) -> Done {
        value.serialize(self.inside())
    }
}

compounds! { Check =>
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(name) }
    SerializeStructVariant { serialize_field(name) }
}
