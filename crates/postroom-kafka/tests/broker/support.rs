//! The broker, and plain clients that share no code with the crate.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use postroom::{Checkpoints, EventTime, Handle, MemoryStore, Pipeline, Stream, TaskError};
use postroom_kafka::{Kafka, KafkaSink, KafkaSource, Outgoing, Topics};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

pub(crate) const PATIENCE: Duration = Duration::from_secs(90);
pub(crate) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Held for writing by a test that stops the broker.
static BROKER: RwLock<()> = RwLock::new(());

pub(crate) fn broker_file(name: &str) -> std::path::PathBuf {
    let dir = std::env::var_os("POSTROOM_KAFKA_DIR").expect("run this test inside .ci/with-kafka");
    Path::new(&dir).join(name)
}

pub(crate) fn script(args: &[&str]) -> String {
    let output = Command::new(format!("{ROOT}/scripts/kafka")).args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// One test's names on the broker.
pub(crate) struct Space {
    pub(crate) address: String,
    /// Its application id, and the start of its topics' names.
    pub(crate) id: String,
    _turn: (Option<RwLockReadGuard<'static, ()>>, Option<RwLockWriteGuard<'static, ()>>),
}

impl Space {
    pub(crate) fn new() -> Self {
        Self::holding((Some(BROKER.read().unwrap_or_else(|it| it.into_inner())), None))
    }

    pub(crate) fn alone() -> Self {
        Self::holding((None, Some(BROKER.write().unwrap_or_else(|it| it.into_inner()))))
    }

    fn holding(
        _turn: (Option<RwLockReadGuard<'static, ()>>, Option<RwLockWriteGuard<'static, ()>>),
    ) -> Self {
        let address = std::fs::read_to_string(broker_file("address")).unwrap().trim().to_owned();
        Self { address, id: format!("t{:x}", fastrand::u64(..)), _turn }
    }

    pub(crate) fn kafka(&self) -> Kafka {
        Kafka::new(&self.address, &self.id).unwrap()
    }

    pub(crate) fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.address);
        config
    }

    pub(crate) fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    pub(crate) fn topic(&self, name: &str, partitions: u16) -> String {
        let topic = format!("{}-{name}", self.id);
        assert_eq!(self.kafka().create_topic(&topic, partitions).unwrap(), i32::from(partitions));
        topic
    }

    pub(crate) fn topic_with(&self, name: &str, (setting, value): (&str, &str)) -> String {
        let topic = format!("{}-{name}", self.id);
        let new = NewTopic::new(&topic, 1, TopicReplication::Fixed(1)).set(setting, value);
        futures_executor::block_on(self.admin().create_topics([&new], &AdminOptions::new()))
            .unwrap();
        topic
    }

    pub(crate) fn delete_topic(&self, topic: &str) {
        futures_executor::block_on(self.admin().delete_topics(&[topic], &AdminOptions::new()))
            .unwrap();
        let consumer = self.consumer();
        wait_until("it is gone", || {
            consumer.fetch_metadata(Some(topic), PATIENCE).unwrap().topics()[0].error().is_some()
        });
    }

    /// Writes each value to the partition beside it.
    pub(crate) fn write<V: ToString>(
        &self,
        topic: &str,
        records: impl IntoIterator<Item = (i32, V)>,
    ) {
        let producer: BaseProducer =
            self.config().set("enable.idempotence", "true").create().unwrap();
        send(&producer, topic, records);
    }

    pub(crate) fn consumer(&self) -> BaseConsumer {
        self.config()
            .set("group.id", &self.id)
            .set("enable.partition.eof", "true")
            .set("fetch.wait.max.ms", "1")
            .create()
            .unwrap()
    }

    /// Each committed value, with its partition.
    pub(crate) fn read_placed(&self, topic: &str) -> Vec<(i32, String)> {
        let consumer = self.consumer();
        let mut partitions = TopicPartitionList::new();
        for partition in
            consumer.fetch_metadata(Some(topic), PATIENCE).unwrap().topics()[0].partitions()
        {
            partitions.add_partition_offset(topic, partition.id(), Offset::Offset(0)).unwrap();
        }
        consumer.assign(&partitions).unwrap();
        let (mut values, mut ended) = (Vec::new(), std::collections::HashSet::new());
        while ended.len() < partitions.count() {
            match consumer.iter().next().unwrap() {
                Ok(it) => values.push((
                    it.partition(),
                    String::from_utf8_lossy(it.payload().unwrap_or(b"null")).into(),
                )),
                Err(KafkaError::PartitionEOF(partition)) => _ = ended.insert(partition),
                Err(error) => panic!("{error}"),
            }
        }
        values
    }

    pub(crate) fn read(&self, topic: &str) -> Vec<String> {
        sorted(self.read_placed(topic).into_iter().map(|(_, value)| value))
    }

    /// Markers reach partitions a moment after a commit returns, so it waits for enough.
    #[track_caller]
    pub(crate) fn assert_has<V: ToString>(
        &self,
        topic: &str,
        expected: impl IntoIterator<Item = V>,
    ) {
        let (expected, mut found, began) = (sorted(expected), Vec::new(), Instant::now());
        while found.is_empty() && !expected.is_empty() || found.len() < expected.len() {
            assert!(
                began.elapsed() < PATIENCE,
                "{} of {}: {:?}",
                found.len(),
                expected.len(),
                &found[..found.len().min(20)]
            );
            found = self.read(topic);
        }
        assert!(
            found == expected,
            "{} for {}: {:?}",
            found.len(),
            expected.len(),
            &found[..found.len().min(20)]
        );
    }
}

pub(crate) fn send<V: ToString>(
    producer: &BaseProducer,
    topic: &str,
    records: impl IntoIterator<Item = (i32, V)>,
) {
    for (partition, value) in records {
        producer
            .send(BaseRecord::<(), _>::to(topic).partition(partition).payload(&value.to_string()))
            .unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

pub(crate) fn sorted<V: ToString>(values: impl IntoIterator<Item = V>) -> Vec<String> {
    let mut values = Vec::from_iter(values.into_iter().map(|it| it.to_string()));
    values.sort();
    values
}

pub(crate) fn texts(topics: Topics) -> KafkaSource<String> {
    topics.decode(|message| {
        Ok(Some(String::from_utf8(message.value().unwrap_or_default().to_vec())?))
    })
}

/// Writes each text as both key and value.
pub(crate) fn text_sink(kafka: &Kafka, topic: &str) -> KafkaSink<String> {
    kafka.sink(topic, |text: String| Ok(Outgoing::new(text.clone()).key(text)))
}

/// What has reached the end of some chains.
#[derive(Clone, Default)]
pub(crate) struct Seen(Arc<Mutex<Vec<String>>>);

impl Seen {
    pub(crate) fn of(&self, stream: Stream<String>) -> Pipeline {
        let seen = self.clone();
        stream
            .for_each("seen", move |text| {
                seen.0.lock().unwrap().push(text);
                Ok(())
            })
            .boxed()
    }

    pub(crate) fn in_order(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub(crate) fn sorted(&self) -> Vec<String> {
        sorted(self.in_order())
    }

    #[track_caller]
    pub(crate) fn wait_for<V: ToString>(&self, expected: impl IntoIterator<Item = V>) {
        let expected = sorted(expected);
        wait_until("enough has come", || self.0.lock().unwrap().len() >= expected.len());
        assert_eq!(self.sorted(), expected);
    }
}

pub(crate) fn stream(source: KafkaSource<String>) -> Stream<String> {
    Stream::from_source(source, EventTime::given()).boxed()
}

pub(crate) fn often(store: &MemoryStore) -> Checkpoints {
    Checkpoints::in_store(store.clone()).every(Duration::from_millis(100))
}

/// Reads what is there, as one of several scheduled runs.
pub(crate) fn catch_up(
    source: KafkaSource<String>,
    store: &MemoryStore,
) -> Result<Vec<String>, TaskError> {
    let seen = Seen::default();
    seen.of(stream(source)).checkpoints(often(store)).suspend_at_end().build()?.run()?;
    Ok(seen.sorted())
}

pub(crate) fn spawn(pipeline: impl FnOnce() -> Pipeline + Send + 'static) -> Handle {
    postroom::spawn("test", || pipeline().build()).unwrap()
}

#[track_caller]
pub(crate) fn failure_of(task: &Handle) -> TaskError {
    task.exit().wait_timeout(PATIENCE).unwrap().unwrap_err()
}
