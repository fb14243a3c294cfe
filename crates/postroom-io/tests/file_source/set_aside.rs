//! Bad rows as a side output.

use std::cell::Cell;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use postroom::{Either, EventTime, Stream, Timestamp, Tumbling};
use postroom_io::{BadRow, CsvSource, ReadErrorKind};
use tempfile::TempPath;

use crate::support::*;

fn open(path: &TempPath) -> CsvSource<Row, true> {
    CsvSource::open(path).unwrap().with_bad_rows()
}

/// A good row's id, or a bad row's line.
fn outline(records: &[Either<Row, BadRow>]) -> Vec<Result<u32, u64>> {
    let outline = |record: &Either<Row, BadRow>| match record {
        Either::Left(row) => Ok(row.id),
        Either::Right(bad) => Err(bad.line()),
    };
    records.iter().map(outline).collect()
}

#[test]
fn a_bad_row_has_its_place_reason_and_text() {
    let path = file("id,name\r\none,\"a\r\nb\"\r\n");
    let bad =
        BadRow::new(path.to_str().unwrap(), 2, "invalid digit found in string", "one,\"a\r\nb\"");
    assert_eq!(run(open(&path), None).finished(), [Either::Right(bad.in_column("id"))]);
}

#[test]
fn each_kind_of_bad_row_costs_only_itself_from_any_snapshot() {
    let long = "x".repeat(200_000);
    let text = format!(
        "id,name\n1,\"stray\n2,\"b\nb\"\n3\n4,{long}\n5,e\n6,\"stray\n7,{long}\n8,h\n9,\"stray\n10,j"
    );
    let expected = [Err(2), Ok(2), Err(5), Err(6), Ok(5), Err(8), Err(9), Ok(8), Err(11), Ok(10)];
    for path in plain_and_gzip(text) {
        let first = run(open(&path).max_row_bytes(100), None);
        for (done, snapshot) in first.snapshots.iter().enumerate() {
            let rest = run(open(&path).max_row_bytes(100), Some(snapshot)).finished();
            assert_eq!(outline(&rest), expected[done.min(expected.len())..]);
        }
        assert_eq!(outline(&first.finished()), expected);
    }
}

#[test]
fn a_bad_row_does_not_settle_the_decimal_mark() {
    let path = file("price;count\n1,5;\n2.5;1\n");
    let source = CsvSource::<(f64, u8)>::open(&path).unwrap().with_bad_rows();
    let [bad, good] = run(source, None).finished().try_into().unwrap();
    assert!(bad.right().unwrap().reason().contains("make the field an `Option`"));
    assert_eq!(good, Either::Left((2.5, 1)));
}

#[test]
fn a_missing_column_still_fails_the_task() {
    let run = run(open(&file("id\n1\n")), None);
    assert!(matches!(run.error().kind(), ReadErrorKind::MissingColumn { .. }));
}

#[test]
fn an_endless_row_is_set_aside_at_once_and_skipped_a_little_at_a_time() {
    let endless = gzip("x".repeat(1 << 20)).repeat(1024);
    let path = file([gzip("id,name\n1,"), endless].concat());
    let (source, kept) = (open(&path).max_row_bytes(1 << 20), Rc::new(Cell::new(0)));
    let progress = source.progress();
    let mut task = Stream::from_source(source, EventTime::given())
        .for_each("measure", {
            let kept = Rc::clone(&kept);
            move |row| {
                kept.set(row.right().unwrap().text().len());
                Ok(())
            }
        })
        .build()
        .unwrap();

    for _ in 0..8 {
        assert!(task.step(Waker::noop()).unwrap().is_busy());
    }
    assert_eq!(kept.get(), 1024);
    assert!(progress.bytes_read() < progress.bytes_total().unwrap() / 10);
}

#[test]
fn rows_that_each_open_a_quote_are_not_each_scanned_to_the_end() {
    let path = file(format!("id,name\n{}", "a\",\"\n".repeat(100_000)));
    let pipeline =
        Stream::from_source(open(&path), EventTime::given()).for_each("drop", |_| Ok(()));
    assert_eq!(pipeline.build().unwrap().run().unwrap().bad_records(), 100_000);
}

#[test]
fn records_in_are_those_on_time_and_late_and_bad() {
    let path = file("time,count\n1,1\n12,1\n\nnoon,1\n3,1\n25,1\n13,1\n14\n26,1\n4,1\n");
    let source = CsvSource::<(i64, u64)>::open(&path).unwrap().with_bad_rows();
    let time = EventTime::of(|row: &Either<(i64, u64), BadRow>| match row {
        Either::Left((time, _)) => Some(Timestamp::from_millis(*time)),
        Either::Right(_) => None,
    });
    let [on_time, bad] = [(); 2].map(|()| Rc::new(Cell::new(0)));
    let [add_on_time, add_bad] = [&on_time, &bad].map(Rc::clone).map(|total| {
        move |count| {
            total.update(|total| total + count);
            Ok(())
        }
    });

    let task = Stream::from_source(source, time.disorder(Duration::ZERO))
        .divert(|rows| rows.for_each("bad", move |_| add_bad(1)))
        .key_by(|_| ())
        .window(Tumbling::of(Duration::from_millis(10)))
        .reduce("sum", |sum, row| (sum.0, sum.1 + row.1))
        .for_each("on time", move |sum| add_on_time(sum.value.1))
        .build();
    let report = task.unwrap().run().unwrap();

    assert_eq!((on_time.get(), report.late_records(), bad.get()), (4, 3, 2));
    assert_eq!((report.records(), report.bad_records()), (4 + 3 + 2, 2));
}

#[test]
fn a_restore_among_the_lines_after_a_stray_quote_cuts_the_same_rows() {
    let path = file("id,name\n1,\"a\nb\",\"c\n2,d\"\"\ne\",\"f\"g\n3,\"h\ni\"\n");
    let Run { records, snapshots, .. } = run(open(&path), None);
    assert_eq!(outline(&records), [Err(2), Err(3), Ok(2), Err(5), Ok(3)]);
    for (given, snapshot) in snapshots.iter().enumerate().take(records.len()) {
        assert_eq!(run(open(&path), Some(snapshot)).finished(), records[given..]);
    }
}
