//! Asks the brokers about topics, and creates them. Every call blocks.

use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::metadata::MetadataTopic;

use crate::client::{Cluster, Events};
use crate::error::{Attempt, Failure};
use crate::settings::Layer;

/// After an application id, the name of the topic in which its sinks count their transactions.
pub(crate) const LEDGER_SUFFIX: &str = "-postroom-commits";
/// How long a topic may be unknown before it counts as missing, since a new one takes time to spread.
pub(crate) const SPREAD: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) partitions: i32,
    pub(crate) replicas: i32,
}

impl Shape {
    /// `None` if there is no such topic.
    pub(crate) fn of(topic: &MetadataTopic) -> Result<Option<Self>, Failure> {
        let count = |items: usize| i32::try_from(items).unwrap_or(i32::MAX);
        match (topic.error().map(Code::from), topic.partitions()) {
            (None, partitions @ [first, ..]) => Ok(Some(Self {
                partitions: count(partitions.len()),
                replicas: count(first.replicas().len()),
            })),
            (None | Some(Code::UnknownTopicOrPartition), _) => Ok(None),
            (Some(code), _) => Err(KafkaError::MetadataFetch(code)).to("look up a topic"),
        }
    }
}

pub(crate) fn look_up(
    consumer: &BaseConsumer<impl ConsumerContext>,
    topic: &str,
    timeout: Duration,
) -> Result<Option<Shape>, Failure> {
    let metadata = consumer.fetch_metadata(Some(topic), timeout).to("look up a topic")?;
    metadata.topics().first().map_or(Ok(None), Shape::of)
}

/// Like [`look_up`], but gives a new topic time to spread.
pub(crate) fn wait_for(
    consumer: &BaseConsumer<impl ConsumerContext>,
    topic: &str,
    timeout: Duration,
) -> Result<Option<Shape>, Failure> {
    const TRIES: u32 = 50;
    for _ in 0..TRIES {
        match look_up(consumer, topic, timeout)? {
            None => std::thread::sleep(SPREAD / TRIES),
            shape => return Ok(shape),
        }
    }
    Ok(None)
}

/// A topic that exists is left as it is. Replicas of -1 are the brokers' default.
pub(crate) fn create(
    cluster: &Cluster,
    topic: &str,
    Shape { partitions, replicas }: Shape,
    config: Layer<'_>,
) -> Result<(), Failure> {
    let admin: AdminClient<Events> = cluster.create(Events::new(cluster, None), &[], &[])?;
    let mut topic = NewTopic::new(topic, partitions, TopicReplication::Fixed(replicas));
    topic.config = config.to_vec();
    let options = AdminOptions::new().request_timeout(Some(Duration::from_secs(30)));
    let results = futures_executor::block_on(admin.create_topics([&topic], &options));
    match results.to("create a topic")?.pop() {
        Some(Err((_, code))) if code != Code::TopicAlreadyExists => {
            Err(KafkaError::AdminOp(code)).to("create a topic")
        }
        _ => Ok(()),
    }
}
