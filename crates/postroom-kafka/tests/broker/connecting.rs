//! Wrong addresses and names, TLS and SASL.

use std::time::Duration;

use postroom::MemoryStore;
use postroom_kafka::Kafka;
use postroom_tests::assert_says;

use crate::support::*;

#[test]
fn brokers_that_never_answer_and_mistakes_in_a_source_are_errors() {
    // It is bound, so nothing else can be there, and it never accepts.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let kafka = Kafka::new(&silent.local_addr().unwrap().to_string(), "app")
        .unwrap()
        .connect_timeout(Duration::ZERO);
    assert_says(
        &catch_up(texts(kafka.source(["in"])), &MemoryStore::new()).unwrap_err(),
        "no broker at 127.0.0.1",
    );
    assert_says(
        &catch_up(texts(kafka.source(["a b"])), &MemoryStore::new()).unwrap_err(),
        "`a b` cannot name a topic",
    );
    let skipping =
        postroom::Stream::from_source(texts(kafka.source(["in"])), postroom::EventTime::given())
            .skipping([7]);
    assert_says(
        &Seen::default().of(skipping.boxed()).build().unwrap().run().unwrap_err(),
        "cannot skip records by number",
    );
}

#[test]
#[ignore = "needs a broker"]
fn a_missing_topic_is_an_error() {
    let space = Space::new();
    let source = texts(space.kafka().source(["missing"]));
    assert_says(&catch_up(source, &MemoryStore::new()).unwrap_err(), "there is no topic `missing`");
}

#[cfg(feature = "tls")]
#[test]
#[ignore = "needs a broker"]
fn tls_and_sasl_work_and_the_password_is_in_no_error_or_checkpoint() {
    use postroom::CheckpointStore;

    let space = Space::new();
    let (from, to, mut store) = (space.topic("in", 1), space.topic("out", 1), MemoryStore::new());
    space.write(&from, [(0, "a")]);
    let copy = |password: &str, trusts: bool| {
        let (address, ca) = (
            std::fs::read_to_string(broker_file("secure-address")).unwrap(),
            broker_file("ca.pem"),
        );
        let settings = [
            ("security.protocol", "SASL_SSL"),
            ("sasl.mechanism", "PLAIN"),
            ("sasl.username", "postroom"),
            ("sasl.password", password),
        ];
        let settings =
            settings.into_iter().chain(trusts.then(|| ("ssl.ca.location", ca.to_str().unwrap())));
        let kafka = settings
            .fold(Kafka::new(address.trim(), &space.id).unwrap(), |it, (name, value)| {
                it.set(name, value).unwrap()
            });
        assert!(!format!("{kafka:?}").contains(password));
        let copies = stream(texts(kafka.source([&from])).until_end())
            .sink("out", text_sink(&kafka, &to))
            .boxed();
        copies.checkpoints(often(&store)).build()?.run()
    };
    let refused = copy("wrong-secret", true).unwrap_err();
    assert_says(&refused, "check the `sasl.*` settings");
    assert!(!refused.to_string().contains("wrong-secret"));
    assert_says(&copy("made-up-secret", false).unwrap_err(), "check the `ssl.*` settings");
    copy("made-up-secret", true).unwrap();
    space.assert_has(&to, ["a"]);

    let files = store.list().unwrap();
    let bytes =
        Vec::from_iter(files.iter().flat_map(|file| store.read(file, 0, u64::MAX).unwrap()));
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains(&from) && !text.contains("secret"));
}
