//! A reader that is faster than the writer on another worker.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use postroom::host::KeyRouter;
use postroom::{EventTime, IterSource, MemoryStore, Stream};
use postroom_timely::{Cluster, Dataflow};

use crate::support::constantly;

const RECORDS: u64 = 20_000;
/// Several times as many as fit in the bytes that may be on their way, and in the reader's outlet.
const MOST_AHEAD: u64 = 4000;

fn with_a_slow_sink() -> Dataflow<String> {
    let far_key = (0_u32..).find(|key| KeyRouter::default().task_of(key, 2).unwrap() == 1).unwrap();
    let ahead = Arc::new(AtomicU64::new(0));
    let read = Arc::clone(&ahead);
    Dataflow::by_key(
        move |_| {
            let read = Arc::clone(&read);
            Ok(Stream::from_source(IterSource::new(0..RECORDS), EventTime::given()).map(
                move |_| {
                    assert!(read.fetch_add(1, SeqCst) < MOST_AHEAD, "the reader was not held back");
                    "x".repeat(1000)
                },
            ))
        },
        move |_| far_key,
        move |records, _| {
            let (ahead, mut written) = (Arc::clone(&ahead), 0);
            Ok(records.for_each("slow", move |_| {
                written += 1;
                if written % 1000 == 0 {
                    thread::sleep(Duration::from_millis(30));
                }
                ahead.fetch_sub(1, SeqCst);
                Ok(())
            }))
        },
    )
    .readers(1)
}

#[test]
fn a_slow_sink_holds_the_reader_back() {
    assert_eq!(Cluster::alone().threads(2).run(with_a_slow_sink()).unwrap().records(), RECORDS);
}

#[test]
fn it_does_so_under_constant_checkpoints_too() {
    let dataflow = with_a_slow_sink().checkpoints(constantly(&MemoryStore::new()));
    assert_eq!(Cluster::alone().threads(2).run(dataflow).unwrap().records(), RECORDS);
}
