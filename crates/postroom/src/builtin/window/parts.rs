//! A key's state as one value: an accumulator for each part of its records, and an outline that says
//! what the parts are. It is stored as `[outline, [accumulator as bin, ...]]`.

use std::collections::VecDeque;
use std::ops::Range;

use postroom_mailbox::BoxError;
use rmp::encode::{write_array_len, write_bin};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Aggregate;
use super::partials::merge_all;
use crate::state::{Codec, Container, Schema, State};

/// What is known of a key's parts apart from their accumulators.
pub(super) trait Outlines: Default + Serialize + DeserializeOwned + 'static {
    /// What comes before the accumulators' shape in that of the state.
    const SHAPE: &str;

    fn parts(&self) -> usize;
}

pub(super) struct Parts<O, V> {
    pub(super) outline: O,
    pub(super) values: VecDeque<V>,
}

impl<O: Default, V> Default for Parts<O, V> {
    fn default() -> Self {
        Self { outline: O::default(), values: VecDeque::with_capacity(1) }
    }
}

impl<O: Outlines, V: 'static> Parts<O, V> {
    pub(super) fn schema_of(values: &Schema<V>) -> Schema<Self> {
        values.for_container_after(O::SHAPE.to_owned())
    }
}

impl<O: Outlines, V: State> State for Parts<O, V> {
    fn schema() -> Schema<Self> {
        Self::schema_of(&V::schema())
    }
}

/// What some of the parts come to, unless there are none.
pub(super) fn result_of<A: Aggregate>(
    aggregate: &A,
    values: &VecDeque<A::Accumulator>,
    parts: Range<usize>,
) -> Option<A::Out> {
    match parts.len() {
        1 => Some(aggregate.result(&values[parts.start])),
        _ => Some(aggregate.result(&merge_all(aggregate, values.range(parts))?)),
    }
}

impl<O: Outlines, V: 'static> Container<V> for Parts<O, V> {
    fn encode(&self, codec: &dyn Codec<V>, out: &mut Vec<u8>) -> Result<(), BoxError> {
        write_array_len(out, 2)?;
        rmp_serde::encode::write(out, &self.outline)?;
        write_array_len(out, self.values.len().try_into()?)?;
        let mut bytes = Vec::new();
        for value in &self.values {
            bytes.clear();
            codec.encode(value, &mut bytes)?;
            write_bin(out, &bytes)?;
        }
        Ok(())
    }

    fn decode(bytes: &[u8], read: impl Fn(&[u8]) -> Result<V, BoxError>) -> Result<Self, BoxError> {
        let (outline, values): (O, Vec<&[u8]>) = rmp_serde::from_slice(bytes)?;
        if outline.parts() != values.len() {
            return Err("a key's windows do not match its accumulators".into());
        }
        Ok(Self { outline, values: values.into_iter().map(read).collect::<Result<_, _>>()? })
    }
}
