//! Several files in one source.

use std::fs;
use std::time::Duration;

use postroom::{EventTime, Stream, Timestamp, Tumbling};
use postroom_io::{CsvSource, ReadErrorKind};
use tempfile::TempPath;

use crate::support::*;

fn with_ids(ids: &[u32]) -> TempPath {
    file(ids.iter().fold("id,name\n".to_owned(), |text, id| format!("{text}{id},a\n")))
}

fn ids(run: Run<Row>) -> Vec<u32> {
    run.finished().iter().map(|row| row.id).collect()
}

fn time_of(row: &Row) -> Timestamp {
    Timestamp::from_millis(row.id.into())
}

fn merge(paths: &[TempPath], snapshot: Option<&[u8]>) -> Run<Row> {
    let time = EventTime::of(time_of).disorder(Duration::ZERO);
    run_in_time(CsvSource::open_all(paths).unwrap(), time, snapshot)
}

#[test]
fn the_file_that_lags_goes_first_in_the_same_order_from_any_snapshot() {
    let paths = [&[50, 51, 90][..], &[], &[1, 2, 60, 3, 61], &[10, 11]].map(with_ids);
    let expected = [50, 1, 10, 2, 60, 11, 51, 90, 3, 61];
    let first = merge(&paths, None);
    for (done, snapshot) in first.snapshots.iter().enumerate() {
        assert_eq!(ids(merge(&paths, Some(snapshot))), expected[done.min(expected.len())..]);
    }
    assert_eq!(ids(first), expected);
}

#[test]
fn a_file_that_is_ahead_makes_no_record_of_another_late() {
    let paths = [&[1000, 1001][..], &[1, 20, 5, 40]].map(with_ids);
    let time = EventTime::of(time_of).disorder(Duration::ZERO);
    let task = Stream::from_source(CsvSource::open_all(&paths).unwrap(), time)
        .map(|row| row.id)
        .key_by(|_| ())
        .window(Tumbling::of(Duration::from_millis(10)))
        .reduce("first", |first, _| first)
        .for_each("drop", |_| Ok(()))
        .build();
    // Only 5 is, which comes after 20 in its own file.
    assert_eq!(task.unwrap().run().unwrap().late_records(), 1);
}

#[test]
fn without_event_time_files_are_read_in_turn_each_in_its_own_dialect() {
    let paths = [file("name;id\na;7\nb;8\n"), file(gzip("id,name\n1,c\n"))];
    assert_eq!(ids(run(CsvSource::open_all(&paths).unwrap(), None)), [7, 8, 1]);
}

#[test]
fn files_beyond_those_kept_open_are_read_whole() {
    let mut paths: Vec<_> = (0..100).map(|_| with_ids(&[])).collect();
    paths.push(file(table(3, 100_000)));
    assert_eq!(ids(merge(&paths, None)), [1, 2, 3]);
}

#[test]
fn a_restore_may_add_and_reorder_files_and_leave_out_only_those_finished_and_deleted() {
    let [finished, begun, added] = [&[1][..], &[2, 3], &[4]].map(with_ids);
    let read = |paths: &[&TempPath], from| run(CsvSource::<Row>::open_all(paths).unwrap(), from);
    let first = read(&[&finished, &begun], None);
    let snapshot = Some(&*first.snapshots[2]);

    assert_eq!(ids(read(&[&added, &begun, &finished], snapshot)), [4, 3]);
    for (given, left_out) in [(&finished, &begun), (&begun, &finished)] {
        let run = read(&[given], snapshot);
        assert!(matches!(run.error().kind(), ReadErrorKind::NotGiven));
        assert_eq!(run.error().path(), &**left_out);
    }
    fs::remove_file(&finished).unwrap();
    assert_eq!(ids(read(&[&begun], snapshot)), [3]);
}

#[test]
fn a_file_given_twice_is_an_error() {
    let path = with_ids(&[1]);
    let error = CsvSource::<Row>::open_all([&path, &path]).unwrap_err();
    assert!(matches!(error.kind(), ReadErrorKind::GivenTwice));
}

#[cfg(unix)]
#[test]
fn a_file_is_known_under_any_other_name() {
    let dir = tempfile::tempdir().unwrap();
    let [path, dotted, soft, hard] = ["b.csv", "./b.csv", "s", "h"].map(|it| dir.path().join(it));
    fs::write(&path, "id,name\n").unwrap();
    std::os::unix::fs::symlink(&path, &soft).unwrap();
    fs::hard_link(&path, &hard).unwrap();
    for other in [dotted, soft, hard] {
        let error = CsvSource::<Row>::open_all([&path, &other]).unwrap_err();
        assert!(matches!(error.kind(), ReadErrorKind::GivenTwice));
    }
}
