//! What is particular to JSON Lines.

use postroom_io::{JsonLinesSource, ReadErrorKind};
use tempfile::TempPath;

use crate::support::*;

fn open(path: &TempPath) -> JsonLinesSource<Row> {
    JsonLinesSource::open(path).unwrap()
}

#[test]
fn untidy_files_give_the_same_records_from_any_snapshot() {
    let text = "\u{feff}{\"id\":1,\"name\":\"é\"}\r\n \r\n\n{\"name\":\"\\\"\",\"id\":2,\"x\":[]}";
    let windows_1252 = b"{\"id\":1,\"name\":\"\xe9\"}\n{\"id\":2,\"name\":\"\\\"\"}\n";
    let expected = [row(1, "é"), row(2, "\"")];
    for bytes in [text.into(), utf16(text, u16::to_le_bytes), windows_1252.to_vec()] {
        for path in plain_and_gzip(bytes) {
            let first = run(open(&path), None);
            for (done, snapshot) in first.snapshots.iter().enumerate() {
                assert_eq!(run(open(&path), Some(snapshot)).finished(), expected[done.min(2)..]);
            }
            assert_eq!(first.finished(), expected);
        }
    }
}

#[test]
fn an_empty_file_has_no_records() {
    assert_eq!(run(open(&file("")), None).finished(), []);
}

#[test]
fn a_bad_value_names_its_line_and_key() {
    assert_eq!(
        message(run(open(&file("\n{\"id\":\"one\",\"name\":\"a\"}\n")), None).error()),
        ", line 2, column `id`: invalid type: string \"one\", expected u32"
    );
}

#[test]
fn a_json_array_is_refused_by_name() {
    for text in ["[\n{\"id\":1,\"name\":\"a\"}\n]\n", "[ {\"id\":1,\"name\":\"a\"} ]"] {
        assert!(message(run(open(&file(text)), None).error()).contains("one JSON array"));
    }
}

#[test]
fn the_limit_on_nesting_covers_ignored_keys_and_can_be_raised() {
    let nested = "[".repeat(64) + &"]".repeat(64);
    let path = file(gzip(format!("{{\"id\":1,\"name\":\"a\",\"x\":{nested}}}")));
    let refused = run(open(&path), None);
    assert!(matches!(refused.error().kind(), ReadErrorKind::TooDeep { limit: 64, .. }));
    assert_eq!(run(open(&path).max_nesting(65), None).finished(), [row(1, "a")]);
}

#[test]
fn a_file_that_is_one_json_value_fails_even_if_bad_rows_are_set_aside() {
    let value = r#"{"id":1,"name":"a"}"#;
    for text in [
        format!("[{value}]\n"),
        format!("\n[\n{value}\n]\n"),
        format!("[{value},\n{value}]"),
        format!("[{}]", [value; 10].join(",")),
        "[[1,\"a\"],[2,\"b\"]]".to_owned(),
        "{\n\"id\":1,\n\"name\":\"a\"\n}\n".to_owned(),
    ] {
        let run = run(open(&file(&text)).max_row_bytes(100).with_bad_rows(), None);
        assert!(matches!(run.error().kind(), ReadErrorKind::Unsupported { .. }), "{text}");
    }
}

#[test]
fn a_first_line_that_only_looks_like_a_whole_file_is_a_bad_row() {
    for first in ["[{}]", "[INFO] started"] {
        let path = file(format!("{first}\n{{\"id\":1,\"name\":\"a\"}}\n"));
        assert_eq!(run(open(&path).with_bad_rows(), None).finished().len(), 2);
    }
}
