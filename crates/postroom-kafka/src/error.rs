//! What can go wrong, and which of it is worth another try.

use std::fmt;
use std::time::Duration;

use postroom::TaskError;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

/// Why a setting was refused, or why a source, sink or group failed. It never holds a secret.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum Error {
    #[error("the setting `{name}` is refused: {reason}")]
    Setting { name: String, reason: String },

    #[error("`{name}` cannot name {what}; use 1 to 200 ASCII letters, digits, `.`, `_` and `-`")]
    Name { name: String, what: &'static str },

    #[error("cannot {action}: {cause}; {remedy}")]
    Refused { action: &'static str, cause: String, remedy: &'static str },

    #[error(
        "no broker at {brokers} has answered in {timeout:?} ({cause}); check the address and \
         `security.protocol`, or raise `Kafka::connect_timeout`"
    )]
    Unreachable { brokers: String, timeout: Duration, cause: String },

    #[error("there is no topic `{topic}`; create it, or check its name")]
    NoTopic { topic: String },

    #[error(
        "offset {offset} of topic `{topic}`, partition {partition}, is next to be read, but is not in the \
         log: retention has deleted it, or the log was cut short or made anew; to go on without what was \
         deleted, use `KafkaSource::skip_deleted`"
    )]
    OffsetGone { topic: String, partition: i32, offset: i64 },

    #[error(
        "the topic `{topic}` has been deleted or made anew, so the saved offsets are not its own; to \
         start the source afresh, rename it with `named`, and give its old name to `without_state_of`"
    )]
    TopicReplaced { topic: String },

    #[error("{place}: {reason}; to set such records aside, use `KafkaSource::with_bad_records`")]
    BadRecord { place: String, reason: String },

    #[error(
        "a record of {size} bytes is too large for `message.max.bytes`, which is {limit}; raise that, and \
         the topic's `max.message.bytes`"
    )]
    TooLarge { size: usize, limit: usize },

    #[error(
        "exactly-once output needs checkpoints; build the task with `checkpoints`, or choose \
         `KafkaSink::at_least_once`"
    )]
    NoCheckpoints,

    #[error(
        "`{writer}` has committed {committed} transactions, but the restored state knows of {known}, so \
         output would be written twice; restore the checkpoint that the last run left, by its name if you have \
         gone back from it, or use a new application id"
    )]
    OutputAhead { writer: String, committed: u64, known: u64 },

    #[error(
        "`{application}` has written output in a group and now runs in none, or the other way round; the \
         two share no state, so run it as before, or use a new application id to write everything again"
    )]
    ModeChanged { application: String },

    #[error(
        "the topic `{topic}` has lost its record of `{writer}`, so it is not known whether the output in \
         the checkpoint was written; write a record there with that key, and as its value {next} if the \
         output topic has that output, or {committed} if not",
        next = committed + 1
    )]
    CommitUnknown { topic: String, writer: String, committed: u64 },

    #[error(
        "another process has taken over as `{writer}`; to run several copies, use a `Group`, and give \
         different jobs different application ids"
    )]
    Fenced { writer: String },

    #[error(
        "the topic `{topic}` has {found} partitions, but the group's state is in {expected}, so keys \
         would be parted from their state; copy it to a topic of {expected} partitions, or start a new \
         application"
    )]
    Partitions { topic: String, found: i32, expected: i32 },

    #[error(
        "the group has read partition {partition}, but this copy finds no checkpoint of it ({cause}); \
         give every copy the same store, or start a new application"
    )]
    StateMissing { partition: i32, cause: TaskError },

    #[error(
        "it has come in partition {found}, but is a key of partition {expected}, so each would have only \
         part of its result; key by the topic's key or by something that begins with it, or re-key through \
         `Kafka::repartition_sink`. If the topic's producers choose partitions in another way than \
         Kafka's Java client, say how with `Group::partitioner`; if parts are what you want, use \
         `Group::allow_partial_results`"
    )]
    ForeignKey { found: i32, expected: i32 },

    #[error(
        "the chain does not read `{topic}`, whose partitions the group shares; make that source from the `Kafka` that the chain is passed"
    )]
    TopicNotRead { topic: String },

    #[error(
        "the topic `{topic}` has a record that its repartition sink did not write; give each such sink \
         a topic of its own"
    )]
    NotRepartitioned { topic: String },

    #[error(transparent)]
    Task(#[from] TaskError),
}

/// The message, which is what a `main` that returns it should print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// How a try at something failed.
#[derive(Debug, Clone)]
pub(crate) enum Failure {
    /// It may work later, as when a broker is down.
    Passing(String),
    Final(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl Failure {
    pub(crate) fn of(action: &'static str, error: &KafkaError) -> Self {
        let code = match error {
            KafkaError::Transaction(error) => Some(error.code()),
            other => other.rdkafka_error_code(),
        };
        match code.and_then(remedy) {
            Some(remedy) => Error::Refused { action, cause: error.to_string(), remedy }.into(),
            None => Self::Passing(format!("cannot {action}: {error}")),
        }
    }

    /// For a caller that will not try again.
    pub(crate) fn into_error(self) -> Error {
        match self {
            Self::Final(error) => error,
            Self::Passing(cause) => Error::Refused {
                action: "go on",
                cause,
                remedy: "check the brokers, and run again",
            },
        }
    }
}

/// What to do about an error that no later try would mend.
fn remedy(code: Code) -> Option<&'static str> {
    Some(match code {
        Code::TopicAuthorizationFailed
        | Code::GroupAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::TransactionalIdAuthorizationFailed => {
            "allow this user the topics, and the group, topic and transactional ids that begin with \
             the application id"
        }
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => {
            "raise the topic's `max.message.bytes`, or lower `batch.size` to below it"
        }
        Code::InvalidRecord => "give every record a key if the topic is compacted",
        Code::InvalidTimestamp => "widen the topic's `message.timestamp.*.max.ms`",
        Code::InvalidTransactionTimeout => {
            "lower `transaction.timeout.ms` to what the brokers allow"
        }
        Code::InvalidSessionTimeout => "set `session.timeout.ms` to what the brokers allow",
        Code::InconsistentGroupProtocol => {
            "use an application id that names no other consumer group"
        }
        Code::InvalidReplicationFactor
        | Code::InvalidPartitions
        | Code::InvalidConfig
        | Code::PolicyViolation => {
            "create the topic with Kafka's own tools; one that ends in `-postroom-commits` needs one partition and \
             `cleanup.policy=compact`"
        }
        Code::InvalidTopic => "check the topic's name",
        Code::UnsupportedFeature | Code::UnsupportedVersion => "use brokers of Kafka 2.8 or later",
        _ => return None,
    })
}

/// Names what a call of librdkafka was for.
pub(crate) trait Attempt<T> {
    fn to(self, action: &'static str) -> Result<T, Failure>;
}

impl<T> Attempt<T> for Result<T, KafkaError> {
    fn to(self, action: &'static str) -> Result<T, Failure> {
        self.map_err(|error| Failure::of(action, &error))
    }
}

pub(crate) fn no_thread(error: &std::io::Error) -> Error {
    let (action, remedy) = ("start a thread", "raise the limit on threads, or run more copies");
    Error::Refused { action, cause: error.to_string(), remedy }
}
