//! One partition of a source: how far it has been read, and whether more is on its way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use postroom::{Next, SourceContext, Split};
use rdkafka::Message as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use serde::{Deserialize, Serialize};

use super::decoder::Decoder;
use super::watcher::Sighting;
use crate::client::{self, Events, Place};
use crate::error::{Error, Failure};
use crate::reader::{Feed, Reader};
use crate::record::Message;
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
    /// In a group that runs to an end: the offset where it does.
    pub(super) last_end: Option<i64>,
    /// For a repartition topic.
    pub(super) writers: Option<Writers>,
}

impl Position {
    #[cold]
    fn gone(&self) -> Error {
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

/// What one poll of a partition's queue came to.
pub(super) enum Polled<T> {
    Next(Next<T>),
    /// Something that gives the task nothing.
    PassedOver,
    /// The partition's turn is over.
    Dry,
}

pub(super) struct Partition {
    pub(super) position: Position,
    /// `None` once it has no say in event time any more.
    pub(super) split: Option<Split>,
    /// `None` until the watcher has seen it.
    pub(super) feed: Option<Feed>,
    /// It has had a record in this run.
    pub(super) has_given: bool,
    /// Tells the watcher of `position.at_end`.
    at_end: Arc<AtomicBool>,
    /// Where this run stops, once that is known. `None` if it does not.
    stop: Option<i64>,
    /// Where it was last seen to end, without and with its open transactions.
    ends: (i64, i64),
}

impl Partition {
    pub(super) fn open(position: Position, until_end: bool, cx: &mut SourceContext<'_>) -> Self {
        let split = cx.open_split(&format!("{}-{}", position.topic, position.partition));
        cx.set_backlog(split, true);
        let (split, stop, ends) =
            (Some(split), until_end.then_some(i64::MAX), (i64::MAX, i64::MAX));
        Self { position, split, feed: None, has_given: false, at_end: Arc::default(), stop, ends }
    }

    /// Whether it is known to have records that have not been read.
    pub(super) fn is_behind(&self) -> bool {
        self.position.next < self.ends.0 && !self.position.at_end
    }

    /// An offset that is past the stop, and not by reading, is left for the broker to refuse.
    pub(super) fn is_done(&self) -> bool {
        let Position { next, at_end, last_end, .. } = self.position;
        self.stop.is_some_and(|stop| {
            next == stop || next > stop && (at_end || last_end.is_some() && next <= self.ends.0)
        })
    }

    fn set_at_end(&mut self, at_end: bool) {
        self.position.at_end = at_end;
        self.at_end.store(at_end, SeqCst);
    }

    /// Takes a survey's news of it, or else that its topic was deleted after it had been read. With
    /// `keeps_stop`, the stop is saved for the partition's next owner.
    pub(super) fn take(
        &mut self,
        sighting: Option<Sighting>,
        keeps_stop: bool,
        cx: &mut SourceContext<'_>,
    ) {
        let Some(split) = self.split.filter(|_| !self.is_done()) else { return };
        let Some(Sighting { ends, arrival, .. }) = sighting else {
            self.stop = self.stop.map(|_| self.position.next);
            return cx.set_backlog(split, false);
        };
        if let Some(arrival) = arrival {
            (self.feed, self.at_end) = (Some(arrival.feed), arrival.at_end);
            self.stop = self.stop.map(|_| self.position.last_end.unwrap_or(ends.0));
            self.position.last_end = self.stop.filter(|_| keeps_stop);
            self.set_at_end(false);
        }
        // By the survey before, since a busy partition is always a few records behind the latest.
        let has_caught_up =
            self.position.next >= std::mem::replace(&mut self.ends, ends).1.min(ends.1);
        let are_writers_idle = self.position.writers.as_ref().is_none_or(Writers::are_idle);
        cx.set_backlog(split, !(has_caught_up && are_writers_idle));
    }

    /// Takes one thing from its queue.
    #[inline]
    pub(super) fn poll<T: 'static>(
        &mut self,
        reader: &Reader,
        decoder: &mut Decoder<T>,
        cx: &mut SourceContext<'_>,
    ) -> Result<Polled<T>, Error> {
        // Taken out, so that its records can be borrowed while the partition changes.
        let Some(feed) = self.feed.take() else { return Ok(Polled::Dry) };
        let polled = match (feed.poll(), self.stop) {
            (Some(Ok(raw)), Some(stop)) if raw.offset() >= stop => {
                self.position.next = stop;
                Polled::Dry
            }
            // Where it may skip, librdkafka also goes back in a log that was cut short.
            (Some(Ok(raw)), _) if raw.offset() < self.position.next => {
                return Err(self.position.gone());
            }
            (Some(Ok(raw)), _) => {
                if !std::mem::replace(&mut self.has_given, true) {
                    self.check_topic(reader.events())?;
                }
                if self.position.at_end {
                    self.set_at_end(false);
                }
                let Position { topic, next, writers, .. } = &mut self.position;
                *next = raw.offset() + 1;
                let next = decoder.decode(&Message { topic, raw: &raw }, writers.as_mut(), cx)?;
                next.map_or(Polled::PassedOver, Polled::Next)
            }
            (Some(Err(error)), _) => {
                let was = (self.position.next, self.position.at_end);
                // A new topic of the same name is the better explanation of a lost offset.
                self.take_error(&error)
                    .or_else(|error| self.check_topic(reader.events()).and(Err(error)))?;
                if was != (self.position.next, self.position.at_end) {
                    cx.note_change();
                }
                Polled::Dry
            }
            (None, _) => Polled::Dry,
        };
        self.feed = Some(feed);
        Ok(polled)
    }

    /// Takes what its queue gave instead of a record.
    #[cold]
    fn take_error(&mut self, error: &KafkaError) -> Result<(), Error> {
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
