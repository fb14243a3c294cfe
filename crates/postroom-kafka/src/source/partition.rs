//! One partition of a source: how far it has been read, and whether more is on its way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use postroom::{SourceContext, Split};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use serde::{Deserialize, Serialize};

use super::watcher::Sighting;
use crate::client::{self, Events, Place};
use crate::error::{Error, Failure};
use crate::reader::Feed;
use crate::watermarks::Writers;

/// The part of a partition that a checkpoint holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Position {
    pub(super) topic: String,
    pub(super) partition: i32,
    /// The offset to read next.
    pub(super) next: i64,
    /// The last thing read was the end of the partition.
    pub(super) at_end: bool,
    pub(super) topic_id: Option<String>,
    /// For a repartition topic.
    pub(super) writers: Option<Writers>,
}

impl Position {
    #[cold]
    pub(super) fn gone(&self) -> Error {
        Error::OffsetGone {
            topic: self.topic.clone(),
            partition: self.partition,
            offset: self.next,
        }
    }

    pub(super) fn place(&self) -> Place {
        Place { topic: self.topic.as_str().into(), partition: self.partition }
    }
}

pub(super) struct Partition {
    pub(super) position: Position,
    /// `None` once the source has read all that it will.
    pub(super) split: Option<Split>,
    /// `None` until the watcher has seen it.
    pub(super) feed: Option<Feed>,
    /// It has given a record in this run.
    pub(super) has_given: bool,
    /// Tells the watcher of `position.at_end`.
    at_end: Arc<AtomicBool>,
    /// Where it ended before it was first fetched in this run.
    pub(super) first_end: i64,
    /// Where it was last seen to end.
    end: i64,
}

impl Partition {
    pub(super) fn open(position: Position, cx: &mut SourceContext<'_>) -> Self {
        let split = cx.open_split(&format!("{}-{}", position.topic, position.partition));
        cx.set_backlog(split, true);
        let (first_end, end) = (i64::MAX, i64::MAX);
        let (split, at_end) = (Some(split), Arc::default());
        Self { position, split, feed: None, has_given: false, at_end, first_end, end }
    }

    /// Whether it is known to have records that have not been read.
    pub(super) fn is_behind(&self) -> bool {
        self.position.next < self.end && !self.position.at_end
    }

    /// An offset that is past the end, and not by reading, is left for the broker to refuse.
    pub(super) fn has_reached_first_end(&self) -> bool {
        let Position { next, at_end, .. } = self.position;
        next == self.first_end || next > self.first_end && at_end
    }

    pub(super) fn set_at_end(&mut self, at_end: bool) {
        self.position.at_end = at_end;
        self.at_end.store(at_end, SeqCst);
    }

    /// Takes a survey's news of it, or else that its topic was deleted after it had been read.
    pub(super) fn take(&mut self, sighting: Option<Sighting>, cx: &mut SourceContext<'_>) {
        let Some(split) = self.split else { return };
        let Some(Sighting { end, is_whole, arrival, .. }) = sighting else {
            self.first_end = self.first_end.min(self.position.next);
            return cx.set_backlog(split, false);
        };
        if let Some(arrival) = arrival {
            (self.feed, self.at_end, self.first_end) = (Some(arrival.feed), arrival.at_end, end);
            self.set_at_end(false);
        }
        self.end = end;
        let are_writers_idle = self.position.writers.as_ref().is_none_or(Writers::are_idle);
        cx.set_backlog(split, !(is_whole && self.position.next >= end && are_writers_idle));
    }

    /// Takes what its queue gave instead of a record.
    #[cold]
    pub(super) fn take_error(&mut self, error: &KafkaError) -> Result<(), Error> {
        let next = self.position.next;
        match error.rdkafka_error_code() {
            _ if matches!(error, KafkaError::PartitionEOF(_)) => {
                // Markers and compaction leave gaps, so the last record may be short of the end.
                self.position.next = client::take_end().unwrap_or(next).max(next);
                self.set_at_end(true);
                Ok(())
            }
            Some(Code::AutoOffsetReset | Code::LogTruncation) => Err(self.position.gone()),
            // librdkafka fetches again, and a topic that stays missing is the watcher's concern.
            Some(
                Code::UnknownTopic
                | Code::UnknownPartition
                | Code::UnknownTopicOrPartition
                | Code::UnknownTopicId
                | Code::RequestTimedOut
                | Code::BrokerTransportFailure,
            ) => Ok(()),
            // After a batch that it cannot unpack, it would go on with the next.
            _ => Err(Failure::of("read a partition", error).into_error()),
        }
    }

    /// Fails unless all that was fetched came from the topic that the offsets are of.
    pub(super) fn check_topic(&mut self, events: &Events) -> Result<(), Error> {
        let Position { topic, topic_id, .. } = &mut self.position;
        let Some((first, latest)) = events.topic_ids(topic) else { return Ok(()) };
        let is_same = *topic_id.get_or_insert(first) == latest;
        if is_same { Ok(()) } else { Err(Error::TopicReplaced { topic: topic.clone() }) }
    }
}
