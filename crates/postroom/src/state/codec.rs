//! Turns single values into bytes, and back.

use std::sync::Arc;

use postroom_mailbox::BoxError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::encoding::{self, encode_value, restore_value};

/// Turns the values of a state into bytes and back.
///
/// ```
/// use postroom::{BoxError, Codec, Schema, State};
///
/// /// A type that serde does not know.
/// struct Flags([u8; 4]);
///
/// struct Raw;
///
/// impl Codec<Flags> for Raw {
///     fn name(&self) -> &str {
///         "raw flags"
///     }
///
///     fn encode(&self, flags: &Flags, out: &mut Vec<u8>) -> Result<(), BoxError> {
///         Ok(out.extend(flags.0))
///     }
///
///     fn decode(&self, bytes: &[u8]) -> Result<Flags, BoxError> {
///         Ok(Flags(bytes.try_into()?))
///     }
/// }
///
/// impl State for Flags {
///     fn schema() -> Schema<Self> {
///         Schema::with_codec(Raw)
///     }
/// }
/// ```
pub trait Codec<T>: Send + Sync + 'static {
    /// Stored with the state, which is restored only by a codec of the same name.
    fn name(&self) -> &str;

    /// Appends the bytes of `value`.
    ///
    /// # Errors
    /// An error fails the task.
    fn encode(&self, value: &T, out: &mut Vec<u8>) -> Result<(), BoxError>;

    /// Reads back exactly the bytes that one call of [`encode`](Self::encode) appended.
    ///
    /// # Errors
    /// An error fails the restore.
    fn decode(&self, bytes: &[u8]) -> Result<T, BoxError>;
}

/// A hash of all that `value` tells serde, in whatever order its maps and sequences come.
///
/// A format may forget some of that, as most write `Some(None)` like `None`. A host that sends
/// records as bytes can compare this at both ends. It may change between releases, so never store it.
///
/// ```
/// use postroom::host::fingerprint;
///
/// assert_ne!(fingerprint(&Some(None::<u8>))?, fingerprint(&None::<Option<u8>>)?);
/// # Ok::<(), postroom::BoxError>(())
/// ```
///
/// # Errors
/// If its `Serialize` fails, or it nests over 256 levels deep.
#[inline]
pub fn fingerprint<T: Serialize>(value: &T) -> Result<u64, BoxError> {
    Ok(encoding::fingerprint(value)?)
}

pub(super) struct MessagePack;

impl<T: Serialize + DeserializeOwned + 'static> Codec<T> for MessagePack {
    fn name(&self) -> &str {
        "msgpack"
    }

    fn encode(&self, value: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(encode_value(value, out)?)
    }

    fn decode(&self, bytes: &[u8]) -> Result<T, BoxError> {
        Ok(restore_value(bytes)?)
    }
}

/// A type that holds values of `T`, and stores each with the user's codec for `T`.
pub(crate) trait Container<T>: Sized + 'static {
    fn encode(&self, codec: &dyn Codec<T>, out: &mut Vec<u8>) -> Result<(), BoxError>;

    /// `read` decodes one `T`, and migrates it if it is of an older version.
    fn decode(bytes: &[u8], read: impl Fn(&[u8]) -> Result<T, BoxError>) -> Result<Self, BoxError>;
}

/// Has the name of the codec inside it, because that is the one that a user can change.
pub(super) struct ContainerCodec<T>(pub(super) Arc<dyn Codec<T>>);

impl<T: 'static, C: Container<T>> Codec<C> for ContainerCodec<T> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn encode(&self, container: &C, out: &mut Vec<u8>) -> Result<(), BoxError> {
        container.encode(&*self.0, out)
    }

    fn decode(&self, bytes: &[u8]) -> Result<C, BoxError> {
        C::decode(bytes, |value| self.0.decode(value))
    }
}
