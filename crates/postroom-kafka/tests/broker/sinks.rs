//! What a sink writes, and when it refuses to.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use postroom::status::StallKind;
use postroom::{
    CheckpointName, Checkpoints, EventTime, Handle, InputSender, IterSource, MemoryStore, Pipeline,
    RestoreFrom, Stream, TaskError,
};
use postroom_kafka::{Kafka, Outgoing, murmur2};
use postroom_tests::assert_says;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::support::*;

fn numbers(range: std::ops::Range<u32>) -> Stream<String> {
    listed(range.map(|n| n.to_string()).collect())
}

fn listed(texts: Vec<String>) -> Stream<String> {
    Stream::from_source(IterSource::new(texts), EventTime::given()).boxed()
}

fn into(kafka: &Kafka, topic: &str, texts: Stream<String>) -> Pipeline {
    texts.sink("out", text_sink(kafka, topic)).boxed()
}

/// Runs up to `end`, as one of several runs over a list that grows.
fn write_to(
    end: u32,
    kafka: &Kafka,
    topic: &str,
    checkpoints: Checkpoints,
) -> Result<(), TaskError> {
    into(kafka, topic, numbers(0..end))
        .checkpoints(checkpoints)
        .suspend_at_end()
        .build()?
        .run()
        .map(drop)
}

fn pushed(
    build: impl FnOnce(Stream<String>) -> Pipeline + Send + 'static,
) -> (InputSender<String>, Handle) {
    let (sender, input) = postroom::input(16);
    (sender, spawn(|| build(Stream::from_inputs([input], EventTime::given()).boxed())))
}

#[test]
#[ignore = "needs a broker"]
fn keys_go_where_the_java_client_puts_them() {
    let space = Space::new();
    let (ours, theirs) = (space.topic("ours", 7), space.topic("theirs", 7));
    let keys = Vec::from_iter((0..60).map(|n| format!("{n}{}", "é-z".repeat(n % 5))));
    into(&space.kafka(), &ours, listed(keys.clone()))
        .checkpoints(often(&MemoryStore::new()))
        .build()
        .unwrap()
        .run()
        .unwrap();

    let mut java = Command::new(format!("{ROOT}/scripts/kafka"))
        .args([
            "tool",
            "org.apache.kafka.tools.ConsoleProducer",
            "--bootstrap-server",
            &space.address,
        ])
        .args(["--topic", &theirs, "--reader-property", "parse.key=true"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    keys.iter().for_each(|key| writeln!(java.stdin.as_ref().unwrap(), "{key}\t{key}").unwrap());
    assert!(java.wait().unwrap().success());

    let placed = |topic: &str| {
        space.assert_has(topic, &keys);
        sorted(space.read_placed(topic).iter().map(|(partition, key)| format!("{partition} {key}")))
    };
    assert_eq!(placed(&ours), placed(&theirs));
    assert_eq!(
        placed(&theirs),
        sorted(keys.iter().map(|key| format!("{} {key}", murmur2(key.as_bytes(), 7))))
    );
}

#[test]
#[ignore = "needs a broker"]
fn a_run_that_would_write_output_again_is_refused_and_harms_nothing() {
    let space = Space::new();
    let (topic, kafka, store) = (space.topic("out", 2), space.kafka(), MemoryStore::new());
    let keep = || often(&store).every(Duration::MAX).retain(2);
    write_to(3, &kafka, &topic, keep()).unwrap();
    write_to(6, &kafka, &topic, keep()).unwrap();

    assert_says(
        &write_to(6, &kafka, &topic, often(&MemoryStore::new())).unwrap_err(),
        "would be written twice",
    );
    let named = |id| {
        keep().restore(RestoreFrom::Rewind(CheckpointName::Id(postroom::CheckpointId::new(id))))
    };
    assert_says(&write_to(6, &kafka, &topic, named(1)).unwrap_err(), "would be written twice");
    write_to(9, &kafka, &topic, named(2)).unwrap();
    space.assert_has(&topic, 0..9);

    // The last checkpoint holds output that the old id has committed.
    let renamed = Kafka::new(&space.address, &format!("{}-2", space.id)).unwrap();
    write_to(12, &renamed, &topic, keep()).unwrap();
    space.assert_has(&topic, 0..12);
}

#[test]
#[ignore = "needs a broker"]
fn a_lost_ledger_is_an_error_whose_remedy_works() {
    let space = Space::new();
    let (topic, kafka, store) = (space.topic("out", 1), space.kafka(), MemoryStore::new());
    write_to(3, &kafka, &topic, often(&store).every(Duration::MAX)).unwrap();
    let ledger = format!("{}-postroom-commits", space.id);
    space.delete_topic(&ledger);
    for _ in 0..2 {
        assert_says(
            &write_to(6, &kafka, &topic, often(&store)).unwrap_err(),
            "as its value 1 if the output topic has",
        );
    }
    let key = format!("{}:out:task-0", space.id);
    let mend = kafka.sink(&ledger, move |value: String| Ok(Outgoing::new(value).key(key.clone())));
    numbers(1..2).sink("mend", mend.at_least_once()).build().unwrap().run().unwrap();
    write_to(6, &kafka, &topic, often(&store)).unwrap();
    space.assert_has(&topic, 0..6);
}

#[test]
#[ignore = "needs a broker"]
fn another_writers_open_transaction_makes_a_restart_wait_and_not_fail() {
    let space = Space::new();
    let (topic, store, ledger) =
        (space.topic("out", 1), MemoryStore::new(), format!("{}-postroom-commits", space.id));
    let start = || {
        let (kafka, topic, checkpoints) =
            (space.kafka(), topic.clone(), often(&store).every(Duration::MAX));
        pushed(move |texts| into(&kafka, &topic, texts).checkpoints(checkpoints))
    };
    let (sender, task) = start();
    task.checkpoint().wait().unwrap();
    let other: BaseProducer = space.config().set("transactional.id", &space.id).create().unwrap();
    other.init_transactions(PATIENCE).unwrap();
    other.begin_transaction().unwrap();
    other.send(BaseRecord::to(&ledger).key("other").payload("1")).unwrap();
    other.flush(PATIENCE).unwrap();
    for (count, text) in (1..).zip(["a", "b"]) {
        sender.send(text.to_owned()).unwrap();
        wait_until("it is read", || task.status().records_in == count);
        task.checkpoint().wait().unwrap();
    }
    sender.send("c".to_owned()).unwrap();
    task.suspend();
    task.join().unwrap();

    let consumer: BaseConsumer =
        space.config().set("isolation.level", "read_uncommitted").create().unwrap();
    let end = || consumer.fetch_watermarks(&ledger, 0, PATIENCE).unwrap().1;
    let (before, (sender, task)) = (end(), start());
    wait_until("it has claimed, or failed", || end() > before + 1 || task.exit().is_ready());
    other.abort_transaction(PATIENCE).unwrap();
    sender.send("d".to_owned()).unwrap();
    task.suspend();
    task.join().unwrap();
    space.assert_has(&topic, ["a", "b", "c", "d"]);
}

#[test]
#[ignore = "needs a broker"]
fn output_that_a_topic_refuses_is_kept_until_it_can_be_written() {
    let space = Space::new();
    let (narrow, wide) =
        (space.topic_with("narrow", ("max.message.bytes", "1000")), space.topic("wide", 1));
    let (kafka, store) =
        (space.kafka().set("compression.codec", "none").unwrap(), MemoryStore::new());
    let run = |topic: &str, size| {
        into(&kafka, topic, listed(vec!["x".repeat(size)]))
            .checkpoints(often(&store))
            .build()?
            .run()
    };
    assert_says(&run(&wide, 600_000).unwrap_err(), "too large for `message.max.bytes`");
    assert_says(&run("missing", 2000).unwrap_err(), "there is no topic `missing`");
    assert_says(&run(&narrow, 2000).unwrap_err(), "raise the topic's `max.message.bytes`");
    run(&wide, 2000).unwrap();
    space.assert_has(&wide, ["x".repeat(2000)]);
    assert_says(
        &into(&kafka, &wide, numbers(0..1)).build().unwrap().run().unwrap_err(),
        "needs checkpoints",
    );
}

#[test]
#[ignore = "needs a broker"]
fn a_record_may_be_larger_than_the_producers_queue() {
    let space = Space::new();
    let (topic, text) =
        (space.topic_with("out", ("max.message.bytes", "30000000")), "x".repeat(9 << 20));
    let kafka = space.kafka().set("message.max.bytes", "30000000").unwrap();
    let large = into(&kafka, &topic, listed(vec![text.clone()]));
    large.checkpoints(often(&MemoryStore::new())).build().unwrap().run().unwrap();
    space.assert_has(&topic, [text]);
}

#[test]
#[ignore = "needs a broker"]
fn a_second_process_with_the_same_id_fences_the_first() {
    let space = Space::new();
    let topic = space.topic("out", 1);
    let start = || {
        let (kafka, topic) = (space.kafka(), topic.clone());
        let (sender, task) = pushed(move |texts| {
            into(&kafka, &topic, texts).checkpoints(often(&MemoryStore::new()))
        });
        task.checkpoint().wait().unwrap();
        (sender, task)
    };
    let (first, second) = (start(), start());
    first.0.send("first".to_owned()).unwrap();
    assert_says(&failure_of(&first.1), "another process has taken over");
    second.0.send("second".to_owned()).unwrap();
    space.assert_has(&topic, ["second"]);
    second.1.cancel();
}

#[test]
#[ignore = "needs a broker"]
fn much_output_goes_in_several_checkpoints_without_being_asked() {
    let space = Space::new();
    let topic = space.topic("out", 2);
    let texts = Vec::from_iter((0..200).map(|n| format!("{n}{}", " ".repeat(50_000))));
    let checkpoints = often(&MemoryStore::new()).every(Duration::MAX);
    into(&space.kafka(), &topic, listed(texts.clone()))
        .checkpoints(checkpoints)
        .build()
        .unwrap()
        .run()
        .unwrap();
    space.assert_has(&topic, texts);
    let counts = space.read(&format!("{}-postroom-commits", space.id));
    assert_eq!(Vec::from_iter(counts.iter().filter(|it| !it.contains(' '))), ["1", "2", "3"]);
}

#[test]
#[ignore = "needs a broker"]
fn at_least_once_writes_before_any_checkpoint() {
    let space = Space::new();
    let (topic, kafka) = (space.topic("out", 1), space.kafka());
    let name = topic.clone();
    let (sender, task) =
        pushed(move |texts| texts.sink("out", text_sink(&kafka, &name).at_least_once()).boxed());
    sender.send("now".to_owned()).unwrap();
    space.assert_has(&topic, ["now"]);
    sender.send("last".to_owned()).unwrap();
    task.suspend();
    task.join().unwrap();
    assert_eq!(space.read(&topic), ["last", "now"]);

    let lost = numbers(0..1).sink("out", text_sink(&space.kafka(), "missing").at_least_once());
    assert_says(&lost.build().unwrap().run().unwrap_err(), "there is no topic `missing`");
}

#[test]
#[ignore = "needs a broker"]
fn an_absent_broker_is_backpressure_even_past_a_transactions_timeout() {
    let space = Space::alone();
    let (topic, kafka) =
        (space.topic("out", 1), space.kafka().set("transaction.timeout.ms", "2000").unwrap());
    let name = topic.clone();
    let (sender, task) =
        pushed(move |texts| into(&kafka, &name, texts).checkpoints(often(&MemoryStore::new())));
    sender.send("before".to_owned()).unwrap();
    space.assert_has(&topic, ["before"]);

    let pid = std::fs::read_to_string(broker_file("pid")).unwrap().trim().parse().unwrap();
    rustix::process::kill_process(
        rustix::process::Pid::from_raw(pid).unwrap(),
        rustix::process::Signal::STOP,
    )
    .unwrap();
    sender.send("during".to_owned()).unwrap();
    let is_blocked =
        || task.status().operators.last().unwrap().blocked_for > Some(Duration::from_secs(3));
    wait_until("the sink has held the task for long", is_blocked);
    let status = task.status();
    script(&["restart"]);
    let stall = status.stall.unwrap();
    assert_eq!((stall.kind, stall.culprit.as_deref()), (StallKind::Full, Some("out")));

    sender.send("after".to_owned()).unwrap();
    space.assert_has(&topic, ["before", "during", "after"]);
    task.cancel();
}
