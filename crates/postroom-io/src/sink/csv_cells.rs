//! Flattens a record into the cells of a row.

use std::fmt::Display;

use serde::de::value::Error;
use serde::ser::{self, Error as _, Impossible, Serialize, Serializer};

use super::csv_row::{Column, CsvRow};

type Done = Result<(), Error>;
type Refused = Impossible<(), Error>;

/// Replaces `row` with the cells of `record`.
pub(super) fn flatten(record: &impl Serialize, row: &mut CsvRow) -> Done {
    row.clear();
    record.serialize(Cells { row, column: None })?;
    row.end()
}

/// Takes a whole record or, if it has a column, the one value of a field.
struct Cells<'a> {
    row: &'a mut CsvRow,
    column: Column,
}

impl Cells<'_> {
    fn push(self, value: impl Display) -> Done {
        self.row.push(self.column, value)
    }

    fn nested(&mut self, column: Column, value: &(impl Serialize + ?Sized)) -> Done {
        value.serialize(Cells { row: self.row, column })
    }

    fn several(self, what: &str) -> Result<Self, Error> {
        if self.column.is_some() { self.refuse(what) } else { Ok(self) }
    }

    #[cold]
    fn refuse<T>(self, what: &str) -> Result<T, Error> {
        let place = self.column.map_or("it".to_owned(), |column| format!("its field `{column}`"));
        Err(Error::custom(format!("{place} is {what}, which JSON Lines can hold but CSV cannot")))
    }
}

macro_rules! scalars {
    ($format:literal: $($method:ident($type:ty)),+) => {
        $(fn $method(self, value: $type) -> Done {
            self.push(format_args!($format, value))
        })+
    };
}

impl Serializer for Cells<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeStruct = Self;
    type SerializeMap = Refused;
    type SerializeTupleVariant = Refused;
    type SerializeStructVariant = Refused;

    scalars!("{}": serialize_bool(bool), serialize_char(char), serialize_str(&str));
    scalars!("{}": serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64));
    scalars!("{}": serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64));
    scalars!("{}": serialize_i128(i128), serialize_u128(u128));
    // `Display` would write 1e300 out in full.
    scalars!("{:?}": serialize_f32(f32), serialize_f64(f64));

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Done {
        self.push(value)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        match str::from_utf8(bytes) {
            Ok(text) => self.push(text),
            Err(_) => self.refuse("binary data"),
        }
    }

    fn serialize_none(self) -> Done {
        self.push("")
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Done {
        self.push("")
    }

    fn serialize_unit_struct(self, name: &'static str) -> Done {
        self.push(name)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Done {
        self.push(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> Done {
        value.serialize(self)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Error> {
        self.several("a list")
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Error> {
        self.several("a tuple")
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, Error> {
        self.several("a tuple")
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Error> {
        self.several("a struct")
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Refused, Error> {
        self.refuse("a map or a flattened struct")
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Refused, Error> {
        self.refuse("a variant with fields")
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Refused, Error> {
        self.refuse("a variant with fields")
    }
}

impl ser::SerializeStruct for Cells<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Done {
        self.nested(Some(name), value)
    }

    fn skip_field(&mut self, name: &'static str) -> Done {
        self.row.push(Some(name), "")
    }

    fn end(self) -> Done {
        Ok(())
    }
}

macro_rules! sequences {
    ($($trait:ident::$method:ident),+) => {
        $(impl ser::$trait for Cells<'_> {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
                self.nested(None, value)
            }

            fn end(self) -> Done {
                Ok(())
            }
        })+
    };
}

sequences!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field
);
