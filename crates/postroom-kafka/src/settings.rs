//! The user's settings for librdkafka, those that are refused, and which of them are secret.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;

use crate::error::Error;

const OFFSETS_ARE_STATE: &str = "offsets are committed when a checkpoint holds them";
const NO_SILENT_JUMP: &str = "it would skip or repeat records in silence; use `KafkaSource::start` \
                              and `KafkaSource::skip_deleted`";
const FROM_APPLICATION: &str = "it is made from the application id that `Kafka::new` takes";
const NO_LOSS: &str = "records could be lost or repeated";

/// Each setting that a guarantee rests on, the values that agree with it, and why others do not.
const FIXED: &[(&str, &[&str], &str)] = &[
    ("enable.auto.commit", &["false"], OFFSETS_ARE_STATE),
    ("auto.commit.enable", &["false"], OFFSETS_ARE_STATE),
    ("auto.offset.reset", &["error"], NO_SILENT_JUMP),
    ("enable.partition.eof", &["true"], "a source must know when it has caught up"),
    ("group.id", &[], FROM_APPLICATION),
    ("transactional.id", &[], FROM_APPLICATION),
    ("enable.idempotence", &["true"], NO_LOSS),
    ("acks", &["all", "-1"], NO_LOSS),
    ("request.required.acks", &["all", "-1"], NO_LOSS),
    ("delivery.report.only.error", &["false"], "a sink must know when its records are stored"),
    (
        "allow.auto.create.topics",
        &["false"],
        "a wrong name would make a new topic; create it first",
    ),
    ("log_level", &[], "logs go to `tracing`; filter them there"),
];

/// Other names for settings that postroom has a default for. Given both, librdkafka takes either.
const ALIASES: &[(&str, &str)] = &[
    ("compression.type", "compression.codec"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("metadata.broker.list", "bootstrap.servers"),
];

/// Defaults that the user's settings replace, or settings that replace the user's.
pub(crate) type Layer<'a> = &'a [(&'a str, &'a str)];

#[derive(derive_more::Debug, Clone)]
#[debug("{application:?}, {brokers:?}, {:?}", given.keys())]
pub(crate) struct Settings {
    pub(crate) brokers: String,
    pub(crate) application: String,
    pub(crate) connect_timeout: Duration,
    given: BTreeMap<String, String>,
}

impl Settings {
    pub(crate) fn new(brokers: &str, application: &str) -> Result<Self, Error> {
        check_name(application, "an application")?;
        let reason = if brokers.trim().is_empty() {
            "it is empty; give `host:port`, or several with commas between"
        } else if brokers.contains('@') {
            "it holds a user or password; give those as `sasl.username` and `sasl.password`"
        } else {
            let (brokers, application) = (brokers.to_owned(), application.to_owned());
            let connect_timeout = Duration::from_secs(60);
            return Ok(Self { brokers, application, connect_timeout, given: BTreeMap::new() });
        };
        Err(Error::Setting { name: "bootstrap.servers".to_owned(), reason: reason.to_owned() })
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        // A name with a value run into it may hold a secret.
        let shown = name.split(['=', ':', ' ']).next().unwrap_or_default();
        let refused = |reason: String| Error::Setting { name: shown.to_owned(), reason };
        if shown != name {
            return Err(refused("give its name and its value apart".to_owned()));
        }
        // librdkafka takes a topic's settings with this prefix too.
        let is_prefixed = |rest: &&str| !rest.starts_with("metadata.") && *rest != "blacklist";
        let plain = name.strip_prefix("topic.").filter(is_prefixed).unwrap_or(name);
        let plain = ALIASES.iter().find(|(alias, _)| *alias == plain).map_or(plain, |it| it.1);
        if let Some((_, agreeing, reason)) = FIXED.iter().find(|(fixed, ..)| *fixed == plain) {
            let agrees = agreeing.iter().any(|it| it.eq_ignore_ascii_case(value));
            return if agrees { Ok(()) } else { Err(refused((*reason).to_owned())) };
        }
        match ClientConfig::new().set(name, value).create_native_config() {
            Ok(_) => {
                self.given.insert(plain.to_owned(), value.to_owned());
                Ok(())
            }
            Err(KafkaError::ClientConfig(_, reason, ..)) if reason.contains("OpenSSL") => {
                Err(refused("it needs TLS; turn on the feature `tls` of postroom-kafka".to_owned()))
            }
            Err(KafkaError::ClientConfig(_, reason, ..)) => Err(refused(hide(reason, name, value))),
            Err(_) => Err(refused("it holds a zero byte".to_owned())),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.given.get(name).map(String::as_str)
    }

    /// The most bytes that a producer queues, in KiB. A record that is larger would wait for ever.
    pub(crate) fn queue_kbytes(&self) -> usize {
        let least = self.size_limit().div_ceil(1024);
        self.number("queue.buffering.max.kbytes").unwrap_or(8192).max(least)
    }

    /// The most bytes in a record that a producer takes.
    pub(crate) fn size_limit(&self) -> usize {
        self.number("message.max.bytes").unwrap_or(1_000_000)
    }

    fn number(&self, name: &str) -> Option<usize> {
        self.get(name)?.parse().ok()
    }

    pub(crate) fn config(&self, defaults: Layer<'_>, fixed: Layer<'_>) -> ClientConfig {
        let common = [
            ("bootstrap.servers", self.brokers.as_str()),
            ("client.id", &self.application),
            ("allow.auto.create.topics", "false"),
            // A new client waits half of this between two of its first connections.
            ("reconnect.backoff.ms", "20"),
            ("reconnect.backoff.max.ms", "1000"),
        ];
        let given = self.given.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let layers = common.into_iter().chain(defaults.iter().copied()).chain(given);
        let mut config = ClientConfig::new();
        for (name, value) in layers.chain(fixed.iter().copied()) {
            config.set(name, value);
        }
        config.set_log_level(RDKafkaLogLevel::Debug);
        config
    }

    /// `text` without the values of secret settings, which librdkafka or a broker may have quoted.
    pub(crate) fn scrub(&self, text: &str) -> String {
        self.given.iter().fold(text.to_owned(), |text, (name, value)| hide(text, name, value))
    }
}

fn hide(text: String, name: &str, value: &str) -> String {
    let marks = ["password", "passphrase", "secret", "key.pem", "jaas", "oauthbearer.config"];
    let is_secret = marks.iter().any(|mark| name.contains(mark));
    // A value of several parts may be quoted from the middle.
    let words = value.split([' ', '\n']).filter(|word| word.len() > 3);
    let secrets = [value].into_iter().chain(words).filter(|it| is_secret && !it.is_empty());
    secrets.fold(text, |text, secret| text.replace(secret, "[secret]"))
}

/// Kafka allows 249 characters, and postroom adds to an application id.
pub(crate) fn check_name(name: &str, what: &'static str) -> Result<(), Error> {
    let is_legal = |it: u8| it.is_ascii_alphanumeric() || b"._-".contains(&it);
    let most = if what == TOPIC { 249 } else { 200 };
    if (1..=most).contains(&name.len()) && name.bytes().all(is_legal) {
        return Ok(());
    }
    Err(Error::Name { name: name.escape_debug().to_string(), what })
}

pub(crate) const TOPIC: &str = "a topic";

#[cfg(test)]
mod tests {
    use super::*;

    fn settings() -> Settings {
        Settings::new("127.0.0.1:1", "app").unwrap()
    }

    #[test]
    fn what_would_break_a_guarantee_is_refused_by_name_and_what_agrees_is_not() {
        for (name, value) in
            [("acks", "1"), ("topic.auto.offset.reset", "latest"), ("group.id", "g")]
        {
            let message = settings().set(name, value).unwrap_err().to_string();
            assert!(message.starts_with(&format!("the setting `{name}` is refused")), "{message}");
        }
        let mut settings = settings();
        settings.set("acks", "ALL").unwrap();
        settings.set("topic.compression.type", "gzip").unwrap();
        let config = settings.config(&[("compression.codec", "lz4")], &[]);
        assert_eq!((config.get("compression.codec"), config.get("acks")), (Some("gzip"), None));
    }

    #[test]
    fn no_message_shows_a_secret() {
        let mut settings = settings();
        settings.set("sasl.password", "hunter2").unwrap();
        let messages = [
            format!("{settings:?}"),
            settings.scrub("the broker did not like hunter2"),
            settings.set("sasl.pasword", "hunter2").unwrap_err().to_string(),
            settings.set("sasl.password=hunter2", "").unwrap_err().to_string(),
            settings.set("sasl.password", "hunter2\0").unwrap_err().to_string(),
            settings.set("sasl.jaas.config", "password=hunter2").unwrap_err().to_string(),
            Settings::new("me:hunter2@host:1", "app").unwrap_err().to_string(),
        ];
        assert_eq!(messages.iter().find(|it| it.contains("hunter2")), None);
    }
}
