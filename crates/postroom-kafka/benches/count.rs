//! postroom's side of the benchmark that `benches/kafka/run.py` runs, and the bare loop beside it.

use std::convert::Infallible;
use std::time::Duration;

use postroom::aggregates::count;
use postroom::{
    BoxError, Chain, Checkpoints, EventTime, Pipeline, Stream, Timestamp, Tumbling, Windowed,
};
use postroom_kafka::{Group, Kafka, Outgoing};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde::Deserialize;

#[derive(Deserialize)]
struct Click {
    user: String,
    at: i64,
    amount: u64,
}

fn counts(
    kafka: &Kafka,
    from: &str,
    to: &str,
) -> Pipeline<impl Chain<Infallible, In = Infallible> + use<>> {
    let time = EventTime::of(|click: &Click| Timestamp::from_millis(click.at))
        .disorder(Duration::from_secs(1));
    let rows = kafka.sink(to, |Windowed { key, window, value, .. }: Windowed<String, u64>| {
        Ok(Outgoing::new(format!("{},{key},{value}", window.start.as_millis())).key(key))
    });
    Stream::from_source(kafka.source([from]).json_values(), time)
        .key_by_ref(|click| click.user.as_str())
        .window(Tumbling::of(Duration::from_secs(60)))
        .aggregate("counts", count())
        .sink("rows", rows)
}

/// One queue, with the best of five pairs of queue and fetch sizes, and the same check of checksums.
fn bare(brokers: &str, group: &str, topic: &str, records: u64) -> Result<(), BoxError> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", group)
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("check.crcs", "true")
        .set("queued.min.messages", "16384")
        .set("max.partition.fetch.bytes", "131072")
        .set("fetch.queue.backoff.ms", "5")
        .create()?;
    let metadata = consumer.fetch_metadata(Some(topic), Duration::from_secs(30))?;
    let mut partitions = TopicPartitionList::new();
    for partition in metadata.topics()[0].partitions() {
        partitions.add_partition_offset(topic, partition.id(), Offset::Beginning)?;
    }
    consumer.assign(&partitions)?;
    let mut sum = 0;
    for message in consumer.iter().take(records.try_into()?) {
        sum += serde_json::from_slice::<Click>(message?.payload().unwrap_or_default())?.amount;
    }
    println!("{sum}");
    Ok(())
}

fn main() -> Result<(), BoxError> {
    let args = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["task", brokers, application, from, to, dir] => {
            let pipeline = counts(&Kafka::new(brokers, application)?, from, to);
            pipeline.checkpoints(Checkpoints::in_dir(dir)).build()?.run()?;
        }
        ["group", brokers, application, from, to, dir] => {
            // A static member, as the peer is, so that a restart does not wait for the old session.
            let kafka = Kafka::new(brokers, application)?.set("group.instance.id", "one")?;
            let topics = (from.to_owned(), to.to_owned());
            Group::in_dir(&kafka, from, dir)
                .start(move |kafka| Ok(counts(kafka, &topics.0, &topics.1)))?
                .join()?;
        }
        ["bare", brokers, group, topic, records] => bare(brokers, group, topic, records.parse()?)?,
        _ => eprintln!("This needs a broker and data; run benches/kafka/run.py instead."),
    }
    Ok(())
}
