//! Flattens a record into typed cells.

use jiff::civil::{Date, DateTime};
use jiff::{SignedDuration, Timestamp};
use serde::ser::{self, Error as _, Impossible, Serialize, Serializer};

use super::kind::{Kind, MAX_DIGITS};
use super::row::Row;
use crate::sink::csv_row::{Column, refusal};
use crate::sink::macros::{compounds, serialize_alike};
use crate::typed::Error;

type Done = Result<(), Error>;
type Refused = Impossible<(), Error>;

const EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

pub(super) fn flatten(record: &impl Serialize, row: &mut Row) -> Done {
    Cells { row, column: None, declared: None, is_some: false }.nested(None, record)
}

/// Takes a whole record or, if it has a column, the one value of a field.
struct Cells<'a> {
    row: &'a mut Row,
    column: Column,
    /// What the name of the value's type shows.
    declared: Option<Kind>,
    is_some: bool,
}

impl Cells<'_> {
    fn nested<T: Serialize + ?Sized>(&mut self, column: Column, value: &T) -> Done {
        value.serialize(Cells { row: self.row, column, declared: Kind::of::<T>(), is_some: false })
    }

    fn push(self, kind: Kind, value: &[u8]) -> Done {
        self.row.push(self.column, Some(kind), Some(value))
    }

    fn push_micros(self, kind: Kind, since_epoch: SignedDuration) -> Done {
        self.push(kind, &(since_epoch.as_nanos().div_euclid(1000) as i64).to_be_bytes())
    }

    fn several(self, what: &str) -> Result<Self, Error> {
        if self.column.is_some() { self.refuse(what) } else { Ok(self) }
    }

    fn refuse<T>(self, what: &str) -> Result<T, Error> {
        let what =
            format_args!("{what}, which JSON Lines can hold but a Parquet column here cannot");
        Err(refusal(self.column, what))
    }
}

macro_rules! numbers {
    ($($method:ident($type:ty as $stored:ty) => $kind:expr;)+) => {
        $(fn $method(self, value: $type) -> Done {
            self.push($kind, &<$stored>::from(value).to_be_bytes())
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

    numbers! {
        serialize_bool(bool as u8) => Kind::Bool;
        serialize_i8(i8 as i32) => Kind::Signed(8);
        serialize_i16(i16 as i32) => Kind::Signed(16);
        serialize_i32(i32 as i32) => Kind::Signed(32);
        serialize_u8(u8 as u32) => Kind::Unsigned(8);
        serialize_u16(u16 as u32) => Kind::Unsigned(16);
        serialize_u32(u32 as u32) => Kind::Unsigned(32);
        serialize_u64(u64 as u64) => Kind::Unsigned(64);
        serialize_f32(f32 as f32) => Kind::Float;
        serialize_f64(f64 as f64) => Kind::Double;
    }

    fn serialize_i64(self, value: i64) -> Done {
        let kind = self.declared.filter(|it| *it == Kind::UtcMillis);
        self.push(kind.unwrap_or(Kind::Signed(64)), &value.to_be_bytes())
    }

    fn serialize_i128(self, value: i128) -> Done {
        if value.unsigned_abs() >= 10_u128.pow(MAX_DIGITS) {
            return self.refuse("a number of over 38 digits");
        }
        self.push(Kind::Decimal, &value.to_be_bytes())
    }

    fn serialize_u128(self, value: u128) -> Done {
        self.serialize_i128(value.try_into().unwrap_or(i128::MAX))
    }

    fn serialize_str(self, text: &str) -> Done {
        match self.declared {
            Some(kind @ Kind::Date) => {
                let date: Date = text.parse().map_err(Error::custom)?;
                let days = date.duration_since(EPOCH.date()).as_hours() / 24;
                self.push(kind, &(days as i32).to_be_bytes())
            }
            Some(kind @ Kind::UtcMicros) => {
                let time: Timestamp = text.parse().map_err(Error::custom)?;
                self.push_micros(kind, time.as_duration())
            }
            Some(kind @ Kind::LocalMicros) => {
                let time: DateTime = text.parse().map_err(Error::custom)?;
                self.push_micros(kind, time.duration_since(EPOCH))
            }
            _ => self.push(Kind::Text, text.as_bytes()),
        }
    }

    fn serialize_char(self, char: char) -> Done {
        self.serialize_str(char.encode_utf8(&mut [0; 4]))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        self.push(Kind::Bytes, bytes)
    }

    fn serialize_none(self) -> Done {
        if self.is_some {
            const WHAT: &str = "`Some` of nothing, which Parquet would write as it does `None`";
            return Err(refusal(self.column, WHAT));
        }
        self.row.push(self.column, self.declared, None)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        Self { is_some: true, ..self }.serialize_newtype_struct("Some", value)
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
        value.serialize(Self { declared: Kind::of::<T>(), ..self })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Done {
        self.refuse("a variant with a value")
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
        self.nested(Some(name), value)
    }

    fn skip_field(&mut self, name: &'static str) -> Done {
        self.nested(Some(name), &())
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
