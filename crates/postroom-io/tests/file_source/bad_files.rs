//! Files that are refused as a whole.

use std::collections::HashMap;
use std::{fs, io};

use postroom::{EventTime, Stream};
use postroom_io::{CsvSource, ReadError, ReadErrorKind};
use serde::Deserialize;

use crate::support::*;

/// Serde alone would read any file as rows of this.
#[derive(Debug, Deserialize)]
#[expect(dead_code, reason = "only its errors matter")]
struct Optional {
    id: Option<u32>,
    full_name: Option<String>,
}

#[test]
fn a_missing_file_or_a_directory_fails_to_open() {
    let dir = tempfile::tempdir().unwrap();
    let error = CsvSource::<Row>::open(dir.path()).unwrap_err();
    assert!(matches!(error.kind(), ReadErrorKind::NotAFile));

    let missing = dir.path().join("missing.csv");
    let error = CsvSource::<Row>::open(&missing).unwrap_err();
    assert!(matches!(error.kind(), ReadErrorKind::Io(it) if it.kind() == io::ErrorKind::NotFound));
    assert_eq!(error.path(), missing);
}

#[test]
fn a_file_with_no_header_is_an_error() {
    for path in ["", "\u{feff}", "\r\n\n"].into_iter().flat_map(plain_and_gzip) {
        assert!(matches!(read(&path).error().kind(), ReadErrorKind::Empty));
    }
}

#[test]
fn a_missing_column_is_named_and_the_header_listed() {
    assert_eq!(
        message(read(&file("id,title\n1,a\n")).error()),
        ", column `name`: the header has no such column; its columns are `id`, `title`. Name one with \
         `#[serde(alias)]`, or if this is no input, leave it out with a glob such as `*.csv`"
    );
}

#[test]
fn an_absent_header_is_not_read_as_defaults() {
    let run = read_as::<Optional>(&file("1,a\n2,b\n"));
    assert!(matches!(run.error().kind(), ReadErrorKind::MissingColumn { .. }));
    assert_eq!(run.error().column(), Some("id"));
}

#[test]
fn a_column_that_is_read_must_not_come_twice() {
    let path = file("id,name,id\n1,a,2\n");
    let expected = ", line 1, column `id`: the header has this column twice; rename or remove one";
    assert_eq!(message(read(&path).error()), expected);
    assert_eq!(message(read_as::<HashMap<String, String>>(&path).error()), expected);
}

#[test]
fn a_header_of_countless_columns_is_refused() {
    let run = read(&file(",".repeat(100_000)));
    assert!(matches!(run.error().kind(), ReadErrorKind::TooManyColumns { .. }));
}

#[test]
fn archives_and_utf32_are_refused_by_name() {
    for (bytes, name) in [
        (&b"\xff\xfe\0\0i\0\0\0"[..], "UTF-32"),
        (b"PK\x03\x04", "zip"),
        (b"\x28\xb5\x2f\xfd", "zstd"),
    ] {
        for path in plain_and_gzip(bytes) {
            assert!(message(&CsvSource::<Row>::open(&path).unwrap_err()).contains(name));
        }
    }
}

#[test]
fn gzip_cut_at_any_byte_is_an_error_and_gives_no_partial_row() {
    let bytes = gzip("id,name\n1,first\n2,second");
    for len in 2..bytes.len() {
        match CsvSource::<Row>::open(file(&bytes[..len])) {
            Err(error) => assert!(matches!(error.kind(), ReadErrorKind::Gzip(_)), "{error}"),
            Ok(source) => {
                let run = run(source, None);
                assert!(matches!(run.error().kind(), ReadErrorKind::Gzip(_)), "{}", run.error());
                assert!([row(1, "first")].starts_with(&run.records));
            }
        }
    }
}

#[test]
fn text_after_gzip_and_its_padding_is_an_error() {
    let run = read(&file([&gzip(table(3, 5))[..], b"\0\0\x004,not compressed\n"].concat()));
    assert!(matches!(run.error().kind(), ReadErrorKind::Gzip(_)));
}

#[test]
fn gzip_with_a_wrong_checksum_is_an_error() {
    let mut bytes = gzip(table(3, 5));
    let checksum = bytes.len() - 8;
    bytes[checksum] ^= 1;
    assert!(matches!(read(&file(bytes)).error().kind(), ReadErrorKind::Gzip(_)));
}

#[test]
fn a_file_that_is_truncated_or_overwritten_during_a_run_is_an_error() {
    let text = table(20_000, 10);
    let cut = |row| &text[..=text.find(&format!("\n{row},")).unwrap()];
    for changed in ["", cut(15_000), &text.replace('x', "y")].map(str::to_owned) {
        let path = file(&text);
        let task = Stream::from_source(CsvSource::<Row>::open(&path).unwrap(), EventTime::given())
            .filter(|row| row.id == 1)
            .for_each("change", move |_| Ok(fs::write(&path, &changed)?))
            .build();
        let failure = task.unwrap().run().unwrap_err();
        let error: &ReadError = failure.cause().downcast_ref().unwrap();
        assert!(matches!(error.kind(), ReadErrorKind::Overwritten), "{error}");
    }
}
