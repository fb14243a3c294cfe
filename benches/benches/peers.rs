//! The command line of the benchmark.

use std::io;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, ValueEnum};
use postroom_benches::child;
use postroom_benches::engines::{self, Engine};
use postroom_benches::measure::measure;
use postroom_benches::report::{write_json, write_table};
use postroom_benches::workload::Workload;

/// Measures postroom beside its peers.
#[derive(Parser)]
#[command(bin_name = "cargo bench -p postroom-benches --bench peers --")]
struct Args {
    /// The workload to run [default: all]
    workload: Option<Workload>,

    /// The engines to compare, separated by commas [default: all but flink, lock-unfair and lock-std]
    #[arg(long, value_delimiter = ',', value_parser = engine_by_name())]
    engines: Vec<Engine>,

    /// Print one line of JSON for each engine and workload
    #[arg(long)]
    json: bool,

    /// Do one run of this size, for the process that started this one
    #[arg(long, hide = true, requires = "workload")]
    child: Option<u64>,

    /// Passed by `cargo bench`, and not by `cargo test`
    #[arg(long, hide = true)]
    bench: bool,
}

fn engine_by_name() -> impl TypedValueParser<Value = Engine> {
    PossibleValuesParser::new(engines::ALL.iter().map(|engine| engine.name))
        .map(|name| *engines::ALL.iter().find(|e| e.name == name).expect("clap checked the name"))
}

fn main() -> Result<()> {
    let Args { workload, mut engines, json, child, bench } = Args::parse();
    if let (Some(workload), Some(n)) = (workload, child) {
        return child::serve(&engines, workload, n);
    }
    if cfg!(debug_assertions) && !bench {
        // `cargo test --all-targets` gets here, and would spend minutes on unoptimised code.
        eprintln!("skipped: run this with `cargo bench`");
        return Ok(());
    }
    if engines.is_empty() {
        engines.extend(engines::ALL.iter().filter(|engine| engine.by_default));
    }
    let workloads =
        if workload.is_some() { workload.as_slice() } else { Workload::value_variants() };
    let write = if json { write_json } else { write_table };

    for &each in workloads {
        for size in each.sizes() {
            let measurements = measure(each, size, &engines)?;
            ensure!(
                workload.is_none() || !measurements.is_empty(),
                "no selected engine runs {each}"
            );
            write(&mut io::stdout(), &measurements)?;
        }
    }
    Ok(())
}
