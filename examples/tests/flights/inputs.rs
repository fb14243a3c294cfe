//! The week's departures, saved and delivered in other ways.

use std::fs::{self, File};
use std::process::Output;

use postroom_tests::effort;
use tempfile::TempDir;

use crate::support::{Flink, HEADER, SCRATCH, flights, text};

#[track_caller]
fn assert_equals(flink: &Flink, output: &Output) {
    flink.assert_counts(output);
    flink.assert_rows(text(&output.stdout).strip_prefix(HEADER).unwrap().lines());
}

#[test]
fn untidy_files_give_the_same_results() {
    let (flink, dir) = (Flink::week(), TempDir::new_in(SCRATCH).unwrap());
    let clean = fs::read_to_string(&flink.input).unwrap();
    let (header, rows) = clean.split_once('\n').unwrap();
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let latin1 = |text: String| text.chars().map(|char| u8::try_from(char).unwrap()).collect();
    let [last_delay, _, most] = clean.rsplitn(3, ',').collect::<Vec<_>>().try_into().unwrap();
    let spreadsheet = format!(
        "Départs, semaine 1;;;;;;\r\n;;;;;;\r\n{}\r\n{};;;;;;",
        header.replace(',', " ;").replace('_', " ").to_uppercase(),
        rows.replace(',', ";").replace('\n', ",0\r\n").replace("Z;", ";").replace("T1", " 1"),
    );

    let forms: [(&str, Vec<u8>); _] = [
        ("byte-order mark", format!("\u{feff}{clean}").into()),
        ("UTF-16LE", utf16(&format!("\u{feff}{}", clean.replace(',', "\t")), u16::to_le_bytes)),
        ("UTF-16BE", utf16(&clean, u16::to_be_bytes)),
        ("Windows-1252 at the end", latin1(format!("{most},Zürich,{last_delay}"))),
        ("blank rows", clean.replace('\n', "\r\n\r\n").into()),
        ("no final newline", clean.trim_end().into()),
        ("spaces", clean.replace(',', ", ").into()),
        ("offsets", clean.replace("Z,", "+00:00,").into()),
        ("spreadsheet", latin1(spreadsheet)),
    ];
    for (name, bytes) in forms.into_iter().step_by(effort(4, 1)) {
        let path = dir.path().join(name);
        fs::write(&path, bytes).unwrap();
        assert_equals(&flink, &flights().arg(path).output().unwrap());
    }
}

#[test]
fn a_dash_is_standard_input() {
    let flink = Flink::week();
    let output = flights().arg("-").stdin(File::open(&flink.input).unwrap()).output().unwrap();
    assert_equals(&flink, &output);
}

#[test]
fn files_that_follow_each_other_in_time_may_be_given_in_any_order() {
    let (flink, dir) = (Flink::week(), TempDir::new_in(SCRATCH).unwrap());
    let clean = fs::read_to_string(&flink.input).unwrap();
    let (header, rows) = clean.split_once('\n').unwrap();
    // The cut is before the first flight of a morning.
    let (early, late) = rows.split_at(rows.find("\n2013-01-04T10:").unwrap() + 1);

    let paths = [("late", late), ("early", early)].map(|(name, rows)| {
        let path = dir.path().join(name);
        fs::write(&path, format!("{header}\n{rows}")).unwrap();
        path
    });
    assert_equals(&flink, &flights().args(paths).output().unwrap());
}

#[test]
fn each_setting_that_an_error_names_is_an_option() {
    let dir = TempDir::new_in(SCRATCH).unwrap();
    let path = dir.path().join("export.csv");
    let export = b"scheduled;origin;delay_min\n02.01.2013 10:30;\xcc\xee\xf1\xea\xe2\xe0;1.250\n";
    fs::write(&path, export).unwrap();

    let mut command = flights();
    command.arg(path).args(["--zone", "Europe/Berlin", "--delimiter", ";", "--header-line", "1"]);
    for (setting, option) in [
        ("`encoding`", "--encoding=windows-1252"),
        ("`timestamp::DayFirst`", "--timestamp=DayFirst"),
        ("`decimal_mark`", "--decimal-mark=comma"),
    ] {
        let error = command.output().unwrap().stderr;
        assert!(text(&error).contains(setting), "{}", text(&error));
        command.arg(option);
    }
    let results = command.output().unwrap().stdout;
    assert_eq!(text(&results), format!("{HEADER}2013-01-02T09:00:00Z,Ìîñêâà,1,1250\n"));
}
