//! A cluster that reads and writes folders.

use postroom::{EventTime, Stream};
use postroom_io::{FileSink, JsonLinesSource};
use postroom_timely::{Cluster, Dataflow};

#[test]
fn its_own_output_is_not_its_input() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("in.jsonl"), "1\n2\n3\n").unwrap();
    for _ in 0..2 {
        let (input, output) = (dir.path().to_owned(), dir.path().join("out"));
        let copy = Dataflow::by_key(
            move |_| Ok(Stream::from_source(JsonLinesSource::folder(&input)?, EventTime::given())),
            |n: &u64| *n,
            move |numbers, _| {
                Ok(numbers.sink("out", FileSink::json_lines(&output).allow_existing_files()))
            },
        );
        assert_eq!(Cluster::alone().threads(2).run(copy).unwrap().records(), 3);
    }
}
