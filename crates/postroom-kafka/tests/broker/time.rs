//! Watermarks and idleness across partitions.

use std::time::Duration;

use postroom::status::InputState;
use postroom::{EventTime, Handle, Pipeline, Stream, Timestamp, Tumbling};
use postroom_kafka::KafkaSource;
use rdkafka::producer::{BaseProducer, Producer};

use crate::support::*;

const QUICK: Duration = Duration::from_millis(200);

/// Counts the records of each second, which are their own times. A late one fails the task.
fn counts(source: KafkaSource<i64>, idle_after: Option<Duration>, seen: &Seen) -> Pipeline {
    let time =
        EventTime::of(|millis: &i64| Timestamp::from_millis(*millis)).max_leap(Duration::MAX);
    let windows =
        Stream::from_source(source, idle_after.into_iter().fold(time, EventTime::idle_after))
            .map(|_| 1_u32)
            .key_by(|_| ())
            .window(Tumbling::of(Duration::from_secs(1)))
            .reduce("counts", |a, b| a + b);
    seen.of(windows
        .map(|it| format!("{}: {}", it.window.start.as_millis() / 1000, it.value))
        .boxed())
}

fn start(space: &Space, topic: &str, idle_after: Option<Duration>) -> (Handle, Seen) {
    let (kafka, topic, seen) = (space.kafka(), topic.to_owned(), Seen::default());
    let sink = seen.clone();
    (spawn(move || counts(kafka.source([topic]).json_values(), idle_after, &sink)), seen)
}

fn states(task: &Handle) -> Vec<InputState> {
    task.status().inputs.iter().map(|it| it.state).collect()
}

#[test]
#[ignore = "needs a broker"]
fn an_empty_partition_does_not_stall_windows_by_default() {
    let space = Space::new();
    let topic = space.topic("in", 2);
    space.write(&topic, [(0, 100), (0, 200), (0, 1500)]);
    let (task, seen) = start(&space, &topic, None);
    seen.wait_for(["0: 2"]);
    task.cancel();
}

#[test]
#[ignore = "needs a broker"]
fn a_partition_with_an_open_transaction_is_behind_and_not_idle() {
    let space = Space::new();
    let topic = space.topic("in", 3);
    let producer: BaseProducer =
        space.config().set("transactional.id", &space.id).create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    send(&producer, &topic, [(1, 300)]);
    space.write(&topic, [(0, 100), (0, 5000)]);

    let (task, seen) = start(&space, &topic, Some(QUICK));
    wait_until("the others are idle", || {
        states(&task) == [InputState::Idle, InputState::Active, InputState::Idle]
    });
    producer.commit_transaction(PATIENCE).unwrap();
    seen.wait_for(["0: 2"]);
    task.cancel();
}

#[test]
#[ignore = "needs a broker"]
fn after_a_silence_the_first_partition_to_speak_does_not_make_the_others_late() {
    let space = Space::new();
    let topic = space.topic("in", 2);
    let (task, seen) = start(&space, &topic, None);
    wait_until("both are idle", || states(&task) == [InputState::Idle; 2]);
    let producer: BaseProducer = space.config().create().unwrap();
    send(&producer, &topic, [(0, 100), (0, 5000)]);
    wait_until("those are read", || task.status().records_in == 2);
    send(&producer, &topic, [(1, 200), (1, 5000)]);
    seen.wait_for(["0: 2"]);
    task.cancel();
}

#[test]
#[ignore = "needs a broker"]
fn a_scheduled_run_with_a_drift_ends_although_its_partitions_end_far_apart() {
    let space = Space::new();
    let (topic, seen) = (space.topic("in", 3), Seen::default());
    space.write(&topic, (0..2000).map(|n| (0, n)).chain((0..10).map(|n| (1, n))));
    let (kafka, sink) = (space.kafka(), seen.clone());
    let task = spawn(move || {
        let time = EventTime::of(|millis: &i64| Timestamp::from_millis(*millis)).max_drift(QUICK);
        let times = Stream::from_source(kafka.source([topic]).json_values(), time);
        let checkpoints = often(&postroom::MemoryStore::new());
        sink.of(times.map(|millis| millis.to_string()).boxed())
            .checkpoints(checkpoints)
            .suspend_at_end()
    });
    assert_eq!(task.exit().wait_timeout(PATIENCE).unwrap().unwrap().records(), 2010);
}

#[test]
#[ignore = "needs a broker"]
fn a_replay_reads_partitions_side_by_side_in_event_time() {
    let space = Space::new();
    let (topic, seen) = (space.topic("in", 2), Seen::default());
    // In the time that one has a record, the other has 20.
    space.write(&topic, (0..80_000).map(|n| (0, n)));
    space.write(&topic, (0..4000).map(|n| (1, n * 20)));
    let source = space.kafka().source([&topic]).json_values::<i64>().until_end();
    let times =
        Stream::from_source(source, EventTime::of(|millis: &i64| Timestamp::from_millis(*millis)));
    seen.of(times.map(|millis| millis.to_string()).boxed()).build().unwrap().run().unwrap();

    let (times, mut furthest) = (seen.in_order(), 0);
    let behind = |time: &String| {
        furthest = time.parse::<i64>().unwrap().max(furthest);
        furthest - time.parse::<i64>().unwrap()
    };
    // One turn of the sparse partition is 256 records.
    assert_eq!(times.len(), 84_000);
    assert!(times.iter().map(behind).max().unwrap() <= 257 * 20);
}
