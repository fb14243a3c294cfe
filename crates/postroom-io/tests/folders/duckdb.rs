//! DuckDB reads what the sink writes. These need its Python package in `target/python`.

use std::process::Command;

use jiff::civil::{Date, DateTime, date};
use postroom::Timestamp;
use postroom_io::{FileSink, timestamp};
use serde::Serialize;
use serde_json::{Value, json};

use crate::support::{Dir, write_all};

/// Runs `query`, in which `FILES` stands for all the files with this extension.
fn query(dir: &Dir, extension: &str, query: &str) -> Value {
    let files = format!("'{}/**/*.{extension}'", dir.path("out").display());
    let output =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/python/bin/python"))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/folders/query.py"))
            .arg(query.replace("FILES", &files))
            .output()
            .expect("`.ci/run` shows how to install DuckDB");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
#[ignore = "needs DuckDB"]
fn partitions_read_back_as_their_values() {
    #[derive(Serialize)]
    struct Row {
        id: usize,
        share: f64,
        #[serde(with = "timestamp")]
        at: Timestamp,
    }
    const TEXTS: [&str; 20] = [
        "a/b",
        "..",
        ".",
        "a=b",
        "50%",
        "%41",
        "",
        " ",
        "\0",
        "a\nb",
        "a+b",
        "CON",
        "de",
        "DE",
        "NULL",
        "__HIVE_DEFAULT_PARTITION__",
        "東京",
        "a\\b",
        "*?[",
        "'\"",
    ];
    let at = Timestamp::from_millis(1_769_902_200_000);
    for (extension, format) in
        [("csv", FileSink::csv as fn(_) -> _), ("parquet", FileSink::parquet)]
    {
        let dir = Dir::new();
        let sink = format(dir.path("out"))
            .partition_by_date("day", "Europe/Berlin", |it: &Row| it.at)
            .partition_by("text", |it| TEXTS.get(it.id))
            .partition_by("odd", |it| it.id % 2)
            .partition_by("lookalike", |it| ["inf", "epoch", "2026-1-5"][it.id % 3])
            .partition_by("hex", |it| ["0x10", "-07"][it.id % 2]);
        write_all(sink, (0..=TEXTS.len()).map(|id| Row { id, share: 0.5, at })).unwrap();

        let columns = r#"id, share, epoch_ms("at"), day::text, text, odd, lookalike, hex"#;
        let expected = (0..=TEXTS.len()).map(|id| {
            let (word, hex) = (["inf", "epoch", "2026-1-5"][id % 3], ["0x10", "-07"][id % 2]);
            json!([id, 0.5, at, "2026-02-01", TEXTS.get(id), id % 2, word, hex])
        });
        let rows = query(&dir, extension, &format!("SELECT {columns} FROM FILES ORDER BY id"));
        assert_eq!(rows, Value::from_iter(expected), "{extension}");
        let types =
            query(&dir, extension, r#"SELECT DISTINCT typeof(day), typeof("at") FROM FILES"#);
        assert_eq!(types, json!([["DATE", "TIMESTAMP WITH TIME ZONE"]]));
    }
}

#[test]
#[ignore = "needs DuckDB"]
fn parquet_columns_have_their_fields_types_even_in_a_file_of_nulls() {
    #[derive(Serialize)]
    enum Plan {
        Free,
    }
    #[derive(Default, Serialize)]
    struct Row {
        truth: Option<bool>,
        tiny: Option<i8>,
        medium: Option<u32>,
        signed: Option<i64>,
        unsigned: Option<u64>,
        sum: Option<i128>,
        single: Option<f32>,
        double: Option<f64>,
        text: Option<String>,
        plan: Option<Plan>,
        date: Option<Date>,
        bare: Option<Timestamp>,
        #[serde(with = "timestamp::Seconds")]
        spelled: Option<Timestamp>,
        instant: Option<jiff::Timestamp>,
        local: Option<DateTime>,
    }
    let row = Row {
        truth: Some(true),
        tiny: Some(-8),
        medium: Some(u32::MAX),
        signed: Some(i64::MIN),
        unsigned: Some(u64::MAX),
        sum: Some(-(10_i128.pow(30))),
        single: Some(1.5),
        double: Some(f64::INFINITY),
        text: Some("=é".to_owned()),
        plan: Some(Plan::Free),
        date: Some(date(1969, 12, 31)),
        bare: Some(Timestamp::from_millis(1500)),
        spelled: Some(Timestamp::from_millis(-1)),
        instant: Some(jiff::Timestamp::constant(1, 2_000)),
        local: Some(date(2026, 1, 31).at(10, 0, 0, 0)),
    };
    let dir = Dir::new();
    write_all(FileSink::parquet(dir.path("out")).roll_at_bytes(1), [Row::default(), row]).unwrap();

    const ZONED: &str = "TIMESTAMP WITH TIME ZONE";
    let (types, values): (Vec<_>, Vec<_>) = [
        ("BOOLEAN", "true"),
        ("TINYINT", "-8"),
        ("UINTEGER", "4294967295"),
        ("BIGINT", "-9223372036854775808"),
        ("UBIGINT", "18446744073709551615"),
        ("DECIMAL(38,0)", "-1000000000000000000000000000000"),
        ("FLOAT", "1.5"),
        ("DOUBLE", "inf"),
        ("VARCHAR", "=é"),
        ("VARCHAR", "Free"),
        ("DATE", "1969-12-31"),
        (ZONED, "1970-01-01 00:00:01.5+00"),
        (ZONED, "1969-12-31 23:59:59.999+00"),
        (ZONED, "1970-01-01 00:00:01.000002+00"),
        ("TIMESTAMP", "2026-01-31 10:00:00"),
    ]
    .into_iter()
    .unzip();
    let found = query(&dir, "parquet", "SELECT DISTINCT typeof(COLUMNS(*)) FROM FILES");
    assert_eq!(found, json!([types]));
    let found = query(&dir, "parquet", "SELECT COLUMNS(*)::text FROM FILES ORDER BY 1 NULLS FIRST");
    assert_eq!(found, json!([vec![(); types.len()], values]));
}
