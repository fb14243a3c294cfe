//! Runs the real `nexmark` program, and compares each query's rows with a batch computation.

mod batch;
#[path = "../flights/cargo.rs"]
mod cargo;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use batch::Tables;
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use postroom_tests::effort;
use serde_json::{Value, json};

/// With this rate they span a minute, across a midnight.
const EVENTS: usize = 6000;
const RATE: usize = 100;

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| cargo::build("nexmark"));
static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let config = NexmarkConfig {
        base_time: 1_767_225_570_000,
        first_rate: RATE,
        next_rate: RATE,
        ..Default::default()
    };
    Tables::of(EventGenerator::new(config).take(EVENTS))
});

fn run(query: usize, folder: &Path, options: &str, status: i32) {
    let mut command = Command::new(&*PROGRAM);
    command.current_dir(folder).args([
        format!("q{query}"),
        format!("--rate={RATE}"),
        "--out=out".to_owned(),
    ]);
    let output = command.args(options.split(' ')).output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The committed rows. Those in partitions come with the names of their folders.
fn read(folder: &Path, partition: &str, rows: &mut Vec<Value>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if path.is_dir() {
            read(&path, &format!("{partition}/{name}"), rows);
        } else if !name.starts_with(['.', '_']) {
            let text = fs::read_to_string(&path).unwrap();
            let own = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            rows.extend(
                own.map(|row| if partition.is_empty() { row } else { json!([partition, row]) }),
            );
        }
    }
}

/// Leaves out what depends on timing.
fn settle(query: usize, rows: Vec<Value>) -> Vec<Value> {
    let number = |value: &Value| value.as_u64().unwrap();
    let mut by_key = BTreeMap::<u64, Vec<&Value>>::new();
    let keyed = rows.iter().filter(|_| [4, 12].contains(&query));
    keyed.for_each(|row| by_key.entry(number(&row[0])).or_default().push(row));
    let last =
        |rows: Vec<&Value>| json!([rows.len(), rows.into_iter().max_by_key(|row| number(&row[1]))]);
    let total = |(key, rows): (u64, Vec<&Value>)| {
        json!([key, rows.iter().map(|row| number(&row[1])).sum::<u64>()])
    };
    match query {
        4 => by_key.into_values().map(last).collect(),
        12 => by_key.into_iter().map(total).collect(),
        _ => rows,
    }
}

fn sorted(rows: Vec<Value>) -> Vec<String> {
    let mut rows = Vec::from_iter(rows.iter().map(Value::to_string));
    rows.sort_unstable();
    rows
}

fn check(query: usize) {
    let expected = sorted(TABLES.query(query));
    assert!(expected.len() >= 5, "q{query} has too few rows to tell");
    let all = format!("--events={EVENTS}");
    let histories = [
        vec![(format!("{all} --threads=1"), 0)],
        vec![(format!("{all} --threads=4"), 0)],
        // The first run leaves a checkpoint for certain, whenever the second is cut off.
        vec![
            ("--events=2050 --threads=4 --checkpoints=saved --more-to-come".to_owned(), 0),
            (format!("{all} --threads=1 --checkpoints=saved --crash-after=2500"), 3),
            (format!("{all} --threads=3 --checkpoints=saved"), 0),
        ],
    ];
    for history in histories.into_iter().skip(effort(2, 0)) {
        let (folder, mut rows) = (tempfile::tempdir().unwrap(), Vec::new());
        history.iter().for_each(|(options, status)| run(query, folder.path(), options, *status));
        read(&folder.path().join("out"), "", &mut rows);
        let found = sorted(settle(query, rows));
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found, expected, "q{query} after {history:?}");
        }
        assert_eq!(found.len(), expected.len(), "q{query} after {history:?}");
    }
}

fn check_all(queries: &[usize]) {
    queries.iter().copied().step_by(effort(4, 1)).for_each(check);
}

#[test]
fn queries_of_one_bid_equal_the_batch() {
    check_all(&[0, 1, 2, 10, 14, 21, 22]);
}

#[test]
fn windows_equal_the_batch() {
    check_all(&[5, 7, 8, 11, 12]);
}

#[test]
fn joins_equal_the_batch() {
    check_all(&[3, 13, 20]);
}

#[test]
fn sales_equal_the_batch() {
    check_all(&[4, 6, 9]);
}

#[test]
fn reports_and_ranks_equal_the_batch() {
    check_all(&[15, 16, 17, 18, 19]);
}
