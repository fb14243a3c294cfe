//! Reads topics.

mod decoder;
mod partition;
mod partitions;
mod reading;
mod selection;
mod watcher;

use postroom::{BoxError, Either};
use serde::de::DeserializeOwned;

use self::decoder::Decoder;
pub use self::reading::KafkaSource;
use self::reading::Options;
pub use self::selection::Start;
use self::selection::Subscription;
use crate::client::Cluster;
use crate::record::{BadRecord, Message, Record};
use crate::scope::Unit;

/// The topics that a source will read, once it is told their format. Made by
/// [`Kafka::source`](crate::Kafka::source).
#[derive(Debug)]
#[must_use]
pub struct Topics(Options);

impl Topics {
    pub(crate) fn named(
        cluster: &Cluster,
        unit: Option<Unit>,
        topics: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        Self(Options::new(cluster, unit, Subscription::named(topics)))
    }

    pub(crate) fn matching(cluster: &Cluster, unit: Option<Unit>, pattern: &str) -> Self {
        Self(Options::new(cluster, unit, Subscription::pattern(pattern)))
    }

    pub(crate) fn repartitioned(self) -> Self {
        Self(Options { is_repartitioned: true, ..self.0 })
    }

    /// Gives whole records, tombstones too, whose values are JSON.
    pub fn json<V: DeserializeOwned + 'static>(self) -> KafkaSource<Record<V>> {
        self.decode(|message| Ok(Some(message.to_record(serde_json::from_slice)?)))
    }

    /// Gives only the values, which are JSON. A tombstone has none, and so gives nothing.
    pub fn json_values<V: DeserializeOwned + 'static>(self) -> KafkaSource<V> {
        self.decode(|message| Ok(message.value().map(serde_json::from_slice).transpose()?))
    }

    /// Gives what `decode` makes of each record, if anything. Its error marks the record as
    /// [bad](KafkaSource::with_bad_records).
    pub fn decode<T: 'static>(
        self,
        decode: impl FnMut(&Message<'_>) -> Result<Option<T>, BoxError> + 'static,
    ) -> KafkaSource<T> {
        KafkaSource::new(self.0, Decoder::new(Box::new(decode)))
    }
}

impl<T: 'static> KafkaSource<T> {
    /// Chooses where to start if there is no checkpoint. The default is the oldest record.
    pub fn start(mut self, start: Start) -> Self {
        self.options.start = start;
        self
    }

    /// Ends at the offsets where the partitions ended when this run began.
    pub fn until_end(mut self) -> Self {
        self.options.until_end = true;
        self
    }

    /// Goes on from the oldest record that is left, with a warning, when the next one has been deleted.
    /// By default that fails the task.
    pub fn skip_deleted(mut self) -> Self {
        self.options.skips_deleted = true;
        self
    }

    /// Gives each record that cannot be decoded on the right, for [`divert`](postroom::Stream::divert),
    /// and counts it in [`Report::bad_records`](postroom::Report::bad_records). By default the first
    /// one fails the task.
    pub fn with_bad_records(self) -> KafkaSource<Either<T, BadRecord>> {
        KafkaSource::new(self.options, self.decoder.with_bad_records())
    }
}
