//! Partitions that fall silent and speak again, where other tasks and runs share the event time.

use std::thread::sleep;
use std::time::Duration;

use postroom::status::{InputState, TaskStatus};
use postroom::{EventTime, Job, JobHandle, MemoryStore, Stream, Timestamp, Tumbling};
use postroom_kafka::{Group, GroupHandle, Kafka, KafkaSource};
use rdkafka::producer::{BaseProducer, BaseRecord};

use crate::support::*;

/// Records are their own times. A late one is dropped, so that its window is short.
fn timed(source: KafkaSource<i64>) -> Stream<i64> {
    let time = EventTime::of(|millis: &i64| Timestamp::from_millis(*millis));
    Stream::from_source(source, time.disorder(Duration::from_secs(5))).boxed()
}

/// Gives "SECOND: COUNT" for each 10 seconds.
fn counts(times: Stream<i64>) -> Stream<String> {
    let windows = times.map(|_| 1_u32).key_by(|_| ()).window(Tumbling::of(Duration::from_secs(10)));
    windows
        .reduce("counts", |a, b| a + b)
        .map(|it| format!("{}: {}", it.window.start.as_millis() / 1000, it.value))
        .boxed()
}

/// One record in each of these seconds.
fn span(partition: i32, seconds: std::ops::Range<i64>) -> impl Iterator<Item = (i32, i64)> {
    seconds.map(move |second| (partition, second * 1000))
}

/// The windows that have closed once each of `partitions` has had its seconds up to `end`.
fn whole(end: i64, partitions: u32) -> impl Iterator<Item = String> {
    (0..end / 10 - 1).map(move |window| format!("{}: {}", window * 10, partitions * 10))
}

fn two_readers(space: &Space, topic: &str, store: &MemoryStore, seen: &Seen) -> Job {
    let (mut job, kafka, topic, seen) =
        (Job::new("job"), space.kafka(), topic.to_owned(), seen.clone());
    let times = job.exchange("read", "count", postroom::Route::by_key(|_: &i64| ()));
    job.tasks("read", 2, move |task| {
        Ok(timed(kafka.source([&topic]).json_values()).send_to(task.output(times)))
    });
    job.tasks("count", 1, move |task| Ok(seen.of(counts(task.input(times).boxed()))));
    job.checkpoints(often(store));
    job
}

fn are_idle(tasks: &[TaskStatus]) -> bool {
    let is_idle = |task: &TaskStatus| {
        !task.inputs.is_empty() && task.inputs.iter().all(|it| it.state == InputState::Idle)
    };
    !tasks.is_empty() && tasks.iter().all(is_idle)
}

fn stop_when_idle(job: &JobHandle) {
    wait_until("all are idle", || are_idle(&job.status().tasks));
    job.suspend();
    job.join().unwrap();
}

#[test]
#[ignore = "needs a broker"]
fn a_jobs_tasks_wait_for_each_other_after_a_silence_and_after_a_restart() {
    let space = Space::new();
    let (topic, store, seen) = (space.topic("in", 2), MemoryStore::new(), Seen::default());
    space.write(&topic, span(0, 0..10).chain(span(1, 0..8)));
    let (job, producer) = (
        two_readers(&space, &topic, &store, &seen).spawn().unwrap(),
        space.config().create().unwrap(),
    );
    wait_until("all are idle", || are_idle(&job.status().tasks));
    send(&producer, &topic, span(0, 10..300));
    wait_until("one task is far ahead", || job.status().tasks[2].records_in == 308);
    send(&producer, &topic, span(1, 8..300));
    seen.wait_for(whole(300, 2));
    stop_when_idle(&job);

    space.write(&topic, span(0, 300..3000).chain(span(1, 300..3000)));
    let job = two_readers(&space, &topic, &store, &seen).spawn().unwrap();
    seen.wait_for(whole(3000, 2));
    job.cancel();
}

#[test]
#[ignore = "needs a broker"]
fn the_writers_of_a_repartition_topic_do_too() {
    let space = Space::new();
    let (from, through, seen) = (space.topic("in", 2), space.topic("through", 1), Seen::default());
    let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (second, topic, sink) = (
        Kafka::new(&space.address, &format!("{}-2", space.id)).unwrap(),
        through.clone(),
        seen.clone(),
    );
    let counting = Group::in_dir(&second, &through, dirs[1].path()).allow_partial_results().start(
        move |kafka| {
            Ok(sink.of(counts(
                Stream::from_source(kafka.repartition_source(&topic), EventTime::given()).boxed(),
            )))
        },
    );
    let rekey = || {
        let (topic, through) = (from.clone(), through.clone());
        let copy = Group::in_dir(&space.kafka(), &from, dirs[0].path()).start(move |kafka| {
            let times = timed(kafka.source([&topic]).json_values());
            Ok(times.sink("through", kafka.repartition_sink(&through, |_: &i64| "all")))
        });
        copy.unwrap()
    };
    let statuses =
        |copy: &GroupHandle| Vec::from_iter(copy.tasks().iter().map(|(_, task)| task.status()));
    let (counting, first) = (counting.unwrap(), rekey());
    wait_until("idleness has gone through", || are_idle(&statuses(&counting)));
    first.leave();
    first.join().unwrap();

    space.write(&from, span(0, 0..300));
    let (again, producer) = (rekey(), space.config().create().unwrap());
    wait_until("one writer is far ahead", || statuses(&counting)[0].records_in == 300);
    send(&producer, &from, span(1, 0..300));
    seen.wait_for(whole(300, 2));
    for copy in [again, counting] {
        copy.leave();
        copy.join().unwrap();
    }
}

#[test]
#[ignore = "needs a broker"]
fn scheduled_runs_wait_for_a_partition_that_is_behind_and_not_for_one_with_nothing_new() {
    let space = Space::new();
    let (topic, store, seen) = (space.topic("in", 4), MemoryStore::new(), Seen::default());
    let run = |records: &mut dyn Iterator<Item = (i32, i64)>| {
        space.write(&topic, records);
        let mut job = two_readers(&space, &topic, &store, &seen);
        job.suspend_at_end();
        job.run().unwrap();
        seen.sorted()
    };
    // One task has both of these, and the other has only empty partitions.
    assert_eq!(run(&mut span(0, 0..20).chain(span(2, 0..100))), sorted(whole(20, 2)));
    assert_eq!(run(&mut span(0, 20..120).chain(span(2, 100..120))), sorted(whole(120, 2)));
}

#[test]
#[ignore = "needs a broker"]
fn a_busy_partition_whose_records_are_all_passed_over_goes_idle() {
    let space = Space::new();
    let (topic, seen) = (space.topic("in", 2), Seen::default());
    space.write(&topic, span(0, 0..100));
    let (kafka, name, sink) = (space.kafka(), topic.clone(), seen.clone());
    let task = spawn(move || {
        let numbers = kafka
            .source([name])
            .decode(|it| Ok(serde_json::from_slice(it.value().unwrap_or_default()).ok()));
        sink.of(counts(timed(numbers)))
    });
    let producer: BaseProducer = space.config().set("linger.ms", "0").create().unwrap();
    wait_until("windows fire", || {
        for _ in 0..100 {
            producer.send(BaseRecord::<(), _>::to(&topic).partition(1).payload("other")).unwrap();
            producer.poll(Duration::ZERO);
            sleep(Duration::from_millis(5));
        }
        !seen.sorted().is_empty()
    });
    seen.wait_for(whole(100, 1));
    task.cancel();
}
