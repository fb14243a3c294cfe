//! A consumer whose partitions each have a queue of their own.
//!
//! librdkafka stops fetching a partition while its queue is full. So a partition is paused by not
//! reading it, and nothing that was fetched is thrown away.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::KafkaResult;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Offset, TopicPartitionList};

use crate::client::{self, Cluster, Consumer, Events, Place};
use crate::error::{Attempt, Error, Failure};

/// How long one question to the brokers may take.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(3);

/// The limits are for each partition. librdkafka's own, made for one queue, would hold 64 MiB of each.
const DEFAULTS: &[(&str, &str)] = &[
    ("queued.min.messages", "4096"),
    ("queued.max.messages.kbytes", "1024"),
    ("max.partition.fetch.bytes", "131072"),
    ("fetch.queue.backoff.ms", "5"),
    ("fetch.wait.max.ms", "100"),
    ("check.crcs", "true"),
];

/// Dropping it may block, so that is left to a source's watcher.
pub(crate) struct Reader {
    pub(crate) cluster: Cluster,
    pub(crate) consumer: Arc<Consumer>,
    /// Sees past open transactions.
    uncommitted: Consumer,
    /// Held while reports are run, so that whoever has run them knows that all are done.
    hearing: Mutex<()>,
    assigned: Mutex<HashSet<Place>>,
}

impl Reader {
    pub(crate) fn new(cluster: &Cluster, skips_deleted: bool) -> Result<Self, Error> {
        // Topic ids are only in the log.
        let debug =
            cluster.settings.get("debug").map_or("topic".to_owned(), |it| format!("{it},topic"));
        let reset = if skips_deleted { "earliest" } else { "error" };
        let consumer =
            cluster.consumer(DEFAULTS, &[("debug", &debug), ("auto.offset.reset", reset)])?;
        Ok(Self {
            cluster: cluster.clone(),
            consumer: Arc::new(consumer),
            uncommitted: cluster.consumer(&[], &[("isolation.level", "read_uncommitted")])?,
            hearing: Mutex::default(),
            assigned: Mutex::default(),
        })
    }

    /// What the consumer has reported up to now. It does not wait for a broker.
    pub(crate) fn events(&self) -> &Events {
        let _turn = self.hearing.lock();
        client::hear(&self.consumer);
        client::hear(&self.uncommitted);
        self.consumer.context()
    }

    /// The offset at which each partition begins, ends, or reaches a time. With `read_committed`, a
    /// partition ends at its first open transaction.
    pub(crate) fn offsets(
        &self,
        places: &[Place],
        at: Offset,
    ) -> Result<Vec<Option<i64>>, Failure> {
        offsets(&self.consumer, places, at)
    }

    pub(crate) fn ends_with_open_transactions(
        &self,
        places: &[Place],
    ) -> Result<Vec<Option<i64>>, Failure> {
        offsets(&self.uncommitted, places, Offset::End).or_else(|_| {
            // It would not hear of a new partition for minutes.
            for topic in HashSet::<&str>::from_iter(places.iter().map(|it| &*it.topic)) {
                self.uncommitted.fetch_metadata(Some(topic), TIMEOUT).to("look up a topic")?;
            }
            offsets(&self.uncommitted, places, Offset::End)
        })
    }

    pub(crate) fn committed(&self, places: &[Place]) -> Result<Vec<Option<i64>>, Failure> {
        let ask = |list| self.consumer.committed_offsets(list, TIMEOUT);
        answers(places, Offset::Invalid, ask).to("read the group's offsets")
    }

    pub(crate) fn assign(
        &self,
        starts: &[(Place, i64)],
        waker: &Waker,
    ) -> Result<Vec<Feed>, Failure> {
        let mut assigned = self.assigned.lock();
        if starts.iter().any(|(place, _)| assigned.contains(place)) {
            return Err(Failure::Passing("the partition's last source has not closed".to_owned()));
        }
        // Before they are assigned, or their first records could go to the consumer's own queue.
        let feeds = starts.iter().map(|(place, _)| Feed::new(&self.consumer, place, waker));
        let feeds = feeds.collect::<Option<_>>().ok_or(Failure::Passing("no queue".to_owned()))?;
        let list = client::list(starts.iter().map(|(place, next)| (place, Offset::Offset(*next))));
        list.and_then(|list| self.consumer.incremental_assign(&list)).to("read a partition")?;
        assigned.extend(starts.iter().map(|(place, _)| place.clone()));
        Ok(feeds)
    }

    pub(crate) fn unassign(&self, places: &[Place]) {
        let list = client::list(places.iter().map(|place| (place, Offset::Invalid)));
        if let Err(error) = list.and_then(|list| self.consumer.incremental_unassign(&list)) {
            tracing::warn!(%error, "cannot stop fetching");
        }
        let mut assigned = self.assigned.lock();
        places.iter().for_each(|place| _ = assigned.remove(place));
    }
}

pub(crate) fn known(offsets: Vec<Option<i64>>) -> Result<Vec<i64>, Failure> {
    let unknown = || Failure::Passing("a partition's offsets are not known yet".to_owned());
    offsets.into_iter().collect::<Option<_>>().ok_or_else(unknown)
}

pub(crate) fn offsets(
    consumer: &BaseConsumer<impl ConsumerContext>,
    places: &[Place],
    at: Offset,
) -> Result<Vec<Option<i64>>, Failure> {
    answers(places, at, |list| consumer.offsets_for_times(list, TIMEOUT)).to("list offsets")
}

fn answers(
    places: &[Place],
    question: Offset,
    ask: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
) -> KafkaResult<Vec<Option<i64>>> {
    if places.is_empty() {
        return Ok(Vec::new());
    }
    let answer = ask(client::list(places.iter().map(|place| (place, question)))?)?;
    let answers = answer.elements();
    let by_place: HashMap<_, _> =
        answers.iter().map(|it| ((it.topic(), it.partition()), it)).collect();
    let offset_of = |place: &Place| {
        let Some(answer) = by_place.get(&(&*place.topic, place.partition)) else { return Ok(None) };
        answer.error().map(|()| answer.offset().to_raw().filter(|offset| *offset >= 0))
    };
    places.iter().map(offset_of).collect()
}

/// The fetched records of one partition.
pub(crate) struct Feed {
    queue: PartitionQueue<Events>,
    may_have_more: Arc<AtomicBool>,
}

impl Feed {
    fn new(consumer: &Arc<Consumer>, place: &Place, waker: &Waker) -> Option<Self> {
        let mut queue = consumer.split_partition_queue(&place.topic, place.partition)?;
        let may_have_more = Arc::new(AtomicBool::new(true));
        let (flag, waker) = (Arc::clone(&may_have_more), waker.clone());
        queue.set_nonempty_callback(move || {
            flag.store(true, SeqCst);
            waker.wake_by_ref();
        });
        Some(Self { queue, may_have_more })
    }

    pub(crate) fn may_have_more(&self) -> bool {
        self.may_have_more.load(SeqCst)
    }

    /// If there is nothing, the waker is woken when there is.
    #[inline]
    pub(crate) fn poll(&self) -> Option<KafkaResult<BorrowedMessage<'_>>> {
        self.queue.poll(Duration::ZERO).or_else(|| {
            // The callback comes only when an empty queue gains something, which it may just have.
            self.may_have_more.store(false, SeqCst);
            self.queue.poll(Duration::ZERO).inspect(|_| self.may_have_more.store(true, SeqCst))
        })
    }
}
