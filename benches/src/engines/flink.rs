//! Apache Flink, through the launcher in `flink/`. It needs Java, so it runs only on request.
//!
//! Its runs are not interleaved with the other engines': the warm-up and all runs happen in one
//! JVM, because a fresh JVM for each would throw away what the JIT has compiled.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Engine, Runner};
use crate::checksum::Checksum;
use crate::nexmark;
use crate::run::Run;
use crate::workload::Workload;

pub(super) const ENGINE: Engine = Engine { name: "flink", by_default: false, runner };

fn runner(workload: Workload) -> Option<Runner> {
    let absent = [
        Workload::StringKeys,
        Workload::Handoff,
        Workload::HandoffLatency,
        Workload::Tell,
        Workload::Ask,
        Workload::Ring,
        Workload::Spawn,
        Workload::ManyKeys,
        Workload::ManyTimers,
        Workload::FewChanges,
        Workload::Restore,
    ];
    (!absent.contains(&workload)).then_some(Runner::External(launch))
}

const LAUNCHER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/flink/run.py");

/// Numbers in the launcher's output that it was given, rather than measured.
const SETTINGS: [&str; 3] = ["n", "keys", "runs"];

/// Flink's plain lateness includes a wait that it makes on purpose, so `wake_*` replaces it.
const RENAMED: [(&str, &str); 2] = [("wake_p50_us", "p50_us"), ("wake_p99_us", "p99_us")];

/// The launcher's line of JSON.
#[derive(Deserialize)]
struct Report {
    ns_per_event: Option<f64>,
    outputs: u64,
    checksum: String,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

fn launch(workload: Workload, n: u64, runs: usize) -> Result<Run> {
    let (mut command, events) = (Command::new("python3"), NamedTempFile::new()?);
    command.arg(LAUNCHER);
    if workload.nexmark_query().is_some() {
        fs::write(&events, &*nexmark::encoded(n))?;
        command.arg("--events").arg(events.path());
    }
    let output = command
        .args([workload.to_string(), format!("--n={n}"), format!("--runs={runs}")])
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start python3, which launches Flink")?;
    ensure!(output.status.success(), "{LAUNCHER} ended with {}", output.status);
    parse(&output.stdout).with_context(|| format!("cannot read the output of {LAUNCHER}"))
}

fn parse(line: &[u8]) -> Result<Run> {
    let Report { ns_per_event, outputs, checksum, mut rest } = serde_json::from_slice(line)?;
    let checksum = Checksum { outputs, sum: u64::from_str_radix(&checksum, 16)? };
    for (theirs, ours) in RENAMED {
        if let Some(figure) = rest.remove(theirs) {
            rest.insert(ours.to_owned(), figure);
        }
    }
    let extras = rest
        .into_iter()
        .filter(|(name, _)| !SETTINGS.contains(&name.as_str()))
        .filter_map(|(name, value)| Some((name, value.as_f64()?)))
        .collect();
    Ok(Run { ns_per_event: ns_per_event.unwrap_or(f64::NAN), checksum, extras })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lateness_counts_from_when_flink_asked_to_be_woken() {
        let line = br#"{"n": 50, "p50_us": 1500, "wake_p50_us": 90, "p99_us": 2100,
            "wake_p99_us": 240, "outputs": 50, "checksum": "ab", "checksum_ok": null}"#;
        let expected = [("p50_us".to_owned(), 90.0), ("p99_us".to_owned(), 240.0)];
        assert_eq!(parse(line).unwrap().extras, expected.into());
    }
}
