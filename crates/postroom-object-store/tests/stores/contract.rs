//! What `docs/extending.md` asks of every store.

use std::io::{ErrorKind, Write};

use postroom::{CheckpointStore, Checkpoints, EventTime, FolderStore, MemoryStore, Stream};
use postroom_object_store::BucketStore;
use postroom_object_store::object_store::memory::InMemory;
use postroom_tests::*;

/// More than two parts of an upload.
pub(crate) const LARGE: usize = 17 << 20;

/// Bytes with a prime period, so that a part or a range in the wrong place shows.
pub(crate) fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

#[track_caller]
pub(crate) fn put(store: &mut impl CheckpointStore, name: &str, bytes: &[u8]) {
    let mut writer = store.create(name).unwrap();
    writer.write_all(bytes).unwrap();
    writer.finish().unwrap();
}

#[track_caller]
pub(crate) fn names(store: &mut impl CheckpointStore) -> Vec<String> {
    let mut names = store.list().unwrap();
    names.sort();
    names
}

/// A task that gives the running total of its records.
pub(crate) fn summing(store: impl CheckpointStore) -> Rig {
    let ((sender, input), out) = (postroom::input(64), Collect::default());
    let sums = Stream::from_inputs([input], EventTime::given()).key_by(|_| 0).process("sum", Sum);
    let setup = Setup::default().checkpoints(Checkpoints::in_store(store));
    let mut rig = setup.pipeline(sums.sink("out", out.clone()));
    (rig.inputs, rig.out) = (vec![sender], out);
    rig
}

/// `open` gives another view of the same store, which is empty at first.
pub(crate) fn check<S: CheckpointStore>(open: impl Fn() -> S) {
    let (mut store, mut other) = (open(), open());
    store.lock().unwrap();
    store.lock().unwrap();
    assert!(names(&mut store).is_empty());
    files_appear_whole_or_not_at_all(&mut store, &mut other);
    reads_give_what_there_is(&mut store);
    for name in ["a", "empty", "large", "missing"] {
        store.delete(name).unwrap();
    }
    assert!(names(&mut other).is_empty());
    drop(store);

    for total in [5, 10] {
        let mut rig = summing(open());
        rig.send(0, [record(5)]).run().handle.suspend();
        rig.end().unwrap();
        assert_eq!(rig.records(), [total]);
    }
}

fn files_appear_whole_or_not_at_all<S: CheckpointStore>(store: &mut S, other: &mut S) {
    let (mut kept, mut dropped) = (store.create("a").unwrap(), store.create("b").unwrap());
    kept.write_all(b"the old content").unwrap();
    dropped.write_all(&pattern(LARGE)).unwrap();
    assert!(names(other).is_empty());
    kept.finish().unwrap();
    drop(dropped);
    assert_eq!(names(other), ["a"]);
    put(store, "a", b"0123456789");
    put(store, "empty", b"");
    put(store, "large", &pattern(LARGE));
    assert_eq!(names(other), ["a", "empty", "large"]);
    assert!(other.read("large", 0, u64::MAX).unwrap() == pattern(LARGE));
}

fn reads_give_what_there_is(store: &mut impl CheckpointStore) {
    const MAX: u64 = u64::MAX;
    let ranges = [(8, 9), (0, MAX), (2, 3), (3, 0), (10, 1), (99, MAX), (MAX, MAX), (2, 3)];
    let expected = ["89", "0123456789", "234", "", "", "", "", "234"].map(str::as_bytes);
    assert_eq!(store.read_ranges("a", &ranges).unwrap(), expected);
    for ((offset, length), expected) in ranges.into_iter().zip(expected) {
        assert_eq!(store.read("a", offset, length).unwrap(), expected);
        assert_eq!(store.read("empty", offset, length).unwrap(), b"");
        assert_eq!(store.read("missing", offset, length).unwrap_err().kind(), ErrorKind::NotFound);
    }
    let (large, offsets) = (pattern(LARGE), (0..40).rev().map(|it| it * it * 10_000));
    let ranges = Vec::from_iter(offsets.clone().map(|at| (at as u64, 30_000)));
    let expected = Vec::from_iter(offsets.map(|at| &large[at..at + 30_000]));
    assert!(store.read_ranges("large", &ranges).unwrap() == expected);
}

#[test]
fn a_memory_store_keeps_it() {
    let store = MemoryStore::new();
    check(|| store.clone());
}

#[test]
fn a_folder_keeps_it() {
    let dir = tempfile::tempdir().unwrap();
    check(|| FolderStore::new(dir.path()));
}

#[test]
fn a_bucket_keeps_it_outside_a_runtime_and_inside_one() {
    let in_memory = || {
        let store = BucketStore::with_client(InMemory::new(), "jobs/one").unwrap();
        check(|| store.clone());
    };
    in_memory();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async { in_memory() });
}
