//! Flattens a record into the cells of a row.

use std::any::type_name;
use std::fmt::Display;

use serde::de::value::Error;
use serde::ser::{self, Impossible, Serialize, Serializer};

use super::csv_row::{Column, CsvRow, refusal};
use super::macros::{compounds, serialize_alike};

type Done = Result<(), Error>;
type Refused = Impossible<(), Error>;

/// Replaces `row` with the cells of `record`.
pub(super) fn flatten(record: &impl Serialize, row: &mut CsvRow) -> Done {
    row.clear();
    record.serialize(Cells { row, column: None, is_some: false })?;
    row.end()
}

/// Whether `T` is what serde wraps a field with `serialize_with` in.
#[inline]
fn is_custom<T: ?Sized>() -> bool {
    let name = type_name::<T>();
    // The wrapper has a lifetime, and the record's own parameters after it. Only the search is
    // left for run time.
    name.ends_with("::__SerializeWith")
        || name.ends_with("::__SerializeWith<'_>")
        || name.ends_with('>') && name.contains("::__SerializeWith<")
}

/// Takes a whole record or, if it has a column, the one value of a field.
struct Cells<'a> {
    row: &'a mut CsvRow,
    column: Column,
    /// The value is in a `Some`, so it must not be written as `None` is.
    is_some: bool,
}

impl Cells<'_> {
    fn show(self, value: impl Display) -> Done {
        self.row.push_shown(self.column, value, self.is_some)
    }

    fn nested<T: Serialize + ?Sized>(&mut self, column: Column, value: &T) -> Done {
        self.row.cell_type = type_name::<T>();
        value.serialize(Cells { row: self.row, column, is_some: false })?;
        // A record that is an `Option` is read by its first cell.
        if self.is_some && self.row.line().is_empty() {
            const WHAT: &str = "`Some` with an empty first cell, which JSON Lines can tell from \
                                `None` but CSV cannot";
            return Err(refusal(None, WHAT));
        }
        Ok(())
    }

    fn several(self, what: &str) -> Result<Self, Error> {
        if self.column.is_some() { self.refuse(what) } else { Ok(self) }
    }

    fn refuse<T>(self, what: &str) -> Result<T, Error> {
        Err(refusal(self.column, format_args!("{what}, which JSON Lines can hold but CSV cannot")))
    }
}

macro_rules! integers {
    ($($method:ident($type:ty)),+) => {
        $(fn $method(self, value: $type) -> Done {
            self.row.push_integer(self.column, value)
        })+
    };
}

macro_rules! floats {
    ($($method:ident($type:ty)),+) => {
        $(fn $method(self, value: $type) -> Done {
            if !value.is_finite() {
                return self.show(value);
            }
            // `Display` would write 1e300 out in full.
            self.row.push_scalar(self.column, format_args!("{value:?}"))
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

    integers!(serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64));
    integers!(serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64));
    integers!(serialize_i128(i128), serialize_u128(u128));
    floats!(serialize_f32(f32), serialize_f64(f64));

    fn serialize_bool(self, truth: bool) -> Done {
        self.row.push_scalar(self.column, truth)
    }

    fn serialize_str(self, text: &str) -> Done {
        self.row.push_text(self.column, text, self.is_some)
    }

    fn serialize_char(self, char: char) -> Done {
        self.show(char)
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Done {
        self.show(value)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        match str::from_utf8(bytes) {
            Ok(text) => self.serialize_str(text),
            Err(_) => self.refuse("binary data"),
        }
    }

    fn serialize_none(self) -> Done {
        if self.is_some {
            const WHAT: &str = "`Some` of nothing, which CSV would write as it does `None`";
            return Err(refusal(self.column, WHAT));
        }
        self.row.is_optional = true;
        self.row.push_empty(self.column);
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        self.row.is_optional = true;
        value.serialize(Self { is_some: true, ..self })
    }

    fn serialize_unit(self) -> Done {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, name: &'static str) -> Done {
        self.serialize_str(name)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Done {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: &T,
    ) -> Done {
        let what = format_args!(
            "the variant `{variant}`, whose name and value need a column each, as a record with \
             `#[serde(tag = \"kind\", content = \"value\")]` has"
        );
        Err(refusal(self.column, what))
    }

    serialize_alike!(serialize_seq(Option<usize>) => |self| -> Self { self.several("a list") });
    serialize_alike!(serialize_struct(&str, usize) => |self| -> Self { self.several("a struct") });
    serialize_alike! { serialize_tuple(usize) serialize_tuple_struct(&str, usize)
        => |self| -> Self { self.several("a tuple") }
    }
    serialize_alike! { serialize_map(Option<usize>)
        => |self| -> Refused { self.refuse("a map or a flattened struct") }
    }
    serialize_alike! {
        serialize_tuple_variant(&str, u32, &str, usize) serialize_struct_variant(&str, u32, &str, usize)
        => |self| -> Refused { self.refuse("a variant with fields") }
    }
}

impl ser::SerializeStruct for Cells<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Done {
        self.row.is_optional = false;
        self.nested(Some(name), value)?;
        // Derived code passes a bare `str` for nothing but a tag.
        if type_name::<T>() == "str" && self.row.columns().len() == 1 {
            self.row.end_tag();
            return Ok(());
        }
        // A `serialize_with` function may write `Some` as its bare value.
        self.row.is_optional = self.row.is_optional || is_custom::<T>();
        self.row.end_field(false)
    }

    fn skip_field(&mut self, name: &'static str) -> Done {
        self.nested(Some(name), &())?;
        self.row.end_field(true)
    }

    fn end(self) -> Done {
        Ok(())
    }
}

compounds! { Cells<'_> =>
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
}
