//! Files as people save them.

use std::collections::BTreeMap;

use postroom_io::{CsvSource, DecimalMark, Encoding, ReadError, ReadErrorKind};
use serde::Deserialize;

use crate::support::*;

#[derive(Debug, PartialEq, Deserialize)]
struct Item {
    item_name: String,
    price: f64,
}

fn item(name: &str, price: f64) -> Item {
    Item { item_name: name.to_owned(), price }
}

#[track_caller]
fn setting(error: &ReadError) -> &'static str {
    let ReadErrorKind::Ambiguous { setting, .. } = error.kind() else { panic!("{error}") };
    assert!(error.to_string().contains(&format!("set `{setting}`")));
    setting
}

#[test]
fn every_dialect_gives_the_same_records_from_any_snapshot() {
    let clean = "item_name,price\ncafé,1.5\n\"1,5 €\",1234.25\n";
    let marked = format!("\u{feff}{clean}");
    let texts = [
        clean,
        "item_name;price\ncafé;1,5\n1,5 €;1.234,25\n",
        "item_name\tprice\r\ncafé\t1,5\r\n1,5 €\t1\u{a0}234,25",
        "\"price\"|\"item_name\"\n1.5|café\n1,234.25|1,5 €\n",
        "Item Name , PRICE\ncafé , 1.5\n \"1,5 €\" , 1234.25\n",
        "item_name,price,\ncafé,\"1,5\",\n,,\n  \n\"1,5 €\",\"1234,25\",\n,,\n",
        "sep=:\nitem_name:price\ncafé:1.5\n1,5 €:1234.25\n",
        "Prices, \"net\";\nPrice;in euros\n;\nitem-name;Price\ncafé;1,5\n1,5 €;1234,25\n",
    ];
    let encoded = [
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(clean, u16::to_le_bytes),
        utf16(clean, u16::to_be_bytes),
        b"item_name,price\ncaf\xe9,1.5\n\"1,5 \x80\",1234.25\n".to_vec(),
    ];
    let expected = [item("café", 1.5), item("1,5 €", 1234.25)];
    for bytes in texts.map(Vec::from).into_iter().chain(encoded) {
        // Gzip members of one byte make every read as short as can be.
        for path in
            [file(&bytes), file(bytes.iter().flat_map(|&it| gzip([it])).collect::<Vec<_>>())]
        {
            let first = read_as::<Item>(&path);
            for (done, snapshot) in first.snapshots.iter().enumerate() {
                let rest = run(CsvSource::<Item>::open(&path).unwrap(), Some(snapshot));
                assert_eq!(rest.finished(), expected[done.min(2)..], "{}", bytes.escape_ascii());
            }
            assert_eq!(first.finished(), expected);
        }
    }
}

#[test]
fn accents_and_decimal_commas_may_first_come_far_into_the_file() {
    let plain = format!("{};1\n", "x".repeat(10_000)).repeat(20);
    let path = file([b"item_name;price\n", plain.as_bytes(), b"caf\xe9;1,5\n"].concat());
    assert_eq!(read_as::<Item>(&path).finished().last(), Some(&item("café", 1.5)));
}

#[test]
fn what_a_row_has_settled_holds_for_later_rows_after_a_restore_too() {
    for (rows, name) in [
        (&b"\xc3\xa9;1\n\xe9;1\n"[..], "encoding"),
        (b"\xe9;1\n\xc3\xa9;1\n", "encoding"),
        (b"a;1,5\nb;1.5\n", "decimal_mark"),
    ] {
        let path = file([b"item_name;price\n", rows].concat());
        let first = read_as::<Item>(&path);
        let second = run(CsvSource::<Item>::open(&path).unwrap(), Some(&first.snapshots[1]));
        for error in [first.error(), second.error()] {
            assert_eq!((setting(error), error.line()), (name, Some(3)));
        }
    }
}

#[test]
fn a_number_with_two_readings_needs_a_setting_or_a_neighbour_that_has_one() {
    let path = file("item_name;price\na;1\nb;1.234\n");
    let failed = read_as::<Item>(&path);
    assert_eq!((setting(failed.error()), failed.error().value()), ("decimal_mark", Some("1.234")));
    for (mark, price) in [(DecimalMark::Point, 1.234), (DecimalMark::Comma, 1234.0)] {
        let source = CsvSource::<Item>::open(&path).unwrap().decimal_mark(mark);
        assert_eq!(run(source, Some(&failed.snapshots[1])).finished(), [item("b", price)]);
    }

    let path = file("item_name;price\n1.5;1.234\nb;2,5\n");
    assert_eq!(read_as::<Item>(&path).finished(), [item("1.5", 1234.0), item("b", 2.5)]);
}

#[test]
fn whole_numbers_and_truths_are_read_as_spreadsheets_write_them() {
    let path = file("a;b\n12,0;TRUE\n1.234; false \n0x10;True\n1,5;true\n");
    let run = read_as::<(u32, bool)>(&path);
    assert_eq!(run.records, [(12, true), (1234, false), (16, true)]);
    assert_eq!(run.error().value(), Some("1,5"));
}

#[test]
fn text_in_another_script_is_not_taken_for_windows_1252() {
    let path = file(b"id,name\n1,\xcc\xee\xf1\xea\xe2\xe0\n");
    assert_eq!(setting(read(&path).error()), "encoding");
    let source = CsvSource::<Row>::open(&path).unwrap().encoding(Encoding::Windows1252);
    assert_eq!(run(source, None).finished(), [row(1, "Ìîñêâà")]);
}

#[test]
fn half_of_a_utf16_character_spoils_only_its_row() {
    let mut bytes = utf16("\u{feff}id,name\n1,a\n2,😀\n", u16::to_le_bytes);
    bytes.drain(bytes.len() - 4..bytes.len() - 2);
    let run = read(&file(bytes));
    assert!(matches!(run.error().kind(), ReadErrorKind::InvalidUtf16));
    assert_eq!((run.records.len(), run.error().column()), (1, Some("name")));
}

#[test]
fn a_header_that_splits_two_ways_needs_the_delimiter() {
    let path = file("a,b;c\n1,2;3\n");
    assert_eq!(setting(read_as::<Vec<String>>(&path).error()), "delimiter");
    let source = CsvSource::<Vec<String>>::open(&path).unwrap().delimiter(';');
    assert_eq!(run(source, None).finished(), [["1,2", "3"]]);
}

#[test]
fn without_field_names_a_title_needs_a_blank_line_or_a_setting() {
    let expected = [BTreeMap::from([("a".to_owned(), 1), ("b".to_owned(), 2)])];
    let open = CsvSource::<BTreeMap<String, u8>>::open;
    let (spaced, tight) = (file("Title\n\na;b\n1;2\n"), file("Title\na,b\n1,2\n"));

    assert_eq!(run(open(&spaced).unwrap(), None).finished(), expected);
    assert!(run(open(&tight).unwrap(), None).error().to_string().contains("`header_line`"));
    assert_eq!(run(open(&tight).unwrap().header_line(2), None).finished(), expected);
}

#[test]
fn a_column_spelled_exactly_is_preferred_and_two_near_misses_are_an_error() {
    assert_eq!(read(&file("ID,id,name\n1,2,a\n")).finished(), [row(2, "a")]);
    let run = read(&file("ID,Id,name\n1,2,a\n"));
    assert!(matches!(run.error().kind(), ReadErrorKind::DuplicateColumn));
}

#[test]
fn trimming_can_be_set_either_way() {
    for (header, trim, name) in [("id,name", true, "a"), ("id, name", false, " a ")] {
        let path = file(format!("{header}\n1, a \n"));
        let source = CsvSource::<Row>::open(&path).unwrap().trim(trim);
        assert_eq!(run(source, None).finished(), [row(1, name)]);
    }
}

#[test]
fn only_a_column_that_is_read_as_numbers_shows_the_decimal_mark() {
    for other in ["version", "item_name"] {
        let path = file(format!("name;price;{other}\na;2,000;1.5\nb;1;1.250\n"));
        #[derive(Debug, Deserialize)]
        struct Priced {
            price: i32,
            #[expect(dead_code, reason = "it only has to be read as text")]
            item_name: Option<String>,
        }
        let failed = read_as::<Priced>(&path);
        assert_eq!((setting(failed.error()), failed.records.len()), ("decimal_mark", 0));

        let source = CsvSource::<Priced>::open(&path).unwrap().decimal_mark(DecimalMark::Comma);
        assert_eq!(run(source, None).finished().iter().map(|it| it.price).sum::<i32>(), 3);
    }
}

#[test]
fn a_row_with_the_wrong_number_of_cells_does_not_show_the_decimal_mark() {
    let path = file("price;item_name\n2,000;a\n1.5\n");
    assert_eq!(setting(read_as::<Item>(&path).error()), "decimal_mark");
}
