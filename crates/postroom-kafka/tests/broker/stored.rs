//! A checkpoint that the first release of this crate wrote.

use postroom::{Checkpoints, EventTime, Pipeline, Stream};
use postroom_kafka::Kafka;
use postroom_tests::assert_says;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::support::*;

/// The fixture is its last checkpoint, after it had read "a" and "b" from a repartition topic.
fn relay(space: &Space) -> Pipeline {
    let kafka = Kafka::new(&space.address, "stored").unwrap();
    Stream::from_source(kafka.repartition_source::<String>("stored-in"), EventTime::given())
        .sink("out", kafka.repartition_sink("stored-out", String::clone))
        .boxed()
}

#[test]
#[ignore = "needs a broker"]
fn its_output_is_committed_and_its_offsets_are_known_for_another_topics() {
    let (space, dir) = (Space::new(), tempfile::tempdir().unwrap());
    for file in
        std::fs::read_dir(format!("{ROOT}/tests/fixtures/kafka")).unwrap().map(Result::unwrap)
    {
        std::fs::copy(file.path(), dir.path().join(file.file_name())).unwrap();
    }
    for topic in ["stored-in", "stored-out", "stored-postroom-commits"] {
        space.delete_topic(topic);
        space.kafka().create_topic(topic, 1).unwrap();
    }
    let producer: BaseProducer = space.config().create().unwrap();
    producer
        .send(
            BaseRecord::to("stored-postroom-commits")
                .key("stored:out:task-0 owner")
                .payload("7.1 0"),
        )
        .unwrap();
    producer.flush(PATIENCE).unwrap();

    let error = relay(&space)
        .checkpoints(Checkpoints::in_dir(dir.path()))
        .build()
        .unwrap()
        .run()
        .unwrap_err();
    assert_says(&error, "`stored-in` has been deleted or made anew");
    space.assert_has("stored-out", ["\"a\"", "\"b\"", "null"]);
}
