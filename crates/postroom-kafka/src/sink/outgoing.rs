//! Records on their way to a topic.

use std::sync::atomic::Ordering::SeqCst;

use postroom::{BoxError, Timestamp};
use rdkafka::error::KafkaError;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::client::Events;
use crate::error::Error;

/// The most that Kafka's framing adds to a record, and to each of its headers.
const RECORD_OVERHEAD: usize = 128;
const HEADER_OVERHEAD: usize = 10;

/// A record to write.
///
/// ```
/// use postroom_kafka::Outgoing;
///
/// let price = Outgoing::json(&[("cents", 350)])?.key("tea").header("source", "till-3");
/// let withdrawn = Outgoing::tombstone("cake");
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Outgoing(pub(super) Parts);

/// Checkpoints hold these, as MessagePack arrays.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Parts {
    key: Option<ByteBuf>,
    value: Option<ByteBuf>,
    headers: Vec<(String, Option<ByteBuf>)>,
    millis: Option<i64>,
}

impl Outgoing {
    /// A record with this value, and no key.
    pub fn new(value: impl Into<Vec<u8>>) -> Self {
        Self(Parts { value: Some(ByteBuf::from(value)), ..Parts::default() })
    }

    /// A record with this value as JSON, and no key.
    ///
    /// # Errors
    /// If JSON cannot express the value.
    pub fn json(value: &(impl Serialize + ?Sized)) -> Result<Self, BoxError> {
        Ok(Self::new(serde_json::to_vec(value)?))
    }

    /// A record with no value, which deletes its key from a compacted topic.
    pub fn tombstone(key: impl Into<Vec<u8>>) -> Self {
        Self(Parts::default()).key(key)
    }

    /// Gives it a key, and so the partition that Kafka's Java client would choose for that.
    pub fn key(self, key: impl Into<Vec<u8>>) -> Self {
        Self(Parts { key: Some(ByteBuf::from(key)), ..self.0 })
    }

    /// Adds a header.
    pub fn header(self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        Self(self.0.with_header(name, Some(value.into())))
    }

    /// Gives it a time. The default is when it is written, and not its event time, because retention
    /// goes by this: a record of last year would be deleted at once.
    pub fn at(self, time: Timestamp) -> Self {
        Self(Parts { millis: Some(time.as_millis()), ..self.0 })
    }
}

impl Parts {
    pub(super) fn with_header(mut self, name: &str, value: Option<Vec<u8>>) -> Self {
        self.headers.push((name.to_owned(), value.map(ByteBuf::from)));
        self
    }

    /// Refuses what the producer would, before a checkpoint holds it.
    pub(super) fn check(&self, limit: usize) -> Result<(), Error> {
        let length = |bytes: &Option<ByteBuf>| bytes.as_ref().map_or(0, |it| it.len());
        let headers =
            self.headers.iter().map(|(name, value)| name.len() + length(value) + HEADER_OVERHEAD);
        let size =
            length(&self.key) + length(&self.value) + headers.sum::<usize>() + RECORD_OVERHEAD;
        match self.millis {
            _ if size > limit => Err(Error::TooLarge { size, limit }),
            // To librdkafka zero means now.
            Some(millis @ ..=0) => Err(Error::Refused {
                action: "write a record",
                cause: format!("its time is {}", Timestamp::from_millis(millis)),
                remedy: "give `Outgoing::at` a time after the start of 1970",
            }),
            _ => Ok(()),
        }
    }

    /// Hands it to a producer's `send`, and counts it as in flight if that takes it.
    pub(super) fn send<'a>(
        &'a self,
        (topic, partition): (&'a str, Option<i32>),
        events: &Events,
        send: impl FnOnce(BaseRecord<'a, [u8], [u8]>) -> Result<(), KafkaError>,
    ) -> Result<(), KafkaError> {
        let bytes = |bytes: &'a Option<ByteBuf>| bytes.as_ref().map(|it| it.as_slice());
        let add = |all: OwnedHeaders, (key, value): &'a (String, _)| {
            all.insert(Header { key, value: bytes(value) })
        };
        let headers =
            (!self.headers.is_empty()).then(|| self.headers.iter().fold(OwnedHeaders::new(), add));
        let (key, payload, timestamp) = (bytes(&self.key), bytes(&self.value), self.millis);
        events.in_flight.fetch_add(1, SeqCst);
        send(BaseRecord { topic, partition, payload, key, timestamp, headers, delivery_opaque: () })
            .inspect_err(|_| _ = events.in_flight.fetch_sub(1, SeqCst))
    }
}
