//! Copies of a group in one process. Those that are killed and frozen are in `flights`.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use postroom::{EventTime, Offset, Pipeline, Stream, Timestamp, Tumbling};
use postroom_kafka::{Group, GroupHandle, Kafka, KafkaSource, crc32, murmur2};
use postroom_tests::assert_says;
use rdkafka::TopicPartitionList;
use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::consumer::Consumer;

use crate::support::*;

/// A key, and a time in milliseconds.
type Event = (String, i64);

fn write_events(
    space: &Space,
    topic: &str,
    partition_of: impl Fn(&[u8]) -> i32,
    events: impl IntoIterator<Item = Event>,
) {
    space.write(
        topic,
        events.into_iter().map(|it| (partition_of(it.0.as_bytes()), serde_json::json!(it))),
    );
}

/// Each of `keys` keys once at each of the times.
fn events(keys: u32, times: impl IntoIterator<Item = i64>) -> Vec<Event> {
    times.into_iter().flat_map(|time| (0..keys).map(move |key| (format!("k{key}"), time))).collect()
}

fn timed(source: KafkaSource<Event>) -> Stream<Event> {
    Stream::from_source(
        source,
        EventTime::of(|it: &Event| Timestamp::from_millis(it.1)).max_leap(Duration::MAX),
    )
    .boxed()
}

/// Writes "KEY SECOND: COUNT".
fn count(kafka: &Kafka, events: Stream<Event>, to: &str) -> Pipeline {
    let counts = events
        .map(|(key, _)| (key, 1_u32))
        .key_by_ref(|it| it.0.as_str())
        .window(Tumbling::of(Duration::from_secs(1)))
        .reduce("counts", |a, b| (a.0, a.1 + b.1))
        .map(|it| format!("{} {}: {}", it.key, it.window.start.as_millis() / 1000, it.value.1));
    counts.boxed().sink("out", text_sink(kafka, to)).boxed()
}

fn start(group: Group, chain: impl Fn(&Kafka) -> Pipeline + Send + Sync + 'static) -> GroupHandle {
    group
        .checkpoints(|it| it.every(Duration::from_millis(200)))
        .start(move |kafka| Ok(chain(kafka)))
        .unwrap()
}

fn counting(group: Group, from: &str, to: &str, until_end: bool) -> GroupHandle {
    let (from, to) = (from.to_owned(), to.to_owned());
    start(group, move |kafka| {
        let source = kafka.source([&from]).json_values();
        count(kafka, timed(if until_end { source.until_end() } else { source }), &to)
    })
}

#[test]
#[ignore = "needs a broker"]
fn open_windows_follow_their_partitions_under_both_of_kafkas_protocols() {
    for protocol in ["classic", "consumer"] {
        let space = Space::new();
        let (from, to, dir) =
            (space.topic("in", 4), space.topic("out", 1), tempfile::tempdir().unwrap());
        let kafka = space.kafka().set("group.protocol", protocol).unwrap();
        let join = || counting(Group::in_dir(&kafka, &from, dir.path()), &from, &to, false);
        let write = |time| write_events(&space, &from, |key| murmur2(key, 4), events(20, [time]));

        let (consumer, mut partitions) = (space.consumer(), TopicPartitionList::new());
        partitions.add_partition_range(&from, 0, 3);
        let committed = || {
            let offsets = consumer.committed_offsets(partitions.clone(), PATIENCE).unwrap();
            offsets.elements().iter().map(|it| it.offset().to_raw().unwrap().max(0)).sum::<i64>()
        };

        let first = join();
        write(1);
        wait_until("the first has read it", || committed() == 20);
        let second = join();
        wait_until("they share", || [&first, &second].map(|it| it.tasks().len()) == [2, 2]);
        write(2);
        wait_until("both have read theirs", || committed() == 40);
        // The first is given back the partitions that it had.
        second.leave();
        assert_eq!(second.join().unwrap().len(), 2);
        write(3);
        write(1500);
        space.assert_has(&to, (0..20).map(|key| format!("k{key} 0: 3")));
        first.leave();
        first.join().unwrap();
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_key_that_the_topic_is_not_partitioned_by_is_an_error() {
    let space = Space::new();
    let (from, to) = (space.topic("in", 3), space.topic("out", 1));
    write_events(&space, &from, |key| crc32(key, 3), events(20, [1, 2]));
    let dir = tempfile::tempdir().unwrap();
    let group = || Group::in_dir(&space.kafka(), &from, dir.path());
    assert_says(
        &counting(group(), &from, &to, true).join().unwrap_err(),
        "only part of its result",
    );
    counting(group().partitioner(crc32), &from, &to, true).join().unwrap();
    space.assert_has(&to, (0..20).map(|key| format!("k{key} 0: 2")));
}

#[test]
#[ignore = "needs a broker"]
fn topics_that_are_partitioned_alike_are_joined_and_others_are_refused() {
    let space = Space::new();
    let (left, right, narrow, to) =
        (space.topic("l", 3), space.topic("r", 3), space.topic("n", 2), space.topic("out", 1));
    write_events(&space, &left, |key| murmur2(key, 3), events(9, [10]));
    write_events(&space, &right, |key| murmur2(key, 3), events(9, [15, 5000]));
    let join = |right: String, dir: &Path| {
        let (group, left, to) =
            (Group::in_dir(&space.kafka(), &left, dir), left.clone(), to.clone());
        let copy = start(group, move |kafka| {
            let side = |topic: &str, name| {
                timed(kafka.source([topic]).json_values().until_end()).named(name)
            };
            let within = Offset::ZERO..=Offset::after(Duration::from_secs(1));
            let pairs = side(&left, "left")
                .connect(side(&right, "right"))
                .key_by_ref(|it| {
                    it.as_ref().either(|left| left.0.as_str(), |right| right.0.as_str())
                })
                .interval_join("pairs", within, |l, r| format!("{} {} {}", l.0, l.1, r.1));
            pairs.boxed().sink("out", text_sink(kafka, &to)).boxed()
        });
        copy.join()
    };
    let dir = tempfile::tempdir().unwrap();
    assert_says(
        &join(narrow, dir.path()).unwrap_err(),
        "has 2 partitions, but the group's state is in 3",
    );
    join(right, dir.path()).unwrap();
    space.assert_has(&to, (0..9).map(|key| format!("k{key} 10 15")));
}

#[test]
#[ignore = "needs a broker"]
fn a_copy_with_another_store_or_a_topic_that_has_grown_is_refused() {
    let space = Space::new();
    let (from, to, dir) =
        (space.topic("in", 2), space.topic("out", 1), tempfile::tempdir().unwrap());
    write_events(&space, &from, |key| murmur2(key, 2), events(4, [1]));
    let run =
        |dir: &Path| counting(Group::in_dir(&space.kafka(), &from, dir), &from, &to, true).join();
    run(dir.path()).unwrap();
    assert_says(
        &run(tempfile::tempdir().unwrap().path()).unwrap_err(),
        "give every copy the same store",
    );

    let more = NewPartitions::new(&from, 3);
    futures_executor::block_on(space.admin().create_partitions([&more], &AdminOptions::new()))
        .unwrap();
    wait_until("it has grown", || space.kafka().create_topic(&from, 1).unwrap() == 3);
    assert_says(&run(dir.path()).unwrap_err(), "has 3 partitions, but the group's state is in 2");

    let (outer, topic) = (space.kafka(), from.clone());
    let kafka = Kafka::new(&space.address, &format!("{}-2", space.id)).unwrap();
    let wrong = start(Group::in_dir(&kafka, &from, dir.path()), move |kafka| {
        count(kafka, timed(outer.source([&topic]).json_values()), &to)
    });
    assert_says(&wrong.join().unwrap_err(), "from the `Kafka` that the chain is passed");
}

#[test]
#[ignore = "needs a broker"]
fn a_partition_that_has_ended_stays_ended_when_it_moves_although_its_topic_goes_on() {
    let space = Space::new();
    let (from, to, dir) =
        (space.topic("in", 4), space.topic("out", 1), tempfile::tempdir().unwrap());
    let write = |time| write_events(&space, &from, |key| murmur2(key, 4), events(20, [time]));
    let may_end = Arc::new(OnceLock::new());
    let join = || {
        let (topic, to, may_end) = (from.clone(), to.clone(), Arc::clone(&may_end));
        start(Group::in_dir(&space.kafka(), &from, dir.path()), move |kafka| {
            let source = kafka.source([&topic]).json_values();
            let ends = kafka.partition() != Some(0) || may_end.get() == Some(&());
            count(kafka, timed(if ends { source.until_end() } else { source }), &to)
        })
    };
    let is_ended = |key: &u32| murmur2(format!("k{key}").as_bytes(), 4) != 0;
    write(1);
    let first = join();
    space.assert_has(&to, (0..20).filter(is_ended).map(|key| format!("k{key} 0: 1")));
    write(2);
    may_end.set(()).unwrap();
    first.leave();
    first.join().unwrap();
    join().join().unwrap();
    space.assert_has(
        &to,
        (0..20).map(|key| format!("k{key} 0: {}", if is_ended(&key) { 1 } else { 2 })),
    );
}

#[test]
#[ignore = "needs a broker"]
fn a_group_writes_nothing_again_that_one_task_has() {
    let space = Space::new();
    let (from, to, dir) =
        (space.topic("in", 3), space.topic("out", 1), tempfile::tempdir().unwrap());
    write_events(&space, &from, |key| murmur2(key, 3), events(20, [1]));
    let alone =
        count(&space.kafka(), timed(space.kafka().source([&from]).json_values().until_end()), &to);
    alone.checkpoints(often(&postroom::MemoryStore::new())).build().unwrap().run().unwrap();
    let group = counting(Group::in_dir(&space.kafka(), &from, dir.path()), &from, &to, true);
    assert_says(&group.join().unwrap_err(), "the two share no state");
    space.assert_has(&to, (0..20).map(|key| format!("k{key} 0: 1")));
}

#[test]
#[ignore = "needs a broker"]
fn a_repartition_topic_makes_no_record_late_however_far_apart_its_writers_are() {
    let space = Space::new();
    let (from, through, to) =
        (space.topic("in", 2), space.topic("through", 3), space.topic("out", 1));
    let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let second = Kafka::new(&space.address, &format!("{}-2", space.id)).unwrap();
    let topics = (through.clone(), to.clone());
    let counting = start(Group::in_dir(&second, &through, dirs[1].path()), move |kafka| {
        count(
            kafka,
            Stream::from_source(kafka.repartition_source(&topics.0), EventTime::given()).boxed(),
            &topics.1,
        )
    });
    let topics = (from.clone(), through.clone());
    let rekeying = start(Group::in_dir(&space.kafka(), &from, dirs[0].path()), move |kafka| {
        let time = EventTime::of(|it: &Event| Timestamp::from_millis(it.1)).idle_after(PATIENCE);
        let events = Stream::from_source(kafka.source([&topics.0]).json_values(), time);
        events.sink("through", kafka.repartition_sink(&topics.1, |it: &Event| it.0.clone())).boxed()
    });

    // One partition's 10 seconds have all gone through before the other's begin.
    let seconds = || events(5, (0..10).map(|second| second * 1000 + 1));
    write_events(&space, &from, |_| 0, seconds());
    wait_until("the first half is through", || {
        counting.tasks().iter().map(|(_, task)| task.status().records_in).sum::<u64>() == 50
    });
    write_events(&space, &from, |_| 1, seconds());
    space.assert_has(&to, events(5, 0..9).iter().map(|(key, second)| format!("{key} {second}: 2")));
    for copy in [rekeying, counting] {
        copy.leave();
        assert_eq!(copy.join().unwrap().values().map(|it| it.late_records()).sum::<u64>(), 0);
    }
}
