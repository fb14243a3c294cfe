//! Which partitions a source reads, and where it starts in them.

use std::sync::Arc;

use postroom::{Share, Timestamp};
use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use regex_lite::Regex;

use crate::client::Place;
use crate::error::{Attempt, Error, Failure};
use crate::reader::{Reader, TIMEOUT, known};
use crate::settings::{TOPIC, check_name};
use crate::topics::{self, LEDGER_SUFFIX, Shape};

/// Where a source starts when it has no checkpoint. A partition or topic that appears later is read
/// from its beginning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// At the oldest record.
    #[default]
    Earliest,
    /// After the newest record.
    Latest,
    /// At each partition's first record whose own time is this or later.
    At(Timestamp),
    /// At the offsets of the consumer group that the application id names, or at the oldest record
    /// of a partition that has none.
    Committed,
}

impl Start {
    /// `ends` must have been listed before this call, so that a record which comes between is read.
    pub(super) fn offsets(
        self,
        reader: &Reader,
        places: &[Place],
        ends: &[i64],
    ) -> Result<Vec<i64>, Failure> {
        let earliest = || known(reader.offsets(places, Offset::Beginning)?);
        let (wanted, fallback) = match self {
            Self::Latest => return Ok(ends.to_vec()),
            Self::At(time) if time.as_millis() > 0 => {
                (reader.offsets(places, Offset::Offset(time.as_millis()))?, ends.to_vec())
            }
            Self::Earliest | Self::At(_) => return earliest(),
            Self::Committed => (reader.committed(places)?, earliest()?),
        };
        Ok(wanted
            .into_iter()
            .zip(fallback)
            .map(|(wanted, other)| wanted.unwrap_or(other))
            .collect())
    }
}

/// A topic, and how many partitions it has if it exists.
type Counted = (Arc<str>, Option<i32>);

#[derive(Debug, Clone)]
pub(super) enum Subscription {
    Named(Vec<Arc<str>>),
    Pattern(Regex),
}

impl Subscription {
    pub(super) fn named(topics: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        let mut topics = Vec::from_iter(topics.into_iter().map(|it| Arc::from(it.as_ref())));
        topics.sort();
        topics.dedup();
        if topics.is_empty() {
            check_name("", TOPIC)?;
        }
        topics.iter().try_for_each(|topic| check_name(topic, TOPIC))?;
        Ok(Self::Named(topics))
    }

    pub(super) fn pattern(pattern: &str) -> Result<Self, Error> {
        // The whole name must match, as in Kafka's Java client.
        Regex::new(&format!("^(?:{pattern})$")).map(Self::Pattern).map_err(|error| Error::Refused {
            action: "match topics",
            cause: format!("`{pattern}`: {error}"),
            remedy: "give a regular expression, such as `orders-.*`",
        })
    }

    pub(super) fn has(&self, topic: &str) -> bool {
        match self {
            Self::Named(topics) => topics.iter().any(|it| **it == *topic),
            Self::Pattern(pattern) => {
                let is_internal = topic.starts_with("__") || topic.ends_with(LEDGER_SUFFIX);
                !is_internal && pattern.is_match(topic)
            }
        }
    }

    pub(super) fn look_up(&self, reader: &Reader) -> Result<Vec<Counted>, Failure> {
        let count = |shape: Option<Shape>| shape.map(|it| it.partitions);
        match self {
            Self::Named(topics) => {
                let shape = |topic: &str| topics::look_up(&reader.consumer, topic, TIMEOUT);
                topics.iter().map(|topic| Ok((Arc::clone(topic), count(shape(topic)?)))).collect()
            }
            Self::Pattern(_) => {
                let metadata = reader.consumer.fetch_metadata(None, TIMEOUT).to("list topics")?;
                let matching = metadata.topics().iter().filter(|it| self.has(it.name()));
                matching.map(|it| Ok((it.name().into(), count(Shape::of(it)?)))).collect()
            }
        }
    }
}

/// Which of a subscription's partitions are one task's.
#[derive(Debug, Clone, Copy)]
pub(super) enum Portion {
    Share(Share),
    /// In a group: the partition of this number in each topic, all of which have this many.
    One {
        partition: i32,
        partitions: i32,
    },
}

impl Portion {
    pub(super) fn has(self, Place { topic, partition }: &Place) -> bool {
        match self {
            // Topics begin at different tasks, so that those of one partition are spread too.
            Self::Share(share) => {
                let first = crc32fast::hash(topic.as_bytes()) as u16;
                share.is_dealt(usize::from(first) + partition.unsigned_abs() as usize)
            }
            Self::One { partition: own, .. } => *partition == own,
        }
    }

    pub(super) fn check(self, topic: &str, found: i32) -> Result<(), Error> {
        match self {
            Self::One { partitions: expected, .. } if found != expected => {
                Err(Error::Partitions { topic: topic.to_owned(), found, expected })
            }
            _ => Ok(()),
        }
    }
}
