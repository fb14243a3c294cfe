//! Makes librdkafka's clients, and keeps what they report beside their results.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel as Level};
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::DeliveryResult;
use rdkafka::producer::ProducerContext;
use rdkafka::{Message as _, TopicPartitionList};

use crate::error::{Error, Failure};
use crate::settings::{Layer, Settings};

pub(crate) type Consumer = BaseConsumer<Events>;

thread_local! {
    static END: Cell<Option<i64>> = const { Cell::new(None) };
}

/// The offset of the end of a partition that this thread has just polled. The binding leaves it out of
/// the result, and only librdkafka's message has it.
pub(crate) fn take_end() -> Option<i64> {
    END.take()
}

fn end_in(reason: &str) -> Option<i64> {
    reason.split_once("end of partition at offset ")?.1.split(' ').next()?.parse().ok()
}

/// The brokers, as all the clients of one [`Kafka`](crate::Kafka) know them.
#[derive(Debug, Clone)]
pub(crate) struct Cluster {
    pub(crate) settings: Arc<Settings>,
    has_answered: Arc<AtomicBool>,
}

impl Cluster {
    pub(crate) fn new(settings: Settings) -> Self {
        // Started by librdkafka, OpenSSL would free its locks when the process exits, and crash a
        // client that is still closing. Started this way first, it leaves them be.
        #[cfg(feature = "tls")]
        openssl_sys::init();
        Self { settings: Arc::new(settings), has_answered: Arc::default() }
    }

    pub(crate) fn create<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        context: C,
        defaults: Layer<'_>,
        fixed: Layer<'_>,
    ) -> Result<T, Error> {
        self.settings.config(defaults, fixed).create_with_context(context).map_err(|error| {
            let cause = self.settings.scrub(&error.to_string());
            Error::Refused { action: "make a client", cause, remedy: "check the settings" }
        })
    }

    /// A consumer that joins no group, and commits only when told to.
    pub(crate) fn consumer(
        &self,
        defaults: Layer<'_>,
        fixed: Layer<'_>,
    ) -> Result<Consumer, Error> {
        let common = [
            ("group.id", self.settings.application.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
        ];
        self.create(Events::new(self, None), defaults, &[&common, fixed].concat())
    }

    pub(crate) fn producer<P: FromClientConfigAndContext<Events>>(
        &self,
        waker: Option<Waker>,
        defaults: Layer<'_>,
        fixed: Layer<'_>,
    ) -> Result<P, Error> {
        let common = [("partitioner", "murmur2_random"), ("compression.codec", "lz4")];
        let queue = self.settings.queue_kbytes().to_string();
        let fixed =
            [&[("enable.idempotence", "true"), ("queue.buffering.max.kbytes", &queue)], fixed]
                .concat();
        self.create(Events::new(self, waker), &[&common, defaults].concat(), &fixed)
    }

    pub(crate) fn note_answer(&self) {
        self.has_answered.store(true, SeqCst);
    }

    /// Lets a caller that has tried `since` then try again, unless that is hopeless.
    pub(crate) fn allow_retry(&self, failure: Failure, since: Instant) -> Result<(), Error> {
        match failure {
            Failure::Final(error) => Err(error),
            Failure::Passing(cause) => {
                tracing::warn!(brokers = self.settings.brokers, cause, "trying Kafka again");
                self.check_reached(since, || cause)
            }
        }
    }

    /// Brokers that have never answered are more likely a wrong address than an outage.
    pub(crate) fn check_reached(
        &self,
        since: Instant,
        cause: impl FnOnce() -> String,
    ) -> Result<(), Error> {
        let Settings { brokers, connect_timeout: timeout, .. } = &*self.settings;
        if self.has_answered.load(SeqCst) || since.elapsed() < *timeout {
            return Ok(());
        }
        Err(Error::Unreachable { brokers: brokers.clone(), timeout: *timeout, cause: cause() })
    }
}

/// What one client has reported. It hears only while the client is polled.
pub(crate) struct Events {
    cluster: Cluster,
    /// How many reports it has had that a poll does not return.
    heard: AtomicUsize,
    /// How many errors it has had, such as a connection that failed.
    pub(crate) errors: AtomicUsize,
    /// The first and the latest id of each topic.
    topic_ids: Mutex<HashMap<String, (String, String)>>,
    /// Why the brokers will not talk to this client, if no retry can mend that.
    refusal: Mutex<Option<Error>>,
    /// The last thing that went wrong with a connection.
    trouble: Mutex<Option<String>>,
    /// How many records a producer was given whose fate is not known.
    pub(crate) in_flight: AtomicUsize,
    /// Why the first record that was not delivered was not.
    undelivered: Mutex<Option<Failure>>,
    /// Woken when no record is in flight any more, or something has failed.
    waker: Option<Waker>,
}

impl Events {
    pub(crate) fn new(cluster: &Cluster, waker: Option<Waker>) -> Self {
        Self {
            cluster: cluster.clone(),
            heard: AtomicUsize::new(0),
            errors: AtomicUsize::new(0),
            topic_ids: Mutex::default(),
            refusal: Mutex::default(),
            trouble: Mutex::default(),
            in_flight: AtomicUsize::new(0),
            undelivered: Mutex::default(),
            waker,
        }
    }

    /// The first and the latest id that the topic has had while this client has read it.
    pub(crate) fn topic_ids(&self, topic: &str) -> Option<(String, String)> {
        self.topic_ids.lock().get(topic).cloned()
    }

    pub(crate) fn check(&self) -> Result<(), Failure> {
        let refusal = self.refusal.lock().clone().map(Failure::Final);
        refusal.or_else(|| self.undelivered.lock().clone()).map_or(Ok(()), Err)
    }

    /// A call that timed out does not say why, and the client's reports may.
    pub(crate) fn explain(&self, failure: Failure) -> Failure {
        match (failure, self.check(), self.trouble.lock().as_ref()) {
            (Failure::Passing(_), Err(cause @ Failure::Final(_)), _) => cause,
            (Failure::Passing(cause), _, Some(trouble)) => {
                Failure::Passing(format!("{cause}: {trouble}"))
            }
            (failure, ..) => failure,
        }
    }

    pub(crate) fn trouble(&self) -> String {
        self.trouble.lock().clone().unwrap_or_else(|| "nothing is known of why".to_owned())
    }

    fn wake(&self) {
        self.waker.iter().for_each(Waker::wake_by_ref);
    }
}

/// Reads "Topic NAME changed id from OLD to NEW". The binding has no other way to a topic's id, and
/// librdkafka itself reads on in a new topic of the same name if that is long enough.
fn topic_id_in(line: &str) -> Option<(&str, &str)> {
    let (topic, ids) = line.split_once("Topic ")?.1.split_once(" changed id from ")?;
    Some((topic, ids.split_once(" to ")?.1))
}

impl ClientContext for Events {
    fn log(&self, level: Level, facility: &str, line: &str) {
        self.heard.fetch_add(1, SeqCst);
        if let Some((topic, id)) = topic_id_in(line) {
            let mut known = self.topic_ids.lock();
            let ids =
                known.entry(topic.to_owned()).or_insert_with(|| (id.to_owned(), String::new()));
            id.clone_into(&mut ids.1);
        }
        let line = || self.cluster.settings.scrub(line);
        match level {
            // Each client is given the settings of both kinds.
            _ if facility == "CONFWARN" => tracing::debug!(facility, "{}", line()),
            Level::Debug => tracing::trace!(facility, "{}", line()),
            Level::Info | Level::Notice => tracing::info!(facility, "{}", line()),
            _ => tracing::warn!(facility, "{}", line()),
        }
    }

    fn stats_raw(&self, json: &[u8]) {
        self.heard.fetch_add(1, SeqCst);
        tracing::info!(statistics = %String::from_utf8_lossy(json));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() == Some(Code::PartitionEOF) {
            return END.set(end_in(reason));
        }
        self.errors.fetch_add(1, SeqCst);
        let cause = self.cluster.settings.scrub(reason);
        // A broker that goes away in the middle of a handshake is reported as refusing it.
        let was_cut_off =
            ["transport failure", "imed out", "isconnected"].iter().any(|it| cause.contains(it));
        let remedy = match error.rdkafka_error_code() {
            Some(Code::AllBrokersDown) => return,
            Some(Code::Authentication) if !was_cut_off => "check the `sasl.*` settings",
            Some(Code::SSL) if cause.contains("certificate") => "check the `ssl.*` settings",
            _ => return *self.trouble.lock() = Some(cause),
        };
        self.refusal.lock().get_or_insert(Error::Refused { action: "connect", cause, remedy });
        self.wake();
    }
}

impl ConsumerContext for Events {}

impl ProducerContext for Events {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, message)) = result {
            let failure = match error.rdkafka_error_code() {
                Some(Code::UnknownTopic | Code::UnknownTopicOrPartition) => {
                    Error::NoTopic { topic: message.topic().to_owned() }.into()
                }
                _ => Failure::of("write a record", error),
            };
            self.undelivered.lock().get_or_insert(failure);
        } else {
            self.cluster.note_answer();
        }
        if self.in_flight.fetch_sub(1, SeqCst) == 1 || result.is_err() {
            self.wake();
        }
    }
}

/// Runs a consumer's waiting reports, which no thread of librdkafka does. It must have no records
/// in its own queue.
pub(crate) fn hear(consumer: &Consumer) {
    // A poll gives nothing for an empty queue, and also for most reports.
    let heard = || consumer.context().heard.load(SeqCst);
    loop {
        let before = heard();
        if consumer.poll(Duration::ZERO).is_none() && heard() == before {
            return;
        }
    }
}

/// A partition of a topic.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub(crate) topic: Arc<str>,
    pub(crate) partition: i32,
}

pub(crate) fn list<'a>(
    offsets: impl IntoIterator<Item = (&'a Place, rdkafka::Offset)>,
) -> Result<TopicPartitionList, KafkaError> {
    let mut list = TopicPartitionList::new();
    for (place, offset) in offsets {
        list.add_partition(&place.topic, place.partition).set_offset(offset)?;
    }
    Ok(list)
}

/// Closing a client may block for long, so it is done on a thread of its own, and waited for only this long.
pub(crate) fn drop_within(client: impl Send + 'static, timeout: Duration) {
    let (done, closed) = crossbeam_channel::bounded::<()>(0);
    _ = std::thread::Builder::new()
        .name("kafka-close".to_owned())
        .spawn(move || drop((client, done)));
    _ = closed.recv_timeout(timeout);
}
