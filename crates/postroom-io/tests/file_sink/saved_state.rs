//! Every later version must restore what this one saves.

use std::fs;

use crate::support::Out;

/// Taken after rows 1 to 3, with one file rolled and one in progress. It never changes.
const SNAPSHOT: &[u8] = include_bytes!("format-1.snapshot");
const TOKEN: &str = "f9d962275d5f2404";

#[test]
fn a_snapshot_of_the_first_format_restores() {
    let out = Out::new();
    for (sequence, text) in [(0, "id\n1\n2\n"), (1, "id\n3\nafter the snapshot")] {
        let name = format!(".part-00000000000{sequence}-{TOKEN}.csv.unfinished");
        fs::write(out.path().join(name), text).unwrap();
    }
    let mut run = out.open(out.csv().roll_at_bytes(7), Some(SNAPSHOT)).unwrap();
    run.rows([4, 5]);
    run.finish();
    assert_eq!(out.contents(), ["id\n1\n2\n", "id\n3\n4\n", "id\n5\n"]);
}
