//! CSV files that start with their first row.

use std::collections::BTreeMap;

use postroom_io::{CsvSource, ReadErrorKind};
use tempfile::TempPath;

use crate::support::*;

fn open<T>(path: &TempPath) -> CsvSource<T> {
    CsvSource::open(path).unwrap().no_header()
}

#[test]
fn the_first_row_is_a_record_from_any_snapshot() {
    let expected = [row(1, "a"), row(2, "b")];
    let texts = ["1,a\n2,b", "\u{feff}\r\n1;\"a\";x\r\n2;b;y\r\n", "sep=:\n1:a\n2:b\n"];
    for path in texts.into_iter().flat_map(plain_and_gzip) {
        let first = run(open::<Row>(&path), None);
        for (done, snapshot) in first.snapshots.iter().enumerate() {
            assert_eq!(run(open::<Row>(&path), Some(snapshot)).finished(), expected[done.min(2)..]);
        }
        assert_eq!(first.finished(), expected);
    }
}

#[test]
fn tuples_and_maps_go_by_the_number_of_the_column() {
    let path = file("Title\n7,8\n");
    assert_eq!(run(open::<(u8, u8)>(&path).header_line(2), None).finished(), [(7, 8)]);
    let map = BTreeMap::from([("1".to_owned(), 7), ("2".to_owned(), 8)]);
    assert_eq!(run(open::<BTreeMap<String, u8>>(&path).header_line(2), None).finished(), [map]);
}

#[test]
fn an_empty_file_has_no_records() {
    assert_eq!(run(open::<Row>(&file("")), None).finished(), []);
}

#[test]
fn a_bad_row_is_explained_without_a_header() {
    let error = |text| message(run(open::<Row>(&file(text)), None).error());
    assert!(error("x,a\n").starts_with(", line 1, column `1`"));
    assert!(error("1,a\n2\n").contains("expected 2 fields, as in the first row, but found 1"));
}

#[test]
fn a_first_row_with_two_possible_delimiters_needs_the_setting() {
    let path = file("1,5;2,5\n");
    let failed = run(open::<Vec<String>>(&path), None);
    assert!(matches!(failed.error().kind(), ReadErrorKind::Ambiguous { setting: "delimiter", .. }));
    assert_eq!(run(open::<(f64, f64)>(&path).delimiter(';'), None).finished(), [(1.5, 2.5)]);
}
