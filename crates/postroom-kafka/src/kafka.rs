//! The entry point.

use std::time::{Duration, Instant};

use postroom::BoxError;
use rdkafka::consumer::Consumer as _;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::client::{self, Cluster};
use crate::error::{Error, Failure};
use crate::reader::TIMEOUT;
use crate::scope::Unit;
use crate::settings::{Settings, TOPIC, check_name};
use crate::sink::{KafkaSink, Outgoing, Target};
use crate::source::{KafkaSource, Topics};
use crate::topics::{self, Shape};

/// One application's way to a Kafka cluster, from which its sources and sinks are made.
///
/// The application id names its consumer group, its transactional ids, and a small topic that ends in
/// `-postroom-commits`. It must stay the same from run to run, and differ between jobs.
#[derive(derive_more::Debug, Clone)]
#[debug("Kafka({:?})", cluster.settings)]
pub struct Kafka {
    pub(crate) cluster: Cluster,
    pub(crate) unit: Option<Unit>,
}

impl Kafka {
    /// `brokers` is `host:port`, or several with commas between. Nothing is connected until it is used.
    ///
    /// # Errors
    /// If `brokers` is empty, or `application` could not be part of a topic's name.
    pub fn new(brokers: &str, application: &str) -> Result<Self, Error> {
        Ok(Self { cluster: Cluster::new(Settings::new(brokers, application)?), unit: None })
    }

    /// Gives every client one of [librdkafka's settings]. TLS and SCRAM need the feature `tls`.
    ///
    /// ```
    /// # use postroom_kafka::Kafka;
    /// let kafka = Kafka::new("localhost:9092", "billing")?.set("compression.codec", "zstd")?;
    /// assert!(kafka.set("enable.auto.commit", "true").is_err());
    /// # Ok::<(), postroom_kafka::Error>(())
    /// ```
    ///
    /// # Errors
    /// If librdkafka does not take it, or it would break a guarantee.
    ///
    /// [librdkafka's settings]: https://github.com/confluentinc/librdkafka/blob/master/CONFIGURATION.md
    pub fn set(self, name: &str, value: &str) -> Result<Self, Error> {
        let mut settings = Settings::clone(&self.cluster.settings);
        settings.set(name, value)?;
        Ok(Self { cluster: Cluster::new(settings), ..self })
    }

    /// Fails a run if no broker has ever answered this value or its clones, after this long. The default
    /// is a minute. Once one has, an outage is waited out.
    #[must_use]
    pub fn connect_timeout(self, connect_timeout: Duration) -> Self {
        let mut settings = Settings::clone(&self.cluster.settings);
        settings.connect_timeout = connect_timeout;
        Self { cluster: Cluster::new(settings), ..self }
    }

    /// Begins a source that reads these topics, which must exist.
    pub fn source(&self, topics: impl IntoIterator<Item: AsRef<str>>) -> Topics {
        let topics = Vec::from_iter(topics.into_iter().map(|topic| topic.as_ref().to_owned()));
        self.unit
            .iter()
            .for_each(|unit| unit.topics.lock().extend(topics.iter().cloned().map(Some)));
        Topics::named(&self.cluster, self.unit.clone(), topics)
    }

    /// Begins a source that reads every topic whose whole name matches a regular expression, those that
    /// are created later too. Kafka's and postroom's own topics never match.
    pub fn source_matching(&self, pattern: &str) -> Topics {
        self.unit.iter().for_each(|unit| unit.topics.lock().push(None));
        Topics::matching(&self.cluster, self.unit.clone(), pattern)
    }

    /// A sink that writes what `encode` makes of each record to a topic, which must exist.
    pub fn sink<T>(
        &self,
        topic: &str,
        encode: impl FnMut(T) -> Result<Outgoing, BoxError> + 'static,
    ) -> KafkaSink<T> {
        KafkaSink::new(Target::new(&self.cluster, topic, encode), self.place(), false)
    }

    /// A sink that gives records a new key, for [`repartition_source`](Self::repartition_source) to
    /// read. It writes them as JSON, with their event time and watermarks, and needs the topic for itself.
    pub fn repartition_sink<T: Serialize + 'static, K: ToString, F: Fn(&T) -> K + 'static>(
        &self,
        topic: &str,
        key: F,
    ) -> impl postroom::TwoPhaseSink<In = T> + use<T, K, F> {
        let encode = move |record| Ok(Outgoing::json(&record)?.key(key(&record).to_string()));
        KafkaSink::new(Target::new(&self.cluster, topic, encode), self.place(), true)
    }

    /// Reads what a [`repartition_sink`](Self::repartition_sink) wrote. With
    /// [`EventTime::given`](postroom::EventTime::given), no record is late that was not before.
    pub fn repartition_source<T: DeserializeOwned + 'static>(&self, topic: &str) -> KafkaSource<T> {
        self.source([topic]).repartitioned().json_values()
    }

    /// In a [`Group`](crate::Group), the partition that the chain is being built for.
    pub fn partition(&self) -> Option<i32> {
        self.place().map(|(partition, _)| partition)
    }

    fn place(&self) -> Option<(i32, i32)> {
        self.unit.as_ref().map(|unit| (unit.partition, unit.partitions))
    }

    /// Creates a topic with the brokers' default settings, unless it exists. It blocks, and returns how
    /// many partitions the topic has.
    ///
    /// # Errors
    /// If the brokers refuse, or cannot be reached.
    pub fn create_topic(&self, topic: &str, partitions: u16) -> Result<i32, Error> {
        check_name(topic, TOPIC)?;
        let (consumer, began) = (self.cluster.consumer(&[], &[])?, Instant::now());
        let attempt = || {
            if let Some(shape) = topics::look_up(&consumer, topic, TIMEOUT)? {
                return Ok(shape);
            }
            topics::create(
                &self.cluster,
                topic,
                Shape { partitions: partitions.into(), replicas: -1 },
                &[],
            )?;
            let unseen = || Failure::Passing("the new topic is not known yet".to_owned());
            topics::wait_for(&consumer, topic, TIMEOUT)?.ok_or_else(unseen)
        };
        loop {
            match attempt() {
                Ok(shape) => {
                    client::drop_within(consumer, Duration::ZERO);
                    return Ok(shape.partitions);
                }
                Err(failure) => {
                    client::hear(&consumer);
                    // Brokers that answer and never make the topic end the wait too.
                    let cluster = Cluster::new(Settings::clone(&self.cluster.settings));
                    cluster.allow_retry(consumer.context().explain(failure), began)?;
                }
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
