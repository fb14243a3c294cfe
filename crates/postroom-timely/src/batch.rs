//! What one reader sends one writer. Event time travels here, in its place among the records, since
//! a timely frontier cannot express a late record.
//!
//! Records are encoded here, like state, and not by timely, whose format refuses many serde types and
//! panics when it does.

use postroom::{BoxError, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Roughly what a batch takes beside its bytes.
const OVERHEAD: usize = 128;

#[derive(Serialize, Deserialize)]
pub(crate) enum Item<T> {
    #[serde(rename = "r")]
    Record(T, Option<Timestamp>),
    #[serde(rename = "w")]
    Watermark(Timestamp),
    Idle,
    Active,
    End,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Batch {
    pub(crate) from: usize,
    pub(crate) to: usize,
    items: usize,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl Batch {
    pub(crate) fn new(from: usize, to: usize) -> Self {
        Self { from, to, items: 0, bytes: Vec::new() }
    }

    /// What it counts for against its sender's limit. An empty one is free.
    pub(crate) fn cost(&self) -> usize {
        if self.items == 0 { 0 } else { OVERHEAD + self.bytes.len() }
    }

    /// Returns by how much the cost rose.
    pub(crate) fn push<T: Serialize>(&mut self, item: &Item<T>) -> Result<usize, BoxError> {
        let before = self.cost();
        rmp_serde::encode::write_named(&mut self.bytes, item).map_err(|error| {
            format!("a record cannot be sent to another worker ({error}); mend its `Serialize`")
        })?;
        self.items += 1;
        Ok(self.cost() - before)
    }

    pub(crate) fn items<T: DeserializeOwned>(
        &self,
    ) -> impl Iterator<Item = Result<Item<T>, String>> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(&self.bytes);
        (0..self.items).map(move |_| {
            Item::deserialize(&mut reader).map_err(|error| {
                format!(
                    "a record from worker {} cannot be read ({error}); run the same program in every \
                     process, with a type that deserializes what it serializes",
                    self.from
                )
            })
        })
    }
}
