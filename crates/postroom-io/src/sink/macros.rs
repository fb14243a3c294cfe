//! Shortens the sink's `Serializer`s, whose many methods do few different things.

/// Gives several methods one body, which ignores their arguments.
macro_rules! serialize_alike {
    ($($method:ident($($type:ty),*))+ => |$this:ident| -> $ok:ty $body:block) => {
        $(fn $method($this, $(_: $type),*) -> Result<$ok, Self::Error> $body)+
    };
}

/// Implements serde's traits for compound values, by passing each part to the type's `nested`.
macro_rules! compounds {
    ($type:ty => $($trait:ident { $($method:ident($($field:ident)?)),+ })+) => {
        $(impl serde::ser::$trait for $type {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($field: &'static str,)? value: &T) -> Done {
                self.nested(None$(.or(Some($field)))?, value)
            })+

            fn end(self) -> Done {
                Ok(())
            }
        })+
    };
}

pub(super) use {compounds, serialize_alike};
