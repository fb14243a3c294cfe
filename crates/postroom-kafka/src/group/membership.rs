//! The consumer that is a member of the group. It reads no records, so it is polled on time whatever
//! the tasks do.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::note::Note;
use super::units::Units;
use crate::client::{Cluster, Events, Place};
use crate::error::{Attempt, Error, Failure};
use crate::reader::TIMEOUT;

/// A copy that dies keeps its partitions for the session's timeout. Kafka Streams has the same 10 s
/// for its transactions. Only the partitions that move are stopped.
const CLASSIC: &[(&str, &str)] = &[
    ("session.timeout.ms", "10000"),
    ("heartbeat.interval.ms", "500"),
    ("partition.assignment.strategy", "cooperative-sticky"),
];

pub(super) struct Member {
    events: Events,
    pub(super) units: Arc<Units>,
}

impl ClientContext for Member {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        self.events.log(level, facility, line);
    }

    fn stats_raw(&self, json: &[u8]) {
        self.events.stats_raw(json);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.events.error(error, reason);
    }
}

impl ConsumerContext for Member {
    /// The group gives these partitions to nobody else until this returns, unless they were lost.
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if let Rebalance::Revoke(list) = rebalance {
            self.units.revoke(&partitions_in(list), consumer.assignment_lost());
            commit(consumer, CommitMode::Async);
        }
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if let Rebalance::Assign(list) = rebalance {
            _ = consumer.pause(list);
            self.units.assign(&partitions_in(list));
        }
    }
}

fn partitions_in(list: &TopicPartitionList) -> Vec<i32> {
    list.elements().iter().map(|it| it.partition()).collect()
}

/// Commits the offsets that tasks have reported. They are not what a restore starts from, so a
/// failure is only logged.
pub(super) fn commit(consumer: &BaseConsumer<Member>, mode: CommitMode) {
    let mut list = TopicPartitionList::new();
    for (Place { topic, partition }, next, note) in consumer.context().units.take_offsets() {
        let mut entry = list.add_partition(&topic, partition);
        _ = entry.set_offset(Offset::Offset(next));
        entry.set_metadata(note.text());
    }
    if list.count() > 0
        && let Err(error) = consumer.commit(&list, mode)
    {
        tracing::warn!(%error, "the group's offsets are not up to date");
    }
}

pub(super) struct Membership {
    pub(super) consumer: BaseConsumer<Member>,
}

impl Membership {
    pub(super) fn new(cluster: &Cluster, units: Arc<Units>) -> Result<Self, Error> {
        let fixed = [
            ("group.id", cluster.settings.application.as_str()),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "latest"),
        ];
        // Under the newer protocol these are the brokers' to choose.
        let defaults =
            if cluster.settings.get("group.protocol") == Some("consumer") { &[] } else { CLASSIC };
        let member = Member { events: Events::new(cluster, None), units };
        Ok(Self { consumer: cluster.create(member, defaults, &fixed)? })
    }

    /// Rebalances inside the call.
    pub(super) fn poll(&self, timeout: Duration) -> Result<(), Error> {
        let failure = match self.consumer.poll(timeout) {
            Some(Err(KafkaError::MessageConsumptionFatal(code))) => {
                let cause =
                    self.consumer.client().fatal_error().map_or(code.to_string(), |it| it.1);
                let remedy = "give each copy a `group.instance.id` of its own, or none";
                Error::Refused { action: "stay in the group", cause, remedy }.into()
            }
            Some(Err(error)) => Failure::of("join the group", &error),
            _ => Failure::Passing(String::new()),
        };
        match self.explain(failure) {
            Failure::Final(error) => Err(error),
            Failure::Passing(_) => Ok(()),
        }
    }

    /// Under the newer protocol, a static member is refused until its last session has run out.
    pub(super) fn is_unreleased(&self) -> bool {
        matches!(self.consumer.client().fatal_error(), Some((Code::UnreleasedInstanceId, _)))
    }

    pub(super) fn explain(&self, failure: Failure) -> Failure {
        self.consumer.context().events.explain(failure)
    }

    /// The committed offset of each partition of a topic, if postroom committed it.
    pub(super) fn committed(
        &self,
        topic: &str,
        partitions: i32,
    ) -> Result<Vec<Option<(i64, Note)>>, Failure> {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, 0, partitions - 1);
        let list = self.consumer.committed_offsets(list, TIMEOUT).to("read the group's offsets")?;
        let read = |partition| {
            let Some(entry) = list.find_partition(topic, partition) else { return Ok(None) };
            entry.error().to("read the group's offsets")?;
            Ok(entry.offset().to_raw().zip(Note::parse(entry.metadata())))
        };
        (0..partitions).map(read).collect()
    }
}
