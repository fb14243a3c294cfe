//! The program, and what Apache Flink computes from the same input.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use flate2::read::GzDecoder;
use serde_json::Value;

pub(crate) const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
pub(crate) const HEADER: &str = "window_start,origin,flights,total_delay_min\n";

/// Cargo neither builds examples for a single test nor tells tests where they are.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    // With `--workspace` the features match those of a full test run, whose build is then reused.
    let build = Command::new(env!("CARGO"))
        .args(["build", "--workspace", "--example=flights", "--message-format=json"])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .arg("--target-dir")
        .arg(Path::new(SCRATCH).parent().unwrap())
        .output()
        .unwrap();
    assert!(build.status.success(), "{}", text(&build.stderr));
    text(&build.stdout)
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("cargo names the executable")
});

/// The program, started away from the repository's root.
pub(crate) fn flights() -> Command {
    let mut command = Command::new(&*PROGRAM);
    command.current_dir(SCRATCH);
    command
}

pub(crate) fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("data").join(name)
}

pub(crate) fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

pub(crate) struct Flink {
    pub(crate) input: PathBuf,
    pub(crate) records: u32,
    /// Sorted, without the header.
    pub(crate) rows: Vec<String>,
    counts: String,
}

impl Flink {
    pub(crate) fn week() -> Self {
        let expected = fs::read_to_string(data("expected/hourly-week1.csv")).unwrap();
        Self::new("week1", "departures-week1.csv", &expected)
    }

    pub(crate) fn year() -> Self {
        let expected = GzDecoder::new(File::open(data("expected/hourly-2013.csv.gz")).unwrap());
        Self::new("2013", "departures-2013.csv.gz", &io::read_to_string(expected).unwrap())
    }

    fn new(name: &str, input: &str, expected: &str) -> Self {
        let summary = fs::read_to_string(data("expected/summary.csv")).unwrap();
        let prefix = format!("hourly,{name},");
        let counts = summary.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap();
        let [records, windows, late] = counts.split(',').collect::<Vec<_>>().try_into().unwrap();
        Self {
            input: data(input),
            records: records.parse().unwrap(),
            rows: expected.strip_prefix(HEADER).unwrap().lines().map(str::to_owned).collect(),
            counts: format!("{records} records, {windows} windows, {late} late, "),
        }
    }

    /// Checks that a run succeeded, and ended with Flink's counts.
    #[track_caller]
    pub(crate) fn assert_counts(&self, output: &Output) {
        let (stderr, counts) = (text(&output.stderr), &self.counts);
        assert!(output.status.success(), "{stderr}");
        let last = stderr.lines().last().unwrap_or_default();
        assert!(last.starts_with(counts), "expected {counts}but got {stderr}");
    }

    #[track_caller]
    pub(crate) fn assert_rows<'a>(&self, rows: impl IntoIterator<Item = &'a str>) {
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_unstable();
        for (row, expected) in rows.iter().zip(&self.rows) {
            assert_eq!(row, expected);
        }
        assert_eq!(rows.len(), self.rows.len());
    }
}
