//! Copies of a program that share a topic's partitions.
//!
//! Each partition is a task with checkpoints of its own, in a store that all copies share. Kafka's
//! consumer group only says who should run it. What keeps a former owner from doing harm is the
//! store's fence, and the transactional id that its sink shares with its successor.

mod keys;
mod membership;
mod note;
mod run;
mod units;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use postroom::{
    BoxError, Chain, CheckpointStore, Checkpoints, FolderStore, Handle, Pipeline, Report,
};

use self::keys::Partitioner;
pub use self::keys::{crc32, murmur2};
use self::run::{Run, Store};
use self::units::Units;
use crate::error::{Error, no_thread};
use crate::kafka::Kafka;
use crate::settings::{TOPIC, check_name};

/// Runs a chain once for each partition of a topic, and shares those among all the copies of the
/// program that have the same application id. A partition's state and timers move with it.
///
/// A chain's sources each read the partition of its number, so topics that are partitioned alike can be
/// joined. Only a source on a [broadcast](postroom::KeyedStream::process_with_broadcast) side reads all.
///
/// ```no_run
/// use postroom::{EventTime, Stream};
/// use postroom_kafka::{Group, Kafka, Outgoing};
///
/// let kafka = Kafka::new("localhost:9092", "shouting")?;
/// let group = Group::in_dir(&kafka, "words", "/shared/checkpoints").start(|kafka| {
///     let words = kafka.source(["words"]).json_values::<String>();
///     let shouts = kafka.sink("shouts", |word: String| Outgoing::json(&word.to_uppercase()));
///     Ok(Stream::from_source(words, EventTime::given()).sink("shouts", shouts))
/// })?;
/// group.join()?;
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("Group({kafka:?}, {topic:?})")]
#[must_use = "a group does nothing until it is started"]
pub struct Group {
    kafka: Kafka,
    topic: String,
    store: Arc<Store>,
    partitioner: Option<Arc<Partitioner>>,
}

impl Group {
    /// Shares the partitions of `topic`, with checkpoints in a folder that every copy can reach.
    pub fn in_dir(kafka: &Kafka, topic: &str, dir: impl Into<PathBuf>) -> Self {
        let dir = dir.into();
        Self::in_store(kafka, topic, move |folder| {
            Ok(FolderStore::new(dir.join(folder)).without_lock())
        })
    }

    /// Like [`in_dir`](Self::in_dir), with the store that `store` makes for each folder, such as
    /// `partition-3`. It must let a new owner take over from one that is alive, as a bucket does.
    pub fn in_store<S: CheckpointStore>(
        kafka: &Kafka,
        topic: &str,
        store: impl Fn(&str) -> Result<S, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let store = Arc::new(move |folder: &str| store(folder).map(Checkpoints::in_store));
        Self {
            kafka: kafka.clone(),
            topic: topic.to_owned(),
            store,
            partitioner: Some(Arc::new(murmur2)),
        }
    }

    /// Changes the settings of each partition's checkpoints. What they [restore](Checkpoints::restore)
    /// counts only until the group has offsets for the partition.
    pub fn checkpoints(
        self,
        change: impl Fn(Checkpoints) -> Checkpoints + Send + Sync + 'static,
    ) -> Self {
        let store = self.store;
        Self { store: Arc::new(move |folder| store(folder).map(&change)), ..self }
    }

    /// Says which partition, out of how many, the topic's producers give a key. The default is
    /// [`murmur2`]; producers that are built on librdkafka use [`crc32`].
    ///
    /// A task fails at the first key of its state that is another partition's. The key is given as the
    /// bytes of a string or a `Vec<u8>`, the decimal digits of an integer, or those of a tuple's or struct's first field.
    pub fn partitioner(
        self,
        partitioner: impl Fn(&[u8], i32) -> i32 + Send + Sync + 'static,
    ) -> Self {
        Self { partitioner: Some(Arc::new(partitioner)), ..self }
    }

    /// Lets a key have state in several partitions, each with its own part of the result. That suits
    /// partial results that a later step combines.
    pub fn allow_partial_results(self) -> Self {
        Self { partitioner: None, ..self }
    }

    /// Joins the group on a thread of its own. `chain` is called on a new thread each time that this copy
    /// is given a partition, and must make its sources and sinks from the [`Kafka`] that it is passed.
    ///
    /// # Errors
    /// If the topic's name is not valid, or no thread can be started.
    pub fn start<C: Chain<Infallible, In = Infallible>>(
        self,
        chain: impl Fn(&Kafka) -> Result<Pipeline<C>, BoxError> + Send + Sync + 'static,
    ) -> Result<GroupHandle, Error> {
        let Self { kafka, topic, store, partitioner } = self;
        check_name(&topic, TOPIC)?;
        let shared = topic.clone();
        let build = Arc::new(move |kafka: &Kafka, checkpoints| {
            let mut pipeline = chain(kafka)?.checkpoints(checkpoints);
            if let Some(unit) = &kafka.unit {
                unit.check_reads(&shared)?;
                if let Some(partitioner) = partitioner.clone() {
                    let place = (unit.partition, unit.partitions);
                    pipeline =
                        pipeline.check_keys(move |key| Ok(keys::check(key, place, &*partitioner)?));
                }
            }
            Ok(pipeline.build()?)
        });
        let (units, is_stopping) = (Arc::new(Units::new()), Arc::<AtomicBool>::default());
        let run = Run {
            kafka,
            topic,
            store,
            build,
            units: Arc::clone(&units),
            is_stopping: Arc::clone(&is_stopping),
        };
        let (on_exit, exit) = postroom_mailbox::reply();
        let thread = std::thread::Builder::new().name("kafka-group".to_owned());
        thread.spawn(move || on_exit.send(run.run())).map_err(|error| no_thread(&error))?;
        Ok(GroupHandle { units, is_stopping, exit })
    }
}

/// Reaches a copy of a [`Group`] from any thread. Dropping it leaves the copy running.
#[derive(derive_more::Debug, Clone)]
#[debug("GroupHandle({:?})", units.assigned())]
pub struct GroupHandle {
    units: Arc<Units>,
    is_stopping: Arc<AtomicBool>,
    exit: postroom::Reply<Result<(), Error>>,
}

impl GroupHandle {
    /// The partitions that this copy runs now, with their tasks, for their status and their state.
    pub fn tasks(&self) -> Vec<(i32, Handle)> {
        self.units.tasks()
    }

    /// Has each task take a last checkpoint, and then leaves the group, which hands their partitions on.
    pub fn leave(&self) {
        self.is_stopping.store(true, SeqCst);
    }

    /// Blocks until this copy has left, or every partition of the group has come to its
    /// [end](crate::KafkaSource::until_end). Returns the last report of each partition that it ran.
    ///
    /// # Errors
    /// If one of its tasks failed. It has then left the group.
    pub fn join(&self) -> Result<BTreeMap<i32, Report>, Error> {
        let panicked = |error: postroom::ReplyError| {
            crate::error::Failure::Passing(error.to_string()).into_error()
        };
        self.exit.clone().wait().map_err(panicked)??;
        Ok(self.units.reports())
    }
}
