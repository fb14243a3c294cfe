//! Which records a source gives.

use std::time::Duration;

use postroom::{Either, EventTime, Job, MemoryStore, Stream, Timestamp};
use postroom_kafka::{Record, Start};
use postroom_tests::assert_says;
use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};

use crate::support::*;

#[test]
#[ignore = "needs a broker"]
fn a_record_has_all_its_parts_and_a_bad_one_fails_the_task_or_is_set_aside() {
    let space = Space::new();
    let (topic, producer) =
        (space.topic("in", 1), space.config().create::<BaseProducer>().unwrap());
    let headers = OwnedHeaders::new().insert(Header { key: "h", value: Some("v") });
    let record = || BaseRecord::<str, str>::to(&topic).key("k").timestamp(1234);
    for record in [record().payload("7").headers(headers), record(), record().payload("{oops")] {
        producer.send(record).unwrap();
    }
    producer.flush(PATIENCE).unwrap();

    let (source, seen) =
        (|| space.kafka().source([&topic]).json::<u32>().until_end(), Seen::default());
    let show = |it: Either<Record<u32>, _>| match it {
        Either::Left(it) => format!(
            "{:?} {:?} {:?} {} {:?}",
            it.key,
            it.value,
            it.headers,
            it.offset,
            it.time.map(Timestamp::as_millis)
        ),
        Either::Right::<_, postroom_kafka::BadRecord>(bad) => {
            format!("bad {} {:?}", bad.record.offset, bad.record.value.map(String::from_utf8))
        }
    };
    let all =
        Stream::from_source(source().with_bad_records(), EventTime::given()).map(show).boxed();
    assert_eq!(seen.of(all).build().unwrap().run().unwrap().bad_records(), 1);
    let expected = [
        r#"Some([107]) Some(7) [("h", Some([118]))] 0 Some(1234)"#,
        "Some([107]) None [] 1 Some(1234)",
        r#"bad 2 Some(Ok("{oops"))"#,
    ];
    assert_eq!(seen.in_order(), expected);

    let strict = Stream::from_source(source(), EventTime::given()).for_each("drop", |_| Ok(()));
    let error = strict.build().unwrap().run().unwrap_err();
    assert_says(&error, &format!("topic `{topic}`, partition 0, offset 2: invalid type: map"));
}

#[test]
#[ignore = "needs a broker"]
fn it_starts_where_it_is_told_once_and_commits_its_offsets_to_the_group() {
    let space = Space::new();
    let (topic, producer) =
        (space.topic("in", 2), space.config().create::<BaseProducer>().unwrap());
    for (partition, millis) in [(0, 10), (0, 20), (0, 30), (1, 15)] {
        let text = millis.to_string();
        producer
            .send(
                BaseRecord::<(), _>::to(&topic)
                    .partition(partition)
                    .payload(&text)
                    .timestamp(millis),
            )
            .unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    let (consumer, mut offsets) = (space.consumer(), TopicPartitionList::new());
    offsets.add_partition_offset(&topic, 0, Offset::Offset(2)).unwrap();
    wait_until("the group takes a commit", || consumer.commit(&offsets, CommitMode::Sync).is_ok());

    let from = |start, store: &MemoryStore| {
        catch_up(texts(space.kafka().source([&topic])).start(start), store).unwrap()
    };
    assert_eq!(from(Start::Committed, &MemoryStore::new()), ["15", "30"]);
    assert_eq!(from(Start::Earliest, &MemoryStore::new()), ["10", "15", "20", "30"]);
    assert_eq!(from(Start::At(Timestamp::from_millis(20)), &MemoryStore::new()), ["20", "30"]);
    let store = MemoryStore::new();
    assert_eq!(from(Start::Latest, &store), [""; 0]);
    space.write(&topic, [(1, "new")]);
    assert_eq!(from(Start::Latest, &store), ["new"]);

    offsets.add_partition(&topic, 1);
    let committed = consumer.committed_offsets(offsets, PATIENCE).unwrap();
    assert_eq!(
        Vec::from_iter(committed.elements().iter().map(|it| it.offset())),
        [3, 2].map(Offset::Offset)
    );
}

#[test]
#[ignore = "needs a broker"]
fn only_committed_records_are_read_and_markers_do_not_keep_it_from_its_end() {
    let space = Space::new();
    let (topic, store) = (space.topic("in", 1), MemoryStore::new());
    let producer: BaseProducer =
        space.config().set("transactional.id", &space.id).create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    for (text, commits) in [("a", true), ("aborted", false), ("b", true), ("aborted", false)] {
        producer.begin_transaction().unwrap();
        send(&producer, &topic, [(0, text)]);
        if commits {
            producer.commit_transaction(PATIENCE)
        } else {
            producer.abort_transaction(PATIENCE)
        }
        .unwrap();
    }
    producer.begin_transaction().unwrap();
    send(&producer, &topic, [(0, "open")]);
    let read = || catch_up(texts(space.kafka().source([&topic])), &store).unwrap();
    assert_eq!(read(), ["a", "b"]);

    producer.commit_transaction(PATIENCE).unwrap();
    let consumer = space.consumer();
    wait_until("the marker is there", || {
        consumer.fetch_watermarks(&topic, 0, PATIENCE).unwrap().1 == 10
    });
    assert_eq!(read(), ["open"]);

    // All that was deleted had been read, although the last record is not at the end.
    delete_records(&space, &topic, 10);
    space.write(&topic, [(0, "c")]);
    assert_eq!(read(), ["c"]);
}

fn delete_records(space: &Space, topic: &str, before: i64) {
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(topic, 0, Offset::Offset(before)).unwrap();
    futures_executor::block_on(space.admin().delete_records(&offsets, &AdminOptions::new()))
        .unwrap();
}

#[test]
#[ignore = "needs a broker"]
fn an_offset_that_was_deleted_is_an_error_unless_the_program_accepts_that() {
    let space = Space::new();
    let (topic, store) = (space.topic("in", 1), MemoryStore::new());
    let source = || texts(space.kafka().source([&topic]));
    space.write(&topic, [(0, "a")]);
    assert_eq!(catch_up(source(), &store).unwrap(), ["a"]);
    space.write(&topic, [(0, "lost"), (0, "b")]);
    delete_records(&space, &topic, 2);
    assert_says(&catch_up(source(), &store).unwrap_err(), "offset 1 of topic");
    assert_eq!(catch_up(source().skip_deleted(), &store).unwrap(), ["b"]);
}

#[test]
#[ignore = "needs a broker"]
fn a_topic_made_anew_is_an_error_between_runs_and_during_one_however_long_it_is() {
    let space = Space::new();
    let (topic, store, seen) = (space.topic("in", 1), MemoryStore::new(), Seen::default());
    space.write(&topic, [(0, "old"); 2]);
    catch_up(texts(space.kafka().source([&topic])), &store).unwrap();
    let (kafka, name, sink) = (space.kafka(), topic.clone(), seen.clone());
    let running = spawn(move || {
        sink.of(stream(texts(kafka.source([name])))).checkpoints(often(&MemoryStore::new()))
    });
    seen.wait_for(["old"; 2]);

    space.delete_topic(&topic);
    space.topic("in", 1);
    for _ in 0..2 {
        space.write(&topic, [(0, "new"); 2]);
        let error = catch_up(texts(space.kafka().source([&topic])), &store).unwrap_err();
        assert_says(&error, "has been deleted or made anew");
    }
    assert_says(&failure_of(&running), "has been deleted or made anew");
}

#[test]
#[ignore = "needs a broker"]
fn new_topics_and_partitions_are_read_from_their_beginning_and_a_read_topic_may_go() {
    let space = Space::new();
    let (first, seen, store) = (space.topic("day-1", 1), Seen::default(), MemoryStore::new());
    space.write(&space.topic("day-1-copy", 1), [(0, "no match")]);
    space.write(&first, [(0, "before")]);
    let pattern = format!(r"{}-day-\d", space.id);
    let (kafka, sink, checkpoints, matching) =
        (space.kafka(), seen.clone(), often(&store), pattern.clone());
    let task = spawn(move || {
        sink.of(stream(texts(kafka.source_matching(&matching)).start(Start::Latest)))
            .checkpoints(checkpoints)
    });
    wait_until("it has started", || {
        task.status().inputs.iter().any(|it| it.name.contains("day-1-0"))
    });

    let more = NewPartitions::new(&first, 2);
    futures_executor::block_on(space.admin().create_partitions([&more], &AdminOptions::new()))
        .unwrap();
    let second = space.topic("day-2", 1);
    space.write(&second, [(0, "topic")]);
    space.write(&first, [(1, "partition")]);
    seen.wait_for(["partition", "topic"]);

    wait_until("all are idle", || {
        task.status().inputs.iter().all(|it| it.state == postroom::status::InputState::Idle)
    });
    space.delete_topic(&first);
    task.suspend();
    task.join().unwrap();
    space.write(&second, [(0, "later")]);
    assert_eq!(
        catch_up(texts(space.kafka().source_matching(&pattern)), &store).unwrap(),
        ["later"]
    );
}

#[test]
#[ignore = "needs a broker"]
fn a_jobs_tasks_share_the_partitions_and_the_output_at_any_parallelism() {
    let space = Space::new();
    let (from, to, store) = (space.topic("in", 3), space.topic("out", 2), MemoryStore::new());
    for (round, tasks) in (0..).zip([2, 4, 1, 3]) {
        space.write(&from, (round * 30..round * 30 + 30).map(|n| (n % 3, n)));
        let (mut job, kafka, topics) =
            (Job::new("copy"), space.kafka(), (from.clone(), to.clone()));
        job.tasks("copy", tasks, move |_| {
            Ok(stream(texts(kafka.source([&topics.0])))
                .sink("out", text_sink(&kafka, &topics.1))
                .boxed())
        });
        job.checkpoints(often(&store).every(Duration::MAX)).suspend_at_end();
        job.run().unwrap();
    }
    space.assert_has(&to, 0..120);
}
