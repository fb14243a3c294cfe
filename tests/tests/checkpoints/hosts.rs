//! A host that drives a publisher itself.

use std::task::Waker;
use std::time::Instant;

use postroom::host::{Directive, PartStore, Publisher, StoredPart};
use postroom::{Barrier, CheckpointError, Checkpoints, Element, MemoryStore, Stream};
use postroom_tests::*;

fn next(publisher: &mut Publisher) -> Result<Directive, CheckpointError> {
    let began = Instant::now();
    loop {
        if let Some(directive) = publisher.poll(Waker::noop(), |n| Some(format!("part {n}")))? {
            return Ok(directive);
        }
        assert!(began.elapsed() < PATIENCE, "the publisher hangs");
        std::thread::yield_now();
    }
}

fn begin(publisher: &mut Publisher) -> Barrier {
    drop(publisher.checkpoint());
    let Directive::Capture(barrier) = next(publisher).unwrap() else { panic!("no barrier") };
    barrier
}

fn part(store: &MemoryStore, number: usize, barrier: Barrier) -> StoredPart {
    let mut driver = Stream::<u32>::pushed().driver().checkpointed().open().unwrap();
    driver.push(Element::Barrier(barrier)).unwrap();
    let snapshot = driver.poll_snapshot().unwrap().unwrap();
    PartStore::new(Checkpoints::in_store(store.clone())).store(number, snapshot).unwrap()
}

#[test]
fn a_part_that_comes_after_its_checkpoint_timed_out_does_not_count_for_the_next() {
    let store = MemoryStore::new();
    let checkpoints = Checkpoints::in_store(store.clone()).every(std::time::Duration::MAX);
    let mut publisher =
        Publisher::open(checkpoints.timeout(ms(1000)).tolerate_failures(1)).unwrap();
    publisher.accept(1).unwrap();

    let first = begin(&mut publisher);
    assert_eq!(next(&mut publisher).unwrap(), Directive::Abort(first.id(), Some(0)));
    let second = begin(&mut publisher);
    publisher.add(part(&store, 0, first)).unwrap();
    assert_eq!(next(&mut publisher).unwrap(), Directive::Abort(second.id(), Some(0)));
    assert_says(&next(&mut publisher).unwrap_err(), "did not get past `part 0` within 1s");
}

#[test]
fn a_part_with_the_number_of_no_driver_is_refused() {
    let store = MemoryStore::new();
    let mut publisher = Publisher::open(Checkpoints::in_store(store.clone())).unwrap();
    publisher.accept(1).unwrap();
    let barrier = begin(&mut publisher);
    assert_says(&publisher.add(part(&store, 1, barrier)).unwrap_err(), "there is no part 1 of 1");
    publisher.add(part(&store, 0, barrier)).unwrap();
    assert_eq!(next(&mut publisher).unwrap(), Directive::Complete(barrier.id()));
}

#[test]
fn a_publisher_takes_no_checkpoint_until_it_knows_how_many_drivers_there_are() {
    let mut publisher = Publisher::open(Checkpoints::in_store(MemoryStore::new())).unwrap();
    drop(publisher.checkpoint());
    let error = publisher.poll(Waker::noop(), |_| None).unwrap_err();
    assert!(error.to_string().contains("give `accept` their number first"), "{error}");
}
