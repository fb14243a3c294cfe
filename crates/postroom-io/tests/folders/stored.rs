//! Every later version must restore what this one saves. Never change the snapshots in `stored/`.

use std::fs;

use postroom::ManualClock;
use postroom_io::FileSink;

use crate::live::{SECOND, watch};
use crate::partitions::Quick;
use crate::support::{Dir, assert_fails, start};

const TOKEN: &str = "8b211b0b9d02d846";

fn stored(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/folders/stored/{name}.snapshot", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

/// It was taken when `done` had `1` and `2`, and `x/half` had `3` and half a row.
#[test]
fn a_folder_goes_on_at_each_files_next_row() {
    let (dir, snapshot) = (Dir::new(), stored("folder"));
    for (name, text) in [("done", "1\n2\n"), ("x/half", "3\n40\n"), ("new", "50\n")] {
        dir.put(name, text);
    }
    assert_eq!(watch(&dir, Some(&snapshot)).sorted(), [40, 50]);
    dir.remove("x/half");
    assert_fails(watch(&dir, Some(&snapshot)).after(SECOND), "only part of it");
}

fn sink(dir: &Dir) -> FileSink<u64> {
    let sink = FileSink::csv(dir.path("")).on(Quick::default()).roll_at_bytes(13);
    sink.partition_by("k", |it: &u64| ["a/b", "c"][*it as usize % 2])
}

/// It was taken after 1 to 3, with the odd numbers' file rolled and the other in progress.
#[test]
fn partitions_are_committed_or_go_on() {
    let dir = Dir::new();
    for (partition, sequence, rows) in
        [("c", 0, "1\n3\n"), ("a%2Fb", 1, "2\nlater"), ("c", 2, "later")]
    {
        let name = format!("k={partition}/.part-00000000000{sequence}-{TOKEN}.csv.unfinished");
        dir.append(&name, format!("column_1\n{rows}"));
    }
    let mut run = start(sink(&dir), &ManualClock::new(), Some(stored("partitions"))).unwrap();
    run.write(4).unwrap();
    run.finish();
    let expected = [("k=a%2Fb", "column_1\n2\n4\n"), ("k=c", "column_1\n1\n3\n")];
    assert_eq!(dir.partitions(), expected.map(|(key, text)| (key.into(), text.into())).into());
    assert_eq!(dir.files(true), []);
}
