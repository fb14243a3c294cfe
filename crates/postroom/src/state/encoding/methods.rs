//! Writes the many small methods of a serializer or deserializer as a table, one to a row.

/// Each row is `method(arguments) => body;`, and all rows return `$output`. `<T>` after the method
/// declares the type of a nested value.
macro_rules! serialize_methods {
    ($this:ident -> $output:ty:
     $($method:ident $(<$T:ident>)? ($($arg:tt: $ty:ty),*) => $body:expr;)*) => {$(
        #[inline]
        fn $method $(<$T: Serialize + ?Sized>)? ($this, $($arg: $ty),*) -> Result<$output> {
            $body
        }
    )*};
}

/// Each row is `method(arguments) => body;`, where the arguments are those before the visitor.
macro_rules! deserialize_methods {
    ($this:ident, $visitor:tt: $($method:ident($($arg:tt: $ty:ty),*) => $body:expr;)*) => {$(
        fn $method<V>($this, $($arg: $ty,)* $visitor: V) -> Result<V::Value, Self::Error>
        where
            V: Visitor<'de>,
        {
            $body
        }
    )*};
}

pub(super) use {deserialize_methods, serialize_methods};
