//! Shortens the `Deserializer`s of rows and cells, whose many methods do few different things.

/// Gives several methods one body, which ignores every argument but the visitor.
macro_rules! deserialize_alike {
    ($($method:ident($($type:ty),*))+ => |$this:ident, $visitor:ident| $body:expr) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>($this, $(_: $type,)* $visitor: V) -> Result<V::Value, Self::Error> {
            $body
        }
    )+};
}

pub(super) use deserialize_alike;
