//! The types of columns.

use std::any::type_name;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::Type;

/// The most that readers take in a decimal.
pub(super) const MAX_DIGITS: u32 = 38;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Bool,
    Signed(i8),
    Unsigned(i8),
    Decimal,
    Float,
    Double,
    Text,
    Bytes,
    Date,
    UtcMillis,
    UtcMicros,
    LocalMicros,
}

impl Kind {
    /// The kind of a well-known type, or an `Option` of one. Serde shows neither what a `None` would
    /// have held, nor that a number or text is a time.
    #[inline]
    pub(super) fn of<T: ?Sized>() -> Option<Self> {
        let name = type_name::<T>();
        macro_rules! known {
            ($($($type:ty),+ => $kind:expr;)+) => {
                $($(if name == type_name::<$type>()
                    || name == type_name::<&$type>()
                    || name == type_name::<Option<$type>>()
                    || name == type_name::<Option<&$type>>()
                {
                    return Some($kind);
                })+)+
            };
        }
        known! {
            bool => Self::Bool;
            i8 => Self::Signed(8);
            i16 => Self::Signed(16);
            i32 => Self::Signed(32);
            i64, isize => Self::Signed(64);
            u8 => Self::Unsigned(8);
            u16 => Self::Unsigned(16);
            u32 => Self::Unsigned(32);
            u64, usize => Self::Unsigned(64);
            i128, u128 => Self::Decimal;
            f32 => Self::Float;
            f64 => Self::Double;
            jiff::civil::Date => Self::Date;
            postroom::Timestamp => Self::UtcMillis;
            jiff::Timestamp => Self::UtcMicros;
            jiff::civil::DateTime => Self::LocalMicros;
        }
        None
    }

    pub(super) fn column(self, name: &str) -> Result<Type> {
        let whole = |bits| if bits == 64 { Physical::INT64 } else { Physical::INT32 };
        let time = |is_utc, unit| (Physical::INT64, Some(LogicalType::timestamp(is_utc, unit)));
        let (physical, logical) = match self {
            Self::Bool => (Physical::BOOLEAN, None),
            Self::Signed(bits) => (whole(bits), Some(LogicalType::integer(bits, true))),
            Self::Unsigned(bits) => (whole(bits), Some(LogicalType::integer(bits, false))),
            Self::Decimal => {
                (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(0, MAX_DIGITS as i32)))
            }
            Self::Float => (Physical::FLOAT, None),
            Self::Double => (Physical::DOUBLE, None),
            Self::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Self::Bytes => (Physical::BYTE_ARRAY, None),
            Self::Date => (Physical::INT32, Some(LogicalType::Date)),
            Self::UtcMillis => time(true, TimeUnit::MILLIS),
            Self::UtcMicros => time(true, TimeUnit::MICROS),
            Self::LocalMicros => time(false, TimeUnit::MICROS),
        };
        let mut column = Type::primitive_type_builder(name, physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical);
        if self == Self::Decimal {
            column = column.with_length(16).with_precision(MAX_DIGITS as i32).with_scale(0);
        }
        column.build()
    }
}
