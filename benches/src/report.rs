//! Results as a table for people, or as JSON lines for programs.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::measure::Measurement;
use crate::workload::Workload;
use crate::{child, handoff, lateness};

/// The engine that ratios are taken to, if it ran.
const BASELINE: &str = "postroom";

/// Writes a table of one workload's measurements.
///
/// The ratio is an engine's time over postroom's, or over the first engine's without postroom.
/// `startup` and the paced workloads have their own figures instead.
///
/// # Errors
///
/// If writing fails.
pub fn write_table(out: &mut impl Write, measurements: &[Measurement]) -> io::Result<()> {
    let baseline = measurements.iter().find(|m| m.engine == BASELINE);
    let Some(baseline) = baseline.or(measurements.first()) else { return Ok(()) };
    match baseline.workload {
        Workload::TimerLateness => return write_figures(out, measurements, &lateness::FIGURES, 0),
        Workload::HandoffLatency => return write_figures(out, measurements, &handoff::FIGURES, 1),
        Workload::Startup => return write_figures(out, measurements, &child::STARTUP_FIGURES, 2),
        _ => {}
    }

    let heading = format!("time / {}", baseline.engine);
    writeln!(out, "{:<16}{:>10}{heading:>18}", baseline.workload, "ns/event")?;
    for Measurement { engine, median, .. } in measurements {
        let ratio = median.ns_per_event / baseline.median.ns_per_event;
        writeln!(out, "  {engine:<14}{:>10.1}{ratio:>17.2}x", median.ns_per_event)?;
        for (name, figure) in &median.extras {
            writeln!(out, "    {name:<26}{figure:>14.1}")?;
        }
    }
    writeln!(out)
}

fn write_figures(
    out: &mut impl Write,
    measurements: &[Measurement],
    names: &[&str],
    decimals: usize,
) -> io::Result<()> {
    let width = names.iter().map(|name| name.len() + 2).max().unwrap_or(0);
    write!(out, "{:<16}", measurements[0].workload)?;
    names.iter().try_for_each(|name| write!(out, "{name:>width$}"))?;
    for Measurement { engine, median, .. } in measurements {
        write!(out, "\n  {engine:<14}")?;
        for &name in names {
            match median.extras.get(name) {
                Some(figure) => write!(out, "{figure:>width$.decimals$}")?,
                None => write!(out, "{:>width$}", "-")?,
            }
        }
    }
    writeln!(out, "\n")
}

/// Writes one line of JSON for each measurement.
///
/// # Errors
///
/// If writing fails.
pub fn write_json(out: &mut impl Write, measurements: &[Measurement]) -> io::Result<()> {
    #[derive(Serialize)]
    struct Line<'a> {
        engine: &'a str,
        workload: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        ns_per_event: Option<f64>,
        outputs: u64,
        checksum: String,
        #[serde(flatten)]
        extras: &'a BTreeMap<String, f64>,
    }

    for Measurement { engine, workload, median } in measurements {
        let line = Line {
            engine,
            workload: workload.to_string(),
            ns_per_event: Some(median.ns_per_event).filter(|ns| !ns.is_nan()),
            outputs: median.checksum.outputs,
            checksum: format!("{:016x}", median.checksum.sum),
            extras: &median.extras,
        };
        writeln!(out, "{}", serde_json::to_string(&line)?)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::checksum::Checksum;
    use crate::run::Run;

    fn measurement(engine: &'static str, ns_per_event: f64) -> Measurement {
        let checksum = Checksum { outputs: 3, sum: 0xab };
        let median = Run { ns_per_event, checksum, extras: [("gap".to_owned(), 0.5)].into() };
        Measurement { engine, workload: Workload::KeyedSum, median }
    }

    #[test]
    fn ratios_are_to_postroom_or_else_to_the_first_engine() {
        for (second, expected) in [("postroom", ["0.25x", "1.00x"]), ("b", ["1.00x", "4.00x"])] {
            let mut out = Vec::new();
            write_table(&mut out, &[measurement("a", 2.0), measurement(second, 8.0)]).unwrap();
            let table = String::from_utf8(out).unwrap();
            let ratios: Vec<_> = table.split_whitespace().filter(|w| w.ends_with('x')).collect();
            assert_eq!(ratios, expected);
        }
    }

    #[test]
    fn lateness_has_percentiles_and_no_time_per_event() {
        let mut idle_only = measurement("a", f64::NAN);
        idle_only.workload = Workload::TimerLateness;
        idle_only.median.extras = [("p50_us".into(), 70.2), ("p99_us".into(), 120.0)].into();
        let (measurements, mut table, mut json) = ([idle_only], Vec::new(), Vec::new());
        write_table(&mut table, &measurements).unwrap();
        write_json(&mut json, &measurements).unwrap();

        assert_eq!(
            str::from_utf8(&table).unwrap().split_whitespace().collect::<Vec<_>>().join(" "),
            "timer-lateness p50_us p99_us loaded_p50_us loaded_p99_us a 70 120 - -",
        );
        assert_eq!(serde_json::from_slice::<Value>(&json).unwrap().get("ns_per_event"), None);
    }

    #[test]
    fn json_has_a_padded_checksum_and_the_extra_figures() {
        let mut out = Vec::new();
        write_json(&mut out, &[measurement("a", 2.5)]).unwrap();
        let expected = json!({
            "engine": "a", "workload": "keyed-sum", "ns_per_event": 2.5,
            "outputs": 3, "checksum": "00000000000000ab", "gap": 0.5,
        });
        assert_eq!(serde_json::from_slice::<Value>(&out).unwrap(), expected);
    }
}
