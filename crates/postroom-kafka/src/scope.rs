//! Whether a chain runs by itself, or for one partition of a group.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use crossbeam_channel::Sender;
use parking_lot::Mutex;

use crate::client::Place;
use crate::error::Error;
use crate::reader::Reader;

/// The next offset to read in each of some partitions.
pub(crate) type Offsets = Vec<(Place, i64)>;

/// One partition of a group: the equal-numbered partitions of its topics, and their state.
#[derive(derive_more::Debug, Clone)]
#[debug("{partition} of {partitions}")]
pub(crate) struct Unit {
    pub(crate) partition: i32,
    pub(crate) partitions: i32,
    /// Every partition had come to its end before this copy started, so that end is an earlier run's.
    pub(crate) had_ended: bool,
    /// The topics that the chain's sources name, or `None` for a pattern.
    pub(crate) topics: Arc<Mutex<Vec<Option<String>>>>,
    /// Only a member may commit offsets to a group that has members.
    pub(crate) commits: Sender<Offsets>,
    /// The sources of one name share their connections, whichever partition they read.
    pub(crate) readers: Arc<Mutex<HashMap<String, Weak<Reader>>>>,
}

impl Unit {
    /// A source that was made from another `Kafka` would read every partition, in every task.
    pub(crate) fn check_reads(&self, topic: &str) -> Result<(), Error> {
        let is_read =
            self.topics.lock().iter().any(|it| it.as_deref().is_none_or(|it| it == topic));
        if is_read { Ok(()) } else { Err(Error::TopicNotRead { topic: topic.to_owned() }) }
    }
}
