//! Turns keys and values into the bytes that a checkpoint holds, and back.
//!
//! Invariant: state that would not come back as written is refused when it is encoded, while
//! the job still has it, and not at the restore that needs it.
//!
//! Key bytes, key groups and shapes are part of the checkpoint format and never change.

mod decode;
mod error;
mod fingerprint;
mod group;
mod key;
mod methods;
mod plain;
mod restore;
mod sample;
mod shape;
#[cfg(test)]
mod testing;
mod value;
mod walk;
mod weight;

pub(crate) use decode::{decode_key, decode_value};
pub(crate) use fingerprint::fingerprint;
pub(crate) use group::key_group;
pub(crate) use key::encode_key;
pub(crate) use plain::is_plain;
pub(crate) use restore::restore_value;
pub(crate) use sample::has_one_encoding;
pub(crate) use shape::shape_of;
pub(crate) use value::encode_value;
pub(crate) use walk::{children, describe};
pub(crate) use weight::weigh;
