//! Records as they come from a topic.

use std::fmt;

use postroom::{Panicked, Timestamp};
use rdkafka::Message as _;
use rdkafka::message::{BorrowedMessage, Headers as _};
use serde::{Deserialize, Serialize};

/// A record as the broker sent it, which a [decoder](crate::Topics::decode) borrows.
#[derive(derive_more::Debug)]
#[debug("Message({self})")]
pub struct Message<'a> {
    pub(crate) topic: &'a str,
    pub(crate) raw: &'a BorrowedMessage<'a>,
}

impl<'a> Message<'a> {
    /// Its topic.
    pub fn topic(&self) -> &'a str {
        self.topic
    }

    /// Its partition.
    pub fn partition(&self) -> i32 {
        self.raw.partition()
    }

    /// Its offset in the partition.
    pub fn offset(&self) -> i64 {
        self.raw.offset()
    }

    /// The time that its producer or the broker gave it.
    pub fn time(&self) -> Option<Timestamp> {
        self.raw.timestamp().to_millis().map(Timestamp::from_millis)
    }

    /// Its key, if it has one.
    pub fn key(&self) -> Option<&'a [u8]> {
        self.raw.key()
    }

    /// Its value, or `None` for a tombstone.
    pub fn value(&self) -> Option<&'a [u8]> {
        self.raw.payload()
    }

    /// Its headers' names and values, in order. One whose name is not UTF-8, as Kafka requires, is
    /// given as U+FFFD with no value.
    pub fn headers(&self) -> impl Iterator<Item = (&'a str, Option<&'a [u8]>)> + use<'a> {
        self.raw.headers().into_iter().flat_map(|all| {
            // The binding panics at such a name.
            let header = move |index| Panicked::catch(|| all.get(index));
            (0..all.count())
                .map(move |index| header(index).map_or(("\u{fffd}", None), |it| (it.key, it.value)))
        })
    }

    /// A copy of all of it, with the value that `decode` makes of its bytes.
    ///
    /// # Errors
    /// Those of `decode`, which is not called for a tombstone.
    pub fn to_record<V, E>(
        &self,
        decode: impl FnOnce(&'a [u8]) -> Result<V, E>,
    ) -> Result<Record<V>, E> {
        Ok(self.with_value(self.value().map(decode).transpose()?))
    }

    fn with_value<V>(&self, value: Option<V>) -> Record<V> {
        let header =
            |(name, value): (&str, Option<&[u8]>)| (name.to_owned(), value.map(<[u8]>::to_vec));
        Record {
            key: self.key().map(<[u8]>::to_vec),
            value,
            headers: self.headers().map(header).collect(),
            topic: self.topic.to_owned(),
            partition: self.partition(),
            offset: self.offset(),
            time: self.time(),
        }
    }
}

/// Where it is.
impl fmt::Display for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&position(self.topic, self.partition(), self.offset()))
    }
}

pub(crate) fn position(topic: &str, partition: i32, offset: i64) -> String {
    format!("topic `{topic}`, partition {partition}, offset {offset}")
}

/// A record of a topic, with its value decoded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record<V> {
    /// Its key, if it has one.
    pub key: Option<Vec<u8>>,
    /// Its value, or `None` for a tombstone.
    pub value: Option<V>,
    /// Its headers' names and values, in order.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    /// Its topic.
    pub topic: String,
    /// Its partition.
    pub partition: i32,
    /// Its offset in the partition.
    pub offset: i64,
    /// The time that its producer or the broker gave it.
    pub time: Option<Timestamp>,
}

/// A record that could not be decoded, whole, for someone to mend.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BadRecord {
    /// The record, with the bytes of its value.
    pub record: Record<Vec<u8>>,
    /// What is wrong with it.
    pub reason: String,
}

impl BadRecord {
    pub(crate) fn new(message: &Message<'_>, reason: String) -> Self {
        Self { record: message.with_value(message.value().map(<[u8]>::to_vec)), reason }
    }
}

/// The place and the reason, without the bytes.
impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Record { topic, partition, offset, .. } = &self.record;
        write!(f, "{}: {}", position(topic, *partition, *offset), self.reason)
    }
}
