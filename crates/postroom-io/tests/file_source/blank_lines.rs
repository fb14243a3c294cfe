//! A long run of blank lines does not hold up the task.

use std::sync::mpsc;
use std::task::Waker;

use postroom::testing::run_until_idle;
use postroom::{Barrier, CheckpointId, EventTime, Outcome, Stream};
use postroom_io::CsvSource;

use crate::support::{Row, file, gzip, plain_and_gzip, read, resume, row};

const MANY: usize = 100_000;

#[test]
fn a_snapshot_and_a_cancel_get_through_before_or_after_the_header() {
    let blank = "\r\n".repeat(MANY);
    for text in [format!("{blank}id,name\n1,a\n"), format!("id,name\n{blank}1,a\n")] {
        let path = file(gzip(text));
        let (keep, snapshots) = mpsc::channel();
        let mut task = Stream::from_source(CsvSource::open(&path).unwrap(), EventTime::given())
            .for_each("collect", |row: Row| Err(format!("got as far as {row:?}").into()))
            .on_snapshot(move |snapshot| Ok(keep.send(snapshot.into_bytes())?))
            .build()
            .unwrap();

        assert!(task.step(Waker::noop()).unwrap().is_busy());
        task.handle().barrier(Barrier::new(CheckpointId::new(0)));
        let snapshot = loop {
            task.step(Waker::noop()).unwrap();
            if let Ok(snapshot) = snapshots.try_recv() {
                break snapshot;
            }
        };
        task.handle().cancel();
        let step = run_until_idle(&mut task).unwrap();

        assert_eq!(step.report().unwrap().outcome(), Outcome::Cancelled);
        assert_eq!(resume(&path, &snapshot).finished(), [row(1, "a")]);
    }
}

#[test]
fn rows_after_it_are_read_restored_and_numbered() {
    let blank = "\n".repeat(MANY);
    for path in plain_and_gzip(format!("{blank}id,name{blank}1,a{blank}x,b")) {
        let run = read(&path);
        for run in [&run, &resume(&path, run.snapshots.last().unwrap())] {
            assert_eq!(run.error().line(), Some(3 * MANY as u64 + 1));
        }
        assert_eq!(run.records, [row(1, "a")]);
    }
}
