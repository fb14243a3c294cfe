//! Rows that fail the task.

use postroom_io::{CsvSource, Encoding, ReadErrorKind};
use serde::Deserialize;

use crate::support::*;

#[test]
fn a_bad_value_names_file_line_column_and_value() {
    let path = file("name,id\r\n\r\n\"two\r\nlines\",1\r\n\r\nb,one\r\nc,3\r\n");
    let run = read(&path);
    let error = run.error();
    assert_eq!(run.records, [row(1, "two\r\nlines")]);
    assert_eq!(error.path(), &*path);
    assert_eq!((error.line(), error.column(), error.value()), (Some(6), Some("id"), Some("one")));
    assert_eq!(
        message(error),
        ", line 6, column `id`, value \"one\": invalid digit found in string"
    );
}

#[derive(Debug, Deserialize)]
#[expect(dead_code, reason = "only its errors matter")]
struct Trip {
    start: jiff::Timestamp,
    pause: Option<jiff::Timestamp>,
    end: jiff::Timestamp,
}

#[test]
fn the_error_of_a_custom_deserialize_names_its_column() {
    let time = "2013-01-01T10:15:00Z";
    for (row, column) in [
        (format!("noon,x,{time},{time}"), "start"),
        (format!("{time},x,noon,noon"), "pause"),
        (format!("{time},noon,,noon"), "end"),
    ] {
        let run = read_as::<Trip>(&file(format!("start,note,pause,end\n{row}\n")));
        assert_eq!((run.error().column(), run.error().value()), (Some(column), Some("noon")));
    }
}

#[test]
fn a_check_of_the_whole_row_blames_no_column() {
    #[derive(Debug, Deserialize)]
    #[serde(try_from = "Row")]
    struct Refused;

    impl TryFrom<Row> for Refused {
        type Error = &'static str;

        fn try_from(_: Row) -> Result<Self, &'static str> {
            Err("not this one")
        }
    }

    let run = read_as::<Refused>(&file("id,name\n1,a\n"));
    assert_eq!(message(run.error()), ", line 2: not this one");
}

#[test]
fn a_message_is_one_short_line_whatever_the_value() {
    let value = "é\n\x1b".repeat(10_000);
    let run = read_as::<Trip>(&file(format!("start,end\n\"{value}\",\n")));
    let message = message(run.error());
    assert!(message.len() < 1500 && !message.contains(char::is_control), "{message}");
    assert!(run.error().value().unwrap().ends_with('…'));
}

#[test]
fn a_row_must_have_as_many_fields_as_the_header() {
    for (row, count) in [("2", 1), ("2,b,c", 3), ("2,\"b\",,", 4)] {
        let run = read(&file(format!("id,name\n1,a\n{row}\n")));
        let kind = run.error().kind();
        assert!(
            matches!(*kind, ReadErrorKind::FieldCount { expected: 2, found, .. } if found == count)
        );
        assert_eq!(run.error().line(), Some(3));
    }
}

#[test]
fn invalid_utf8_names_its_column() {
    let path = file(b"id,name\n1,caf\xe9\n");
    assert_eq!(
        message(run(CsvSource::<Row>::open(&path).unwrap().encoding(Encoding::Utf8), None).error()),
        ", line 2, column `name`, value \"caf\u{fffd}\": \
         the text is not valid UTF-8; save the file as UTF-8"
    );
}

#[test]
fn a_stray_quote_does_not_swallow_the_rows_after_it() {
    let run = read(&file("id,name\n1,\"a\n2,b\n"));
    assert!(matches!(run.error().kind(), ReadErrorKind::UnclosedQuote));
    assert_eq!((run.error().line(), run.error().column()), (Some(2), Some("name")));

    let run = read(&file("id,name\n1,\"a\n2,\"b\"\n"));
    assert!(matches!(run.error().kind(), ReadErrorKind::TextAfterQuote));
    assert_eq!((run.error().line(), run.error().column()), (Some(2), Some("name")));
}

#[test]
fn a_row_may_be_exactly_as_long_as_the_limit() {
    for longest in ["1,abcdefgh", "1,\"abcdef\"", "1,\"\n\n\n\n\n\n\""] {
        let path = file(format!("id,name\r\n\r\n{longest}\r\n"));
        let limited =
            |bytes| run(CsvSource::<Row>::open(&path).unwrap().max_row_bytes(bytes), None);
        assert_eq!(limited(10).finished().len(), 1);
        assert!(matches!(limited(9).error().kind(), ReadErrorKind::RowTooLong { limit: 9, .. }));
    }
}

#[test]
fn an_endless_row_is_refused_without_reading_on() {
    let gibibyte = gzip("x".repeat(1 << 20)).repeat(1024);
    let path = file([gzip("id,name\n1,\""), gibibyte].concat());
    let source = CsvSource::<Row>::open(&path).unwrap();
    let progress = source.progress();

    let run = run(source, None);
    assert!(matches!(run.error().kind(), ReadErrorKind::RowTooLong { limit: 0x100_0000, .. }));
    assert!(progress.bytes_read() < progress.bytes_total().unwrap() / 10);
}
