//! The program, and what Apache Flink computes from the same input.

#[path = "cargo.rs"]
mod cargo;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use flate2::read::GzDecoder;

pub(crate) use self::cargo::build;

pub(crate) const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
pub(crate) const HEADER: &str = "window_start,origin,flights,total_delay_min\n";
pub(crate) const SESSIONS_HEADER: &str = "start,end,carrier,flights\n";

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build("flights"));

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

#[derive(Clone)]
pub(crate) struct Flink {
    pub(crate) input: PathBuf,
    /// What chooses the query on the command line.
    pub(crate) args: &'static str,
    pub(crate) header: &'static str,
    pub(crate) records: u32,
    /// Sorted, without the header.
    pub(crate) rows: Vec<String>,
    counts: String,
}

impl Flink {
    pub(crate) fn week() -> Self {
        Self::new("hourly", "week1")
    }

    pub(crate) fn year() -> Self {
        Self::new("hourly", "2013")
    }

    pub(crate) fn new(query: &str, name: &str) -> Self {
        let (args, header) =
            if query == "sessions" { ("--query sessions", SESSIONS_HEADER) } else { ("", HEADER) };
        let extension = if name == "2013" { "csv.gz" } else { "csv" };
        let file = File::open(data(&format!("expected/{query}-{name}.{extension}"))).unwrap();
        let expected = match extension {
            "csv" => io::read_to_string(file).unwrap(),
            _ => io::read_to_string(GzDecoder::new(file)).unwrap(),
        };
        let summary = fs::read_to_string(data("expected/summary.csv")).unwrap();
        let prefix = format!("{query},{name},");
        let counts = summary.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap();
        let [records, windows, late] = counts.split(',').collect::<Vec<_>>().try_into().unwrap();
        Self {
            input: data(&format!("departures-{name}.{extension}")),
            args,
            header,
            records: records.parse().unwrap(),
            rows: expected.strip_prefix(header).unwrap().lines().map(str::to_owned).collect(),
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
